"""Checks, from the data, that events reach the shards that the config says they do."""

import time
from collections import Counter
from collections.abc import Collection, Iterable

from scorewatch.config.monitor import MonitorConfig
from scorewatch.errors import UserError
from scorewatch.sources.source import Poll, Source
from scorewatch.state.shared import Manifest

_LOOK_EVERY_SECONDS = 60


class Keyed:
    """A source whose records must have keys. Looking costs time, so it is done now and then."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._look_at = 0.0

    def poll(self, paused: Collection[str]) -> Poll:
        poll = self._source.poll(paused)
        for chunk in poll.chunks:
            if len(chunk.data) >= 10 and chunk.envelopes and time.monotonic() > self._look_at:
                self._look_at = time.monotonic() + _LOOK_EVERY_SECONDS
                if all(envelope.key is None for envelope in chunk.envelopes()):
                    raise UserError(f"The records of {chunk.partition} have no keys. A cluster needs them keyed by id.")
        return poll

    def close(self) -> None:
        self._source.close()


def _too_many(strays: int, sampled: int) -> bool:
    """A few are to be expected after partitions were added."""
    return strays >= 5 and strays > sampled / 50


def check_placement(config: MonitorConfig, manifests: Iterable[Manifest]) -> None:
    samples = [manifest.lowest_ids for manifest in manifests]
    shards_of = Counter(key for sample in samples for key in sample["predictions"])
    if _too_many(sum(count > 1 for count in shards_of.values()), len(shards_of)):
        raise UserError(
            f"Predictions with one id are in several partitions of {config.place('predictions')}, "
            "so a cluster would count "
            "repeats twice. Key them by id, and rename the monitor to start afresh."
        )
    if config.co_partitioned:
        at_home = [
            key in own for s in samples for own in [set(s["predictions"])] for key in s["outcomes"] if key in shards_of
        ]
        if _too_many(at_home.count(False), len(at_home)):
            raise UserError(
                f"`co_partitioned` is not true: {at_home.count(False)} of "
                f"{len(at_home)} sampled outcomes are in another "
                "partition than their prediction. Java and librdkafka producers partition keys differently. Remove "
                "the key, and rename the monitor to start afresh."
            )
