"""All that is known of one model over time: its panes, its clocks, and which periods can be trusted."""

from collections import Counter
from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.columns import Table
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.rules import View
from scorewatch.config.stream import STREAMS
from scorewatch.features.known import Known
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import BLOCKED, Reading
from scorewatch.stats.timeline import Timeline, sums_of
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, ceil, floor
from scorewatch.windows.names import Names
from scorewatch.windows.panes import DELAY, SAMPLE, Panes, Scope
from scorewatch.windows.recipes import FORMAT_1_RECIPE, Recipe, Recipes
from scorewatch.windows.rhythm import Rhythm
from scorewatch.windows.steps import Steps, step_of

MAX_VERSIONS = 200
LONGEST_BATCH = 32 * DAY  # of a backlog
_MAX_INCOMPLETE_PERIODS = 1000
_FEW_PANES = 2  # of a day, whose merge is not worth keeping
_REVIEW_SPAN = 14 * DAY


class Trust(IntEnum):
    """Which panes a reading takes. Each level leaves out more."""

    ANY = 0
    KEPT = 1  # not those that are excluded, known to have lost events, or being made anew
    COMPLETE = 2  # nor those that are waiting for labels


class Shortening(NamedTuple):
    """The last time that the ledger gave up events sooner than `history` says."""

    cause: str
    cutoff: int
    at: int  # on the prediction clock


class HistoryState(msgspec.Struct):
    """What a checkpoint holds of the history, besides its panes."""

    clocks: dict[str, int] = msgspec.field(default_factory=lambda: {"predictions": NEVER, "outcomes": NEVER})
    first: int = FOREVER  # the prediction clock's first reading
    newest: int = NEVER  # the latest prediction time of all, stray or not
    settled: int = NEVER  # panes that end by now are settled
    closed: int = NEVER  # earlier predictions can get no label in the ordinary way, so the ledger may let them go
    learned_settle: int | None = None
    learned_at: int = NEVER
    clicks: bool = False
    corrected: bool = False  # whether any label has been
    scored: bool = False  # whether any prediction has held more than the model's decision
    blocking: bool = False  # whether censoring hides what becomes of the rows that the model flags
    recipes: dict[int, Recipe] = {}
    rhythms: dict[str, Rhythm] = msgspec.field(default_factory=lambda: {name: Rhythm() for name in STREAMS})
    incomplete: list[tuple[int, int]] = []  # periods whose events are known to be lost
    usual_labels: float = 0.0  # outcomes for each settled prediction
    waiting: set[int] = set()  # settled days that lack labels
    loading: dict[int, int] = {}  # days that a bulk of labels has lately reached, and when on the wall clock
    revisions: dict[int, int] = {}  # for each day, how many of its labels or predictions came after it had settled
    recipe: int = FORMAT_1_RECIPE  # that the monitor last ran under
    shortened: Shortening | None = None
    stale: list[int] = []  # days to be made anew from the ledger, the last one first
    classes: list[str] = []
    features: Known = msgspec.field(default_factory=Known)
    versions: Names = msgspec.field(default_factory=Names)
    segments: dict[str, Names] = {}
    steps: tuple[Steps, Steps] = msgspec.field(default_factory=lambda: (Steps(), Steps()))  # whole, segments


class Period(NamedTuple):
    start: int
    end: int


def overlaps(day: int, periods: Iterable[Period]) -> bool:
    return any(period.start < day + DAY and day < period.end for period in periods)


class History:
    """Keeps the panes as fine as windows need them, and reads any part of the traffic over any period."""

    def __init__(self, config: MonitorConfig, state: HistoryState, panes: Panes | None = None) -> None:
        self.config = config
        self.catalogue = config.catalogue
        # A shard keeps more values apart than the limit, since it cannot know which ones the whole cluster saw first.
        self.spare_values = 1
        self.panes = panes or Panes(self.catalogue.reading_type)
        self.adopt(state)

    def adopt(self, state: HistoryState) -> None:
        """Go on from this state, under the present config."""
        self.state = state
        config = self.config
        self.recipes = Recipes(config, state.recipes)
        state.classes += [name for name in config.task.named_classes() if name not in state.classes]
        for segment, steps in enumerate(state.steps):
            steps.start((step_of(window, bool(segment)) for window in config.all_windows), state.newest)
        tracked = [segment.name for segment in config.segments]
        for name in {*tracked, *state.segments}:
            # A segment that is dropped forgets its codes. If it returns, rows that it missed changes to stay out.
            state.segments.setdefault(name, Names()).forget(NEVER if name in tracked else FOREVER)

    @property
    def settle(self) -> int:
        known = self.config.settle, self.state.learned_settle, self.config.horizon
        return next((delay for delay in known if delay is not None), FOREVER)

    @property
    def edge(self) -> int:
        """Where fine panes are needed from: the settled edge, unless labels have long stopped."""
        return max(self.state.settled, self.state.closed)

    @property
    def active_from(self) -> int:
        """No window reaches further back."""
        return self.edge - self.config.all_windows[-1] - DAY

    @property
    def needed_from(self) -> int:
        """Older days seldom change, and are read only for reports."""
        ends = [self.edge, self.state.closed] if self.config.horizon else [self.edge]
        return floor(min(self.active_from, min(ends) - _REVIEW_SPAN - DAY), DAY)

    @property
    def kept_from(self) -> int:
        """Older days are deleted."""
        return min(floor(self.state.clocks["predictions"] - self.config.history, DAY), self.needed_from)

    @property
    def leads(self) -> list[Metric]:
        """The metrics that page."""
        chosen = self.catalogue.named(*self.config.lead)
        if self.state.blocking:
            chosen = [metric for metric in chosen if metric.survives_blocking]
            return chosen or self.catalogue.named(*self.config.task.blocking_leads)
        return chosen or [self.config.task.default_lead(self.state.scored)]

    def encode(self, predictions: Table) -> Table:
        """Turn version and segment values into the codes that the ledger keeps."""
        ts = predictions["ts"]
        state = self.state
        state.newest = max(state.newest, int(ts.max()))
        state.scored = state.scored or self.config.task.has_scores(predictions)
        days_on = (ts - state.clocks["predictions"]).clip(0, LONGEST_BATCH) // DAY
        limit = MAX_VERSIONS * self.spare_values
        coded = {"version": state.versions.codes(predictions["version"], ts, limit, self.active_from, days_on)}
        limit = self.config.max_segment_values * self.spare_values
        for segment in self.config.segments:
            column = f"segment {segment.name}"
            names = state.segments[segment.name]
            coded[column] = names.codes(predictions[column], ts, limit, self.active_from, days_on)
        return Table(predictions | coded)

    def coarsen(self) -> None:
        """Merge fine panes into coarser ones once no window needs them."""
        edge = self.edge
        self.panes.drop_notes(self.needed_from)
        for segment, steps in enumerate(self.state.steps):
            needed = {step_of(w, bool(segment)): edge - w - step_of(w, bool(segment)) for w in self.config.all_windows}
            period = steps.raise_floors(needed, edge)
            if not segment:
                self.panes.place_undivided(steps.floors.get(HOUR, FOREVER))
            if period:
                keys = [key for key in self.panes.keys(*period, bool(segment)) if bool(key.segment) == segment]
                starts, sizes = steps.place(np.array([key.start for key in keys], np.int64))
                for key, start, step in zip(keys, starts.tolist(), sizes.tolist(), strict=True):
                    if step > key.step:
                        self.panes.change(key._replace(start=start, step=step)).absorb(self.panes.remove(key))

    def forget(self, before: int) -> None:
        """Let go of what is known about times that neither the ledger nor the store holds any more."""
        state = self.state
        for names in (state.versions, *state.segments.values()):
            names.forget(before)
        state.waiting = {day for day in state.waiting if day >= before}
        state.revisions = {day: count for day, count in state.revisions.items() if day >= before}

    def clear(self, day: int) -> Counter[str]:
        """Remove a day's panes, but for those of segments that are no longer tracked. Returns what they had counted."""
        tracked = {"", DELAY, SAMPLE, *(segment.name for segment in self.config.segments)}
        keys = [key for key in self.panes.keys(day, day + DAY) if key.segment in tracked]
        panes = {key: self.panes.remove(key) for key in keys}
        sums = self.catalogue.read([pane for key, pane in panes.items() if not key.segment]).sums
        return Counter(
            distinct=round(sums["predictions"]), joined=round(sums["joined"]), censored=round(sums["censored"])
        )

    def mark_incomplete(self, start: int, end: int) -> None:
        periods: list[tuple[int, int]] = []
        for first, last in sorted([*self.state.incomplete, (start, end)]):
            if periods and first <= periods[-1][1]:
                first = periods[-1][0]
                last = max(last, periods.pop()[1])
            periods.append((first, last))
        self.state.incomplete = periods[-_MAX_INCOMPLETE_PERIODS:]

    def mark_complete(self, start: int, end: int) -> None:
        parts = [
            part
            for first, last in self.state.incomplete
            for part in ((first, min(last, start)), (max(first, end), last))
        ]
        self.state.incomplete = [(first, last) for first, last in parts if first < last]

    def trusted(self, start: int, end: int, step: int, trust: Trust = Trust.COMPLETE) -> list[Period]:
        """What is left of a period, in whole steps."""
        state = self.state
        gaps = [*state.incomplete, *((period.start, period.end) for period in self.config.exclude)]
        days = [*state.stale, *state.waiting] if trust == Trust.COMPLETE else state.stale
        gaps += [(day, day + DAY) for day in days if start - DAY < day < end]
        periods = []
        for first, last in sorted(gaps):
            if first < end and last > start:
                periods.append(Period(start, floor(first, step)))
                start = max(start, ceil(last, step))
        return [period for period in (*periods, Period(start, end)) if period.start < period.end]

    def bounds(self, view: View, window: int, segment: bool, clock: int) -> Period:
        """`clock` is the settled edge or the prediction clock, as fits the view."""
        step = step_of(window, segment)
        if view == "settled":
            return Period(floor(clock, step) - window, floor(clock, step))
        return Period(floor(clock - window, step), clock)

    def select(
        self, scope: Scope, period: Period, trust: Trust = Trust.ANY, without: Collection[str] = ()
    ) -> list[Accumulator]:
        periods = [period]
        if trust and (self.state.incomplete or self.state.waiting or self.state.stale or self.config.exclude):
            steps = self.state.steps[scope.segment is not None]
            periods = self.trusted(*period, int(steps.place(np.array([period.start]))[1][0]), trust)
        left_out = (*self.config.shadow, *without)
        panes = [pane for part in periods for pane in self.panes.select(scope, *part, left_out)]
        if trust == Trust.COMPLETE and len(self.state.recipes) > 1:  # some may have been labelled under other settings
            return [pane for pane in panes if "samples" not in self.recipes.lacking(pane.recipes)]
        return panes

    def read(self, scope: Scope, period: Period, trust: Trust = Trust.ANY, without: Collection[str] = ()) -> Reading:
        return self.reading(self.select(scope, period, trust, without), scope, period)

    def day(
        self, scope: Scope, day: int, until: int = FOREVER, trust: Trust = Trust.ANY, without: Collection[str] = ()
    ) -> Reading:
        """One day. Its reading is kept for as long as its panes stay as they are."""
        period = Period(day, min(day + DAY, until))
        return self._kept_reading(self.select(scope, period, trust, without), scope, period)

    def _kept_reading(self, panes: list[Accumulator], scope: Scope, period: Period) -> Reading:
        content = [(pane, pane.revision) for pane in panes]
        known: list[tuple[object, Reading]] = self.panes.notes(period.start).setdefault(scope, [])
        for old_content, reading in known:
            if old_content == content:
                return reading
        known[:] = [(content, self.reading(panes, scope, period)), *known[:1]]
        return known[0][1]

    def over(
        self, scope: Scope, days: Iterable[int], without: Collection[str] = (), trust: Trust = Trust.COMPLETE
    ) -> Reading:
        """Some whole days together."""
        periods = [Period(day, day + DAY) for day in days]
        filled = {period: panes for period in periods if (panes := self.select(scope, period, trust, without))}
        if len(filled) == 1:
            period, panes = filled.popitem()
            return self._kept_reading(panes, scope, period)
        parts = []
        for period, panes in filled.items():
            parts += panes if len(panes) <= _FEW_PANES else [self._kept_reading(panes, scope, period).accumulator]
        return self.merged(parts, sum(map(self._span, filled)) or DAY, scope.segment is not None)

    def tallies(self, scopes: list[Scope], day: int, without: Collection[str]) -> dict[Scope, tuple[int, ...]]:
        """Of one complete day. Taken together, many small parts of the traffic need no merge of their own."""
        period = Period(day, day + DAY)
        panes = [self.select(scope, period, Trust.COMPLETE, without) for scope in scopes]
        by_scope = Timeline(
            [part for place, own in enumerate(panes) for pane in own for part in sums_of(pane, (place, 1))]
        )
        counts = np.rint(self.catalogue.reading_type.tally_of(by_scope.total)).astype(int).T.tolist()
        return {scopes[place]: tuple(tally) for place, tally in zip(by_scope.starts.tolist(), counts, strict=True)}

    def timeline(self, scope: Scope, period: Period, step: int, without: Collection[str] = ()) -> Timeline:
        """In slots of this length, or longer where the panes are."""
        return Timeline(list(self.panes.sums_by_slot(scope, *period, {*self.config.shadow, *without})), step)

    def serving(self, period: Period, without: Collection[str] = ()) -> list[str]:
        left_out = {*self.config.shadow, *without}
        return [version for version in self.panes.versions(*period) if version not in left_out]

    def tracked_segments(self, period: Period) -> list[Scope]:
        names = [segment.name for segment in self.config.segments]
        return [scope for scope in self.panes.segments(*period) if scope.segment in names] if names else []

    def reading(self, panes: list[Accumulator], scope: Scope, period: Period) -> Reading:
        return self.merged(panes, self._span(period), scope.segment is not None)

    def _span(self, period: Period) -> int:
        return max(min(period.end, self.state.newest + 1) - max(period.start, self.state.first), 1)

    def merged(self, panes: list[Accumulator], span: int = DAY, segment: bool = False) -> Reading:
        recipes = frozenset[int]().union(*{pane.recipes for pane in panes})
        lacking = self.recipes.lacking(recipes)
        return self.catalogue.read(panes, span, segment, lacking | {BLOCKED} if self.state.blocking else lacking)
