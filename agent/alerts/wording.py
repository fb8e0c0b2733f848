"""How numbers read in sentences."""

from agent.metrics.intervals import Estimate


def number(value: float) -> str:
    """
    >>> [number(value) for value in (0.57812, 0.00512, 12.345, 123456.7, 3.0)]
    ['0.578', '0.00512', '12.3', '123,457', '3']
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def with_interval(estimate: Estimate) -> str:
    if estimate.lower is None or estimate.upper is None:
        return number(estimate.value)
    return f"{number(estimate.value)} (95% interval {number(estimate.lower)} to {number(estimate.upper)})"


def percent(share: float) -> str:
    return f"{share:.0%}" if share == 0 or 0.1 <= abs(share) <= 0.99 or abs(share) >= 1 else f"{100 * share:.3g}%"
