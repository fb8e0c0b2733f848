"""The whole monitor as every agent sees it: the merge of each shard's last committed checkpoint.

Totals replace totals, so reading a checkpoint twice changes nothing, and one that Kafka refused is never read.
"""

from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from typing import NamedTuple

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.scene import Live
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS
from scorewatch.runtime.cluster.placement import check_placement
from scorewatch.state.checkpoint import Checkpoint, check_frozen, frozen_settings
from scorewatch.state.merging import Pooled, merge_shards, whole_key
from scorewatch.state.reader import load_shards
from scorewatch.state.shared import Judgement, Manifest, SharedBackend
from scorewatch.state.storage import Storage
from scorewatch.state.store import load_day, release_old_days
from scorewatch.stats.accumulator import Accumulator
from scorewatch.time import DAY, FOREVER, NEVER
from scorewatch.windows.clocks import move_clocks, step_back
from scorewatch.windows.history import History
from scorewatch.windows.panes import PaneKey, Panes


class Ends(NamedTuple):
    """Where each partition ends. Those of the predictions are the shards."""

    shards: list[int]
    lanes: dict[str, dict[str, tuple[int, int]]]  # for each stream and lane: the partition's number and its end


class Overview:
    """The merged history and its rules. Only the owner of shard 0 is `judging`; the others adopt its judgement."""

    def __init__(self, name: str, config: MonitorConfig, storage: Storage) -> None:
        self._name = name
        self._config = config
        self._storage = storage
        self.shards: dict[int, SharedBackend] = {}
        self._pooled: Pooled = set()
        self.judgement = Judgement(Checkpoint(frozen_settings(config, clustered=True)))
        state = self.judgement.checkpoint.monitor
        self.history = History(config, state.history, Panes(config.catalogue.reading_type, (), self._load_day))
        self.engine = Engine(self.history, state.engine)
        self.judging = False

    @property
    def manifests(self) -> dict[int, Manifest]:
        return {shard: backend.manifest for shard, backend in self.shards.items()}

    def refresh(self, committed: dict[int, str], judging: bool) -> bool:
        """Read the checkpoints that are new. Says whether anything has changed."""
        new = {
            shard: SharedBackend(self._storage, shard, name)
            for shard, name in committed.items()
            if shard not in self.shards or name not in self.shards[shard].names
        }
        if not new and judging == self.judging:
            return False
        for shard, backend in new.items():
            assert backend.manifest.checkpoint
            check_frozen(self._name, backend.manifest.checkpoint.frozen, self.judgement.checkpoint.frozen)
            self._replace(shard, backend)
        latest = self.manifests[0].judgement if 0 in self.shards else None
        if latest and (judging != self.judging or (0 in new and not judging)):
            self._adopt(latest)
        self.judging = judging
        if self.shards:
            check_placement(self._config, self.manifests.values())
            self._merge()
        return True

    def _merge(self) -> None:
        states = [manifest.state for _, manifest in sorted(self.manifests.items())]
        pooled = merge_shards(self.judgement.checkpoint.monitor, self.engine, states)
        if pooled != self._pooled:
            self._pooled = pooled
            for day in self.history.panes.days(NEVER, FOREVER):
                self.history.panes.reload(day)
        release_old_days(self.history)

    def _adopt(self, judgement: Judgement) -> None:
        theirs = deepcopy(judgement)
        self.judgement.rules = theirs.rules
        state = self.judgement.checkpoint.monitor
        state.history = theirs.checkpoint.monitor.history
        state.engine = theirs.checkpoint.monitor.engine
        self.history.adopt(state.history)
        self.engine.adopt(state.engine)

    def _replace(self, shard: int, backend: SharedBackend) -> None:
        """Bring the days that are in memory up to a shard's new manifest. The others load from it when asked for."""
        panes = self.history.panes
        before = self.shards[shard].manifest.days if shard in self.shards else {}
        self.shards[shard] = backend
        for day, files in backend.manifest.days.items():
            loaded = before.get(day, [])
            if files == loaded:
                continue
            if not panes.in_memory(day):
                panes.reload(day)
                continue
            # A further file holds only the panes that changed, which replace those of the same key.
            added = bool(loaded) and files[: len(loaded)] == loaded and not self._pooled
            found = load_day(self._config, backend, day, len(loaded) if added else 0)
            replaced = {key._replace(shard=shard) for key, _ in found}
            for key in list(panes.keys(day, day + DAY)):
                if key.shard == shard and (key in replaced or not added):
                    panes.remove(key)
            for key, pane in found:
                panes.put(whole_key(key, shard, self._pooled), pane)
        panes.changed.clear()

    def _load_day(self, day: int) -> Iterator[tuple[PaneKey, Accumulator]]:
        return load_shards(self._config, self.shards, self._pooled, day)

    def lag(self, ends: Ends) -> dict[str, list[int]]:
        """For each stream, the records that each shard's checkpoint is behind by."""
        lags: dict[str, list[int]] = {stream: [] for stream in STREAMS}
        for stream, shard in product(STREAMS, ends.shards):
            manifest = self.manifests.get(shard)
            lanes = manifest.checkpoint.feed.lanes[stream] if manifest and manifest.checkpoint else {}
            shared = stream == "outcomes" and not self._config.co_partitioned
            lag = 0
            for name, (partition, end) in ends.lanes[stream].items():
                if shared or partition == shard:
                    cursor = lanes[name].cursor if name in lanes else None
                    lag += max(end - (cursor["offset"] if cursor else 0), 0)
            lags[stream].append(max(lag, manifest.progress.other_lag) if manifest and shared else lag)
        return lags

    def caught_up(self, ends: Ends) -> bool:
        return all(shard in self.manifests and self.manifests[shard].progress.caught_up for shard in ends.shards)

    def judge(self, ends: Ends, wall: int) -> None:
        """A shard that has records left holds the clocks where its checkpoint is, whether or not it has an owner."""
        state = self.judgement.checkpoint.monitor
        clocks = {}
        for stream, lags in self.lag(ends).items():
            manifests = [self.manifests.get(shard) for shard in ends.shards]
            readings = [each.state.history.clocks[stream] if each else NEVER for each in manifests]
            held = [
                reading
                for reading, lag, each in zip(readings, lags, manifests, strict=True)
                if each is None
                or (lag and not (each.progress.caught_up and reading == NEVER))
                or stream in each.progress.holding
            ]
            clocks[stream] = min(held) if held else max(readings, default=NEVER)
            if all(manifests) and max(readings) < self.history.state.clocks[stream]:  # the furthest has stepped back
                step_back(self.history, stream, max(readings))
        move_clocks(self.history, clocks)

        stalled = {stream: why for each in self.manifests.values() for stream, why in each.progress.stalled.items()}
        live = Live(wall, self.caught_up(ends), stalled)
        self.engine.scene.outcome_hours = state.ledger.hours
        self.engine.advance(live)
        self.engine.judge_streams(live)
        self.judgement.rules = self.engine.rule_states()
