"""Panes by day, segment value and version, and the panes that make up any period."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from scorewatch.stats.accumulator import Accumulator, Layouts
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, HOUR, floor

_BLOCKS = (DAY, 6 * HOUR, HOUR)


class Scope(NamedTuple):
    """A part of the traffic. With no version it pools all that serve."""

    version: str | None = None
    segment: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        parts = [f"version {self.version}"] * (self.version is not None)
        return ", ".join(parts + [f"{self.segment} {self.value}"] * (self.segment is not None))


WHOLE = Scope()


class PaneKey(NamedTuple):
    start: int
    step: int
    version: str
    segment: str = ""
    value: str = ""
    shard: int = 0


class _Day:
    """One day's panes of one version and segment value, and merges of them that windows keep asking for."""

    __slots__ = ("_blocks", "_hours", "panes")

    def __init__(self) -> None:
        self.panes: dict[PaneKey, Accumulator] = {}
        self._blocks: dict[tuple[int, int], list[Accumulator]] = {}
        self._hours: dict[int, list[PaneKey]] | None = None

    def touch(self, key: PaneKey) -> None:
        """Call before a pane is added, replaced or removed."""
        self._hours = None
        for size in _BLOCKS if self._blocks else ():
            self._blocks.pop((key.start - key.start % size, size), None)

    def select(self, start: int, end: int) -> list[Accumulator]:
        """`start` and `end` lie within the day."""
        if len(self.panes) <= 4:
            return [pane for key, pane in self.panes.items() if start <= key.start < end]
        selected = []
        while start < end:
            size = next((size for size in _BLOCKS if not start % size and start + size <= end), 0)
            stop = start + size if size else min(floor(start, HOUR) + HOUR, end)
            if size and (start, size) not in self._blocks:
                panes = self._within(start, stop)
                self._blocks[start, size] = (
                    [Accumulator.following(panes[0].layouts, panes)] if len(panes) > 1 else panes
                )
            selected += self._blocks[start, size] if size else self._within(start, stop)
            start = stop
        return selected

    def _within(self, start: int, end: int) -> list[Accumulator]:
        if self._hours is None:
            self._hours = {}
            for key in self.panes:
                self._hours.setdefault(key.start // HOUR, []).append(key)
        keys = (key for hour in range(start // HOUR, (end - 1) // HOUR + 1) for key in self._hours.get(hour, ()))
        return [self.panes[key] for key in keys if start <= key.start < end]


class Panes:
    def __init__(self, task: type[Reading]) -> None:
        self._task = task
        self._days: dict[int, dict[tuple[str, str], dict[str, _Day]]] = {}
        self.changed: set[PaneKey] = set()  # or removed, since the last checkpoint

    def layouts(self, key: PaneKey) -> Layouts:
        return self._task.layouts(bool(key.segment))

    def _day(self, key: PaneKey) -> _Day:
        versions = self._days.setdefault(floor(key.start, DAY), {}).setdefault((key.segment, key.value), {})
        day = versions.get(key.version) or versions.setdefault(key.version, _Day())
        day.touch(key)
        return day

    def change(self, key: PaneKey) -> Accumulator:
        """The pane, to add to."""
        self.changed.add(key)
        return self.get(key) or self._day(key).panes.setdefault(key, Accumulator(self.layouts(key)))

    def put(self, key: PaneKey, pane: Accumulator) -> None:
        self._day(key).panes[key] = pane

    def get(self, key: PaneKey) -> Accumulator | None:
        day = self._days.get(floor(key.start, DAY), {}).get((key.segment, key.value), {}).get(key.version)
        return day.panes.get(key) if day else None

    def remove(self, key: PaneKey) -> Accumulator:
        self.changed.add(key)
        return self._day(key).panes.pop(key)

    def days(self, start: int, end: int) -> list[int]:
        if end - start > len(self._days) * DAY:
            return sorted(day for day in self._days if start - DAY < day < end)
        return [day for day in range(floor(start, DAY), end, DAY) if day in self._days]

    def keys(self, start: int, end: int, segments: bool = True) -> Iterator[PaneKey]:
        for day in self.days(start, end):
            for versions in self._days[day].values() if segments else [self._days[day].get(("", ""), {})]:
                yield from (key for each in versions.values() for key in each.panes if start <= key.start < end)

    def select(self, scope: Scope, start: int, end: int, without: Collection[str] = ()) -> list[Accumulator]:
        """What to merge for the panes that start in this period. A pool leaves out the versions in `without`."""
        part = (scope.segment or "", scope.value or "")
        selected = []
        for day in self.days(start, end):
            for version, panes in self._days[day].get(part, {}).items():
                if version == scope.version or (scope.version is None and version not in without):
                    selected += panes.select(max(start, day), min(end, day + DAY))
        return selected

    def versions(self, start: int, end: int) -> list[str]:
        days = (self._days[day].get(("", ""), {}).items() for day in self.days(start, end))
        return sorted({v for day in days for v, each in day if any(start <= key.start < end for key in each.panes)})

    def segments(self, start: int, end: int) -> list[Scope]:
        parts = {part for day in self.days(start, end) for part in self._days[day]}
        return [Scope(None, *part) for part in sorted(parts) if part[0]]

    def evict(self, before: int) -> None:
        """Let go of whole days, which stay in the store."""
        for day in [day for day in self._days if day < before]:
            del self._days[day]
