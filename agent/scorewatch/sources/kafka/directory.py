"""Keeps the partitions and offsets of topics up to date on a thread of its own, so a dead broker stalls nothing."""

import math
import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import UUID

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import OffsetSpec

from scorewatch.config.services import KafkaConfig
from scorewatch.errors import Unavailable
from scorewatch.sources.kafka.connection import TIMEOUT_MS, connect, explain_error, settings

_REFRESH_SECONDS = 2.0
# Older offsets could make a partition with a backlog look caught up, and let the clock run past its events.
_STALE_SECONDS = 20.0
# A transactional producer nearly always has records open. They are held up only once its commits stop coming.
_COMMITS_WITHIN_SECONDS = 5.0
_READ_UNCOMMITTED = 0
_READ_COMMITTED = 1
_NO_IDENTITY = ("None", str(UUID(int=0)))  # from brokers before 2.8, and while they are being upgraded


class Topic(NamedTuple):
    identity: str  # changes when the topic is deleted and created again
    bounds: dict[int, tuple[int, int]]  # for each partition, its first offset and the one after its last
    seen: float
    withheld: Mapping[int, int] = {}  # how many of a partition's last offsets wait behind an open transaction

    def replaces(self, identity: str) -> bool:
        return identity != self.identity and identity not in _NO_IDENTITY and self.identity not in _NO_IDENTITY


class Directory:
    """Answers from what its thread last saw, and raises `Unavailable` when that is too old."""

    def __init__(self, config: KafkaConfig) -> None:
        self.config = config
        settings(config)  # a missing secret or certificate shows at the start
        self._admin: Any = None
        self._wanted: frozenset[str] = frozenset()
        self._topics: dict[str, Topic | str] = {}  # or why it cannot be read
        self._commits: dict[Any, tuple[int, float]] = {}  # each partition's last stable offset, and when it moved there
        self._trouble = "Connecting to Kafka."
        self._wake = threading.Event()
        self._closed = False
        threading.Thread(target=self._run, name="kafka-directory", daemon=True).start()

    def topic(self, name: str) -> Topic:
        """One that does not exist has no partitions."""
        if name not in self._wanted:
            self._wanted |= {name}
            self.refresh()
        topic = self._topics.get(name, self._trouble)
        if isinstance(topic, str):
            raise Unavailable(topic)
        if time.monotonic() - topic.seen > _STALE_SECONDS:
            raise Unavailable(self._trouble)
        return topic

    def refresh(self) -> None:
        self._wake.set()

    def offsets_at(self, topic: str, partitions: list[int], time_ms: int) -> dict[int, int]:
        """The first offset at or after a time, or -1."""
        try:
            found = self._offsets([TopicPartition(topic, partition) for partition in partitions], time_ms)
        except (errors.KafkaError, AttributeError) as error:  # the latter between two connections
            raise Unavailable(explain_error(self.config, error)) from None
        return {place.partition: offset for place, offset in found.items()}

    def _offsets(self, places: list[Any], spec: Any, isolation: int = _READ_COMMITTED) -> dict[Any, int]:
        if not places:
            return {}
        found = self._admin.list_partition_offsets(dict.fromkeys(places, spec), isolation, TIMEOUT_MS)
        return {place: answer.offset for place, answer in found.items()}

    def _run(self) -> None:
        while not self._closed:
            self._wake.wait(_REFRESH_SECONDS)
            self._wake.clear()
            try:
                if self._wanted and not self._closed:
                    self._admin = self._admin or connect(KafkaAdminClient, self.config, request_timeout_ms=TIMEOUT_MS)
                    self._topics = self._describe()
                    self._trouble = "Waiting for Kafka."
            except Exception as error:  # whatever it is, this thread must outlive it
                self._topics = {}
                self._trouble = explain_error(self.config, error)
                self._disconnect()
        self._disconnect()

    def _describe(self) -> dict[str, Topic | str]:
        seen = time.monotonic()
        described = self._admin.describe_topics(sorted(self._wanted))
        places = [
            TopicPartition(topic["name"], partition["partition_index"])
            for topic in described
            for partition in topic["partitions"]
            if partition["leader_id"] >= 0
        ]
        firsts = self._offsets(places, OffsetSpec.EARLIEST)
        # In this order, so that what is written between the two calls does not look withheld.
        written = self._offsets(places, OffsetSpec.LATEST, _READ_UNCOMMITTED)
        stable = self._offsets(places, OffsetSpec.LATEST)
        held = {place: self._withheld(place, stable[place], written[place], seen) for place in places}
        topics: dict[str, Topic | str] = {}
        for topic in described:
            name = topic["name"]
            error = errors.for_code(topic["error_code"])
            own = [place for place in places if place.topic == name]
            bounds = {place.partition: (firsts[place], stable[place] + held[place]) for place in own}
            withheld = {place.partition: held[place] for place in own}
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                topics[name] = explain_error(self.config, error(name))
            elif len(bounds) < len(topic["partitions"]):
                topics[name] = f"A partition of topic {name} has no leader."
            else:
                topics[name] = Topic(str(topic.get("topic_id")), bounds, seen, withheld)
        return topics

    def _withheld(self, place: Any, stable: int, written: int, now: float) -> int:
        before, moved_at = self._commits.get(place, (stable, -math.inf))
        if stable != before:
            moved_at = now
        self._commits[place] = stable, moved_at
        return max(written - stable, 0) if now - moved_at > _COMMITS_WITHIN_SECONDS else 0

    def _disconnect(self) -> None:
        admin = self._admin
        self._admin = None
        if admin:
            admin.close()

    def close(self) -> None:
        self._closed = True
        self._wake.set()
