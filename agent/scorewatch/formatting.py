"""How numbers read in sentences."""

import math

from scorewatch.stats.intervals import Estimate


def number(value: float) -> str:
    """Three significant digits; more where a value near 1 would pass for 1.

    >>> [number(value) for value in (0.57812, 0.80001, 0.99962, 0.9999994, 12.345, 123456.7, 3.0, 0.5, -0.0)]
    ['0.578', '0.800', '0.99962', '0.9999994', '12.3', '123,457', '3', '0.5', '0']
    """
    if 99.95 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    if 0.995 < value < 1:
        digits = min(math.ceil(-math.log10(1 - value)), 15)
        return f"{min(value, 1 - 10**-digits / 10):.{max(digits + 1, 4)}f}".rstrip("0")
    value += 0.0  # which turns -0 into 0
    if 1e-7 <= abs(value) < 1e-4:
        return f"{value:.7f}".rstrip("0")
    return f"{value:.3g}" if float(f"{value:.3g}") == value else f"{value:#.3g}"


def with_interval(estimate: Estimate) -> str:
    if estimate.lower is None or estimate.upper is None:
        return number(estimate.value)
    return f"{number(estimate.value)} (95% interval {number(estimate.lower)} to {number(estimate.upper)})"


def percent(share: float) -> str:
    share += 0.0
    return f"{share:.0%}" if share == 0 or 0.1 <= abs(share) <= 0.99 or abs(share) >= 1 else f"{100 * share:.3g}%"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "day"), counted(1200, "row")
    ('1 day', '1,200 rows')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def sentences(*parts: object) -> str:
    """
    >>> sentences("It fell.", None, "Retrain.")
    'It fell. Retrain.'
    """
    return " ".join(str(part) for part in parts if part)


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


def roughly(value: float) -> str:
    """
    >>> roughly(97.3), roughly(2.234), roughly(1049)
    ('100', '2.2', '1,000')
    """
    rounder = float(f"{value:.1g}")
    return number(rounder if abs(rounder / value - 1) < 0.1 and value > 5 else float(f"{value:.2g}"))


def mid_sentence(title: str) -> str:
    """A metric's title where no sentence starts.

    >>> [mid_sentence(title) for title in ("Cost per row", "PR-AUC", "F1", "Brier score")]
    ['cost per row', 'PR-AUC', 'F1', 'Brier score']
    """
    return title[0].lower() + title[1:] if title[1:2].islower() and not title.startswith("Brier") else title
