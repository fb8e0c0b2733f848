"""The whole monitor as every agent sees it: the merge of each shard's last committed checkpoint.

Totals replace totals, so reading a checkpoint twice changes nothing, and one that Kafka refused is never read.
"""

from copy import deepcopy

from scorewatch.alerts.engine import Watcher
from scorewatch.alerts.pipeline import Live
from scorewatch.config import MonitorConfig
from scorewatch.events.decoder import STREAMS
from scorewatch.events.tasks import name_classes
from scorewatch.runtime.cluster.merging import merge_into
from scorewatch.runtime.cluster.placement import check_placement
from scorewatch.runtime.cluster.shard import check_manifest, shard_meaning
from scorewatch.state.encoding import Checkpoint, gather
from scorewatch.state.storage import Judgement, Manifest, Storage
from scorewatch.time import DAY, NEVER
from scorewatch.windows.history import History
from scorewatch.windows.panes import Panes
from scorewatch.windows.settling import move_clocks

Ends = dict[str, dict[int, int]]  # of each stream's partitions


class Overview:
    def __init__(self, name: str, config: MonitorConfig, storage: Storage) -> None:
        self._name = name
        self._config = config
        self._storage = storage
        self.manifests: dict[int, Manifest] = {}
        self._names: dict[int, str] = {}
        self._loaded: dict[tuple[int, int], list[str]] = {}  # the files of each shard's days that are in memory
        self.judgement = Judgement(Checkpoint(shard_meaning(config)))
        state = self.judgement.checkpoint.monitor
        name_classes(config, state.history.classes)
        self.history = History(config, state.history, Panes(config.catalogue.task))
        self.watcher = Watcher(self.history, state.watcher)
        self.judging = False

    def refresh(self, committed: dict[int, str], judging: bool) -> bool:
        """Read the checkpoints that are new. An agent that is not `judging` takes over the judge's state too."""
        new = {shard: name for shard, name in committed.items() if self._names.get(shard) != name}
        for shard, name in sorted(new.items()):
            manifest = self._storage.manifest(shard, name)
            check_manifest(self._name, manifest, self._config)
            if manifest.judgement and not self.judging:
                self._adopt(manifest.judgement)
            self._load_panes(shard, manifest)
            self.manifests[shard] = manifest
            self._names[shard] = name
        if judging != self.judging and (latest := self.manifests.get(0)) and latest.judgement:
            self._adopt(latest.judgement)
        changed = bool(new) or judging != self.judging
        self.judging = judging
        if changed and self.manifests:
            check_placement(self._config, self.manifests.values())
            states = [manifest.checkpoint.monitor for manifest in self.manifests.values()]
            merge_into(self.judgement.checkpoint.monitor, self.history, states)
            if any(state.watcher.scored for state in states):
                self.watcher.saw_scores()
        return changed

    def _adopt(self, judgement: Judgement) -> None:
        own = self.judgement
        theirs = deepcopy(judgement)
        own.rules = theirs.rules
        own.checkpoint.in_memory_from = theirs.checkpoint.in_memory_from
        own.checkpoint.monitor.history = theirs.checkpoint.monitor.history
        own.checkpoint.monitor.watcher = theirs.checkpoint.monitor.watcher
        self.history.adopt(own.checkpoint.monitor.history)
        self.watcher.adopt(own.checkpoint.monitor.watcher)
        name_classes(self._config, self.history.state.classes)
        self._evict()

    def _load_panes(self, shard: int, manifest: Manifest) -> None:
        panes = self.history.panes
        for day, files in manifest.days.items():
            loaded = self._loaded.get((shard, day), [])
            if day >= self.judgement.checkpoint.in_memory_from and files != loaded:
                added = bool(loaded) and files[: len(loaded)] == loaded
                found = self._storage.panes(shard, files[len(loaded) :] if added else files)
                for key in [] if added else [key for key in panes.keys(day, day + DAY) if key.shard == shard]:
                    panes.remove(key)
                for key, data in found.items():
                    gather(panes, key._replace(shard=shard), data)
                self._loaded[shard, day] = files
        panes.changed.clear()

    def _evict(self) -> None:
        before = self.judgement.checkpoint.in_memory_from
        self.history.panes.evict(before)
        self._loaded = {key: files for key, files in self._loaded.items() if key[1] >= before}

    def lag(self, ends: Ends) -> dict[str, list[int]]:
        """For each stream, the records that each shard's checkpoint is behind by."""
        lags: dict[str, list[int]] = {stream: [] for stream in STREAMS}
        for stream, shard in ((stream, shard) for stream in STREAMS for shard in ends["predictions"]):
            manifest = self.manifests.get(shard)
            topic = getattr(self._config, stream).topic
            lanes = manifest.checkpoint.feed.lanes[stream] if manifest else {}
            offsets = {name: lane.cursor["offset"] for name, lane in lanes.items() if lane.cursor}
            own = [p for p in ends[stream] if p == shard or (stream == "outcomes" and not self._config.co_partitioned)]
            lags[stream].append(sum(max(ends[stream][p] - offsets.get(f"{topic}[{p}]", 0), 0) for p in own))
        return lags

    def caught_up(self, ends: Ends) -> bool:
        return all(
            shard in self.manifests and self.manifests[shard].progress.caught_up for shard in ends["predictions"]
        )

    def judge(self, ends: Ends, wall: int) -> None:
        """A shard that has records left holds the clocks where its checkpoint is, whether or not it has an owner."""
        state = self.judgement.checkpoint.monitor
        clocks = {}
        for stream, lags in self.lag(ends).items():
            manifests = [self.manifests.get(shard) for shard in ends["predictions"]]
            readings = [each.checkpoint.monitor.history.clocks[stream] if each else NEVER for each in manifests]
            held = [
                reading
                for reading, lag, each in zip(readings, lags, manifests, strict=True)
                if each is None
                or (lag and not (each.progress.caught_up and reading == NEVER))
                or stream in each.progress.holding
            ]
            clocks[stream] = min(held) if held else max(readings, default=NEVER)
        move_clocks(self.history, clocks)
        self.watcher.advance()
        stalled = {stream: why for each in self.manifests.values() for stream, why in each.progress.stalled.items()}
        self.watcher.pipeline.judge(state.ledger.hours, Live(wall, self.caught_up(ends), stalled))
        checkpoint = self.judgement.checkpoint
        self.judgement.rules = self.watcher.rule_states()
        checkpoint.in_memory_from = max(checkpoint.in_memory_from, self.watcher.needed_from)
        self._evict()
