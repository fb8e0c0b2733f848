"""All that is known of one model over time: its panes, its clocks, and which periods can be trusted."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.columns import Array, Table, distinct_rows
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.rules import View
from scorewatch.config.stream import STREAMS
from scorewatch.stats.accumulator import Accumulator, Addition
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, FOREVER, NEVER, ceil, floor
from scorewatch.windows.names import Names
from scorewatch.windows.panes import PaneKey, Panes, Scope
from scorewatch.windows.recipes import Recipe, Recipes
from scorewatch.windows.rhythm import Rhythm
from scorewatch.windows.steps import Steps, step_of

MAX_VERSIONS = 200
_MAX_INCOMPLETE_PERIODS = 1000
_REVIEW_SPAN = 14 * DAY


class HistoryState(msgspec.Struct):
    """What a checkpoint holds of the history, besides its panes."""

    clocks: dict[str, int] = msgspec.field(default_factory=lambda: {"predictions": NEVER, "outcomes": NEVER})
    first: int = FOREVER  # the prediction clock's first reading
    newest: int = NEVER  # the latest prediction time of all, stray or not
    settled: int = NEVER  # panes that end by now are settled
    closed: int = NEVER  # ids from before now have expired
    learned_settle: int | None = None
    learned_at: int = NEVER
    clicks: bool = False
    scored: bool = False  # whether any prediction has held more than the model's decision
    recipes: dict[int, Recipe] = {}
    rhythms: dict[str, Rhythm] = msgspec.field(default_factory=lambda: {name: Rhythm() for name in STREAMS})
    incomplete: list[tuple[int, int]] = []
    classes: list[str] = []
    versions: Names = msgspec.field(default_factory=Names)
    segments: dict[str, Names] = {}
    steps: tuple[Steps, Steps] = msgspec.field(default_factory=lambda: (Steps(), Steps()))  # whole, segments


class Period(NamedTuple):
    start: int
    end: int


class History:
    """Adds rows to the right panes, and reads any part of the traffic over any period."""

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
    def active_from(self) -> int:
        """No window reaches further back."""
        return self.state.settled - self.config.all_windows[-1] - DAY

    @property
    def needed_from(self) -> int:
        """Older days can no longer change, and are read only for reports."""
        ends = [self.state.closed] if self.config.horizon else []
        return floor(min(self.active_from, *(end - _REVIEW_SPAN - DAY for end in (*ends, self.state.settled))), DAY)

    @property
    def kept_from(self) -> int:
        """Older days are deleted."""
        return min(floor(self.state.clocks["predictions"] - self.config.history, DAY), self.needed_from)

    @property
    def leads(self) -> list[Metric]:
        """The metrics that page."""
        return self.catalogue.named(*self.config.lead) or [self.config.task.default_lead(self.state.scored)]

    def encode(self, predictions: Table) -> Table:
        """Turn version and segment values into the codes that the ledger keeps."""
        ts = predictions["ts"]
        state = self.state
        state.newest = max(state.newest, int(ts.max()))
        state.scored = state.scored or self.config.task.has_scores(predictions)
        coded = {
            "version": state.versions.codes(
                predictions["version"], ts, MAX_VERSIONS * self.spare_values, self.active_from
            )
        }
        for segment in self.config.segments:
            column = f"segment {segment.name}"
            limit = self.config.max_segment_values * self.spare_values
            coded[column] = state.segments[segment.name].codes(predictions[column], ts, limit, self.active_from)
        return Table(predictions | coded)

    def add(self, addition: Addition, rows: Table) -> None:
        # Rows of one kind share their time, version and segment values, and so all their panes.
        segments = [segment.name for segment in self.config.segments if f"segment {segment.name}" in rows]
        tick = min(steps.finest for steps in self.state.steps)
        columns = rows["ts"] // tick, rows["version"], *(rows[f"segment {name}"] for name in segments)
        kinds, (ticks, versions, *codes_of) = distinct_rows(columns)
        groupings = [self._panes_of("", ticks * tick, versions, np.zeros(len(ticks), int))]
        groupings += [
            self._panes_of(name, ticks * tick, versions, own) for name, own in zip(segments, codes_of, strict=True)
        ]
        addition.into_each(groupings, kinds)

    def _panes_of(self, segment: str, ts: Array, versions: Array, codes: Array) -> tuple[list[Accumulator], Array]:
        """The panes that these kinds of row fall in, and each kind's index among them."""
        starts, steps = self.state.steps[bool(segment)].place(ts)
        places = list(zip(starts.tolist(), steps.tolist(), versions.tolist(), codes.tolist(), strict=True))
        index = {place: number for number, place in enumerate(dict.fromkeys(places))}
        named = self.state.versions.by_code()
        values = self.state.segments[segment].by_code() if segment else {0: ""}
        panes = [
            self.panes.change(PaneKey(start, step, named[version], segment, values[code]))
            if code in values
            else Accumulator(self.catalogue.reading_type.layouts(True))  # from before the segment was tracked
            for start, step, version, code in index
        ]
        for pane in panes:
            pane.recipes |= self.recipes.present
        return panes, np.array([index[place] for place in places])

    def coarsen(self, edge: int) -> None:
        """Merge fine panes into coarser ones once no window that ends at or after `edge` needs them."""
        for segment, steps in enumerate(self.state.steps):
            needed = {step_of(w, bool(segment)): edge - w - step_of(w, bool(segment)) for w in self.config.all_windows}
            if period := steps.raise_floors(needed, edge):
                keys = [key for key in self.panes.keys(*period, bool(segment)) if bool(key.segment) == segment]
                starts, sizes = steps.place(np.array([key.start for key in keys], np.int64))
                for key, start, step in zip(keys, starts.tolist(), sizes.tolist(), strict=True):
                    if step > key.step:
                        self.panes.change(key._replace(start=start, step=step)).absorb(self.panes.remove(key))
        for names in (self.state.versions, *self.state.segments.values()):
            names.forget(min(self.needed_from, self.state.closed))

    def mark_incomplete(self, start: int, end: int) -> None:
        periods: list[tuple[int, int]] = []
        for first, last in sorted([*self.state.incomplete, (start, end)]):
            if periods and first <= periods[-1][1]:
                first = periods[-1][0]
                last = max(last, periods.pop()[1])
            periods.append((first, last))
        self.state.incomplete = periods[-_MAX_INCOMPLETE_PERIODS:]

    def trusted(self, start: int, end: int, step: int) -> list[Period]:
        """The period less all that is incomplete or excluded, in whole steps."""
        periods = []
        for first, last in sorted([*self.state.incomplete, *((p.start, p.end) for p in self.config.exclude)]):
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
        self, scope: Scope, period: Period, trusted: bool = False, without: Collection[str] = ()
    ) -> list[Accumulator]:
        periods = [period]
        if trusted and (self.state.incomplete or self.config.exclude):
            steps = self.state.steps[scope.segment is not None]
            periods = self.trusted(*period, int(steps.place(np.array([period.start]))[1][0]))
        left_out = (*self.config.shadow, *without)
        return [pane for part in periods for pane in self.panes.select(scope, *part, left_out)]

    def read(self, scope: Scope, period: Period, trusted: bool = False, without: Collection[str] = ()) -> Reading:
        return self.reading(self.select(scope, period, trusted, without), scope, period)

    def reading(self, panes: list[Accumulator], scope: Scope, period: Period) -> Reading:
        span = min(period.end, self.state.newest + 1) - max(period.start, self.state.first)
        return self.merged(panes, max(span, 1), scope.segment is not None)

    def merged(self, panes: list[Accumulator], span: int = DAY, segment: bool = False) -> Reading:
        recipes = frozenset[int]().union(*{pane.recipes for pane in panes})
        return self.catalogue.read(panes, span, segment, self.recipes.lacking(recipes))
