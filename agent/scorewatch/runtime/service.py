"""The loop: has each monitor poll, feed, checkpoint and publish in turn, and keeps one's failure from the others."""

import gc
import logging
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import replace
from functools import partial

from scorewatch.config.root import Config
from scorewatch.errors import Unavailable, UserError
from scorewatch.events.decoder import check_monitor
from scorewatch.ingest.endpoint import Ingestion
from scorewatch.outputs.alertmanager import Notifier
from scorewatch.outputs.web import serve
from scorewatch.runtime.runner import Runner, Worker
from scorewatch.runtime.sources import Sources
from scorewatch.snapshot import Health, Snapshot
from scorewatch.state.checkpoint import check_frozen, frozen_settings
from scorewatch.state.directory import delete_monitor, forget_requested, lock
from scorewatch.state.reader import StoredMonitor
from scorewatch.state.requests import Forgotten

log = logging.getLogger("scorewatch")
_RETRY_SECONDS = 15
_STUCK_SECONDS = 120
_MAIL_SECONDS = 2
_NEED_A_RESTART = ("state_dir", "listen", "external_url", "kafka", "schema_registry", "alertmanagers", "cluster")


def _failure(error: Exception, message: str) -> str:
    """Log an error, and return what may be shown outside: the text of an unforeseen one may quote an event."""
    foreseen = isinstance(error, UserError | Unavailable | OSError)
    failure = str(error) if foreseen else f"An internal {type(error).__name__}; see the log."
    log.error(message, failure, exc_info=not foreseen)
    return failure


def _check_token(config: Config) -> None:
    if config.ingest:
        config.ingest.token.read_token()


def _report_bad_files(config: Config) -> None:
    for problem in config.included.problems.values():
        log.error("An included file is refused. Its monitors keep their last config, or do not start.\n%s", problem)


class Service:
    """The running agent. It owns the workers, and holds the snapshots that the HTTP server and the notifier read."""

    def __init__(self, config: Config, load: Callable[[], Config], sources: Sources | None = None) -> None:
        """`load` reads the config again, on a reload."""
        self.config = config
        self._load = load
        self._sources = sources or Sources(config)
        self.snapshots: dict[str, Snapshot] = {name: Snapshot(name, each) for name, each in config.monitors.items()}
        self.reload_error: str | None = None
        self.ready = False
        self.notifier = Notifier(config, lambda: list(self.snapshots.values()))
        self.ingestion = Ingestion(lambda: self.config, self._sources.spool)
        self._workers: dict[str, Worker] = {}
        self._due: dict[str, float] = {}
        self._mail_due = 0.0
        self._stopping = self._reloading = False
        self._closed_some = False
        self._beat = time.monotonic()

    @property
    def healthy(self) -> bool:
        return time.monotonic() - self._beat < _STUCK_SECONDS

    def stop(self) -> None:
        self._stopping = True

    def reload(self) -> None:
        self._reloading = True

    def stored(self, name: str) -> AbstractContextManager[StoredMonitor] | None:
        worker = self._workers.get(name)
        return worker.stored() if worker else None

    def run(self, started: Callable[[], None] = lambda: None) -> None:
        _check_token(self.config)
        _report_bad_files(self.config)
        with ExitStack() as stack:
            stack.enter_context(lock(self.config.state_dir))
            stack.enter_context(closing(self._sources))
            stack.enter_context(closing(self.ingestion))
            stack.enter_context(serve(self))
            stack.callback(self._close_all)
            for name in self.config.monitors:
                self._guarded(name, partial(self._open, name))
            stack.enter_context(self.notifier.running())
            self.ready = True
            started()
            while not self._stopping:
                self._turn()
            for name in list(self._workers):
                self._guarded(name, self._workers[name].checkpoint)
            log.info("Stopped after a last checkpoint.")

    def _turn(self) -> None:
        if self._reloading:
            self._reloading = False
            self._reload()
        if self.config.cluster is None and time.monotonic() >= self._mail_due:
            self._mail_due = time.monotonic() + _MAIL_SECONDS
            for name in forget_requested(self.config.state_dir):
                self._guarded(name, partial(self._forget, name))
        if self._closed_some:  # a monitor's parts refer to each other, so its panes outlast it until a full collection
            self._closed_some = False
            gc.collect()
        for name in self.config.monitors:
            self._beat = time.monotonic()
            if self._beat >= self._due.get(name, 0.0) and not self._stopping:
                self._guarded(name, partial(self._step, name))
        time.sleep(min(max(min(self._due.values(), default=math.inf) - time.monotonic(), 0.0), 0.25))

    def _forget(self, name: str) -> None:
        """If the config still has the monitor, it starts afresh."""
        self._close(name)
        if self.config.cluster is None:
            with self._sources.spools_closed(name):
                delete_monitor(self.config.state_dir, name)
        self._due.pop(name, None)
        if name in self.config.monitors:
            self.snapshots = self.snapshots | {name: Snapshot(name, self.config.monitors[name])}
        log.info("%s: its state is forgotten.", name)

    def _open(self, name: str) -> None:
        if self.config.cluster:
            from scorewatch.runtime.cluster.group import Group
            from scorewatch.runtime.cluster.member import Member

            self._workers[name] = Member(name, self.config, self._sources, partial(Group, self.config, name))
        else:
            self._workers[name] = Runner(name, self.config, self._sources)
        self._beat = time.monotonic()

    def _step(self, name: str) -> None:
        if name not in self._workers:
            self._open(name)
        self._due[name] = self._workers[name].step()
        self.snapshots = self.snapshots | {name: self._workers[name].snapshot}

    def _guarded(self, name: str, work: Callable[[], None]) -> None:
        """After a failure, memory may be half changed. The monitor drops it, and starts again from its checkpoint."""
        try:
            work()
        except Forgotten:
            self._forget(name)
        except Exception as error:
            failure = _failure(error, f"{name}: %s Trying again in {_RETRY_SECONDS} s.")
            self._close(name)
            if name not in self.snapshots:
                return
            self._due[name] = time.monotonic() + _RETRY_SECONDS
            last = self.snapshots[name]
            health = Health(failure, checkpointed=last.health.checkpointed)
            self.snapshots = self.snapshots | {name: replace(last, results=(), rules={}, health=health)}

    def _close(self, name: str) -> None:
        if worker := self._workers.pop(name, None):
            self._closed_some = True
            with suppress(Exception):
                worker.close()

    def _close_all(self) -> None:
        for name in list(self._workers):
            self._close(name)

    def _reload(self) -> None:
        try:
            config = self._load().keeping(self.config)
            _check_token(config)
            for key in _NEED_A_RESTART:
                if getattr(config, key) != getattr(self.config, key):
                    raise UserError(f"A change to `{key}` needs a restart.")
        except Exception as error:
            self.reload_error = _failure(error, "The config was not reloaded, and the old one stays in force. %s")
            return
        _report_bad_files(config)
        refusals = [self._refusal(config, name) for name in config.monitors]
        monitors = dict(config.monitors)
        for name, refusal in zip(config.monitors, refusals, strict=True):
            if refusal and name in self.config.monitors:
                monitors[name] = self.config.monitors[name]
        config = config.model_copy(update={"monitors": monitors})
        changed = [
            name
            for name, old in self.config.monitors.items()
            if name not in config.monitors
            or old.model_dump() != config.monitors[name].model_dump()
            or config.checkpoint_every != self.config.checkpoint_every
        ]
        for name in changed:
            if name in self._workers:
                self._guarded(name, self._workers[name].checkpoint)
            self._close(name)
            self._due.pop(name, None)
        self.config = config
        self.reload_error = next(filter(None, refusals), None)
        self.snapshots = {
            name: self.snapshots.get(name, Snapshot(name, each)) for name, each in config.monitors.items()
        }
        log.info("Reloaded the config.")

    def _refusal(self, config: Config, name: str) -> str | None:
        """Why a running monitor cannot take its new config. It then keeps the old one, and the others go on."""
        old = self.config.monitors.get(name)
        new = config.monitors[name]
        try:
            check_monitor(new, self._sources.registry)
            if old and name in self._workers:
                clustered = config.cluster is not None
                check_frozen(name, frozen_settings(old, clustered), frozen_settings(new, clustered))
        except UserError as error:
            return _failure(error, f"{name} keeps its old config. %s")
        return None
