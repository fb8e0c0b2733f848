"""One agent's part in one monitor: it runs the shards that Kafka gives it, and publishes the merge of all.

Rules and references have state, so it is kept in one place: with shard 0, whose owner advances it.
"""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from scorewatch.config.root import Config
from scorewatch.config.stream import STREAMS
from scorewatch.errors import Unavailable, UserError
from scorewatch.feed.stream import lane_prefixes
from scorewatch.runtime.cluster.group import Group, Term
from scorewatch.runtime.cluster.overview import Ends, Overview
from scorewatch.runtime.cluster.shard import Shard
from scorewatch.runtime.pace import Pace
from scorewatch.runtime.publisher import Publisher
from scorewatch.runtime.runner import checkpoint_pace, reading_pace
from scorewatch.runtime.sources import Sources
from scorewatch.snapshot import Health, Snapshot
from scorewatch.state.reader import StoredMonitor
from scorewatch.state.requests import Forgotten, current_start, rebuild_requests, reference_requests, reject_requests
from scorewatch.state.shared import newest_manifest
from scorewatch.state.storage import Storage
from scorewatch.time import SECOND, wall_clock

log = logging.getLogger("scorewatch")
_RETRY_SECONDS = 0.2
_BACKLOG_SPACING = 6


class Member:
    """Holds shards only within a term of the group. Before any other term it checks who committed them last."""

    def __init__(self, name: str, config: Config, sources: Sources, join: Callable[[], Group]) -> None:
        self._join = join
        self._name = name
        self._config = config
        self._monitor = config.monitors[name]
        self._sources = sources
        self._mail = Storage.of_monitor(config, name)
        self._references = reference_requests(self._mail)
        self._start, self._storage = current_start(self._mail)
        monitors = len(config.monitors)
        self._overview = Overview(name, self._monitor, self._storage)
        self._publisher = Publisher(name, self._overview.engine, self._overview.judgement.checkpoint.monitor, monitors)
        self._group: Group | None = None
        self._term: Term | None = None  # in which the shards were last found to be this agent's
        self._shards: dict[int, Shard] = {}
        self._reading = reading_pace(monitors)
        self._saving = checkpoint_pace(config)
        self._merging = Pace(min(config.checkpoint_every / SECOND, 1), 60, 0.03 / monitors)
        self._saved_revision = -1
        self._trouble = ""
        self._troubled_from = time.monotonic()
        self._health = Health()
        self._read_at = 0.0
        self.snapshot = Snapshot(name, self._monitor)

    def step(self) -> float:
        try:
            ends = self._ends()
            self._follow_group(len(ends.shards))
            self._work(ends)
            self._trouble = ""
            self._troubled_from = time.monotonic()
        except (Unavailable, FileNotFoundError) as cause:
            # A file goes missing when its shard has moved on meanwhile, and then the next try finds the new one.
            if time.monotonic() - self._troubled_from > 5 and str(cause) != self._trouble:
                log.warning("%s: %s", self._name, cause)
                self._trouble = str(cause)
                self.snapshot = replace(self.snapshot, health=replace(self.snapshot.health, problems=(self._trouble,)))
            return time.monotonic() + _RETRY_SECONDS
        return min(self._merging.next, self._read_at) if self._term else time.monotonic() + _RETRY_SECONDS

    def _ends(self) -> Ends:
        lanes: dict[str, dict[str, tuple[int, int]]] = {stream: {} for stream in STREAMS}
        for stream in STREAMS:
            sources = self._monitor.sources(stream)
            for source, prefix in zip(sources, lane_prefixes(sources), strict=True):
                bounds = self._sources.directory.topic(source.topic).bounds if source.topic else {}
                if source.topic and not bounds:
                    raise Unavailable(f"Topic {source.topic} does not exist.")
                lanes[stream] |= {
                    f"{prefix}{source.topic}[{number}]": (number, end) for number, (_, end) in bounds.items()
                }
        counts = [len(each) for each in lanes.values()]
        if self._monitor.co_partitioned and counts[0] != counts[1]:
            raise UserError(f"`co_partitioned` is not true: the topics have {counts[0]} and {counts[1]} partitions.")
        return Ends([number for number, _ in lanes["predictions"].values()], lanes)

    def _committed(self, shards: list[int]) -> dict[int, str]:
        """Kafka forgets the offsets of a group that has been empty for a week. The storage does not."""
        assert self._group
        prefix = f"{self._start}/" if self._start else ""
        commits = self._group.checkpoints().items()
        committed = {
            shard: name.removeprefix(prefix) for shard, name in commits if name.rpartition("/")[0] == prefix[:-1]
        }
        found = {shard: committed.get(shard) or newest_manifest(self._storage, shard) for shard in shards}
        return {shard: name for shard, name in found.items() if name}

    def _follow_group(self, partitions: int) -> None:
        config = self._config

        if self._group and self._group.must_join_anew(partitions):
            self._group.close()
            self._group = self._term = None
        self._group = self._group or self._join()
        if (term := self._group.term) == self._term:
            return
        self._term = None
        if term:
            committed = self._committed(sorted(term.partitions))
            for number, shard in list(self._shards.items()):
                if number not in term.partitions or committed.get(number) not in shard.backend.names:
                    self._shards.pop(number).give_up()
                    self._overview.judging &= number != 0
            for number in sorted(term.partitions - self._shards.keys()):
                self._shards[number] = Shard(
                    self._name, number, config, self._sources, self._storage, committed.get(number), wall_clock()
                )
            self._term = term
            self._merging.next = 0.0
            log.info("%s: this agent has shards %s.", self._name, sorted(self._shards))

    def _work(self, ends: Ends) -> None:
        overview = self._overview
        shards = self._shards.values() if self._term else ()
        if time.monotonic() >= self._read_at:
            with self._reading.timed():
                for shard in shards:
                    shard.step(overview.history.state, wall_clock())
            usual = self._reading.seconds_left
            pauses = [shard.loop.pause_seconds(usual) for shard in shards]
            self._read_at = time.monotonic() + min(pauses, default=usual)
        requested = []
        if self._merging.due:
            with self._merging.timed():
                self._answer_requests()
                if overview.refresh(self._committed(list(ends.shards)), 0 in self._shards):
                    self._publisher.touch()
                if overview.judging and self._term:
                    requested = self._judge(ends)
                self._health = self._measure(ends)
        # As in a single agent, an alert is saved before it is published.
        revision = overview.engine.state.lifecycle.revision
        unsaved = overview.judging and revision != self._saved_revision
        # Every agent reads every checkpoint, so in a backlog, where they show nothing current, fewer are made.
        spacing = 1 if all(shard.loop.intake.caught_up for shard in shards) else _BACKLOG_SPACING
        saving = self._saving
        if self._term and (unsaved or time.monotonic() >= saving.last + spacing * (saving.next - saving.last)):
            self.checkpoint()
        if not overview.judging or revision == self._saved_revision:
            for reference in requested:
                self._references.clear(reference)
            self._publisher.publish(self._health)
            self.snapshot = replace(self._publisher.snapshot, rules=dict(overview.judgement.rules))

    def _judge(self, ends: Ends) -> list[Any]:
        overview = self._overview
        state = self._overview.history.state
        before = dict(state.clocks), overview.judgement.rules, overview.engine.state.lifecycle.revision
        if requested := self._references.waiting():
            overview.engine.set_reference(requested[0])
        overview.judge(ends, wall_clock())
        if before != (state.clocks, overview.judgement.rules, overview.engine.state.lifecycle.revision):
            self._shards[0].loop.unsaved = True
            self._publisher.touch()
        return requested

    def _measure(self, ends: Ends) -> Health:
        """For the whole cluster, so that every agent exports the same."""
        overview = self._overview
        lags = self._overview.lag(ends)
        manifests = [overview.manifests.get(shard) for shard in ends.shards]
        saved = [
            0 if each is None or each.checkpoint is None else each.checkpoint.saved_at if any(behind) else wall_clock()
            for each, *behind in zip(manifests, *lags.values(), strict=True)
        ]
        outcomes = sum(lags["outcomes"]) if self._monitor.co_partitioned else max(lags["outcomes"])
        return Health(
            caught_up=overview.caught_up(ends),
            problems=tuple({problem: 0 for shard in self._shards.values() for problem in shard.loop.intake.problems}),
            lag={"predictions": sum(lags["predictions"]), "outcomes": outcomes},
            ledger_from=overview.judgement.checkpoint.monitor.ledger.cutoff,
            ledger_rows=sum(each.progress.ledger_rows for each in manifests if each),
            ledger_bytes=sum(each.progress.ledger_bytes for each in manifests if each),
            checkpointed=min(saved),
        )

    def checkpoint(self) -> None:
        overview = self._overview
        group = self._group
        revision = overview.engine.state.lifecycle.revision
        with self._saving.timed():
            for number, shard in self._shards.items():
                if not group or not self._term or group.term != self._term:
                    return
                judgement = overview.judgement if number == 0 and overview.judging else None
                if not shard.loop.unsaved and not (judgement and revision != self._saved_revision):
                    continue
                if judgement:
                    overview.engine.save()
                if not shard.checkpoint(judgement, partial(self._commit, group, self._term, number), wall_clock()):
                    self._term = None  # the shard may be another's now, which Kafka will say
                elif judgement:
                    self._saved_revision = revision

    def _commit(self, group: Group, term: Term, shard: int, offset: int, manifest: str) -> bool:
        return group.commit(term, shard, offset, f"{self._start}/{manifest}" if self._start else manifest)

    def _answer_requests(self) -> None:
        """Every shard answers these. The judge clears each once all have saved their answer."""
        if current_start(self._mail)[0] != self._start:
            raise Forgotten
        whole = self._overview.judgement.checkpoint.monitor
        for before in reject_requests(self._mail).waiting():
            for shard in self._shards.values():
                shard.loop.forget_rejects(before)
            if self._overview.judging and all(reject.seen >= before for reject in whole.rejects):
                reject_requests(self._mail).clear(before)
        for request in rebuild_requests(self._mail).waiting():
            for shard in self._shards.values():
                shard.loop.rebuild(request, wall_clock())
            if self._overview.judging and request.id in whole.answers and not whole.history.stale:
                rebuild_requests(self._mail).clear(request)

    def stored(self) -> AbstractContextManager[StoredMonitor]:
        return nullcontext(StoredMonitor(self._name, self._monitor, dict(self._overview.shards)))

    def close(self) -> None:
        for shard in self._shards.values():
            shard.loop.close()
        if self._group:
            self._group.close()
