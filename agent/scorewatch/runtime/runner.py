"""One monitor in a single agent: its feed, its store and its snapshots."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Protocol

from scorewatch.config import Config, MonitorConfig
from scorewatch.outputs.summary import ALL_TIME, summary
from scorewatch.runtime.intake import Intake, has_news
from scorewatch.runtime.pace import Pace
from scorewatch.runtime.publisher import Publisher
from scorewatch.runtime.sources import Sources
from scorewatch.snapshot import Health, Snapshot
from scorewatch.state.folder import clear_request, requested_reference
from scorewatch.state.store import Store, monitor_folder
from scorewatch.time import SECOND, wall_clock
from scorewatch.windows.history import History

log = logging.getLogger("scorewatch")


class Worker(Protocol):
    """What the service asks of a monitor at work. After any exception it is closed, and opened anew."""

    @property
    def snapshot(self) -> Snapshot: ...

    def step(self) -> float:
        """Do what is due, and say when to be called next, on the monotonic clock."""

    def checkpoint(self) -> None: ...

    def summary(self) -> dict[str, Any]:
        """Over all retained history, as of the last checkpoint. Called from another thread."""

    def close(self) -> None: ...


def reading_pace(monitors: int) -> Pace:
    return Pace(0.25, 10, 0.5 if monitors == 1 else 0.06 / monitors)


def checkpoint_pace(config: Config) -> Pace:
    return Pace(
        config.checkpoint_every / SECOND, 120, 0.1 if len(config.monitors) == 1 else 0.03 / len(config.monitors)
    )


def stored_summary(folder: Path, config: MonitorConfig) -> dict[str, Any]:
    with closing(Store(folder, writable=False)) as store:
        state = store.checkpoint(config).monitor
        return summary(History(config, state.history, store.panes(config, totals=ALL_TIME)), state)


class Runner:
    def __init__(self, name: str, config: Config, sources: Sources) -> None:
        self._name = name
        self._config = config.monitors[name]
        self._folder = monitor_folder(config.state_dir, name)
        with ExitStack() as opened:
            self._store = opened.enter_context(closing(Store(self._folder, writable=True)))
            self._checkpoint, self._monitor = self._store.restore(self._config)
            feed = opened.enter_context(
                closing(sources.feed(self._config, self._checkpoint.feed, self._monitor.state.history.classes))
            )
            self._opened = opened.pop_all()
        self._monitor.watcher.advance()  # so that rules are judged before the next event, which may be a day away
        self._saved_revision = -1
        self._intake = Intake(name, feed)
        self._publisher = Publisher(name, self._monitor.watcher, self._monitor.state, len(config.monitors))
        self._reading = reading_pace(len(config.monitors))
        self._saving = checkpoint_pace(config)
        self._unsaved = True
        self._ledger_bytes = 0

    @property
    def snapshot(self) -> Snapshot:
        return self._publisher.snapshot

    def step(self) -> float:
        monitor = self._monitor
        intake = self._intake
        with self._reading.timed():
            batch, live = intake.take(wall_clock())
            if has_news(batch, monitor.state.history.clocks):
                monitor.take(batch, live)
                self._publisher.touch()
                self._unsaved = True
            else:
                monitor.watcher.pipeline.judge(monitor.state.ledger.hours, live)
        if requested := requested_reference(self._folder):
            monitor.watcher.set_reference(requested[0])
            self.checkpoint()
            clear_request(self._folder, requested)
            log.info("%s: the reference is now %s.", self._name, monitor.watcher.reference or "being learned anew")
        # An alert is saved before it is published, so that no restart takes it back or raises it twice.
        alerts_changed = monitor.state.watcher.lifecycle.revision != self._saved_revision
        if alerts_changed or (self._unsaved and self._saving.due):
            self.checkpoint()
        health = Health(
            None,
            intake.caught_up,
            intake.problems,
            intake.lag,
            ledger_rows=monitor.ledger.size,
            ledger_bytes=self._ledger_bytes,
            checkpointed=self._checkpointed(),
        )
        self._publisher.publish(health)
        return intake.next_read(self._reading.next)

    def _checkpointed(self) -> int:
        """With nothing to save, the last checkpoint is as good as one made now."""
        return self._checkpoint.saved_at if self._unsaved else wall_clock()

    def checkpoint(self) -> None:
        with self._saving.timed():
            self._store.save(self._checkpoint, self._monitor, wall_clock())
        self._saved_revision = self._monitor.state.watcher.lifecycle.revision
        self._unsaved = False
        self._ledger_bytes = sum(path.stat().st_size for path in self._folder.glob("*.arrow"))

    def summary(self) -> dict[str, Any]:
        return stored_summary(self._folder, self._config)

    def close(self) -> None:
        self._opened.close()
