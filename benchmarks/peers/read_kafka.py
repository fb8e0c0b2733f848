"""kafka-python reading topics to their end and doing nothing else: the ceiling for anything built on that client.

python benchmarks/peers/read_kafka.py ADDRESS TOPIC...
"""

import json
import sys

from kafka import KafkaConsumer, TopicPartition

BATCH_RECORDS = 2000
TIMEOUT_S = 30


def count_records(address, topics):
    with KafkaConsumer(bootstrap_servers=address, max_poll_records=BATCH_RECORDS) as consumer:
        partitions = [TopicPartition(topic, n) for topic in topics for n in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends = consumer.end_offsets(partitions)
        records = 0
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            batches = consumer.poll(TIMEOUT_S * 1000)
            if not batches:
                sys.exit(f"{topics} gave nothing for {TIMEOUT_S} s after {records} records")
            records += sum(map(len, batches.values()))
        return records


if __name__ == "__main__":
    address, *topics = sys.argv[1:]
    print(json.dumps({"records": count_records(address, topics)}))
