"""One partition of the predictions: a monitor that joins and counts but judges nothing, and its checkpoints."""

import shutil
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from scorewatch.config import Config, MonitorConfig
from scorewatch.errors import UserError
from scorewatch.feed.feed import Feed
from scorewatch.ledger.index import Runs
from scorewatch.ledger.run import intact
from scorewatch.monitor import Monitor, meaning
from scorewatch.runtime.cluster.placement import Keyed
from scorewatch.runtime.intake import Intake, has_news
from scorewatch.runtime.sources import Sources
from scorewatch.sources.source import Cursor, Source
from scorewatch.state.encoding import Checkpoint, gather, pack_pane
from scorewatch.state.storage import Judgement, Manifest, Progress, Storage
from scorewatch.state.store import check_meaning, monitor_folder
from scorewatch.time import DAY, floor, wall_clock
from scorewatch.windows.panes import PaneKey, Panes

SAMPLED_IDS = 500
_MAX_FILES_A_DAY = 6
_READERS_SECONDS = 20  # for which a replaced file stays, as another agent may be about to read it


def shard_meaning(config: MonitorConfig) -> dict[str, Any]:
    """Shards must agree on the numbers of classes, and on who has read which outcomes."""
    return meaning(config) | {"classes": list(config.classes), "co_partitioned": config.co_partitioned}


def check_manifest(name: str, manifest: Manifest, config: MonitorConfig) -> None:
    stored = manifest.checkpoint.meaning
    check_meaning(name, stored, config)
    if (
        stored["co_partitioned"] != config.co_partitioned
        or config.classes[: len(stored["classes"])] != stored["classes"]
    ):
        raise UserError(
            f"monitors.{name}: in a cluster, "
            "`co_partitioned` cannot change and `classes` can only be added at the end. "
            "Change it back, or rename the monitor to start afresh."
        )


class Shard:
    def __init__(
        self, name: str, number: int, config: Config, sources: Sources, storage: Storage, committed: str | None
    ):
        settings = config.monitors[name]
        self.number = number
        self._storage = storage
        self._folder = monitor_folder(config.state_dir, name) / f"shard-{number}"
        self._folder.mkdir(parents=True, exist_ok=True)
        # Listed before this agent commits anything, so that nothing a later owner writes can be taken for garbage.
        self._stored = storage.names(number)
        self.manifest = (
            storage.manifest(number, committed) if committed else Manifest(Checkpoint(shard_meaning(settings)))
        )
        check_manifest(name, self.manifest, settings)
        self.manifest.checkpoint.meaning = shard_meaning(settings)
        self.names = {committed}  # while Kafka names one of these, nobody else has taken the shard further
        self.monitor = self._restore(settings)

        def open_source(stream: str, cursors: dict[str, Cursor], start: int | None) -> Source:
            own = stream == "predictions" or settings.co_partitioned
            source = sources.open(getattr(settings, stream), cursors, start, number if own else None)
            return Keyed(source) if own else source

        state = self.manifest.checkpoint.feed
        classes = self.monitor.state.history.classes
        feed = Feed(settings, state, classes, open_source, wall_clock(), sources.registry)
        self.intake = Intake(f"{name} shard {number}", feed)
        self.unsaved = True
        self._garbage: deque[tuple[float, set[str]]] = deque()

    def _restore(self, config: MonitorConfig) -> Monitor:
        checkpoint = self.manifest.checkpoint
        panes = Panes(config.catalogue.task)
        for file in checkpoint.monitor.ledger.files:
            path = self._folder / file  # the local folder is only a cache
            if not (path.exists() and intact(path)):
                self._storage.download(self.number, path)
                if not intact(path):
                    raise UserError(f"Ledger file {file} of shard {self.number} is damaged. Restore it from a backup.")
        for day, files in self.manifest.days.items():
            for key, data in self._storage.panes(
                self.number, files if day >= checkpoint.in_memory_from else ()
            ).items():
                gather(panes, key, data)
        return Monitor(config, self._folder, checkpoint.monitor, panes)

    def step(self, settled: int) -> None:
        """`settled` is the whole monitor's edge, before which no window needs fine panes."""
        monitor = self.monitor
        progress = self.manifest.progress
        batch, live = self.intake.take(wall_clock())
        holding = [name for name, stream in self.intake.feed.streams.items() if stream.holding(live.wall)]
        if has_news(batch, monitor.state.history.clocks):
            monitor.record(batch, live)
            monitor.state.history.settled = max(monitor.state.history.settled, settled)
            monitor.history.coarsen(monitor.state.history.settled)
            monitor.watcher.pipeline.date_notices(live)
            self.unsaved = True
        self.unsaved |= (progress.caught_up, progress.holding, progress.stalled) != (
            live.caught_up,
            holding,
            live.stalled,
        )
        self.manifest.progress = Progress(live.caught_up, holding, dict(live.stalled))

    def checkpoint(self, judgement: Judgement | None, commit: Callable[[int, int, str], bool]) -> bool:
        """Until step 3 succeeds, the last checkpoint stands. Says whether this one does."""
        manifest = self.manifest
        ledger = self.monitor.ledger
        storage = self._storage
        # 1. New ledger files and changed panes go up under new names.
        ledger.save()
        ledger.tidy()
        files = [self._folder / file for file in ledger.state.files]
        for path in files:
            if path.name not in self._stored:
                storage.upload(self.number, path)
                self._stored.add(path.name)
        self._put_panes()
        # 2. So does the manifest, which names them all and holds the source positions.
        manifest.number = manifest.number + 1
        manifest.judgement = judgement or manifest.judgement
        manifest.checkpoint.saved_at = wall_clock()
        manifest.progress.ledger_rows = ledger.size
        manifest.progress.ledger_bytes = sum(path.stat().st_size for path in files)
        manifest.lowest_ids = {"predictions": _lowest(ledger.predictions), "outcomes": _lowest(ledger.outcomes)}
        name = storage.put_manifest(self.number, manifest)
        self._stored.add(name)
        self.names.add(name)
        # 3. The commit names the manifest. Kafka takes it only from a member of the group's present generation.
        cursors = [lane.cursor for lane in manifest.checkpoint.feed.lanes["predictions"].values() if lane.cursor]
        if not commit(self.number, cursors[0]["offset"] if cursors else 0, name):
            return False
        # 4. What it does not name is garbage, for every later owner too.
        self.names = {name}
        self.unsaved = False
        self._garbage.append((time.monotonic() + _READERS_SECONDS, self._stored - manifest.files - {name}))
        self._stored = manifest.files | {name}
        while self._garbage and self._garbage[0][0] < time.monotonic():
            storage.delete(self.number, self._garbage.popleft()[1])
        return True

    def _put_panes(self) -> None:
        history = self.monitor.history
        manifest = self.manifest
        changed: dict[int, list[PaneKey]] = {}
        for key in history.panes.changed:
            changed.setdefault(floor(key.start, DAY), []).append(key)
        for day, keys in changed.items():
            files = manifest.days.get(day, [])
            every = list(history.panes.keys(day, day + DAY))
            if len(files) >= _MAX_FILES_A_DAY or 2 * len(keys) > len(every) or not all(map(history.panes.get, keys)):
                files = []
                keys = every
            panes = {key: pack_pane(pane) for key in keys if (pane := history.panes.get(key))}
            manifest.days[day] = [*files, self._storage.put_panes(self.number, panes)]
            self._stored.add(manifest.days[day][-1])
        history.panes.changed.clear()
        checkpoint = manifest.checkpoint
        checkpoint.in_memory_from = max(checkpoint.in_memory_from, history.needed_from)
        history.panes.evict(checkpoint.in_memory_from)
        oldest = history.kept_from(checkpoint.in_memory_from)
        manifest.days = {day: files for day, files in manifest.days.items() if day >= oldest}

    def give_up(self) -> None:
        """For a shard that is another's now."""
        self.close()
        shutil.rmtree(self._folder)

    def close(self) -> None:
        self.intake.feed.close()


def _lowest(runs: Runs) -> list[int]:
    """Every shard samples the same ids this way, so an id that is in two shards is in both their samples."""
    keys = [run.table["key"][:SAMPLED_IDS] for run in runs.runs]
    return list(np.unique(np.concatenate(keys))[:SAMPLED_IDS].tolist()) if keys else []
