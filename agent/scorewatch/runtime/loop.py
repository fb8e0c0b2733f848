"""One monitor's loop: read a batch, take it in, and now and then save. Everything that runs a monitor drives this."""

import logging
from contextlib import ExitStack
from functools import partial

from scorewatch.alerts.scene import Live
from scorewatch.config.monitor import MonitorConfig
from scorewatch.feed.feed import Feed, FeedState, OpenSource
from scorewatch.feed.intake import Intake
from scorewatch.monitor import REJECTS_KEPT_FOR, Batch, Monitor
from scorewatch.runtime.rebuild import Rebuild
from scorewatch.sources.registry import Registry
from scorewatch.state.backend import Backend
from scorewatch.state.requests import RebuildRequest
from scorewatch.state.store import Store

log = logging.getLogger("scorewatch")
_REBUILD_PAUSE_SECONDS = 0.01


class MonitorLoop:
    """A monitor with its feed. It reads no clock and keeps no pace: whoever drives it does."""

    def __init__(
        self,
        name: str,
        monitor: Monitor,
        positions: FeedState,
        open_source: OpenSource,
        now: int,
        registry: Registry | None = None,
        live: bool = True,
        judging: bool = True,
    ) -> None:
        """Unless `live`, the sources are taken to be complete. A shard, or a sample, is not `judging`."""
        self.monitor = monitor
        self.feed = Feed(monitor.config, positions, monitor.state.history.classes, open_source, now, registry, live)
        self.intake = Intake(name, self.feed, now)
        self.live: Live | None = None
        self.unsaved = True
        self._is_live = live
        self._judging = judging
        if judging:  # so that rules have a state before the next event, which may be a day away
            monitor.engine.advance()

    @property
    def drained(self) -> bool:
        return len(self.feed.drained) == len(self.feed.streams) and not self.monitor.state.history.stale

    def step(self, now: int) -> bool:
        """Says whether anything has changed."""
        monitor = self.monitor
        came = self.feed.read(now)
        batch = self.feed.batch(now)
        if self._is_live:
            self.live = self.intake.follow(batch, came, now)
        clocks = monitor.state.history.clocks
        news = any(arrivals.holds_news(clocks[stream]) for stream, arrivals in batch.items())
        if news:
            for stream in monitor.record(batch, self.live):
                self.feed.streams[stream].step_back(clocks[stream])
            self._took(batch)
        if monitor.state.history.stale:
            monitor.renew_stale()
            news = True
        monitor.engine.scene.outcome_hours = monitor.state.ledger.hours
        if self._judging and (news or monitor.state.history.loading):
            monitor.engine.advance(self.live)
        if news:
            monitor.history.coarsen()
            self.unsaved = True
        if self._judging:
            ended = () if self._is_live else self.feed.drained
            monitor.engine.judge_streams(self.live, ended)
        return news

    def _took(self, batch: Batch) -> None:
        pass

    def close(self) -> None:
        self.feed.close()


class StoredLoop(MonitorLoop):
    """A loop that goes on from a back end's last checkpoint, and closes that back end with itself."""

    def __init__(
        self,
        name: str,
        config: MonitorConfig,
        backend: Backend,
        open_source: OpenSource,
        now: int,
        registry: Registry | None = None,
    ) -> None:
        with ExitStack() as opened:
            opened.callback(backend.close)
            self.store = Store(name, config, backend)
            monitor = self.store.monitor
            positions = self.store.checkpoint.feed
            super().__init__(name, monitor, positions, open_source, now, registry, judging=not backend.clustered)
            opened.pop_all()
        self._name = name
        self._start_rebuild = partial(Rebuild, monitor=monitor, open_source=open_source, registry=registry)
        self._rebuild: Rebuild | None = None

    def pause_seconds(self, usual: float) -> float:
        if self.monitor.state.history.stale:
            return 0.0
        return min(usual, _REBUILD_PAUSE_SECONDS) if self._rebuild else self.intake.pause_seconds(usual)

    def rebuild(self, request: RebuildRequest, now: int) -> None:
        """Start on a request, unless it is answered or under way."""
        if request.id in self.monitor.state.answers or (self._rebuild and self._rebuild.request == request):
            return
        self._drop_rebuild()
        self._rebuild = self._start_rebuild(request, now=now)

    def _took(self, batch: Batch) -> None:
        if self._rebuild:
            self._rebuild.take(batch)

    def step(self, now: int) -> bool:
        news = super().step(now)
        self.forget_rejects(now - REJECTS_KEPT_FOR)
        if self._rebuild and (answer := self._rebuild.step(now)):
            log.info("%s: %s", self._name, answer)
            self.monitor.state.answers = {self._rebuild.request.id: answer}
            self._drop_rebuild()
            self.unsaved = True
            return True
        return news

    def forget_rejects(self, before: int) -> None:
        self.unsaved |= self.monitor.forget_rejects(before)

    def _drop_rebuild(self) -> None:
        if self._rebuild:
            self._rebuild.close()
        self._rebuild = None

    def save(self, now: int) -> bool:
        """False if the shard may be another agent's now."""
        saved = self.store.save(now)
        self.unsaved = not saved
        if saved:
            for stream in self.feed.streams.values():
                stream.release()
        return saved

    def close(self) -> None:
        self._drop_rebuild()
        super().close()
        self.store.close()
