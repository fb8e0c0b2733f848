"""What healthy means for a model: frozen values, how well they are known, and how much they vary from day to day."""

from __future__ import annotations

from typing import Literal

import msgspec

from scorewatch.stats.change import ASSUMED_DISPERSION, Level, Levels
from scorewatch.stats.drift import OutputProfile
from scorewatch.time import date_text
from scorewatch.windows.panes import Scope


class Reference(msgspec.Struct, frozen=True):
    """Never changed once made. A new one replaces it."""

    source: Literal["learning", "learned", "dates", "holdout", "values", "model card"]
    levels: Levels
    period: tuple[int, int] | None = None
    days: int = 0
    segments: dict[str, dict[str, Levels]] = {}
    outputs: OutputProfile | None = None
    # Of a binary model: scores with positive and negative weight, the map from score to outcome rate, and what that
    # map estimates for the reference itself.
    histogram: tuple[list[float], list[float], list[float]] | None = None
    calibration: tuple[list[float], list[float]] | None = None
    estimated: dict[str, float] = {}

    def of(self, scope: Scope) -> Levels:
        """References span versions, so a new version is held to the monitor's."""
        return self.levels if scope.segment is None else self.segments.get(scope.segment, {}).get(scope.value or "", {})

    def established(self, scope: Scope) -> Levels:
        return {key: level for key, level in self.of(scope).items() if level.established}

    def __str__(self) -> str:
        dates = f"{date_text(self.period[0])} to {date_text(self.period[1] - 1)}" if self.period else ""
        return {
            "learning": f"still being learned, {self.days} settled days so far",
            "learned": f"learned from {self.days} settled days, {dates}",
            "dates": f"set from {dates}",
            "holdout": "set from a holdout file",
            "values": "stated values",
            "model card": "the model card's values",
        }[self.source]


def with_values(
    reference: Reference | None, values: dict[str, float], source: Literal["values", "model card"]
) -> Reference:
    """Stated values are exact. What was learned still says how much days vary, and covers the other metrics."""
    levels = dict(reference.levels) if reference else {}
    for key, value in values.items():
        known = levels.get(key)
        levels[key] = Level(value, dispersion=known.dispersion if known and known.established else ASSUMED_DISPERSION)
    return msgspec.structs.replace(reference, source=source, levels=levels) if reference else Reference(source, levels)
