"""What each agent of a cluster spends, as a share of a single agent's CPU and ledger, and how long a failover takes."""

import math
import shutil
import signal
import time
import uuid
from contextlib import ExitStack
from itertools import product
from statistics import fmean

from benchmarks import measure
from benchmarks.jobs import write_job
from benchmarks.peers.topics import publish
from benchmarks.throughput import monitor
from tests.driving import Agent
from tests.servers import Kafka, wait_until

_PARTITIONS = 4


def _run(kafka, folder, settings, events, agents, clustered):
    """Each agent's CPU seconds from when it is ready, its ledger's bytes, and the counts."""
    name = uuid.uuid4().hex
    config = {"kafka": {"bootstrap_servers": kafka.address}, "checkpoint_every": "5s", "monitors": {"model": settings}}
    config |= {"cluster": {"group": name, "storage": str(folder / name / "shared")}} if clustered else {}
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder / name)
        running, before = [], []
        for number in range(agents):
            running.append(stack.enter_context(Agent(folder / name / str(number), config)))
            before.append(measure.cpu_so_far(running[-1].process))
        for each in running:
            measure.wait_for_events(each, events)
        seconds = [measure.cpu_so_far(each.process) - start for each, start in zip(running, before, strict=True)]
        assert all(each.log.count("has shards") == clustered for each in running), "the agents did not start as one"
        wait_until(lambda: running[0].summary()["events"] == running[0].status()["events"], 120, "a checkpoint")
        sizes = [sum(path.stat().st_size for path in each.folder.rglob("*.arrow")) for each in running]
        return seconds, sizes, running[0].status()["events"]


def sharing(folder, size, repeats=2):
    """The setups take turns, and the best run of each counts.

    Agents that share one machine slow each other down, so as many separate agents are run at once for comparison.
    """
    predictions, outcomes = write_job("binary", folder, size)
    sparse = folder / "positives.jsonl"
    sparse.write_bytes(b"".join(line for line in outcomes.open("rb") if b'"label":1' in line))
    cases = {"sparse (2%)": (sparse, {"default_label": 0}), "co-partitioned": (outcomes, {"co_partitioned": True})}
    print(
        f"\n| Outcomes, {size:,} predictions | Agents | Ideal share | CPU, of a lone agent | Of one beside as "
        "many | Ledger |"
    )
    print("|---" * 6 + "|")
    # A new group waits for all its agents, so that they share the work from the start.
    with Kafka({"group.initial.rebalance.delay.ms": 3000}) as kafka:
        for path in predictions, outcomes, sparse:
            publish(path, kafka.address, kafka.create_topic(path.stem, _PARTITIONS))
        for case, (path, settings) in cases.items():
            settings = monitor("binary", {"topic": predictions.stem}, {"topic": path.stem}) | settings
            settings["horizon"] = "10d"  # so that the whole job is in the ledger at the end
            events, cpu, ledger, counts = size + sum(1 for _ in path.open("rb")), {}, {}, []
            for _, setup in product(range(repeats), [(1, False), *product((2, 4), (True, False))]):
                seconds, sizes, found = _run(kafka, folder, settings, events, *setup)
                cpu[setup] = min(cpu.get(setup, math.inf), max(seconds) if setup[1] else fmean(seconds))
                ledger[setup] = max(sizes)
                counts.append(found)
            assert all(each == counts[0] for each in counts), counts
            for agents in (2, 4):
                shares = [1.25 / agents, *(cpu[agents, True] / cpu[alike, False] for alike in (1, agents))]
                shares.append(ledger[agents, True] / ledger[1, False])
                print(f"| {case} | {agents} | {' | '.join(f'{share:.3f}' for share in shares)} |", flush=True)


def failover(folder, size=1_000_000):
    """From stopping one of two agents until the other counts events that came after that."""
    paths = write_job("binary", folder, size)
    later = write_job("binary", folder / "later", 1000, seed=1)
    with Kafka() as kafka:
        topics = [kafka.create_topic(stream, _PARTITIONS) for stream in ("predictions", "outcomes")]
        for path, topic in zip(paths, topics, strict=True):
            publish(path, kafka.address, topic)
        config = {"kafka": {"bootstrap_servers": kafka.address}, "checkpoint_every": "5s"}
        config |= {"cluster": {"group": "failover", "storage": str(folder / "shared")}}
        config["monitors"] = {"model": monitor("binary", *({"topic": topic} for topic in topics)) | {"horizon": "10d"}}
        with Agent(folder / "stays", config) as stays:
            for round_, how in enumerate((signal.SIGTERM, signal.SIGKILL)):
                with Agent(folder / how.name, config) as goes:
                    wait_until(lambda: "has shards" in goes.log, 60)
                    measure.wait_for_events(goes, 2 * size + 1000 * round_)
                    started = time.monotonic()
                    goes.stop(how)
                publish(later[0], kafka.address, topics[0])
                measure.wait_for_events(stays, 2 * size + 1000 * (round_ + 1))
                print(
                    f"Failover after {how.name}, with {2 * size:,} events in "
                    f"the ledger: {time.monotonic() - started:.1f} s."
                )
