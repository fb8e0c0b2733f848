"""Loading a job's file into a Kafka topic, for the peers and the agent to read."""

from pathlib import Path

import orjson
from confluent_kafka import KafkaError, KafkaException, Message, Producer


def publish(path: Path, address: str, topic: str, batched: bool = True) -> None:
    """Send each line of a JSON Lines file to an existing topic, in order, keyed by its `id` if it has one."""
    failures: list[KafkaError] = []

    def note_failure(error: KafkaError, _: Message) -> None:
        failures.append(error)

    producer = Producer(
        {
            "bootstrap.servers": address,
            "batch.num.messages": 10_000 if batched else 1,
            "max.in.flight": 1,  # so that a retry cannot reorder records
            "linger.ms": 50,
            "delivery.report.only.error": True,
            "on_delivery": note_failure,
        }
    )
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            producer.produce(topic, line.rstrip(), orjson.loads(line).get("id"))
            if number % 50_000 == 0:  # before the producer's queue of 100,000 fills
                producer.flush()
    producer.flush()
    if failures:
        raise KafkaException(failures[0])
