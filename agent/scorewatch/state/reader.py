"""A monitor's last checkpoint, read beside the agents that write it: by commands, and for the API's summary."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from copy import deepcopy

from scorewatch.alerts.engine import Engine
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.root import Config, monitor_folder
from scorewatch.errors import Unavailable, UserError
from scorewatch.state.backend import Backend
from scorewatch.state.checkpoint import Checkpoint, check_frozen, frozen_settings
from scorewatch.state.local import LocalBackend
from scorewatch.state.merging import Pooled, merge_shards, whole_key
from scorewatch.state.requests import current_start
from scorewatch.state.shared import SharedBackend, newest_manifest, stored_shards
from scorewatch.state.storage import Storage
from scorewatch.state.store import load_day
from scorewatch.stats.accumulator import Accumulator
from scorewatch.time import DAY, FOREVER, NEVER
from scorewatch.windows.history import History
from scorewatch.windows.panes import DELAY, SAMPLE, PaneKey, Panes


class StoredMonitor:
    """The whole monitor, whether one back end holds it or one for each shard. Panes load as they are asked for."""

    def __init__(self, name: str, config: MonitorConfig, backends: Mapping[int, Backend]) -> None:
        self._config = config
        self._backends = backends
        first = backends.get(0)
        checkpoint = None
        if isinstance(first, LocalBackend):
            checkpoint = first.checkpoint() or Checkpoint(frozen_settings(config, clustered=False))
        elif isinstance(first, SharedBackend):
            checkpoint = deepcopy(first.manifest.judgement.checkpoint) if first.manifest.judgement else None
        if first is None or checkpoint is None:
            raise UserError(f"Monitor {name} has no checkpoint yet.")
        check_frozen(name, checkpoint.frozen, frozen_settings(config, first.clustered))
        self.state = checkpoint.monitor
        self._pooled: Pooled = set()
        days = {day for backend in backends.values() for day in backend.days()}
        self.history = History(config, self.state.history, Panes(config.catalogue.reading_type, days, self._load))
        self.engine = Engine(self.history, self.state.engine)
        if first.clustered:
            shards = [each.monitor for backend in backends.values() if (each := backend.checkpoint())]
            self._pooled = merge_shards(self.state, self.engine, shards)

    def _load(self, day: int) -> Iterator[tuple[PaneKey, Accumulator]]:
        return load_shards(self._config, self._backends, self._pooled, day)

    def totals(self) -> History:
        """All of history, with each segment value's panes merged into one so that they fit in memory."""
        panes = Panes(self._config.catalogue.reading_type)
        days = self.history.panes.days(NEVER, FOREVER)
        for day in days:
            for key, pane in self._load(day):
                if key.segment not in (DELAY, SAMPLE):
                    panes.put(key._replace(start=days[0], step=DAY, shard=0) if key.segment else key, pane)
        return History(self._config, self.state.history, panes)


def load_shards(
    config: MonitorConfig, backends: Mapping[int, Backend], pooled: Pooled, day: int
) -> Iterator[tuple[PaneKey, Accumulator]]:
    for shard, backend in backends.items():
        for key, pane in load_day(config, backend, day):
            yield whole_key(key, shard, pooled), pane


@contextmanager
def read_state(config: Config, name: str) -> Iterator[StoredMonitor]:
    """A cluster's is read from each shard's newest manifest."""
    monitor = config.monitors[name]
    if config.cluster is None:
        with closing(LocalBackend(monitor_folder(config.state_dir, name), writable=False)) as backend:
            yield StoredMonitor(name, monitor, {0: backend})
        return
    try:
        _, storage = current_start(Storage.of_monitor(config, name))
        newest = {shard: newest_manifest(storage, shard) for shard in stored_shards(storage)}
        yield StoredMonitor(
            name, monitor, {shard: SharedBackend(storage, shard, n) for shard, n in newest.items() if n}
        )
    except (FileNotFoundError, Unavailable) as error:
        raise UserError(f"The cluster's state could not be read whole ({error}). Try again.") from None
