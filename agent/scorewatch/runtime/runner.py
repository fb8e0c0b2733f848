"""One monitor in a single agent: its feed, its store and its snapshots."""

import logging
import time
from contextlib import AbstractContextManager
from typing import Protocol

from scorewatch.config.root import Config, monitor_folder
from scorewatch.runtime.loop import StoredLoop
from scorewatch.runtime.pace import Pace
from scorewatch.runtime.publisher import Publisher
from scorewatch.runtime.sources import Sources
from scorewatch.snapshot import Health, Snapshot
from scorewatch.state.local import LocalBackend
from scorewatch.state.reader import StoredMonitor, read_state
from scorewatch.state.requests import rebuild_requests, reference_requests, reject_requests
from scorewatch.state.storage import Storage
from scorewatch.time import SECOND, wall_clock

log = logging.getLogger("scorewatch")


class Worker(Protocol):
    """What the service asks of a monitor at work. After any exception it is closed, and opened anew."""

    @property
    def snapshot(self) -> Snapshot: ...

    def step(self) -> float:
        """Do what is due, and say when to be called next, on the monotonic clock."""

    def checkpoint(self) -> None: ...

    def stored(self) -> AbstractContextManager[StoredMonitor]:
        """As of the last checkpoint. Called from another thread."""

    def close(self) -> None: ...


def reading_pace(monitors: int) -> Pace:
    return Pace(0.25, 10, 0.5 if monitors == 1 else 0.06 / monitors)


def checkpoint_pace(config: Config) -> Pace:
    return Pace(
        config.checkpoint_every / SECOND, 120, 0.1 if len(config.monitors) == 1 else 0.03 / len(config.monitors)
    )


class Runner:
    """Drives one monitor's loop by the wall clock, and makes its snapshots."""

    def __init__(self, name: str, config: Config, sources: Sources) -> None:
        self._name = name
        self._config = config
        settings = config.monitors[name]
        backend = LocalBackend(monitor_folder(config.state_dir, name), writable=True)
        self._loop = StoredLoop(name, settings, backend, sources.opener(name), wall_clock(), sources.registry)
        self._monitor = self._loop.monitor
        self._storage = Storage.of_monitor(config, name)
        self._saved_revision = -1
        self._publisher = Publisher(name, self._monitor.engine, self._monitor.state, len(config.monitors))
        self._reading = reading_pace(len(config.monitors))
        self._saving = checkpoint_pace(config)

    @property
    def snapshot(self) -> Snapshot:
        return self._publisher.snapshot

    def step(self) -> float:
        loop = self._loop
        engine = self._monitor.engine
        with self._reading.timed():
            if loop.step(wall_clock()):
                self._publisher.touch()
        self._answer_requests()
        # An alert is saved before it is published, so that no restart takes it back or raises it twice.
        if engine.state.lifecycle.revision != self._saved_revision or (loop.unsaved and self._saving.due):
            self.checkpoint()
        health = Health(
            caught_up=loop.intake.caught_up,
            problems=loop.intake.problems,
            lag=loop.intake.lag,
            ledger_from=self._monitor.state.ledger.cutoff,
            ledger_rows=self._monitor.ledger.size,
            ledger_bytes=self._monitor.ledger.bytes,
            # With nothing to save, the last checkpoint is as good as one made now.
            checkpointed=loop.store.checkpoint.saved_at if loop.unsaved else wall_clock(),
        )
        self._publisher.publish(health)
        return time.monotonic() + loop.pause_seconds(self._reading.seconds_left)

    def _answer_requests(self) -> None:
        """Each is cleared only once its effect is saved."""
        engine = self._monitor.engine
        for reference in (mailbox := reference_requests(self._storage)).waiting():
            engine.set_reference(reference)
            self.checkpoint()
            mailbox.clear(reference)
            log.info("%s: the reference is now %s.", self._name, engine.reference or "being learned anew")
        for before in reject_requests(self._storage).waiting():
            self._loop.forget_rejects(before)
            self.checkpoint()
            reject_requests(self._storage).clear(before)
        for request in rebuild_requests(self._storage).waiting():
            self._loop.rebuild(request, wall_clock())
            if request.id in self._monitor.state.answers and not self._monitor.state.history.stale:
                self.checkpoint()
                rebuild_requests(self._storage).clear(request)

    def checkpoint(self) -> None:
        with self._saving.timed():
            self._loop.save(wall_clock())
        self._saved_revision = self._monitor.engine.state.lifecycle.revision

    def stored(self) -> AbstractContextManager[StoredMonitor]:
        return read_state(self._config, self._name)

    def close(self) -> None:
        self._loop.close()
