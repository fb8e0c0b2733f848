"""One model: batches of events in; the ledger, panes and counts out."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.engine_state import EngineState
from scorewatch.alerts.rule import StreamReport
from scorewatch.alerts.scene import Live
from scorewatch.columns import Array, Table, dense_codes
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS
from scorewatch.events.signs import Signs
from scorewatch.features.tables import Cells
from scorewatch.ledger.ledger import Joined, JoinTerms, Ledger, LedgerState
from scorewatch.ledger.repeats import MAX_OUTCOMES_PER_ID, MAX_PREDICTIONS_PER_ID
from scorewatch.time import DAY, FOREVER, MINUTE, NEVER, floor
from scorewatch.windows.clocks import move_clocks, ran_ahead, step_back
from scorewatch.windows.delays import late_rows
from scorewatch.windows.feature_panes import add_features, add_to_sample, take_features
from scorewatch.windows.history import History, HistoryState, Shortening
from scorewatch.windows.panes import WHOLE, Panes
from scorewatch.windows.placing import add_by_delay, add_rows

MAX_REJECTS_KEPT = 200
REJECTS_KEPT_FOR = 7 * DAY  # they quote records, which may be personal
EVENT_COUNTS = (
    "predictions",
    "outcomes",
    "joined",
    "unlabelled",
    "unmatched",
    "duplicates",
    "corrections",
    "late",
    "rejected",
    "censored",
    "ignored",
    "conflicts",
    "dropped",
    "lost",
)
_IN_REAL_TIME = 10 * MINUTE  # outcomes that are older when they are read come in bulk
_BULK_SHARE = 0.01  # of a day's labels
_LONGEST_DELAY = 400 * DAY


class Reject(msgspec.Struct):
    """A record that was left out: where it is, and why."""

    stream: str
    place: str
    reason: str
    detail: str
    seen: int = 0  # on the wall clock


@dataclass
class Arrivals:
    """What a batch holds of one stream."""

    events: Table = field(default_factory=Table)
    times: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of the stream's clock, rising
    clock: int = NEVER
    bulk: int = NEVER  # the time that most of its latest events are from
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    rejects: list[Reject] = field(default_factory=list)
    signs: Signs = field(default_factory=Signs)
    gaps: list[tuple[int | None, int, int]] = field(default_factory=list)  # records lost, from when and until when

    def holds_news(self, clock: int) -> bool:
        return bool(self.events.size or self.left_out or self.gaps or self.clock > clock)


Batch = dict[str, Arrivals]


class MonitorState(msgspec.Struct):
    """All that a checkpoint holds of a monitor, but for its panes and its ledger's files."""

    history: HistoryState = msgspec.field(default_factory=HistoryState)
    ledger: LedgerState = msgspec.field(default_factory=LedgerState)
    engine: EngineState = msgspec.field(default_factory=EngineState)
    counts: dict[str, int] = {}  # one that both streams feed is kept for each, as in "late outcomes"
    rejected: dict[str, dict[str, int]] = {}  # by stream and reason
    rejects: list[Reject] = []
    answers: dict[str, str] = {}  # to the last request of each kind, by its id

    @property
    def events(self) -> dict[str, int]:
        counts = Counter(self.counts)
        for name in "duplicates", "late", "ignored", "lost":
            counts[name] = counts[f"{name} predictions"] + counts[f"{name} outcomes"]
        counts["unlabelled"] = counts["distinct"] - counts["joined"]
        counts["rejected"] = sum(count for reasons in self.rejected.values() for count in reasons.values())
        return {name: counts[name] for name in EVENT_COUNTS}

    def count(self, counts: Mapping[str, int], sign: int = 1) -> None:
        for name, count in counts.items():
            self.counts[name] = self.counts.get(name, 0) + sign * count


class Monitor:
    """Joins each batch, adds it to the panes, and tells the rules of it. It knows nothing of sources or saving."""

    def __init__(
        self,
        config: MonitorConfig,
        folder: Path,
        state: MonitorState | None = None,
        panes: Panes | None = None,
        live: bool = True,
        fetch: Callable[[str], Path] | None = None,
    ) -> None:
        """The ledger keeps its files in `folder`, or has them fetched there. Unless `live`, it keeps all history."""
        self.config = config
        self.state = state or MonitorState()
        self.history = History(config, self.state.history, panes)
        self.engine = Engine(self.history, self.state.engine)
        self._live = live
        classes = self.state.history.classes
        terms = JoinTerms(
            horizon=config.horizon or FOREVER // 4,
            lateness=config.lateness,
            default=config.task.default_value(classes),
            rank=partial(config.task.rank, classes=classes),
            judgements=config.task.judgement_columns,
            live=live,
        )
        self.ledger = Ledger(folder, terms, self.state.ledger, fetch)
        if self.state.history.recipe not in self.history.recipes.present:
            (self.state.history.recipe,) = self.history.recipes.present
            if self.history.recipes.lacking(frozenset(self.state.history.recipes)):
                self.mark_stale(NEVER, FOREVER)

    def record(self, batch: Batch, live: Live | None) -> list[str]:
        """Returns the streams whose clocks have stepped back."""
        history = self.history
        counts: Counter[str] = Counter()
        predictions, outcomes = (self._in_reach(stream, batch[stream].events, counts) for stream in STREAMS)
        joined = self.add_events(predictions, outcomes)
        counts.update(joined.counts)
        self._note_revisions(joined, outcomes, live)
        for stream, arrivals in batch.items():
            self._account(stream, arrivals, counts, live)
        self.state.count(counts)
        history.state.corrected = self.state.counts.get("corrections", 0) > 0
        history.state.first = min(
            [history.state.first, *batch["predictions"].times[:1].tolist(), _known(batch["predictions"].bulk)]
        )
        stepped = [stream for stream, arrivals in batch.items() if ran_ahead(history, stream, arrivals.bulk)]
        for stream in stepped:
            step_back(history, stream, batch[stream].bulk)
        move_clocks(history, {stream: arrivals.clock for stream, arrivals in batch.items() if stream not in stepped})
        if self._live:
            oldest = floor(min(history.kept_from, history.state.closed), DAY)
            if oldest > self.state.ledger.cutoff:
                self.ledger.expire(oldest)
                history.forget(oldest)
        return stepped

    def add_events(self, predictions: Table, outcomes: Table) -> Joined:
        features: dict[str, Cells] = {}
        if predictions.size:
            predictions = self.history.encode(predictions)
        if predictions.size and self.config.features:
            predictions, features = take_features(self.history, predictions)
        if "slot" in outcomes and outcomes["slot"].any():
            self.history.state.clicks = True
        joined = self.ledger.join(predictions, outcomes)
        add_features(self.history, predictions, features, joined.new_rows)
        self._add_to_panes(joined)
        return joined

    def _add_to_panes(self, joined: Joined) -> None:
        task = self.config.task
        served, labelled, counts, _ = joined
        if served.size:
            counts.update(distinct=served.size, censored=int(served["censored"].sum()))
        if labelled.size:
            counts["joined"] = int(labelled["sign"] @ (labelled["delay"] >= 0))
            if self.config.features or self.config.shadow:
                add_to_sample(self.history, labelled)
            if (late := late_rows(self.config, labelled, self.ledger.terms.default)).size:
                add_by_delay(self.history, task.reading_type.labelled(task, late))
        steps = (task.reading_type.served, served), (task.reading_type.labelled, labelled)
        if additions := [addition_of(task, rows) for addition_of, rows in steps if rows.size]:
            add_rows(self.history, additions)

    def _in_reach(self, stream: str, events: Table, counts: Counter[str]) -> Table:
        """Without the events that the ledger no longer reaches back to. Their periods are incomplete."""
        if not events.size or events["ts"].min() >= self.state.ledger.cutoff:
            return events
        late = events["ts"] < self.state.ledger.cutoff
        counts[f"late {stream}"] = int(late.sum())
        for day in np.unique(events["ts"][late] // DAY).tolist():
            if (day + 1) * DAY > self.history.kept_from:
                self._mark_incomplete(stream, day * DAY, min((day + 1) * DAY, self.state.ledger.cutoff))
        return events.where(~late)

    def _mark_incomplete(self, stream: str, start: int, end: int) -> None:
        """A lost outcome belongs to a prediction from as much earlier as labels take."""
        reach = min(self.history.settle, _LONGEST_DELAY) if stream == "outcomes" else 0
        self.history.mark_incomplete(max(start - reach, NEVER), end)

    def _note_revisions(self, joined: Joined, outcomes: Table, live: Live | None) -> None:
        """Note which settled days have changed, and which days a bulk of labels is reaching."""
        state = self.history.state
        for rows in joined.served, joined.labelled:
            if rows.size and rows["ts"].min() < state.settled:
                for day, count in _by_day(rows["ts"][rows["ts"] < state.settled]).items():
                    state.revisions[day] = state.revisions.get(day, 0) + count
        watched = live and state.rhythms["outcomes"].watched_from < FOREVER  # it has once caught up
        if live and watched and outcomes.size and joined.labelled.size:
            untimed = "written" in outcomes
            if untimed or np.median(outcomes["ts"]) < live.wall - _IN_REAL_TIME:
                for day, count in _by_day(joined.labelled["ts"]).items():
                    if (
                        day in state.loading
                        or count >= _BULK_SHARE * state.usual_labels * self.history.day(WHOLE, day).predictions
                    ):
                        state.loading[day] = live.wall

    def _account(self, stream: str, arrivals: Arrivals, counts: Counter[str], live: Live | None) -> None:
        state = self.state
        left_out = Counter(arrivals.left_out)
        rejects = arrivals.rejects
        crowded = counts.pop(f"crowded {stream}", 0)
        counts[stream] = arrivals.events.size - crowded
        counts[f"ignored {stream}"] += left_out.pop("ignored", 0)
        if crowded:
            limit = MAX_PREDICTIONS_PER_ID if stream == "predictions" else MAX_OUTCOMES_PER_ID
            left_out["too_many_for_id"] = crowded
            detail = f"one id has over {limit:,} {stream} within a horizon"
            rejects = [*rejects, Reject(stream, "", "too_many_for_id", detail, live.wall if live else 0)]
        if left_out:
            state.rejected[stream] = dict(Counter(state.rejected.get(stream, {})) + left_out)
            state.rejects = [*state.rejects, *rejects][-MAX_REJECTS_KEPT:]
        for lost, start, end in arrivals.gaps:
            if stream == "outcomes" or lost != 0:
                self._mark_incomplete(stream, start, end)
            counts[f"lost {stream}"] += lost or 0
        rhythm = state.history.rhythms[stream]
        if arrivals.events.size:
            rhythm.count(arrivals.events["ts"])
        pauses = rhythm.observe(arrivals.times) if len(arrivals.times) else []
        losses = [lost for lost, _, _ in arrivals.gaps if lost != 0]
        records = counts[stream] + left_out.total()
        self.engine.observe(StreamReport(stream, records, left_out, counts, losses, pauses, arrivals.signs))
        if live and (arrivals.events.size or live.caught_up):
            rhythm.arrive(live.wall, live.caught_up, bool(arrivals.events.size))

    def forget_rejects(self, before: int) -> bool:
        """Says whether there were any."""
        kept = [reject for reject in self.state.rejects if reject.seen >= before]
        changed = len(kept) < len(self.state.rejects)
        self.state.rejects = kept
        return changed

    def shrink_ledger(self, size: int, cause: str) -> None:
        """Give up the oldest events until about so many bytes are left, but none that may still get its label."""
        cutoff = min(self.ledger.cutoff_for(size), self.history.state.closed)
        if cutoff > max(self.state.ledger.cutoff, self.history.state.first):
            self.ledger.expire(cutoff)
            self.state.history.shortened = Shortening(cause, cutoff, self.history.state.clocks["predictions"])

    def mark_stale(self, start: int, end: int) -> None:
        """Have these days made anew from the ledger, as far back as that reaches."""
        state = self.state
        days = {
            *self.history.panes.days(start, end),
            *(day for day in state.ledger.unmatched if start - DAY < day < end),
        }
        days |= {
            day
            for run in self.ledger.outcomes.overlapping(start, end)
            for day in range(floor(max(run.label.oldest, start), DAY), min(run.label.newest + 1, end), DAY)
        }
        state.history.stale = sorted({*state.history.stale, *(day for day in days if day >= state.ledger.cutoff)})
        state.ledger.recount = None

    def renew_stale(self) -> None:
        """Make one more share of a stale day. The newest go first, since they are the ones that are watched."""
        state = self.state
        day = state.history.stale[-1]
        if state.ledger.recount is None and day >= state.ledger.cutoff:
            state.count(self.history.clear(day), -1)
            state.count({"unmatched": self.ledger.start_recount(day)}, -1)
        if state.ledger.recount:
            joined = self.ledger.recount()
            self._add_to_panes(joined)
            state.count(joined.counts)
        if state.ledger.recount is None:
            state.history.stale.pop()
            state.history.revisions[day] = (
                state.history.revisions.get(day, 0) + self.history.day(WHOLE, day).predictions
            )


def _by_day(times: Array) -> dict[int, int]:
    days, codes = dense_codes(times // DAY)
    return dict(zip((days * DAY).tolist(), np.bincount(codes).tolist(), strict=True))


def _known(time: int) -> int:
    return FOREVER if time == NEVER else time
