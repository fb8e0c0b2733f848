"""Partitions in memory, as a source that can be slow, lag and go down."""

import json
import random
from functools import partial

from scorewatch.errors import Unavailable
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Envelope, Loss, Poll


class Topic:
    def __init__(self, partitions=1, name=None):
        """With a name, its partitions are called as Kafka's are."""
        self.logs = {f"{name}[{number}]" if name else f"partition {number}": [] for number in range(partitions)}
        self.first = dict.fromkeys(self.logs, 0)  # older records have left retention
        self.most = 1000  # records of one partition in a poll
        self.lagging = set()  # partitions that give nothing, although they have a backlog
        self.down = False
        self.stamp = None  # with one, records are messages of that time, and otherwise lines of a file

    def append(self, events, partition=0):
        """Bytes go as they are."""
        list(self.logs.values())[partition].extend(
            e if isinstance(e, bytes) else json.dumps(e).encode() for e in events
        )


class TopicSource:
    def __init__(self, topic, cursors, rng=None, only=None):
        self._only = only
        self._topic, self._rng = topic, rng or random.Random(0)
        self._offsets = {name: cursor["offset"] for name, cursor in cursors.items()}

    def poll(self, paused):
        topic, poll = self._topic, Poll()
        if topic.down:
            raise Unavailable("The topic is down.")
        for number, (name, log) in enumerate(topic.logs.items()):
            if self._only not in (None, number):
                continue
            start = self._offsets.get(name, 0)
            if start < len(log) and name not in paused and name not in topic.lagging:
                if start < topic.first[name]:
                    poll.losses.append(Loss(name, topic.first[name] - start if name in self._offsets else 0))
                    start = topic.first[name]
                values = log[start : start + self._rng.randint((topic.most + 1) // 2, topic.most)]
                poll.chunks.append(chunk(name, start, values))
                if topic.stamp:
                    poll.chunks[-1].timestamps = partial(list, [topic.stamp // 1000] * len(values))
                    poll.chunks[-1].envelopes = partial(list, [Envelope(None, ())] * len(values))
                self._offsets[name] = start + len(values)
            poll.lag[name] = len(log) - self._offsets.get(name, 0)
        return poll

    def close(self):
        pass


def chunk(name, start, values):
    return Chunk(
        name,
        "json",
        Packed.of(values),
        lambda index: f"{name} offset {start + index}",
        lambda index: {"offset": start + (len(values) if index is None else index)},
        lambda: [0],
        first_line=start,
    )
