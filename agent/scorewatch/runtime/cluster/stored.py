"""A cluster's state read from its storage alone, for the summary and for commands that run beside the agents."""

from copy import deepcopy

from scorewatch.config import Config, MonitorConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.runtime.cluster.merging import merge_into
from scorewatch.runtime.cluster.shard import check_manifest
from scorewatch.state.encoding import Checkpoint, gather
from scorewatch.state.storage import Manifest, Storage
from scorewatch.time import DAY, FOREVER, NEVER
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import Panes


class SharedState:
    def __init__(self, config: Config, name: str, manifests: dict[int, Manifest] | None = None) -> None:
        """By default, each shard's newest manifest."""
        self._name = name
        self._config = config.monitors[name]
        self._storage = Storage(config, name)
        self._manifests = manifests

    @property
    def manifests(self) -> dict[int, Manifest]:
        if self._manifests is None:
            newest = {shard: self._storage.newest(shard) for shard in self._storage.shards()}
            self._manifests = {shard: self._storage.manifest(shard, name) for shard, name in newest.items() if name}
        return self._manifests

    def checkpoint(self, config: MonitorConfig | None = None) -> Checkpoint:
        if 0 not in self.manifests or not (judgement := self.manifests[0].judgement):
            raise UserError(f"The cluster has no checkpoint of monitor {self._name} yet.")
        check_manifest(self._name, self.manifests[0], self._config)
        checkpoint = deepcopy(judgement.checkpoint)
        states = [manifest.checkpoint.monitor for manifest in self.manifests.values()]
        merge_into(checkpoint.monitor, History(self._config, checkpoint.monitor.history), states)
        return checkpoint

    def panes(
        self, config: MonitorConfig, start: int = NEVER, end: int = FOREVER, totals: Period | None = None
    ) -> Panes:
        panes = Panes(config.catalogue.task)
        (first, last) = totals or (start, end)
        try:
            for shard, manifest in self.manifests.items():
                for files in (files for day, files in manifest.days.items() if start - DAY < day < end):
                    for key, data in self._storage.panes(shard, files).items():
                        if start <= key.start < end and (not key.segment or first <= key.start < last):
                            gather(panes, key if key.segment and totals else key._replace(shard=shard), data, totals)
        except (FileNotFoundError, Unavailable) as error:
            raise UserError(f"The cluster's state could not be read whole ({error}). Try again.") from None
        return panes

    def close(self) -> None:
        pass
