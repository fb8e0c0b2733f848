"""For a longer run: KILLS=100 pytest -s tests/faults/test_kills.py"""

import json
import os
import random
import signal
import time

from confluent_kafka import Producer

from scorewatch.config.loading import load
from scorewatch.state.reader import read_state
from tests.driving import Agent
from tests.faults.live import Topics, saved
from tests.simulation import oracle
from tests.simulation.run import compare_summary
from tests.simulation.workload import Workload

KILLS = int(os.environ.get("KILLS", 4))
BURSTS_A_LIFE = 25


def test_kills_under_load_end_with_the_numbers_of_an_undisturbed_run(kafka, tmp_path):
    rng = random.Random(7)
    workload = Workload(rng, "regression", 500 * KILLS)
    topics = Topics(kafka, workload.partitions.values())
    # Days pass in seconds here, so the moments by which partitions differ are days too.
    settings = workload.settings | {"lateness": "30d", "windows": ["1d", "3d"]}
    del settings["outcomes"]
    config = topics.config(**settings)
    config["monitors"]["model"]["outcomes"] |= workload.settings["outcomes"]
    agent, producer = Agent(tmp_path / "killed", config), Producer({"bootstrap.servers": kafka.address})
    bursts, progress = KILLS * BURSTS_A_LIFE, set()

    for life in range(KILLS):
        agent.configure(config | {"checkpoint_every": "0.05s"})
        with agent:
            fatal = rng.randrange(BURSTS_A_LIFE // 2, BURSTS_A_LIFE)
            for burst in range(BURSTS_A_LIFE):
                start, end = (len(workload.deliveries) * (life * BURSTS_A_LIFE + burst + n) // bursts for n in (0, 1))
                for delivery in workload.deliveries[start:end]:
                    value = delivery.record if isinstance(delivery.record, bytes) else json.dumps(delivery.record)
                    producer.produce(getattr(topics, delivery.stream), value, partition=delivery.partition)
                assert not producer.flush(30)
                if burst <= fatal:
                    time.sleep(rng.uniform(0, 0.15))
                if burst == fatal:
                    assert agent.stop(signal.SIGKILL) == -signal.SIGKILL, agent.log
        with read_state(load(agent.config_file), "model") as stored:
            progress.add(stored.state.events["predictions"])

    counts = {name: oracle.join(workload)[0][name] for name in ("predictions", "outcomes", "rejected")}
    with agent, Agent(tmp_path / "undisturbed", config) as undisturbed:
        killed, calm = saved(agent, **counts), saved(undisturbed, **counts)
    assert killed["events"] == calm["events"]
    compare_summary(workload, killed)
    compare_summary(workload, calm)
    print(f"{KILLS} kills at {len(progress)} different checkpoints, over {len(workload.deliveries):,} records")
