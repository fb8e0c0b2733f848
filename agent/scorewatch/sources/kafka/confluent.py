"""The reader of the `fast` extra, on confluent-kafka."""

import logging
from collections.abc import Collection
from itertools import groupby
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from scorewatch.config.root import KafkaConfig
from scorewatch.errors import Unavailable
from scorewatch.sources.kafka.reader import MAX_MESSAGES, Messages, OutOfRange
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Envelope

_PIECE = 2000  # messages at a time, so that they are still in the CPU's cache when they are sorted by partition
_HELD_BYTES = 128 << 20
_MESSAGE_BYTES = 300


def _settings(config: KafkaConfig) -> dict[str, Any]:
    options = {
        "bootstrap.servers": ",".join(config.bootstrap_servers),
        "client.id": "scorewatch",
        "security.protocol": config.protocol,
        "group.id": "scorewatch",  # required, but never joined or committed to
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "auto.offset.reset": "error",
        "isolation.level": "read_committed",
        "check.crcs": True,
        "fetch.queue.backoff.ms": 10,  # the default idles for a second whenever the queue fills
        "reconnect.backoff.max.ms": 2000,
    }
    if tls := config.tls:
        files = {"ssl.ca.location": tls.ca_file, "ssl.certificate.location": tls.cert_file}
        files |= {"ssl.key.location": tls.key_file}
        options |= {"ssl.ca.location": "probe"} | {key: str(path) for key, path in files.items() if path}
        options |= {"ssl.key.password": tls.key_password.read()} if tls.key_password else {}
    if sasl := config.sasl:
        options |= {"sasl.mechanism": sasl.mechanism, "sasl.username": sasl.username}
        options |= {"sasl.password": sasl.password.read()}
    return options


def _messages(batch: list[Any]) -> Messages:
    return Messages(
        Packed.of(list(map(Message.value, batch))),
        lambda index: batch[index].offset(),
        lambda: [message.timestamp()[1] for message in batch],
        lambda: [Envelope(message.key(), message.headers() or ()) for message in batch],
    )


class ConfluentReader:
    def __init__(self, config: KafkaConfig, topic: str, offsets: dict[int, int]) -> None:
        self._topic = topic
        self._positions = dict(offsets)
        self._paused: set[int] = set()
        self._held: dict[int, list[Any]] = {}
        self._held_bytes: dict[int, int] = {}
        self._error: Any = None
        self._consumer = Consumer(_settings(config), logger=logging.getLogger("kafka.confluent"))
        self._consumer.assign([TopicPartition(topic, partition, offset) for partition, offset in offsets.items()])

    def _places(self, partitions: Collection[int]) -> list[Any]:
        return [TopicPartition(self._topic, partition) for partition in partitions]

    def fetch(self, paused: Collection[int]) -> dict[int, Messages]:
        error = self._error
        self._error = None
        if error and error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE):
            raise OutOfRange
        if error:
            raise Unavailable(f"Cannot read topic {self._topic}: {error.str()}.")
        try:
            if len(paused) < len(self._positions):
                self._consume(paused)
        except KafkaException as failure:
            raise Unavailable(f"Cannot read topic {self._topic}: {failure.args[0].str()}.") from None
        parts = {partition: self._held.pop(partition) for partition in self._held.keys() - set(paused)}
        for partition, messages in parts.items():
            self._positions[partition] = messages[-1].offset() + 1
        return {partition: _messages(messages) for partition, messages in parts.items()}

    def _consume(self, paused: Collection[int]) -> None:
        """The client's pause throws away all that it has fetched ahead, so a short wait is spent in `_held`."""
        full = {
            p for p in paused if p in self._paused or self._held_bytes.get(p, 0) > _HELD_BYTES // len(self._positions)
        }
        if full != self._paused:
            self._consumer.pause(self._places(full - self._paused))
            self._consumer.resume(self._places(self._paused - full))
            self._paused = full
        self._held_bytes = {partition: self._held_bytes.get(partition, 0) for partition in paused}
        for _ in range(MAX_MESSAGES // _PIECE):
            batch = self._consumer.consume(_PIECE, 0)
            if any(map(Message.error, batch)):
                self._error = next(filter(None, map(Message.error, batch)))
                batch = [message for message in batch if not message.error()]
            for partition, run in groupby(batch, Message.partition):
                messages = list(run)
                self._held.setdefault(partition, []).extend(messages)
                if partition in paused:
                    self._held_bytes[partition] += sum(map(len, messages)) + _MESSAGE_BYTES * len(messages)
            if len(batch) < _PIECE:
                break

    def positions(self) -> dict[int, int]:
        for place in self._consumer.position(self._places(self._positions.keys() - self._held.keys())):
            self._positions[place.partition] = max(place.offset, self._positions[place.partition])
        return self._positions

    def close(self) -> None:
        self._consumer.close()
