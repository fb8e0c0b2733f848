"""What healthy means for a model: its values, how well they are known, and how much they vary from day to day."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from scorewatch.stats.change import Level, Levels
from scorewatch.stats.drift import OutputProfile
from scorewatch.time import date_text
from scorewatch.windows.panes import WHOLE, Scope

Source = Literal["learning", "learned", "dates", "version", "holdout", "values", "model card"]


class Reference(msgspec.Struct, frozen=True):
    """Never changed once made. A new one replaces it."""

    source: Source
    levels: Levels
    period: tuple[int, int] | None = None
    days: int = 0
    segments: dict[str, dict[str, Levels]] = {}
    outputs: OutputProfile | None = None
    # Of a binary model: scores with positive and negative weight.
    histogram: tuple[list[float], list[float], list[float]] | None = None
    # What to expect of each output, as points to interpolate between: an outcome rate, or the size of the error.
    calibration: tuple[list[float], list[float]] | None = None
    estimated: dict[str, float] = {}  # by that map, for the reference's own rows
    version: str | None = None  # where it is of one

    def of(self, scope: Scope) -> Levels:
        """References span versions, so a new version is held to the monitor's."""
        return self.levels if scope.segment is None else self.segments.get(scope.segment, {}).get(scope.value or "", {})

    def established(self, scope: Scope) -> Levels:
        return {key: level for key, level in self.of(scope).items() if level.established}

    @property
    def scopes(self) -> list[Scope]:
        return [WHOLE, *(Scope(None, segment, value) for segment, values in self.segments.items() for value in values)]

    def with_levels(self, levels: Mapping[Scope, Levels]) -> Reference:
        """In place of those that it has for these scopes."""
        segments = {segment: dict(values) for segment, values in self.segments.items()}
        for scope, own in levels.items():
            if scope.segment is not None:
                segments.setdefault(scope.segment, {})[scope.value or ""] = own
        return replace(self, levels=levels.get(WHOLE, self.levels), segments=segments)

    def __str__(self) -> str:
        dates = f"{date_text(self.period[0])} to {date_text(self.period[1] - 1)}" if self.period else ""
        return {
            "learning": f"still being learned, {self.days} settled days so far",
            "learned": f"learned from {self.days} settled days, {dates}",
            "dates": f"set from {dates}",
            "version": f"set from version {self.version}, {dates}",
            "holdout": "set from a holdout file",
            "values": "stated values",
            "model card": "the model card's values",
        }[self.source]


def stated(values: Mapping[str, float], source: Source) -> Reference:
    """Stated values are exact."""
    return Reference(source, {key: Level(value) for key, value in values.items()})


def laid_over(given: Reference, learned: Reference | None) -> Reference:
    """A user's reference stays as it is. What was learned says how much days vary, and fills in what it lacks."""
    if learned is None:
        return given
    levels = {}
    for scope in given.scopes:
        levels[scope] = dict(known := learned.of(scope))
        for key, level in given.of(scope).items():
            if key in known and known[key].noise:
                level = replace(level, noise=known[key].noise, block_bias=known[key].block_bias)
            levels[scope][key] = level
    whole = given if given.days else replace(learned, source=given.source)
    return replace(whole, segments=learned.segments).with_levels(levels)
