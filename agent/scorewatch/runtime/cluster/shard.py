"""One partition of the predictions: a monitor's loop that joins and counts but judges nothing."""

import shutil

import numpy as np

from scorewatch.config.root import Config, monitor_folder
from scorewatch.config.stream import StreamConfig
from scorewatch.ledger.index import RunIndex
from scorewatch.runtime.cluster.placement import Keyed
from scorewatch.runtime.loop import StoredLoop
from scorewatch.runtime.sources import Sources
from scorewatch.sources.source import Cursor, Source
from scorewatch.state.shared import Fence, Judgement, Progress, SharedBackend
from scorewatch.state.storage import Storage
from scorewatch.time import NEVER
from scorewatch.windows.completeness import LOADING_FOR
from scorewatch.windows.history import HistoryState

SAMPLED_IDS = 500
_SPARE_VALUES = 2  # times the limit on a field's values


class Shard:
    """A shard that this agent owns, as far as it knows. Only the fence can tell for sure."""

    def __init__(
        self,
        name: str,
        number: int,
        config: Config,
        sources: Sources,
        storage: Storage,
        committed: str | None,
        now: int,
    ) -> None:
        settings = config.monitors[name]

        def open_source(stream: str, given: StreamConfig, cursors: dict[str, Cursor], start: int | None) -> Source:
            own = stream == "predictions" or settings.co_partitioned
            source = sources.open(given, cursors, start, number if own else None)
            return Keyed(source) if own else source

        folder = monitor_folder(config.state_dir, name) / f"shard-{number}"
        self.backend = SharedBackend(storage, number, committed, folder)
        self.loop = StoredLoop(name, settings, self.backend, open_source, now, sources.registry)
        self.loop.monitor.history.spare_values = _SPARE_VALUES

    def step(self, whole: HistoryState, now: int) -> None:
        """`whole` is the whole monitor's, which alone knows what has settled."""
        loop = self.loop
        history = loop.monitor.state.history
        if whole.settled > NEVER:
            history.settled = whole.settled
        history.usual_labels = whole.usual_labels
        history.loading = {day: wall for day, wall in history.loading.items() if now - wall < LOADING_FOR}
        loop.step(now)
        assert loop.live
        holding = [name for name, stream in loop.feed.streams.items() if stream.holding(now)]
        before = self.backend.manifest.progress
        progress = Progress(
            loop.live.caught_up, holding, dict(loop.live.stalled), before.ledger_rows, before.ledger_bytes
        )
        if not all(source.topic for source in loop.monitor.config.outcomes):
            progress.other_lag = loop.intake.lag.get("outcomes", 1)
        loop.unsaved |= progress != before
        self.backend.manifest.progress = progress

    def checkpoint(self, judgement: Judgement | None, fence: Fence, now: int) -> bool:
        """Says whether this one counts."""
        manifest = self.backend.manifest
        ledger = self.loop.monitor.ledger
        ledger.save()
        manifest.judgement = judgement or manifest.judgement
        manifest.progress.ledger_rows = ledger.size
        manifest.progress.ledger_bytes = ledger.bytes
        manifest.lowest_ids = {"predictions": _lowest(ledger.predictions), "outcomes": _lowest(ledger.outcomes)}
        self.backend.fence = fence
        return self.loop.save(now)

    def give_up(self) -> None:
        """For a shard that is another's now."""
        self.loop.close()
        shutil.rmtree(self.backend.folder)


def _lowest(index: RunIndex) -> list[int]:
    """Every shard samples the same ids this way, so an id that is in two shards is in both their samples."""
    keys = [run.table["key"][:SAMPLED_IDS] for run in index.runs if run.is_open]
    return list(np.unique(np.concatenate(keys))[:SAMPLED_IDS].tolist()) if keys else []
