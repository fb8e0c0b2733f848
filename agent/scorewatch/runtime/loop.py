"""One monitor's loop: read a batch, take it in, and now and then save. Everything that runs a monitor drives this."""

from contextlib import ExitStack

from scorewatch.alerts.scene import Live
from scorewatch.config.monitor import MonitorConfig
from scorewatch.feed.feed import Feed, FeedState, OpenSource
from scorewatch.feed.intake import Intake
from scorewatch.monitor import Monitor
from scorewatch.sources.registry import Registry
from scorewatch.state.backend import Backend
from scorewatch.state.store import Store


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
        return len(self.feed.drained) == len(self.feed.streams)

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
            monitor.record(batch, self.live)
            if self._judging:
                monitor.engine.advance()
            monitor.history.coarsen(monitor.state.history.settled)
            self.unsaved = True
        if self._judging:
            ended = () if self._is_live else self.feed.drained
            monitor.engine.judge_streams(monitor.state.ledger.hours, self.live, ended)
        return news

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

    def save(self, now: int) -> bool:
        """False if the shard may be another agent's now."""
        saved = self.store.save(now)
        self.unsaved = not saved
        return saved

    def close(self) -> None:
        super().close()
        self.store.close()
