"""Follows each feature through the half hours and the days, and keeps the list of those that are broken."""

from typing import NamedTuple, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from scorewatch.alerts.scene import Scene
from scorewatch.columns import Array
from scorewatch.features.breaks import Certainty, Kind, are_swapped, is_back, judge, wording
from scorewatch.features.profile import Profile
from scorewatch.features.ranges import Figures, Ranges
from scorewatch.features.tables import SLOT, SLOTS, Sums
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, floor, minute_text
from scorewatch.windows.feature_panes import profile_of, watched_features
from scorewatch.windows.history import Period
from scorewatch.windows.panes import FEATURES, WHOLE

_SPAN_ROWS = 100  # in a part of a day, on average
_LEAST_SPAN_ROWS = 50  # to judge a part of a day, or a version
_SPAN_SLOTS = (1, 2, 4, 8, 16)  # half hours
_WEEK = 7 * DAY
_ACCEPTED_AFTER = _WEEK  # a step that does no harm is a new season
_SAME_TIME_OF_WEEK = 6 * HOUR
_MOST_FOR_SWAPS = 10  # broken features


class Break(msgspec.Struct):
    """One feature's break, from the span that showed it until it is mended or accepted."""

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
    """What `FeatureBroken` saves in a checkpoint."""

    ranges: dict[int, bytes] = {}  # by the half hours in a span
    breaks: dict[str, Break] = {}
    mended: set[str] = set()  # today, so that the day as a whole is neither a break nor learned
    passed: dict[str, int] = {}  # when each feature's last harmless break began
    slots: int = SLOTS  # that a span needs to hold enough rows


class Spans(NamedTuple):
    """One day of one part of the traffic, in spans of one length."""

    version: str | None
    slots: int
    figures: Figures
    kinds: Array
    certainties: Array


class FeatureWatch:
    """Works on a rule's memory. A feature's column, in every array, is its place among the known features."""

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
            parts = [None, *self._versions_apart(day)]
            notes[FEATURES, slots] = day, [self._judge_spans(day, slots, version) for version in parts]
        return cast(list[Spans], notes[FEATURES, slots][1])

    def _versions_apart(self, day: int) -> list[str]:
        if not self._memory.breaks and self._history.day(WHOLE, day).predictions < _LEAST_SPAN_ROWS:
            return []
        versions = self._history.serving(Period(day, day + DAY))
        return versions if len(versions) > 1 else []

    def _judge_spans(self, day: int, slots: int, version: str | None) -> Spans:
        profile = profile_of(self._history, [day], version)
        table = profile.by_span(self._names, slots)
        if slots < SLOTS or version is not None:
            table[:, table[0] < _LEAST_SPAN_ROWS] = 0
        sums = Sums(*table)
        figures = Figures.of(sums)
        if slots == SLOTS:
            self._add_text_figures(figures.at(0), profile, day)
        return Spans(version, slots, figures, *judge(self._ranges(slots), figures, sums, slots == SLOTS))

    def _add_text_figures(self, figures: Figures, profile: Profile, day: int) -> None:
        """They come from histograms, which are kept for whole days only."""
        state = self._history.state
        for column in np.flatnonzero(figures.text > 0.5).tolist():
            name = self._names[column]
            _, counts = profile.texts(name)
            if state.features.features[name].many or not len(counts):
                continue
            rows = counts.sum()
            figures.commonest[column] = counts.max() / rows
            if day > state.first + 2 * DAY:  # at first all is unseen
                known = self._memory.breaks.get(name)
                # A new coding that came late in a day has too small a share to show before the next.
                since = floor(known.since if known else day, DAY) - DAY
                figures.unseen[column] = profile.unseen(name, since) / rows

    def next_look(self, after: int) -> int:
        """The end of the next span that may start or end a break. Midnight is looked at anyway."""
        memory = self._memory
        if memory.slots == SLOTS or not self._names:
            return FOREVER
        day = floor(after, DAY)
        length = memory.slots * SLOT
        if any(known.slots < SLOTS and after < known.since + _ACCEPTED_AFTER for known in memory.breaks.values()):
            return floor(after, length) + length
        unbroken = np.array([name not in memory.breaks for name in self._names])
        odd = np.any([spans.kinds[:, unbroken].any(axis=1) for spans in self._spans(day, memory.slots)], axis=0)
        ends = day + (np.flatnonzero(odd) + 1) * length
        return min((end for end in ends.tolist() if end > after), default=FOREVER)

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
                accepted = self._accepted(slots, clock)
                self._drop_breaks(parts, at, clock, accepted)
                self._add_breaks(parts, at, clock, accepted)
        if not clock % DAY:
            self._learn(day)

    def _accepted(self, slots: int, clock: int) -> set[str]:
        """The features that count as sound as they are: those no longer watched, and those in a new season."""
        accepted = set(self._names) - set(watched_features(self._history))
        for name, known in self._memory.breaks.items():
            a_season = known.certainty < Certainty.BEYOND_DOUBT and known.kind <= Kind.SIZE and not known.harm
            if a_season and clock - known.since >= _ACCEPTED_AFTER and slots == SLOTS:
                accepted.add(name)
        return accepted

    def _drop_breaks(self, parts: list[Spans], at: int, clock: int, accepted: set[str]) -> None:
        memory = self._memory
        for name, known in list(memory.breaks.items()):
            spans = next((each for each in parts if each.version == known.version), parts[0])
            if name not in accepted and not self._is_mended(name, spans, at, clock):
                continue
            if not known.harm:
                self._learn_from_harmless(name, clock)
            del memory.breaks[name]
            if spans.slots < SLOTS:
                memory.mended.add(name)

    def _is_mended(self, name: str, spans: Spans, at: int, clock: int) -> bool:
        known = self._memory.breaks[name]
        column = self._names.index(name)
        # The day on which a break began looks sound as a whole, if that was late in the day.
        began_within = clock - spans.slots * SLOT < known.since
        if began_within or spans.slots < known.slots or spans.kinds[at, column]:
            return False
        return bool(is_back(self._ranges(spans.slots), spans.figures.at(at), known.kind)[column])

    def _learn_from_harmless(self, name: str, clock: int) -> None:
        """A break that was only weather, or that comes at the same time each week, is usual from now on."""
        memory = self._memory
        known = memory.breaks[name]
        weekly = abs(known.since - _WEEK - memory.passed.get(name, NEVER)) <= _SAME_TIME_OF_WEEK
        memory.passed[name] = known.since
        if weekly:
            lengths = {memory.slots, SLOTS}
        elif known.certainty == Certainty.MUST_LAST and known.slots == SLOTS:
            lengths = {SLOTS}
        else:
            return
        chosen = np.array(self._names) == name
        for slots in lengths:
            ranges = self._ranges(slots)
            # Only whole days, as today's panes may or may not hold rows from after the clock.
            for day in self._history.panes.days(known.since, floor(clock, DAY)):
                ranges.widen(self._judge_spans(day, slots, None).figures, chosen)
            memory.ranges[slots] = ranges.saved()

    def _add_breaks(self, parts: list[Spans], at: int, clock: int, accepted: set[str]) -> None:
        memory = self._memory
        slots = parts[0].slots
        left_out = accepted | memory.mended if slots == SLOTS else accepted
        showing = np.any([spans.kinds[at] for spans in parts], axis=0)
        columns = [column for column in np.flatnonzero(showing).tolist() if self._names[column] not in left_out]
        for column in columns:
            name = self._names[column]
            spans = _where_broken(parts, at, column)
            found = self._break_in(spans, at, clock, column, [each for each in columns if spans.kinds[at, each]])
            known = memory.breaks.setdefault(name, found)
            # A break began at some time within its first span, so the second shows it better.
            if clock - known.since != 2 * slots * SLOT:
                continue
            if found.kind == known.kind == Kind.CONSTANT:
                found.certainty = Certainty.BEYOND_DOUBT
            if (found.certainty, found.kind) >= (known.certainty, known.kind):
                memory.breaks[name] = replace(
                    found, since=known.since, slots=known.slots, harm=known.harm, looked=known.looked
                )

    def _break_in(self, spans: Spans, at: int, clock: int, column: int, broken: list[int]) -> Break:
        """As one span shows it. It may have swapped with one of the other `broken` columns."""
        ranges = self._ranges(spans.slots)
        figures = spans.figures.at(at)
        kind = Kind(int(spans.kinds[at, column]))
        certainty = Certainty(int(spans.certainties[at, column]))
        how, remark = wording(kind, figures.at(column), ranges.typical.at(column))
        if kind <= Kind.SIZE and len(broken) <= _MOST_FOR_SWAPS:
            for other in broken:
                if other != column and are_swapped(ranges, figures, column, other):
                    how = f"what `{self._names[other]}` used to be, and the other way round,"
                    remark = "The two seem to be swapped."
                    kind = max(kind, Kind.LEVEL)
                    certainty = Certainty.BEYOND_DOUBT
        return Break(kind, clock - spans.slots * SLOT, spans.slots, certainty, how, remark, spans.version)

    def _learn(self, day: int) -> None:
        memory = self._memory
        if not memory.breaks:
            memory.slots = self._fitting_slots(day)
        healthy = np.array([name not in memory.breaks and name not in memory.mended for name in self._names])
        memory.mended = set()
        for slots in {memory.slots, SLOTS}:
            ranges = self._ranges(slots)
            ranges.learn(self._spans(day, slots)[0].figures, healthy)
            memory.ranges[slots] = ranges.saved()

    def _fitting_slots(self, day: int) -> int:
        """After the first days the length changes only when it must, since each length learns its ranges anew."""
        present = self._memory.slots
        rows_a_slot = self._history.day(WHOLE, day).predictions / SLOTS
        fitting = next((slots for slots in _SPAN_SLOTS if slots * rows_a_slot >= _SPAN_ROWS), SLOTS)
        must_change = day < self._history.state.first + 2 * DAY or not present / 3 < fitting < present * 3
        return fitting if rows_a_slot and must_change else present


def _where_broken(parts: list[Spans], at: int, column: int) -> Spans:
    """The one version that plainly has a break beside a sound one. Otherwise the first part that shows it."""
    showing = [spans for spans in parts if spans.kinds[at, column]]
    versions = [spans for spans in showing if spans.version is not None]
    judged = [spans for spans in parts[1:] if not np.isnan(spans.figures.missing[at, column])]
    if len(versions) == 1 < len(judged) and versions[0].certainties[at, column] == Certainty.BEYOND_DOUBT:
        return versions[0]
    return showing[0]
