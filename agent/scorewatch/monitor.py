"""One model: batches of events in; panes, counts and alerts out."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from scorewatch.alerts.engine import Engine, EngineState
from scorewatch.alerts.rule import StreamReport
from scorewatch.alerts.scene import Live
from scorewatch.columns import Array, Table
from scorewatch.config.monitor import MonitorConfig
from scorewatch.ledger.ledger import MAX_WAITING_OUTCOMES, JoinTerms, Ledger, LedgerState
from scorewatch.ledger.repeats import MAX_OUTCOMES_PER_ID, MAX_PREDICTIONS_PER_ID
from scorewatch.time import DAY, FOREVER, NEVER
from scorewatch.windows.history import History, HistoryState
from scorewatch.windows.panes import Panes
from scorewatch.windows.settling import move_clocks

MAX_REJECTS_KEPT = 200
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


class Reject(msgspec.Struct):
    """A record that was left out: where it is, and why."""

    stream: str
    place: str
    reason: str
    detail: str


@dataclass
class Arrivals:
    """What a batch holds of one stream."""

    events: Table = field(default_factory=Table)
    times: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of the stream's clock, rising
    clock: int = NEVER
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    rejects: list[Reject] = field(default_factory=list)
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

    @property
    def events(self) -> dict[str, int]:
        counts = Counter(self.counts)
        for name in "duplicates", "late", "ignored", "lost":
            counts[name] = counts[f"{name} predictions"] + counts[f"{name} outcomes"]
        counts["unlabelled"] = counts["distinct"] - counts["joined"]
        counts["rejected"] = sum(count for reasons in self.rejected.values() for count in reasons.values())
        return {name: counts[name] for name in EVENT_COUNTS}


class Monitor:
    """Joins each batch, adds it to the panes, and tells the rules of it. It knows nothing of sources or saving."""

    def __init__(
        self,
        config: MonitorConfig,
        folder: Path,
        state: MonitorState | None = None,
        panes: Panes | None = None,
        live: bool = True,
    ) -> None:
        """The ledger keeps its files in `folder`."""
        self.config = config
        self.state = state or MonitorState()
        self.history = History(config, self.state.history, panes)
        self.engine = Engine(self.history, self.state.engine)
        classes = self.state.history.classes
        terms = JoinTerms(
            horizon=config.horizon or FOREVER,
            lateness=config.lateness,
            default=config.task.default_value(classes),
            rank=partial(config.task.rank, classes=classes),
            judgements=config.task.judgement_columns,
            max_waiting=MAX_WAITING_OUTCOMES if live else FOREVER,
        )
        self.ledger = Ledger(folder, terms, self.state.ledger)

    def record(self, batch: Batch, live: Live | None) -> None:

        history = self.history
        task = self.config.catalogue.reading_type
        settings = self.config.catalogue.settings
        predictions = batch["predictions"].events
        outcomes = batch["outcomes"].events
        if predictions.size:
            predictions = history.encode(predictions)
        if "slot" in outcomes and outcomes["slot"].any():
            history.state.clicks = True
        served, labelled, counts = self.ledger.join(predictions, outcomes)
        if served.size:
            history.add(task.served(settings, served), served)
            counts["censored"] = int(served["censored"].sum())
        if labelled.size:
            history.add(task.labelled(settings, labelled), labelled)
        for stream, arrivals in batch.items():
            self._account(stream, arrivals, counts, live)
        for name, count in counts.items():
            self.state.counts[name] = self.state.counts.get(name, 0) + count
        history.state.first = min([history.state.first, *batch["predictions"].times[:1].tolist()])
        move_clocks(history, {stream: arrivals.clock for stream, arrivals in batch.items()})
        self.ledger.expire(history.state.closed)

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
            rejects = [*rejects, Reject(stream, "", "too_many_for_id", f"one id has over {limit:,} {stream}")]
        if left_out:
            state.rejected[stream] = dict(Counter(state.rejected.get(stream, {})) + left_out)
            state.rejects = [*state.rejects, *rejects][-MAX_REJECTS_KEPT:]
        for lost, start, end in arrivals.gaps:
            if stream == "outcomes" or lost != 0:
                # A lost outcome belongs to a prediction from up to a horizon earlier.
                reach = min(self.history.settle, 400 * DAY) if stream == "outcomes" else 0
                self.history.mark_incomplete(max(start - reach, NEVER), end)
            counts[f"lost {stream}"] += lost or 0
        rhythm = state.history.rhythms[stream]
        pauses = rhythm.observe(arrivals.times) if len(arrivals.times) else []
        losses = [lost for lost, _, _ in arrivals.gaps if lost != 0]
        self.engine.observe(StreamReport(stream, counts[stream] + left_out.total(), left_out, counts, losses, pauses))
        if live and len(arrivals.times):
            rhythm.arrive(live.wall, live.caught_up)
