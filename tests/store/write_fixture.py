"""python -m tests.store.write_fixture

Saves the state of each task part way through a workload. Run it only when `FORMAT` rises: the point of the saved
files is that later code can go on from them.
"""

import random
import shutil
from pathlib import Path

from tests.simulation.process import Process, new_topics, send, topic_config
from tests.simulation.workload import TASKS, Workload

FIXTURE = Path(__file__).parent / "saved"


def halfway(task, folder):
    """The workload, its config, and topics that hold its first two thirds; and the deliveries that are left."""
    workload = Workload(random.Random(f"saved {task}"), task, 60)
    config = topic_config(folder, **workload.settings | {"default_rules": True, "windows": ["2d"]})
    topics, turn = new_topics(**workload.partitions), workload.deliveries[2 * len(workload.deliveries) // 3].at
    send(topics, [delivery for delivery in workload.deliveries if delivery.at <= turn])
    return workload, config, topics, [delivery for delivery in workload.deliveries if delivery.at > turn]


if __name__ == "__main__":
    shutil.rmtree(FIXTURE, ignore_errors=True)
    for task in TASKS:
        _, config, topics, _ = halfway(task, FIXTURE)
        with Process(FIXTURE / task, config, topics) as process:
            process.drain().save()
