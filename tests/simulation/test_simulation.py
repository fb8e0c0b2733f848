import random
from collections import Counter
from unittest.mock import patch

import pytest

from tests.simulation.crashes import STEPS, Crash, crash_when
from tests.simulation.process import Process, new_topics, send, topic_config
from tests.simulation.run import compare, simulate
from tests.simulation.workload import TASKS, Workload


@pytest.mark.parametrize("first", range(0, 50, 25))
def test_any_workload_under_any_faults_equals_the_oracle(first):
    faults = sum(map(simulate, range(first, first + 25)), Counter())
    assert len(faults) > len(STEPS) / 2


def test_a_cluster_under_any_faults_equals_the_oracle():
    assert sum(simulate(seed, cluster=True)["restart"] for seed in range(12, 20)) > 40


@pytest.mark.parametrize("step", STEPS)
def test_a_crash_at_this_step_loses_and_repeats_nothing(tmp_path, step):
    number = list(STEPS).index(step)
    workload = Workload(random.Random(number), TASKS[number % len(TASKS)], 60)
    config, topics = topic_config(tmp_path, **workload.settings), new_topics(**workload.partitions)
    send(topics, workload.deliveries)

    def work(process):
        process.feed.batch_rows = 12
        while process.step() or not process.drained:
            process.save()

    with patch("scorewatch.ledger.index._SPILL_CELLS", 0):
        with Process(tmp_path, config, topics) as process, pytest.raises(Crash), crash_when(step, after_calls=5):
            work(process)
        with Process(tmp_path, config, topics) as process:
            compare(workload, process.drain().save())
            ledger = process.monitor.state.ledger
    assert {path.name for path in tmp_path.glob("*.arrow")} == set(ledger.files)
