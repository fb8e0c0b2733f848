"""One topic as a source: where to start, what is left, and what retention, a cut log or a new topic has taken."""

import time
from collections.abc import Collection

from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable
from scorewatch.sources.kafka.directory import Directory, Topic
from scorewatch.sources.kafka.messages import NO_EPOCH, Messages, Position
from scorewatch.sources.kafka.reader import OutOfRange, Reader
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Cursor, Loss, Poll

_NOTHING = Messages(Packed.of([]), int, list, list)


class TopicSource:
    """Reads each partition on from its cursor, and connects anew whenever the topic has changed."""

    def __init__(
        self,
        directory: Directory,
        stream: StreamConfig,
        cursors: dict[str, Cursor],
        start: int | None = None,
        only: int | None = None,
    ) -> None:
        """Partitions without a cursor begin at `start`, else at their earliest record. `only` picks one partition."""
        self._directory = directory
        self._topic = stream.topic or ""
        self._format = stream.format or "json"
        self._cursors = dict(cursors)
        self._start = start
        self._only = only

        self._reader: Reader | None = None
        self._identity = ""
        self._positions: dict[int, Position] = {}
        self._forks: dict[int, Position | None] = {}
        self._out_of_range_at = 0.0
        self._losses: list[Loss] = []

    def _name(self, partition: int) -> str:
        return f"{self._topic}[{partition}]"

    def poll(self, paused: Collection[str]) -> Poll:
        topic = self._directory.topic(self._topic)
        bounds = {partition: span for partition, span in topic.bounds.items() if self._only in (None, partition)}
        if not bounds:
            self.close()
            return Poll(problems=[f"Topic {self._topic} does not exist."])
        if topic.seen < self._out_of_range_at:
            raise Unavailable(f"Looking for a lost position in topic {self._topic}.")
        if self._reader is None or topic.identity != self._identity or bounds.keys() != self._positions.keys():
            self.close()
            self._seek(topic, bounds)
            self._reader = Reader(self._directory.config, self._topic, self._positions)
        try:
            fetched = self._reader.fetch([partition for partition in bounds if self._name(partition) in paused])
        except OutOfRange as error:
            self.close()
            self._forks = error.forks
            self._out_of_range_at = time.monotonic()
            self._directory.refresh()
            raise Unavailable(f"Looking for a lost position in topic {self._topic}.") from None
        except Unavailable:
            self.close()
            raise
        self._positions = self._reader.positions()
        poll = Poll(losses=self._losses)
        self._losses = []
        for partition, position in self._positions.items():
            name = self._name(partition)
            left = max(bounds[partition][1] - position.offset, 0)
            poll.withheld[name] = min(topic.withheld[partition], left)
            poll.lag[name] = left - poll.withheld[name]
            cursor = self._cursor(position)
            if cursor != self._cursors.get(name):
                self._cursors[name] = cursor
                poll.chunks.append(self._chunk(name, fetched.get(partition, _NOTHING), cursor))
        return poll

    def _cursor(self, position: Position) -> Cursor:
        return {"topic": self._identity, "offset": position.offset, "epoch": position.epoch}

    def _seek(self, topic: Topic, bounds: dict[int, tuple[int, int]]) -> None:
        new = [partition for partition in bounds if self._name(partition) not in self._cursors]
        starts = self._directory.offsets_at(self._topic, new, self._start // 1000) if new and self._start else {}
        self._identity = topic.identity
        self._positions = {}
        for partition, (first, end) in bounds.items():
            name = self._name(partition)
            if partition in new:
                offset = starts.get(partition, first)
                position = Position(end - topic.withheld[partition] if offset < 0 else offset)
                if position.offset == first > 0:
                    self._losses.append(Loss(name, 0))
            else:
                position = self._resume(topic, partition)
            self._positions[partition] = position
            # No position equals this, so the next poll gives a chunk, which takes the losses to the checkpoint.
            self._cursors[name] = self._cursor(position) | {"unsaved": True}
        self._out_of_range_at = 0.0
        self._forks = {}

    def _resume(self, topic: Topic, partition: int) -> Position:
        """Where a partition that was read before goes on. What has gone from it since is noted as lost."""
        name = self._name(partition)
        cursor = self._cursors[name]
        first, end = topic.bounds[partition]
        saved = Position(cursor["offset"], cursor.get("epoch", NO_EPOCH))  # the first release kept no epoch
        position = self._forks.get(partition, saved)
        past_the_end = self._out_of_range_at and partition not in self._forks and saved.offset > end
        if position is None or past_the_end or topic.replaces(cursor["topic"]):
            self._losses.append(Loss(name, None))
            return Position(first)
        if position.offset < saved.offset:
            self._losses.append(Loss(name, saved.offset - position.offset))
        if position.offset < first:
            self._losses.append(Loss(name, first - position.offset))
            return Position(first)
        return position

    def _chunk(self, name: str, messages: Messages, after: Cursor) -> Chunk:
        offset = messages.offset  # which alone is kept for as long as the events wait
        return Chunk(
            name,
            self._format,
            messages.values,
            lambda index: f"{name} offset {offset(index)}",
            lambda index: after if index is None else after | {"offset": offset(index)},
            messages.timestamps,
            messages.envelopes,
            first_line=offset(0) if len(messages.values) else 0,
        )

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None
