"""Reads a period from the sources again, beside the monitor's own reading, and then replaces the stored one."""

import shutil
from collections import Counter

from scorewatch.config.stream import STREAMS
from scorewatch.feed.feed import Feed, FeedState, OpenSource
from scorewatch.monitor import Batch, Monitor, MonitorState
from scorewatch.sources.registry import Registry
from scorewatch.state.requests import RebuildRequest
from scorewatch.time import DAY, FOREVER, SECOND, date_text
from scorewatch.windows.feature_panes import clear_features
from scorewatch.windows.history import HistoryState
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.steps import Steps

_LEAST_TIME = 3 * SECOND  # by when a source's idea of its end is newer than the request
_NEARLY_ALL = 0.99


class Rebuild:
    """Nothing is changed until all is read, so after a crash it simply starts again."""

    def __init__(
        self, request: RebuildRequest, monitor: Monitor, open_source: OpenSource, now: int, registry: Registry | None
    ) -> None:
        self.request = request
        self._monitor = monitor
        self._began = now
        self._folder = monitor.ledger.folder / "rebuild"
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        own = monitor.state.history
        # Classes, versions, segment values and features are shared, so that the rows' codes fit the monitor's ledger.
        shared = HistoryState(
            classes=own.classes,
            versions=own.versions,
            segments=own.segments,
            features=own.features,
            settled=own.settled,
        )
        state = MonitorState(shared)
        self._copy = Monitor(monitor.config, self._folder, state)
        state.history.steps = Steps(), Steps()
        self._copy.history.spare_values = monitor.history.spare_values
        start = FeedState(start=max(request.start - monitor.ledger.terms.horizon, 1))
        self._feed = Feed(monitor.config, start, own.classes, open_source, now, registry)

    def take(self, batch: Batch) -> None:
        """Call with the monitor's own batches too, lest it have read further than the rebuild by the end."""
        predictions, outcomes = (batch[stream].events for stream in STREAMS)
        if predictions.size:
            predictions = predictions.where(
                (predictions["ts"] >= self.request.start) & (predictions["ts"] < self.request.end)
            )
        if outcomes.size:
            near = outcomes["ts"] < self.request.end + self._copy.ledger.terms.horizon
            outcomes = outcomes.where(near | (outcomes.get("origin", 0) > 0))
        self._copy.add_events(predictions, outcomes)
        self._copy.ledger.tidy()

    def step(self, now: int) -> str | None:
        """Read on. Once all is read, finish, and say what came of it."""
        if any(source.http for stream in STREAMS for source in self._monitor.config.sources(stream)):
            return "Nothing was changed. The monitor takes events over HTTP, and those cannot be read again."
        self._feed.read(now)
        self.take(self._feed.batch(now))
        if len(self._feed.drained) < len(STREAMS) or now - self._began < _LEAST_TIME:
            return None
        return self._refusal() or self._put_in_place()

    def _totals(self, monitor: Monitor, day: int) -> tuple[int, int]:
        panes = [
            pane
            for key in monitor.history.panes.keys(day, day + DAY, False)
            if (pane := monitor.history.panes.get(key))
        ]
        sums = monitor.config.catalogue.read(panes).sums
        return round(sums["predictions"]), round(sums["joined"])

    def _refusal(self) -> str | None:
        """Sources forget. What they no longer hold must not replace what was read from them in time."""
        for day in (
            [] if self.request.allow_fewer else self._monitor.history.panes.days(self.request.start, self.request.end)
        ):
            stored = self._totals(self._monitor, day)
            found = self._totals(self._copy, day)
            if any(new < _NEARLY_ALL * old for new, old in zip(found, stored, strict=True)):
                return (
                    f"Nothing was changed. For {date_text(day)} the sources give {found[0]:,} predictions with "
                    f"{found[1]:,} labels, where {stored[0]:,} with {stored[1]:,} are stored. Choose a period that "
                    "they still hold, or if fewer are right, add --allow-fewer."
                )
        return None

    def _put_in_place(self) -> str:
        start = self.request.start
        end = self.request.end
        monitor = self._monitor
        history = monitor.history
        copied = self._copy.history.panes
        totals: Counter[str] = Counter()
        for day in sorted({*history.panes.days(start, end), *copied.days(start, end)}):
            monitor.state.count(history.clear(day), -1)
            clear_features(history, day)
            for key in list(copied.keys(day, day + DAY)):
                history.panes.change(key).absorb(copied.change(key))
            history.state.revisions[day] = history.state.revisions.get(day, 0) + history.day(WHOLE, day).predictions
            totals.update(self._copy.history.clear(day))
        monitor.state.count(totals)
        monitor.ledger.replace(start, end, self._copy.ledger)
        history.mark_complete(start, end)
        history.state.first = min(history.state.first, *history.panes.days(start, end), FOREVER)
        # The ledger then cuts these days as finely as windows need, and mends those whose ids they share.
        reach = monitor.ledger.terms.reach
        monitor.mark_stale(start - reach, end + reach)
        return f"Read {totals['distinct']:,} predictions again, of which {totals['joined']:,} have an outcome."

    def close(self) -> None:
        self._feed.close()
        shutil.rmtree(self._folder, ignore_errors=True)
