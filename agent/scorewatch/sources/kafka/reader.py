"""A consumer of some partitions, at positions that the checkpoint gives."""

from collections.abc import Collection

from kafka import KafkaConsumer, TopicPartition, errors

from scorewatch.config.services import KafkaConfig
from scorewatch.errors import Unavailable
from scorewatch.sources.kafka.connection import connect, explain_error
from scorewatch.sources.kafka.internals import fetch_in_columns, position, seek
from scorewatch.sources.kafka.messages import MAX_MESSAGES, Messages, Position

# Larger fetches cost less for each record, until their copies no longer fit the memory that malloc keeps at hand.
_FETCH_BYTES = 6 << 20
_PARTITION_BYTES = 3 << 20
_WAITING_BYTES = 128 << 20  # a fetch of each paused partition may wait in memory


class OutOfRange(Exception):
    """A position is no longer, or not yet, in its partition."""

    def __init__(self, forks: dict[int, Position | None]) -> None:
        """`forks` has each partition whose log was cut, and where it parts from what was read, if that is known."""
        self.forks = forks


class Reader:
    """Reads committed records of some partitions of one topic. Every call may raise `Unavailable`."""

    def __init__(self, config: KafkaConfig, topic: str, positions: dict[int, Position]) -> None:
        self._config = config
        self._places = {partition: TopicPartition(topic, partition) for partition in positions}
        self._paused: set[int] = set()
        self._consumer = connect(
            KafkaConsumer,
            config,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            fetch_max_bytes=_FETCH_BYTES,
            max_partition_fetch_bytes=min(_WAITING_BYTES // len(positions), _PARTITION_BYTES),
        )
        fetch_in_columns(self._consumer)
        self._consumer.assign(list(self._places.values()))
        for partition, start in positions.items():
            seek(self._consumer, self._places[partition], start)

    def fetch(self, paused: Collection[int]) -> dict[int, Messages]:
        self._consumer.pause(*(self._places[partition] for partition in set(paused) - self._paused))
        self._consumer.resume(*(self._places[partition] for partition in self._paused - set(paused)))
        self._paused = set(paused)
        try:
            fetched = self._consumer.poll(timeout_ms=0, max_records=MAX_MESSAGES)
        except errors.OffsetOutOfRangeError:
            raise OutOfRange({}) from None
        except errors.LogTruncationError as error:
            forks = {
                place.partition: Position(fork.offset, fork.leader_epoch) if fork else None
                for place, fork in error.divergent_offsets.items()
            }
            raise OutOfRange(forks) from None
        except errors.KafkaError as error:
            raise Unavailable(explain_error(self._config, error)) from None
        assert all(repeated[0] is repeated[-1] for repeated in fetched.values()), "one fetch of a partition at a time"
        return {place.partition: repeated[0] for place, repeated in fetched.items()}

    def positions(self) -> dict[int, Position]:
        return {partition: position(self._consumer, place) for partition, place in self._places.items()}

    def close(self) -> None:
        self._consumer.close(autocommit=False)
