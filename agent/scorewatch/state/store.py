"""Restores a monitor from its last checkpoint, and saves the next one, whatever back end keeps them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from scorewatch.config.monitor import MonitorConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.monitor import Monitor
from scorewatch.state.backend import Backend
from scorewatch.state.checkpoint import Checkpoint, check_frozen, frozen_settings
from scorewatch.state.encoding import Damaged, unpack_pane
from scorewatch.state.local import unusable
from scorewatch.stats.accumulator import Accumulator
from scorewatch.windows.history import History
from scorewatch.windows.panes import PaneKey, Panes, layouts_of

# A disk is low when less than the smaller of these is free.
_SPARE_BYTES = 1 << 30
_SPARE_SHARE = 0.05


class Store:
    """One writer's hold on a monitor's state. After any exception it is closed, and the state is opened anew."""

    def __init__(self, name: str, config: MonitorConfig, backend: Backend) -> None:
        self.backend = backend
        frozen = frozen_settings(config, backend.clustered)
        with explained(backend):
            self.checkpoint = backend.checkpoint() or Checkpoint(frozen)
            check_frozen(name, self.checkpoint.frozen, frozen)
            self.checkpoint.frozen = frozen
            state = self.checkpoint.monitor
            backend.prepare(state.ledger.files)
            panes = Panes(config.catalogue.reading_type, backend.days(), partial(load_day, config, backend))
            self.monitor = Monitor(config, backend.folder, state, panes, fetch=partial(_fetch, backend))
            self.monitor.ledger.tidy()  # what a failed checkpoint wrote may be what fills the disk

    def save(self, now: int) -> bool:
        """A crash before step 2 ends leaves the last checkpoint, and one after it leaves this one."""
        monitor = self.monitor
        history = monitor.history
        self.checkpoint.saved_at = now
        monitor.engine.save()
        with explained(self.backend):
            self._keep_within_limits()
            # 1. New ledger files are written and made durable. Nothing names them yet.
            monitor.ledger.save()
            # 2. Changed panes, and the state that names those files and the source positions, are committed as one.
            if not self.backend.commit(self.checkpoint, history.panes, history.kept_from):
                return False
            history.panes.changed.clear()
            # 3. Files that only the previous checkpoint named are deleted, and old days leave memory.
            monitor.ledger.tidy()
        release_old_days(history)
        return True

    def _keep_within_limits(self) -> None:
        """This comes before any writing, and the files go once the checkpoint no longer names them."""
        size = self.monitor.ledger.bytes
        disk = shutil.disk_usage(self.backend.folder)
        short = min(_SPARE_BYTES, int(_SPARE_SHARE * disk.total)) - disk.free
        if short > 0:
            self.monitor.shrink_ledger(size - short, "disk")
        elif size > self.monitor.config.ledger_size:
            self.monitor.shrink_ledger(self.monitor.config.ledger_size, "ledger_size")

    def close(self) -> None:
        self.backend.close()


def release_old_days(history: History) -> None:
    history.panes.forget(history.kept_from)
    history.panes.evict(history.needed_from)


def load_day(
    config: MonitorConfig, backend: Backend, day: int, first_file: int = 0
) -> list[tuple[PaneKey, Accumulator]]:
    reading_type = config.catalogue.reading_type
    with _in_mid_step(backend):
        stored = backend.panes(day, first_file)
        return [(key, unpack_pane(data, layouts_of(reading_type, key))) for key, data in stored.items()]


def _fetch(backend: Backend, file: str) -> Path:
    with _in_mid_step(backend):
        return backend.ledger_file(file)


@contextmanager
def _in_mid_step(backend: Backend) -> Iterator[None]:
    """A batch may be half added, so even an outage cannot simply be waited out."""
    try:
        with explained(backend):
            yield
    except Unavailable as cause:
        raise UserError(str(cause)) from None


@contextmanager
def explained(backend: Backend) -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        raise backend.damage(error) from None
    except OSError as error:
        raise unusable(backend.folder, error.strerror or error) from None
