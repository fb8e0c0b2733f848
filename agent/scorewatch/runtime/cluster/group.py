"""Membership of a consumer group, used only for its assignment and its commits. Shards do their own reading."""

import threading
import time
from contextlib import ExitStack
from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from scorewatch.config.root import Config
from scorewatch.errors import Unavailable
from scorewatch.sources.kafka.connection import TIMEOUT_MS, connect, explain_error
from scorewatch.sources.kafka.internals import commit_in_generation

_JOIN_SECONDS = 30


class Term(NamedTuple):
    """One generation of the group, and the partitions that it gave this agent."""

    generation: int
    member: str
    partitions: frozenset[int]


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Called while the consumer polls, so it only records. There is no term while a rebalance is under way."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.term: Term | None = None

    def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        self.term = None

    def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        joined = self._consumer.group_metadata()
        self.term = Term(joined.generation_id, joined.member_id, frozenset(place.partition for place in assigned))


class Group:
    """A consumer is not thread-safe, so once it has subscribed only its own thread touches it."""

    def __init__(self, config: Config, monitor: str) -> None:
        kafka = config.kafka
        cluster = config.cluster
        topic = config.monitors[monitor].predictions[0].topic
        assert kafka and cluster
        self._kafka = kafka
        self._topic = topic
        self._name = f"{cluster.group}.{monitor}"
        session_ms = cluster.session_timeout // 1000
        try:
            with ExitStack() as opened:
                self._admin = connect(KafkaAdminClient, kafka, request_timeout_ms=TIMEOUT_MS)
                opened.callback(self._admin.close)
                consumer = connect(
                    KafkaConsumer,
                    kafka,
                    group_id=self._name,
                    enable_auto_commit=False,
                    allow_auto_create_topics=False,
                    metrics_enabled=False,
                    session_timeout_ms=session_ms,
                    heartbeat_interval_ms=min(session_ms // 4, 1000),
                    max_partition_fetch_bytes=1,
                    partition_assignment_strategy=[StickyPartitionAssignor],
                )
                opened.callback(consumer.close, autocommit=False, timeout_ms=TIMEOUT_MS)
                self._listener = _Listener(consumer)
                consumer.subscribe([topic], listener=self._listener)
                # A leader that has not yet heard of the partitions would assign none.
                consumer.topics()
                self._partitions = len(consumer.partitions_for_topic(topic))
                opened.pop_all()
        except errors.KafkaError as error:
            raise Unavailable(explain_error(kafka, error)) from None
        self._patience = session_ms / 1000 + _JOIN_SECONDS
        self._joined_at = time.monotonic()
        self._closing = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._stay_in_group, args=(consumer,), name="kafka-group", daemon=True)
        self._thread.start()

    @property
    def term(self) -> Term | None:
        return self._listener.term

    def _stay_in_group(self, consumer: Any) -> None:
        """The client throws a finished join away unless a poll is waiting for it, so one always is."""
        while not self._closing.is_set():
            try:
                consumer.pause(*consumer.assignment())
                consumer.poll(timeout_ms=1000)
                self._error = None
            except Exception as error:  # whatever it is, this thread must outlive it
                self._error = error
                self._closing.wait(1)
        consumer.close(autocommit=False, timeout_ms=TIMEOUT_MS)

    def must_join_anew(self, partitions: int) -> bool:
        """Whether partitions were added, which then need an owner, or the client is stuck in a rebalance."""
        if self.term:
            self._joined_at = time.monotonic()
        stuck = time.monotonic() - self._joined_at > self._patience
        if self._error and not self.term and not stuck:
            raise Unavailable(explain_error(self._kafka, self._error))
        return stuck or self._partitions < partitions

    def checkpoints(self) -> dict[int, str]:
        """The name of the manifest that each shard last committed."""
        try:
            commits = self._admin.list_group_offsets(self._name)[self._name]
        except errors.KafkaError as error:
            raise Unavailable(explain_error(self._kafka, error)) from None
        return {
            place.partition: c.metadata for place, c in commits.items() if place.topic == self._topic and c.metadata
        }

    def commit(self, term: Term, shard: int, offset: int, manifest: str) -> bool:
        """False if Kafka does not answer, or refuses because the group has rebalanced since this term began.

        Kafka does not check who owns a partition. A commit in the member's present generation would be taken even
        for a shard that it has lost meanwhile.
        """
        place = TopicPartition(self._topic, shard)
        try:
            commit_in_generation(self._admin, self._name, term.generation, term.member, place, offset, manifest)
        except errors.KafkaError:
            return False
        return True

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2 * TIMEOUT_MS / 1000)
        self._admin.close()
