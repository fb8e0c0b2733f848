"""One model: batches of events in; panes, counts and alerts out."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from scorewatch.alerts.engine import Watcher, WatcherState
from scorewatch.alerts.pipeline import Live
from scorewatch.columns import Array, Table
from scorewatch.config import MonitorConfig
from scorewatch.events.tasks import default_value, name_classes
from scorewatch.events.values import numbers
from scorewatch.ledger.ledger import MAX_WAITING_OUTCOMES, Ledger, LedgerState, Terms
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


Batch = dict[str, Arrivals]


class MonitorState(msgspec.Struct):
    history: HistoryState = msgspec.field(default_factory=HistoryState)
    ledger: LedgerState = msgspec.field(default_factory=LedgerState)
    watcher: WatcherState = msgspec.field(default_factory=WatcherState)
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


def meaning(config: MonitorConfig) -> dict[str, Any]:
    """The settings that stored numbers depend on. Under other values, old and new rows could not be added up."""
    settings = config.catalogue.settings
    keys = (
        "task",
        "horizon",
        "default_label",
        "distinct_by",
        "positive_label",
        "score_scale",
        "log_loss_clip",
        "quantile",
        "gain",
    )
    return {key: getattr(config, key) for key in keys} | {"threshold": list(settings.thresholds), "k": list(settings.k)}


class Monitor:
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
        self.watcher = Watcher(self.history, self.state.watcher)
        classes = self.state.history.classes
        name_classes(config, classes)
        terms = Terms(
            config.horizon or FOREVER,
            config.lateness,
            default_value(config, classes),
            (lambda codes: _class_ranks(classes)[codes.astype(np.intp)]) if config.task == "multiclass" else np.asarray,
            MAX_WAITING_OUTCOMES if live else FOREVER,
        )
        self.ledger = Ledger(folder, terms, self.state.ledger)

    def take(self, batch: Batch, live: Live | None = None, ended: Collection[str] = ()) -> None:
        self.record(batch, live)
        self.watcher.advance()
        self.history.coarsen(self.history.state.settled)
        self.watcher.pipeline.judge(self.state.ledger.hours, live, ended)

    def record(self, batch: Batch, live: Live | None) -> None:
        """Everything but judging."""
        history = self.history
        task = self.config.catalogue.task
        settings = self.config.catalogue.settings
        predictions = batch["predictions"].events
        outcomes = batch["outcomes"].events
        if predictions.size:
            predictions = history.encode(predictions)
            if "score" in predictions and not self.state.watcher.scored and not np.isnan(predictions["score"]).all():
                self.watcher.saw_scores()
        if "slot" in outcomes and outcomes["slot"].any():
            history.state.clicks = True
        served, labelled, counts = self.ledger.join(predictions, outcomes)
        if served.size:
            history.add(task.served(settings, served), served)
            counts["censored"] = int(served["censored"].sum())
        if labelled.size:
            history.add(task.labelled(settings, labelled), labelled)
        for stream, arrivals in batch.items():
            self._account(stream, arrivals, counts)
            if len(arrivals.times):
                self.watcher.pipeline.observe(stream, arrivals.times, live)
        if counts["conflicts"]:
            text = "Predictions with the same id and version came with different values, and the first stands."
            self.watcher.pipeline.notice("ConflictingRepeats", text + " If they are all meant, set `distinct_by`.")
        for name, count in counts.items():
            self.state.counts[name] = self.state.counts.get(name, 0) + count
        history.state.first = min([history.state.first, *batch["predictions"].times[:1].tolist()])
        move_clocks(history, {stream: arrivals.clock for stream, arrivals in batch.items()})
        self.ledger.expire(history.state.closed)

    def _account(self, stream: str, arrivals: Arrivals, counts: Counter[str]) -> None:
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
        if records := counts[stream] + left_out.total():
            self.watcher.pipeline.count(
                stream, records, left_out.total(), max(left_out, key=left_out.__getitem__, default="")
            )
        for lost, start, end in arrivals.gaps:
            if stream == "outcomes" or lost != 0:
                # A lost outcome belongs to a prediction from up to a horizon earlier.
                reach = min(self.history.settle, 400 * DAY) if stream == "outcomes" else 0
                self.history.mark_incomplete(max(start - reach, NEVER), end)
            if lost != 0:
                counts[f"lost {stream}"] += lost or 0
                what = (
                    f"Retention deleted {lost:,} {stream} before they were read"
                    if lost
                    else f"The topic of the {stream} was replaced"
                )
                self.watcher.pipeline.notice("RecordsLost", f"{what}. Reading goes on from the earliest record.")


def _class_ranks(classes: list[str]) -> Array:
    """The order of class codes by name, numbers by their value."""
    names = ["", *classes]
    return np.lexsort((np.array(names), np.nan_to_num(numbers(names), nan=np.inf))).argsort()
