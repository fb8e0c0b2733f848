"""More records than usual are rejected."""

from collections.abc import Sequence

import msgspec

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Runbook, Status, StreamReport
from scorewatch.config.stream import STREAMS
from scorewatch.formatting import percent
from scorewatch.windows.panes import WHOLE

# Rejects are judged in blocks of records, not in time: if every record is rejected, no clock moves.
_BLOCK_RECORDS = 500
_BLOCKS = 4


class RejectTallies(msgspec.Struct):
    """For each stream: records and rejects in its latest blocks and in all healthy ones before, and the last reason."""

    blocks: dict[str, list[tuple[int, int]]] = {}
    usual: dict[str, tuple[int, int]] = {}
    reason: dict[str, str] = {}


class RejectsRising(Rule):
    name = "RejectsRising"
    default_margin = 0.01
    subject = "labels"
    pace = "streams"
    memory_type = RejectTallies
    memory: RejectTallies
    runbook = Runbook(
        fires="Of a stream's last 2,000 or so records, at least ten and three times the usual share were rejected.",
        margin="0.01, the least share",
        steps=(
            (
                "Run `scorewatch rejects -c {config} --monitor {monitor}` on the agent's machine for positions and "
                "reasons."
            ),
            "Mend the producer, or map the new shape under `fields` and reload.",
        ),
    )

    def observe(self, report: StreamReport) -> None:
        if not report.records:
            return
        memory = self.memory
        stream = report.stream
        if report.rejected:
            memory.reason[stream] = report.rejected.most_common(1)[0][0]
        blocks = memory.blocks.setdefault(stream, [(0, 0)])
        if blocks[-1][0] >= _BLOCK_RECORDS:
            blocks[-1] = self._cut_down(stream, *blocks[-1])
            blocks.append((0, 0))
        blocks[-1] = blocks[-1][0] + report.records, blocks[-1][1] + report.rejected.total()
        if len(blocks) > _BLOCKS:
            self._take_as_usual(stream, *blocks.pop(0))

    def _cut_down(self, stream: str, records: int, rejects: int) -> tuple[int, int]:
        """A large batch without trouble counts as one block, or it would hide what comes after it."""
        if self._too_many(stream, records, rejects):
            return records, rejects
        kept = rejects * _BLOCK_RECORDS // records
        self._take_as_usual(stream, records - _BLOCK_RECORDS, rejects - kept)
        return _BLOCK_RECORDS, kept

    def _take_as_usual(self, stream: str, records: int, rejects: int) -> None:
        if not self._too_many(stream, records, rejects):
            all_records, all_rejects = self.memory.usual.get(stream, (0, 0))
            self.memory.usual[stream] = all_records + records, all_rejects + rejects

    def merge(self, shards: Sequence[RejectTallies]) -> None:
        """The shard with most rejects speaks for each stream."""
        for stream in STREAMS:
            if counted := [shard for shard in shards if stream in shard.blocks]:
                worst = max(counted, key=lambda shard: sum(rejects for _, rejects in shard.blocks[stream]))
                self.memory.blocks[stream] = worst.blocks[stream]
                self.memory.usual[stream] = worst.usual.get(stream, (0, 0))
                self.memory.reason[stream] = worst.reason.get(stream, "")

    def _too_many(self, stream: str, records: int, rejects: int) -> bool:
        all_records, all_rejects = self.memory.usual.get(stream, (0, 0))
        usual = all_rejects / max(all_records, 1)
        return rejects >= 10 and rejects > records * max(self.margin, min(3 * usual, 0.1))

    def judge(self, clock: int) -> Findings:
        for stream, blocks in self.memory.blocks.items():
            records, rejects = map(sum, zip(*blocks, strict=True))
            if self._too_many(stream, records, rejects):
                share = f"{percent(rejects / records)} of the last {records:,} {stream} were rejected"
                text = f"{share}, lately as {self.memory.reason[stream]}. `scorewatch rejects` lists them."
                return {WHOLE: Finding(Status.BAD, text)}
        return {WHOLE: GOOD if self.memory.blocks else UNKNOWN}
