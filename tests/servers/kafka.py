"""A single-node Apache Kafka broker in KRaft mode, with plain, TLS and SASL listeners."""

import json
import os
import secrets
import socket
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from tests.servers.certificates import issue_certificates
from tests.servers.process import CACHE, LOOPBACK, MissingProgram, Server, find_program, free_port, wait_until

JARS = CACHE / "kafka"
CLUSTER_ID = "scorewatch-test-kafkaA"  # any 16 bytes in URL-safe base64
# A broker that lives for minutes never earns back the optimising compiler or a parallel collector.
JVM_FLAGS = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,OAUTHBEARER",
    "ssl.keystore.type": "PEM",
    "ssl.truststore.type": "PEM",
    "ssl.client.auth": "requested",
    "auto.create.topics.enable": "false",
    # Records may carry old timestamps, which must not expire them in mid-test.
    "log.retention.ms": -1,
    # One node holds every replica.
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    # Quick starts, rebalances and restarts, in little memory.
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 200,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "num.network.threads": 1,
    "num.io.threads": 2,
}


class Kafka(Server):
    """The broker. `settings` override its properties. Topics exist only once created.

    `tls_address` accepts `certificate_file` and `key_file` from a client but does not insist on them.
    `sasl_address` takes `username` and `password` over TLS, by PLAIN or SCRAM-SHA-256, and by OAUTHBEARER any
    unsigned token that has not expired.
    """

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        self._java = [find_program("java"), *JVM_FLAGS, "-cp", str(JARS / "*")]
        if not any(JARS.glob("kafka_*.jar")):
            raise MissingProgram(f"Kafka's jars are not in {JARS}; run .ci/install")
        super().__init__()
        self.port = free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.tls_address = f"{LOOPBACK}:{free_port()}"
        self.sasl_address = f"{LOOPBACK}:{free_port()}"
        self.ca_file, self.certificate_file, self.key_file = issue_certificates(self.folder)
        self.username = "scorewatch"
        self.password = secrets.token_hex(12)
        self._data = self.folder / "data"
        self._properties = self.folder / "server.properties"
        properties = {**SETTINGS, "log.dirs": self._data, **self._listeners(), **self._security(), **(settings or {})}
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def start(self) -> Self:
        if not self._data.exists():
            self._format_storage()
        return super().start()

    def admin(self) -> KafkaAdminClient:
        """Return a new admin client, to use in a `with` block."""
        return KafkaAdminClient(bootstrap_servers=self.address)

    def create_topic(self, name: str, partitions: int = 1, **configs: object) -> str:
        """Return `name` once the topic can be used. Write `retention_ms` for the config `retention.ms`."""
        dotted = {key.replace("_", "."): _as_property(value) for key, value in configs.items()}
        with self.admin() as admin:
            admin.create_topics({name: {"num_partitions": partitions, "replication_factor": 1, "configs": dotted}})
            _wait_for_partitions(admin, name, partitions)
        return name

    def delete_topic(self, name: str) -> None:
        with self.admin() as admin:
            admin.delete_topics([name])
            wait_until(lambda: name not in admin.list_topics(), what=f"topic {name} to go")

    def add_partitions(self, topic: str, total: int) -> None:
        """Grow `topic` to `total` partitions."""
        with self.admin() as admin:
            admin.create_partitions({topic: total})
            _wait_for_partitions(admin, topic, total)

    def delete_records(self, topic: str, before_offset: int, partition: int = 0) -> None:
        """Drop the start of a partition, as retention would."""
        with self.admin() as admin:
            admin.delete_records({TopicPartition(topic, partition): before_offset})

    def log_bytes(self, topic: str) -> int:
        return self._segment(topic).stat().st_size

    def restart_with_logs_cut(self, sizes: Mapping[str, int]) -> None:
        """Keep only so many bytes of each topic's first partition, as after a power cut with one replica."""
        self.stop()
        for topic, size in sizes.items():
            segment = self._segment(topic)
            os.truncate(segment, size)
            for derived in (*segment.parent.glob("*index"), *segment.parent.glob("*.snapshot")):
                derived.unlink()
        self.start()
        with self.admin() as admin:
            for topic in sizes:
                _wait_for_partitions(admin, topic, 1)

    def _segment(self, topic: str) -> Path:
        (segment,) = (self._data / f"{topic}-0").glob("*.log")
        return segment

    def produce(
        self,
        topic: str,
        values: Iterable[object],
        keys: Iterable[object] | None = None,
        *,
        partition: int | None = None,
        headers: Iterable[Sequence[tuple[str, bytes]]] | None = None,
        abort: bool = False,
        **producer_options: Any,
    ) -> None:
        """Write records and wait until the broker has them all.

        Bytes go as they are, text as UTF-8, None as a tombstone (which needs a key) and anything else as JSON.
        `keys` and `headers` hold one entry for each value. `producer_options` are kafka-python's; with
        `transactional_id` the records form one transaction, which is committed unless `abort` is set.
        """
        transactional = "transactional_id" in producer_options
        if abort and not transactional:
            raise ValueError("abort=True needs a transactional_id")
        options = {"bootstrap_servers": self.address, "linger_ms": 5, "max_block_ms": 20_000, **producer_options}
        values = list(values)
        keys = [None] * len(values) if keys is None else keys
        headers = [()] * len(values) if headers is None else headers
        failures: list[Exception] = []
        with KafkaProducer(**options) as producer:
            if transactional:
                producer.init_transactions()
                producer.begin_transaction()
            for value, key, record_headers in zip(values, keys, headers, strict=True):
                sent = producer.send(topic, _as_bytes(value), _as_bytes(key), list(record_headers), partition)
                sent.add_errback(failures.append)
            producer.flush()
            if failures:
                raise failures[0]
            if abort:
                producer.abort_transaction()
            elif transactional:
                producer.commit_transaction()

    def _listeners(self) -> dict[str, object]:
        controller = f"{LOOPBACK}:{free_port()}"
        clients = f"PLAINTEXT://{self.address},SSL://{self.tls_address},SASL_SSL://{self.sasl_address}"
        return {
            "listeners": f"{clients},CONTROLLER://{controller}",
            "advertised.listeners": clients,
            "controller.quorum.voters": f"1@{controller}",
        }

    def _security(self) -> dict[str, object]:
        keystore = self.folder / "keystore.pem"
        keystore.write_text(self.key_file.read_text() + self.certificate_file.read_text())
        modules = "org.apache.kafka.common.security"
        return {
            "ssl.keystore.location": keystore,
            "ssl.truststore.location": self.ca_file,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{modules}.plain.PlainLoginModule required user_{self.username}="{self.password}";'
            ),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
                f'{modules}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
            ),
        }

    def _format_storage(self) -> None:
        account = f"SCRAM-SHA-256=[name={self.username},password={self.password}]"
        options = ["--config", str(self._properties), "--cluster-id", CLUSTER_ID, "--add-scram", account]
        command = [*self._java, "kafka.tools.StorageTool", "format", *options]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"Kafka could not format {self._data}:\n{result.stdout}{result.stderr}")

    def _command(self) -> list[str]:
        return [*self._java, "kafka.Kafka", str(self._properties)]

    def _is_ready(self) -> bool:
        try:
            # A bare connection first: the client would log each refusal and back off for longer every time.
            socket.create_connection((LOOPBACK, self.port), timeout=1).close()
            with self.admin() as admin:
                return bool(admin.describe_cluster()["brokers"])
        except (OSError, KafkaError):
            return False


def _wait_for_partitions(admin: KafkaAdminClient, topic: str, count: int) -> None:
    """Metadata names a leader before it has opened the log, so ask each partition for its offset."""
    ends = {TopicPartition(topic, partition): OffsetSpec.LATEST for partition in range(count)}

    def all_answer() -> bool:
        try:
            return len(admin.list_partition_offsets(ends)) == count
        except KafkaError:
            return False

    wait_until(all_answer, what=f"{count} partitions of {topic}")


def _as_property(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _as_bytes(value: object) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()
