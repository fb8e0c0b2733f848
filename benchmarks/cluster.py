"""What each agent of a cluster spends, as a share of a single agent's CPU and ledger, and how long a failover takes."""

import signal
import time
import uuid
from contextlib import ExitStack

from benchmarks import measure
from benchmarks.jobs import write_job
from benchmarks.peers.topics import publish
from benchmarks.throughput import monitor
from tests.driving import Agent
from tests.servers import Kafka, wait_until

_PARTITIONS = 4


def _run(kafka, folder, paths, settings, agents, clustered):
    """Agents start first, so that they share the work from the start. Returns each one's CPU and ledger bytes."""
    name = uuid.uuid4().hex
    topics = [kafka.create_topic(f"{name}.{stream}", _PARTITIONS) for stream in ("predictions", "outcomes")]
    config = {"kafka": {"bootstrap_servers": kafka.address, "client": "kafka-python"}, "checkpoint_every": "5s"}
    config["monitors"] = {"model": monitor("binary", *({"topic": topic} for topic in topics)) | settings}
    config |= (
        {"cluster": {"group": name, "storage": str(folder / "shared"), "session_timeout": "5m"}} if clustered else {}
    )
    with ExitStack() as stack:
        running = [stack.enter_context(Agent(folder / name / str(number), config)) for number in range(agents)]

        def shared_out():
            return all(
                each.log.count("has shards")
                and each.log.rpartition("has shards")[2].count(",") == _PARTITIONS // agents - 1
                for each in running
            )

        wait_until(lambda: not clustered or shared_out(), 90, "the shards to be shared out")
        for each in running:
            each.process.send_signal(signal.SIGSTOP)
        for path, topic in zip(paths, topics, strict=True):
            publish(path, kafka.address, topic)
        before = [measure.cpu_so_far(each.process) for each in running]
        for each in running:
            each.process.send_signal(signal.SIGCONT)
        events = sum(sum(1 for _ in path.open("rb")) for path in paths)
        for each in running:
            measure.wait_for_events(each, events)
        seconds = [measure.cpu_so_far(each.process) - start for each, start in zip(running, before, strict=True)]
        wait_until(lambda: running[0].summary()["events"] == running[0].status()["events"], 120, "a checkpoint")
        sizes = [sum(path.stat().st_size for path in each.folder.rglob("*.arrow")) for each in running]
        return seconds, sizes, running[0].status()["events"]


def sharing(folder, size):
    predictions, outcomes = write_job("binary", folder, size)
    sparse = folder / "positives.jsonl"
    sparse.write_bytes(b"".join(line for line in outcomes.open("rb") if b'"label":1' in line))
    cases = {"sparse (2%)": (sparse, {"default_label": 0}), "co-partitioned": (outcomes, {"co_partitioned": True})}
    print(
        f"\n| Outcomes, {size:,} predictions | Agents | CPU of the busiest | Ledger of the largest | Target |\n"
        + "|---" * 5
        + "|"
    )
    with Kafka() as kafka:
        for case, (path, settings) in cases.items():
            settings = settings | {"horizon": "10d"}  # so that the whole job is in the ledger at the end
            (cpu,), (ledger,), expected = _run(kafka, folder, (predictions, path), settings, 1, False)
            for agents in (2, 4):
                seconds, sizes, answers = _run(kafka, folder, (predictions, path), settings, agents, True)
                assert answers == expected, (answers, expected)
                print(
                    (
                        f"| {case} | {agents} | {max(seconds) / cpu:.2f} | "
                        f"{max(sizes) / ledger:.2f} | {1.25 / agents:.2f} |"
                    ),
                    flush=True,
                )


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
