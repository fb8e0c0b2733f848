"""The default reader, on kafka-python."""

from collections.abc import Collection
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from agent.config.root import KafkaConfig
from agent.errors import Unavailable
from agent.sources.kafka.connection import connect, explain
from agent.sources.kafka.reader import MAX_MESSAGES, Messages, OutOfRange
from agent.sources.source import Envelope


def _messages(records: list[Any]) -> Messages:
    return Messages(
        [record.value for record in records],
        lambda index: records[index].offset,
        lambda: [record.timestamp for record in records],
        lambda: [Envelope(record.key, record.headers) for record in records],
    )


class PureReader:
    def __init__(self, config: KafkaConfig, topic: str, offsets: dict[int, int]) -> None:
        self._config, self._positions = config, dict(offsets)
        self._places = {partition: TopicPartition(topic, partition) for partition in offsets}
        self._paused: set[int] = set()
        self._consumer = connect(
            KafkaConsumer,
            config,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        self._consumer.assign(list(self._places.values()))
        for partition, offset in offsets.items():
            self._consumer.seek(self._places[partition], offset)

    def fetch(self, paused: Collection[int]) -> dict[int, Messages]:
        self._consumer.pause(*(self._places[partition] for partition in set(paused) - self._paused))
        self._consumer.resume(*(self._places[partition] for partition in self._paused - set(paused)))
        self._paused = set(paused)
        try:
            fetched = self._consumer.poll(timeout_ms=0, max_records=MAX_MESSAGES)
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError):
            raise OutOfRange from None
        except errors.KafkaError as error:
            raise Unavailable(explain(self._config, error)) from None
        for place, records in fetched.items():
            self._positions[place.partition] = records[-1].offset + 1
        return {place.partition: _messages(records) for place, records in fetched.items()}

    def positions(self) -> dict[int, int]:
        for partition, place in self._places.items():
            try:
                self._positions[partition] = self._consumer.position(place, timeout_ms=0) or self._positions[partition]
            except errors.KafkaError:
                continue  # the next fetch meets the same error
        return self._positions

    def close(self) -> None:
        self._consumer.close(autocommit=False)
