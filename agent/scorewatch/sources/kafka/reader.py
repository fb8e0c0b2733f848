"""The little that is asked of a Kafka consumer, and the choice between the two that can do it."""

from collections.abc import Callable, Collection, Sequence
from importlib.util import find_spec
from typing import NamedTuple, Protocol

from scorewatch.config.root import KafkaConfig
from scorewatch.errors import UserError
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Envelope

MAX_MESSAGES = 50_000


class Messages(NamedTuple):
    """Consecutive messages of one partition. All but the values are taken out only when asked for."""

    values: Packed
    offset: Callable[[int], int]
    timestamps: Callable[[], list[int]]
    envelopes: Callable[[], Sequence[Envelope]]


class OutOfRange(Exception):
    """A position is no longer, or not yet, in its partition."""


class Reader(Protocol):
    """Reads committed records of some partitions of one topic. Every call may raise `Unavailable`."""

    def fetch(self, paused: Collection[int]) -> dict[int, Messages]:
        """What has arrived, without waiting. May raise `OutOfRange`."""

    def positions(self) -> dict[int, int]:
        """The next offset of each partition, past any transaction markers."""

    def close(self) -> None: ...


def reader_class(config: KafkaConfig) -> Callable[[KafkaConfig, str, dict[int, int]], Reader]:
    if config.client == "kafka-python":
        from scorewatch.sources.kafka.consumer import PureReader

        return PureReader
    if not find_spec("confluent_kafka"):
        raise UserError("`kafka.client` asks for confluent-kafka. Install scorewatch with the `fast` extra.")
    from scorewatch.sources.kafka.confluent import ConfluentReader

    return ConfluentReader
