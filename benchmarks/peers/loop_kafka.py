"""The bare loop on the binary job, fed by confluent-kafka's batch `consume`: one topic to its end, then the other.

python benchmarks/peers/loop_kafka.py ADDRESS PREDICTIONS_TOPIC OUTCOMES_TOPIC
"""

import json
import sys
from itertools import chain

import orjson
from confluent_kafka import Consumer, Message, TopicPartition
from loop import join_binary_json

BATCH_RECORDS = 2000
TIMEOUT_S = 30


def batches(address, topic):
    """Yield all of a topic that was written without transactions."""
    # The default pauses for a second whenever the local queue fills. Nothing is committed to the group.
    options = {"group.id": "bare-loop", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    consumer = Consumer({"bootstrap.servers": address, **options})
    numbers = consumer.list_topics(topic, TIMEOUT_S).topics[topic].partitions
    bounds = {number: consumer.get_watermark_offsets(TopicPartition(topic, number), TIMEOUT_S) for number in numbers}
    consumer.assign([TopicPartition(topic, number, start) for number, (start, _) in bounds.items()])
    remaining = sum(end - start for start, end in bounds.values())
    while remaining:
        batch = consumer.consume(min(BATCH_RECORDS, remaining), TIMEOUT_S)
        if not batch:
            sys.exit(f"{topic} gave nothing for {TIMEOUT_S} s with {remaining} records to go")
        remaining -= len(batch)
        yield batch
    consumer.close()


def rows(address, topic):
    return map(orjson.loads, map(Message.value, chain.from_iterable(batches(address, topic))))


if __name__ == "__main__":
    address, predictions, outcomes = sys.argv[1:]
    print(json.dumps(join_binary_json(rows(address, predictions), rows(address, outcomes))))
