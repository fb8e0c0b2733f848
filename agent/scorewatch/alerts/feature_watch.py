"""Follows each feature through the half hours and the days, and keeps the list of those that are broken."""

from typing import NamedTuple, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from scorewatch.alerts.scene import Scene
from scorewatch.columns import Array
from scorewatch.features.steps import Certainty, Figures, Kind, Ranges, wording
from scorewatch.features.tables import SLOT, SLOTS, Sums
from scorewatch.time import DAY, FOREVER, floor, minute_text
from scorewatch.windows.feature_panes import profile_of, watched_features
from scorewatch.windows.history import Period
from scorewatch.windows.panes import FEATURES, WHOLE

_SPAN_ROWS = 100  # in a part of a day
_SPAN_SLOTS = (1, 2, 4, 8, 16)  # half hours
_ACCEPTED_AFTER = 7 * DAY  # a step that does no harm is a new season
_MOST_FOR_SWAPS = 10  # broken features


class Break(msgspec.Struct):
    kind: Kind
    since: int
    slots: int  # the length of the spans that showed it
    certainty: Certainty
    how: str
    remark: str
    version: str | None = None  # where only that one has it
    harm: str = ""  # what makes it page
    looked: bool = False  # at the loss, once it had lasted

    def text(self, name: str) -> str:
        where = f" in version {self.version}" if self.version else ""
        return f"`{name}` has been {self.how} since {minute_text(self.since)}{where}. {self.remark}"


class FeatureMemory(msgspec.Struct):
    ranges: dict[int, bytes] = {}  # by the half hours in a span
    breaks: dict[str, Break] = {}
    mended: set[str] = set()  # today, so that the day as a whole is neither a break nor learned
    slots: int = SLOTS  # that a span needs to hold enough rows


class Spans(NamedTuple):
    """One day of one part of the traffic, in spans of one length."""

    version: str | None
    slots: int
    figures: Figures
    kinds: Array
    certainties: Array


class FeatureWatch:
    """Works on a rule's memory."""

    def __init__(self, scene: Scene, memory: FeatureMemory) -> None:
        self._scene = scene
        self._history = scene.history
        self._memory = memory
        self._names = list(scene.history.state.features.features)

    def _ranges(self, slots: int) -> Ranges:
        return Ranges(self._memory.ranges.get(slots, b""), len(self._names))

    def _spans(self, day: int, slots: int) -> list[Spans]:
        """Of the whole traffic, and of each version where there are several."""
        notes = self._scene.notes
        if notes.get((FEATURES, slots), (None,))[0] != day:
            versions = self._history.serving(Period(day, day + DAY))
            parts = [None, *versions] if len(versions) > 1 else [None]
            notes[FEATURES, slots] = day, [self._judge_spans(day, slots, version) for version in parts]
        return cast(list[Spans], notes[FEATURES, slots][1])

    def _judge_spans(self, day: int, slots: int, version: str | None) -> Spans:
        names = self._names
        profile = profile_of(self._history, [day], version)
        table = np.array(profile.by_slot(names)).reshape(-1, SLOTS // slots, slots, len(names)).sum(axis=2)
        if slots < SLOTS or version is not None:
            table *= table[0] >= _SPAN_ROWS / 2
        sums = Sums(*table)
        figures = Figures.of(sums)
        for column in np.flatnonzero(figures.text[0] > 0.5).tolist() if slots == SLOTS else ():
            name = names[column]
            if self._history.state.features.features[name].many or not (counts := profile.texts(name)[1]).any():
                continue
            figures.commonest[0, column] = counts.max() / counts.sum()
            if day > self._history.state.first + 2 * DAY:  # at first all is unseen
                known = self._memory.breaks.get(name)
                figures.unseen[0, column] = (
                    profile.unseen(name, floor(known.since, DAY) if known else day) / counts.sum()
                )
        return Spans(version, slots, figures, *self._ranges(slots).judge(figures, sums, slots == SLOTS))

    def next_look(self, after: int) -> int:
        memory = self._memory
        if memory.slots == SLOTS or not self._names:
            return FOREVER
        day = floor(after, DAY)
        length = memory.slots * SLOT
        if any(known.slots < SLOTS and after < known.since + _ACCEPTED_AFTER for known in memory.breaks.values()):
            return floor(after, length) + length
        unbroken = np.array([name not in memory.breaks for name in self._names])
        odd = np.any([spans.kinds[:, unbroken].any(axis=1) for spans in self._spans(day, memory.slots)], axis=0)
        return min((end for end in (day + (np.flatnonzero(odd) + 1) * length).tolist() if end > after), default=FOREVER)

    def advance(self, clock: int) -> None:
        """Take in the spans that end now, and at midnight learn from the day."""
        if not self._names:
            return
        day = floor(clock - 1, DAY)
        for slots in sorted({self._memory.slots, SLOTS}):
            if clock % (slots * SLOT):
                continue
            parts = self._spans(day, slots)
            at = (clock - 1) % DAY // (slots * SLOT)
            if self._memory.breaks or any(spans.kinds[at].any() for spans in parts):
                accepted = self._drop_mended(parts, at, clock)
                for spans in parts:
                    self._add_breaks(spans, at, clock, accepted)
        if not clock % DAY:
            self._learn(day)

    def _drop_mended(self, parts: list[Spans], at: int, clock: int) -> set[str]:
        """Returns those that are dropped as they are."""
        memory = self._memory
        slots = parts[0].slots
        ranges = self._ranges(slots)
        watched = set(watched_features(self._history))
        accepted = set(self._names) - watched
        for name, known in list(memory.breaks.items()):
            spans = next((each for each in parts if each.version == known.version), parts[0])
            column = self._names.index(name)
            back = not spans.kinds[at, column] and ranges.is_back(spans.figures.at(at), known.kind)[column]
            a_season = known.certainty < Certainty.BEYOND_DOUBT and known.kind <= Kind.SIZE and not known.harm
            if a_season and clock - known.since >= _ACCEPTED_AFTER and slots == SLOTS:
                accepted.add(name)
            if name in accepted or (back and slots >= known.slots):
                del memory.breaks[name]
                memory.mended |= {name} if slots < SLOTS else set()
                if known.certainty == Certainty.MUST_LAST and known.slots == SLOTS and not known.harm:
                    self._take_in(column, Period(known.since, clock))
        return accepted

    def _take_in(self, column: int, period: Period) -> None:
        ranges = self._ranges(SLOTS)
        for day in self._history.panes.days(*period):
            ranges.widen(self._judge_spans(day, SLOTS, None).figures, column)
        self._memory.ranges[SLOTS] = ranges.saved()

    def _add_breaks(self, spans: Spans, at: int, clock: int, accepted: set[str]) -> None:
        memory = self._memory
        left_out = accepted | memory.mended if spans.slots == SLOTS else accepted
        columns = [column for column in np.flatnonzero(spans.kinds[at]).tolist() if self._names[column] not in left_out]
        ranges = self._ranges(spans.slots)
        figures = spans.figures.at(at)
        for column in columns:
            kind = Kind(int(spans.kinds[at, column]))
            words = wording(kind, figures.at(column), ranges.typical.at(column))
            found = Break(
                kind,
                clock - spans.slots * SLOT,
                spans.slots,
                Certainty(int(spans.certainties[at, column])),
                *words,
                spans.version,
            )
            for other in columns if kind <= Kind.SIZE and len(columns) <= _MOST_FOR_SWAPS else ():
                if other != column and all(
                    ranges.looks_like(figures, *pair) for pair in ((column, other), (other, column))
                ):
                    found.how = f"what `{self._names[other]}` used to be, and the other way round,"
                    found.remark = "The two seem to be swapped."
                    found.kind = max(kind, Kind.LEVEL)
                    found.certainty = Certainty.BEYOND_DOUBT
            known = memory.breaks.setdefault(self._names[column], found)
            # A break began at some time within its first span, so the second shows it better.
            second = clock - known.since == 2 * spans.slots * SLOT
            if second and found.kind == known.kind == Kind.CONSTANT:
                found.certainty = Certainty.BEYOND_DOUBT
            if second and (found.certainty, found.kind) >= (known.certainty, known.kind):
                better = replace(known, kind=found.kind, certainty=found.certainty, how=found.how, remark=found.remark)
                memory.breaks[self._names[column]] = better

    def _learn(self, day: int) -> None:
        memory = self._memory
        healthy = np.array([name not in memory.breaks and name not in memory.mended for name in self._names])
        memory.mended = set()
        for slots in {memory.slots, SLOTS}:
            ranges = self._ranges(slots)
            ranges.learn(self._spans(day, slots)[0].figures, healthy)
            memory.ranges[slots] = ranges.saved()
        rows = self._history.day(WHOLE, day).predictions / SLOTS
        fitting = next((slots for slots in _SPAN_SLOTS if slots * rows >= _SPAN_ROWS), SLOTS)
        # It changes only when it must, since each length learns its ranges anew.
        unsettled = day < self._history.state.first + 2 * DAY or not memory.slots / 3 < fitting < memory.slots * 3
        if rows and not memory.breaks and unsettled:
            memory.slots = fitting
