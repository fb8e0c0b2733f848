"""Panes by day, segment value and version, and the panes that make up any period."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from scorewatch.features import sample, tables
from scorewatch.stats.accumulator import Accumulator, Layouts
from scorewatch.stats.reading import Reading
from scorewatch.stats.timeline import Slot, SlotSums, sums_of
from scorewatch.time import DAY, NEVER, floor
from scorewatch.windows.undivided import Undivided


class Scope(NamedTuple):
    """A part of the traffic. With no version it pools all that serve."""

    version: str | None = None
    segment: str | None = None
    value: str | None = None

    def takes(self, version: str, without: Collection[str]) -> bool:
        return version not in without if self.version is None else version == self.version

    def __str__(self) -> str:
        parts = []
        if self.version is not None:
            parts.append(f"version {self.version}")
        if self.segment is not None:
            parts.append(f"{self.segment} {self.value}")
        return ", ".join(parts)


WHOLE = Scope()
# Panes that are filed as a segment's are, but that split a day in other ways.
DELAY = "(delay)"
FEATURES = "(features)"
SAMPLE = "(sample)"
NO_SEGMENTS = ("", DELAY, FEATURES, SAMPLE)


class PaneKey(NamedTuple):
    start: int
    step: int
    version: str
    segment: str = ""
    value: str = ""
    shard: int = 0


LoadDay = Callable[[int], Iterable[tuple[PaneKey, Accumulator]]]
_Day = dict[tuple[str, str], dict[PaneKey, Accumulator]]  # by segment and value
_UNSEGMENTED = ("", "")


def layouts_of(reading_type: type[Reading], key: PaneKey) -> Layouts:
    if key.segment == SAMPLE:
        return sample.layouts(int(key.value.split()[0]))
    return tables.LAYOUTS if key.segment == FEATURES else reading_type.layouts(bool(key.segment))


class Panes:
    """All of a monitor's panes. A day that is only in the store is loaded when it is first asked for.

    Likewise a day's undivided rows go into their panes when a part of the day, or a list of keys, is asked for. Until
    then `get` and `remove` know nothing of them. They last no longer than a batch, which `place_undivided` ends.
    """

    def __init__(self, reading_type: type[Reading], stored: Iterable[int] = (), load: LoadDay = lambda day: ()) -> None:
        self._reading_type = reading_type
        self._load = load
        self._known = set(stored)
        self._in_memory: dict[int, _Day] = {}
        self._notes: dict[int, dict[Any, Any]] = {}
        self._notes_dropped_before = NEVER
        self._used: set[int] = set()  # since the last eviction
        self._undivided: dict[int, dict[str, Undivided]] = {}  # by day and version
        self._changed: set[PaneKey] = set()

    @property
    def changed(self) -> set[PaneKey]:
        """Or removed, since the last checkpoint."""
        for day in list(self._undivided):
            self._divide(day)
        return self._changed

    def _day(self, day: int) -> _Day:
        self._used.add(day)
        if day not in self._in_memory:
            stored = list(self._load(day)) if day in self._known else []
            self._in_memory[day] = {}
            self._known.add(day)
            for key, pane in stored:
                self.put(key, pane)
        return self._in_memory[day]

    def notes(self, day: int) -> dict[Any, Any]:
        """A place for what has been worked out from a day. It is dropped when the day leaves memory."""
        return self._notes.setdefault(day, {})

    def drop_notes(self, before: int) -> None:
        """Once for each such day. What is noted again meanwhile is in use."""
        if before != self._notes_dropped_before:
            self._notes_dropped_before = before
            self._notes = {day: notes for day, notes in self._notes.items() if day >= before}

    def _beside(self, key: PaneKey) -> dict[PaneKey, Accumulator]:
        """The panes of the same day and segment value."""
        return self._day(floor(key.start, DAY)).setdefault((key.segment, key.value), {})

    def change(self, key: PaneKey) -> Accumulator:
        """The pane, to add to."""
        self._changed.add(key)
        panes = self._beside(key)
        if key not in panes:
            panes[key] = Accumulator(layouts_of(self._reading_type, key))
        return panes[key]

    def undivided(self, day: int, version: str) -> Undivided:
        """To add to, in place of several panes that are of no segment."""
        self._day(day)
        versions = self._undivided.setdefault(day, {})
        if version not in versions:
            versions[version] = Undivided(Accumulator(self._reading_type.layouts(segment=False)))
        return versions[version]

    def place_undivided(self, before: int) -> None:
        """The days before then become one pane for each version, and the others are divided."""
        for day in list(self._undivided):
            if day >= before:
                self._divide(day)
            for version, rows in self._undivided.pop(day, {}).items():
                self.change(PaneKey(day, DAY, version)).absorb(rows.pane)

    def _divide(self, day: int) -> None:
        for version, rows in self._undivided.pop(day, {}).items():
            panes = {slot: self.change(PaneKey(*slot, version)) for slot in sorted(rows.slots)}
            for pane in panes.values():
                pane.recipes |= rows.pane.recipes
            for slot, name, entries in rows.divided():
                panes[slot].add(name, entries)

    def _undivided_within(self, day: int, start: int, end: int) -> Mapping[str, Undivided]:
        """There is none left of a day that the period cuts through."""
        if start > day or end < day + DAY:
            self._divide(day)
        return self._undivided.get(day, {})

    def put(self, key: PaneKey, pane: Accumulator) -> None:
        """Take in a stored pane. Several with one key add up."""
        panes = self._beside(key)
        if key in panes:
            panes[key].absorb(pane)
        else:
            panes[key] = pane

    def get(self, key: PaneKey) -> Accumulator | None:
        return self._day(floor(key.start, DAY)).get((key.segment, key.value), {}).get(key)

    def remove(self, key: PaneKey) -> Accumulator:
        self._changed.add(key)
        return self._beside(key).pop(key)

    def days(self, start: int, end: int) -> list[int]:
        if end - start > len(self._known) * DAY:
            return sorted(day for day in self._known if start - DAY < day < end)
        return [day for day in range(floor(start, DAY), end, DAY) if day in self._known]

    def keys(self, start: int, end: int, segments: bool = True) -> Iterator[PaneKey]:
        for day in self.days(start, end):
            self._divide(day)
            parts = self._day(day)
            for panes in parts.values() if segments else [parts.get(_UNSEGMENTED, {})]:
                yield from (key for key in panes if start <= key.start < end)

    def select(self, scope: Scope, start: int, end: int, without: Collection[str] = ()) -> list[Accumulator]:
        """What to merge for the panes that start in this period. A pool leaves out the versions in `without`."""
        part = scope.segment or "", scope.value or ""
        panes = []
        for day in self.days(start, end):
            undivided = self._undivided_within(day, start, end) if scope.segment is None else {}
            for key, pane in self._day(day).get(part, {}).items():
                if start <= key.start < end and scope.takes(key.version, without):
                    panes.append(pane)
            for version, rows in undivided.items():
                if scope.takes(version, without):
                    panes.append(rows.pane)
        return panes

    def sums_by_slot(self, scope: Scope, start: int, end: int, without: Collection[str]) -> Iterator[SlotSums]:
        """Likewise for a timeline, which is of no segment."""
        for day in self.days(start, end):
            for version, rows in self._undivided_within(day, start, end).items():
                if scope.takes(version, without):
                    yield from rows.sums()
            for key, pane in self._day(day).get(_UNSEGMENTED, {}).items():
                if start <= key.start < end and scope.takes(key.version, without):
                    yield from sums_of(pane, key[:2])

    def slots(self, start: int, end: int) -> dict[str, set[Slot]]:
        """For each version, the times at which it has served."""
        slots: dict[str, set[Slot]] = {}
        for day in self.days(start, end):
            for version, rows in self._undivided_within(day, start, end).items():
                slots.setdefault(version, set()).update(rows.slots)
            for key in self._day(day).get(_UNSEGMENTED, {}):
                if start <= key.start < end:
                    slots.setdefault(key.version, set()).add(key[:2])
        return slots

    def versions(self, start: int, end: int) -> list[str]:
        return sorted(self.slots(start, end))

    def segments(self, start: int, end: int) -> list[Scope]:
        parts = {part for day in self.days(start, end) for part, panes in self._day(day).items() if panes}
        return [Scope(None, *part) for part in sorted(parts) if part[0] not in NO_SEGMENTS]

    def parts(self, day: int, segment: str) -> list[Scope]:
        return [Scope(None, *part) for part in self._day(day) if part[0] == segment]

    def evict(self, before: int) -> None:
        """Call when all is saved. Old days that nothing has asked for since the last call leave memory."""
        for day in [day for day in self._in_memory if day < before and day not in self._used]:
            del self._in_memory[day]
        self._notes = {day: notes for day, notes in self._notes.items() if day in self._in_memory}
        self._used = set()

    def in_memory(self, day: int) -> bool:
        return day in self._in_memory

    def reload(self, day: int) -> None:
        """The store has other panes for this day now."""
        self._known.add(day)
        self._in_memory.pop(day, None)

    def forget(self, before: int) -> None:
        """Give up the days that the store no longer keeps."""
        self._known = {day for day in self._known if day >= before}
        self._in_memory = {day: panes for day, panes in self._in_memory.items() if day >= before}
