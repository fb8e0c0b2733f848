"""Membership of a consumer group, used only for its assignment and its commits. Shards do their own reading."""

import threading
import time
from contextlib import ExitStack

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from scorewatch.config.root import ClusterConfig, KafkaConfig
from scorewatch.errors import Unavailable
from scorewatch.sources.kafka.connection import TIMEOUT_MS, connect, explain

_JOIN_SECONDS = 30


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's own thread, so it only records. None means that a rebalance is under way."""

    assigned: frozenset[int] | None = None
    rebalances = 0

    def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        self.assigned = None

    def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        self.rebalances += 1
        self.assigned = frozenset(place.partition for place in assigned)


class Group:
    def __init__(self, kafka: KafkaConfig, cluster: ClusterConfig, monitor: str, topic: str) -> None:
        self._kafka = kafka
        self._topic = topic
        self._name = f"{cluster.group}.{monitor}"
        self._listener = _Listener()
        session_ms = cluster.session_timeout // 1000
        try:
            with ExitStack() as opened:
                self._admin = connect(KafkaAdminClient, kafka, request_timeout_ms=TIMEOUT_MS)
                opened.callback(self._admin.close)
                self._consumer = connect(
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
                opened.callback(self._consumer.close, autocommit=False, timeout_ms=TIMEOUT_MS)
                self._consumer.subscribe([topic], listener=self._listener)
                # A leader that has not yet heard of the partitions would assign none.
                self._consumer.topics()
                self._partitions = len(self._consumer.partitions_for_topic(topic))
                self._opened = opened.pop_all()
        except errors.KafkaError as error:
            raise Unavailable(explain(kafka, error)) from None
        self._patience = session_ms / 1000 + _JOIN_SECONDS
        self._joined_at = time.monotonic()
        self._closing = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._stay_in_group, name="kafka-group", daemon=True)
        self._thread.start()

    @property
    def term(self) -> tuple[int, frozenset[int]] | None:
        """The count of rebalances and the partitions that they left with this agent, unless one is under way."""
        assigned = self._listener.assigned
        return None if assigned is None else (self._listener.rebalances, assigned)

    def _stay_in_group(self) -> None:
        """The client throws a finished join away unless a poll is waiting for it, so one always is."""
        while not self._closing.is_set():
            try:
                self._consumer.pause(*self._consumer.assignment())
                self._consumer.poll(timeout_ms=1000)
                self._error = None
            except Exception as error:  # whatever it is, this thread must outlive it
                self._error = error
                self._closing.wait(1)

    def must_join_anew(self, partitions: int) -> bool:
        """Whether partitions were added, which then need an owner, or the client is stuck in a rebalance."""
        if self.term:
            self._joined_at = time.monotonic()
        stuck = time.monotonic() - self._joined_at > self._patience
        if self._error and not self.term and not stuck:
            raise Unavailable(explain(self._kafka, self._error))
        return stuck or self._partitions < partitions

    def checkpoints(self) -> dict[int, str]:
        """The name of the manifest that each shard last committed."""
        try:
            commits = self._admin.list_group_offsets(self._name)[self._name]
        except errors.KafkaError as error:
            raise Unavailable(explain(self._kafka, error)) from None
        return {
            place.partition: c.metadata for place, c in commits.items() if place.topic == self._topic and c.metadata
        }

    def commit(self, shard: int, offset: int, manifest: str) -> bool:
        """False if Kafka refuses, as it does a member that has lost its place, or does not answer."""
        try:
            self._consumer.commit({TopicPartition(self._topic, shard): OffsetAndMetadata(offset, manifest)}, TIMEOUT_MS)
        except errors.KafkaError:
            return False
        return True

    def close(self) -> None:
        self._closing.set()
        self._thread.join(TIMEOUT_MS / 1000)
        self._opened.close()
