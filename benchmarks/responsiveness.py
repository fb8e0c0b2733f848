"""What users wait for: gauges, scrapes and commands, and what monitors cost when traffic is light."""

import subprocess
import threading
import time
from types import SimpleNamespace

import numpy as np
from confluent_kafka import Producer
from prometheus_client import generate_latest

from benchmarks import measure
from benchmarks.jobs import write_job
from benchmarks.throughput import monitor
from scorewatch.columns import Coded
from scorewatch.config.root import Included
from scorewatch.outputs.prometheus import registry
from scorewatch.snapshot import Snapshot, WindowResults
from scorewatch.time import DAY, HOUR, SECOND, wall_clock
from tests.driving import COMMAND, Agent
from tests.servers import Kafka
from tests.stories import Story, fraud


def _events(random, first, times):
    """Lines of predictions, and of their outcomes."""
    scores = random.random(len(times)) ** 8
    rows = list(
        zip(
            range(first, first + len(times)),
            times.tolist(),
            scores.tolist(),
            (random.random(len(times)) < scores).tolist(),
            strict=True,
        )
    )
    predictions = [
        b'{"id":%d,"ts":%d,"version":"v1","score":%.6f,"region":"r%d"}' % (n, ts, s, n % 8) for n, ts, s, _ in rows
    ]
    return predictions, [b'{"id":%d,"ts":%d,"label":%d}' % (n, ts, label) for n, ts, _, label in rows]


def many_segments(values=1000, rows=2000):
    story = Story(segments=["shop"], max_segment_values=values, default_rules=False, reference_days=90)
    for _ in range(28 * 4):
        table = fraud(story.random, values * rows // 4, prevalence=0.02)
        table["score"] = (table["score"] * story.random.uniform(0.95, 1, table.size)).round(6)
        story.tell(
            table, DAY // 4, shop=Coded(story.random.integers(values, size=table.size), list(map(str, range(values))))
        )
    for key in story.history.panes.keys(0, story.now):
        story.history.panes.get(key).tables()  # as a checkpoint leaves them
    results, started = WindowResults(story.engine), time.perf_counter()
    results.refresh_whole()
    results.refresh_segments(600)
    refresh, snapshot = time.perf_counter() - started, Snapshot("model", story.config, results=results.values)
    agent = SimpleNamespace(snapshots={"model": snapshot}, reload_error=None, notifier=SimpleNamespace(failures={}))
    agent.config = SimpleNamespace(included=Included())
    started = time.perf_counter()
    series = generate_latest(registry(agent)).count(b"\nscorewatch")
    print(f"\n{values:,} segment values of {rows:,} rows a day, 28 days: full refresh {refresh:.1f} s,", end=" ")
    print(f"scrape of {series:,} series {time.perf_counter() - started:.2f} s.")


def light_traffic(folder, seconds=45):
    """Each monitor has a week of history at 2,000 predictions a day, and then gets 10 events a second."""
    random, now = np.random.default_rng(0), wall_clock()
    history = _events(random, 0, np.linspace(now - 7 * DAY, now, 14_000).astype(int))
    with Kafka() as kafka:
        topics = [kafka.create_topic(stream) for stream in ("predictions", "outcomes")]
        producer, paths = (
            Producer({"bootstrap.servers": kafka.address, "log_level": 0}),
            [folder / f"{topic}.jsonl" for topic in topics],
        )

        def send(lines):
            for topic, path, values in zip(topics, paths, lines, strict=True):
                with path.open("ab") as file:
                    file.write(b"\n".join(values) + b"\n")
                for value in values:
                    producer.produce(topic, value)
            producer.flush()

        send(history)
        sent = 14_000
        print("\n| Source | 100 monitors, 10 events a second each | One idle monitor |\n|---|---|---|")
        for source in ("files", "Kafka"):
            places = (
                [{"files": str(path)} for path in paths]
                if source == "files"
                else [{"topic": topic} for topic in topics]
            )
            top = {
                "checkpoint_every": "5s",
                "kafka": {
                    "bootstrap_servers": kafka.address,
                },
            }
            shares = []
            for count in (100, 1):
                monitors = {f"model{n or ''}": monitor("binary", *places) for n in range(count)}
                with Agent(folder / f"{source}-{count}", top | {"monitors": monitors}) as agent:
                    while not all(
                        each["caught_up"] for each in agent.get("/api/v1/status").json()["monitors"].values()
                    ):
                        time.sleep(2)
                    time.sleep(10)
                    before, started = measure.cpu_so_far(agent.process), time.monotonic()
                    while time.monotonic() < started + seconds:
                        time.sleep(0.2)
                        if count > 1:
                            send(_events(random, sent, np.array([wall_clock()])))
                            sent += 1
                    shares.append((measure.cpu_so_far(agent.process) - before) / (time.monotonic() - started))
            print(f"| {source} | {shares[0]:.1%} of a core | {shares[1]:.2%} |", flush=True)


def latency(folder, rate=10_000, seconds=40):
    """From producing an event until a scrape counts it, with kafka-python and two days of history."""
    random, step = np.random.default_rng(0), 0.05
    with Kafka() as kafka:
        topics = [kafka.create_topic(stream, 4) for stream in ("predictions", "outcomes")]
        producer, now = (
            Producer({"bootstrap.servers": kafka.address, "log_level": 0, "queue.buffering.max.messages": 1_000_000}),
            wall_clock(),
        )

        def send(first, times):
            for topic, values in zip(topics, _events(random, first, times), strict=True):
                for value in values:
                    producer.produce(topic, value)

        send(0, np.linspace(now - 48 * HOUR, now, sent := 300_000).astype(int))
        producer.flush()
        config = {"kafka": {"bootstrap_servers": kafka.address}, "checkpoint_every": "5s"}
        with Agent(
            folder, config | {"monitors": {"model": monitor("binary", *({"topic": topic} for topic in topics))}}
        ) as agent:
            measure.wait_for_events(agent, 2 * sent)
            seen, made, end = [], [], time.monotonic() + seconds

            def scrape():
                prefix = 'scorewatch_samples{monitor="model",segment="",segment_value="",version="",'
                prefix += 'view="provisional",window="7d"}'
                while time.monotonic() < end + 5:
                    seen.append((float(agent.get("/metrics").text.partition(prefix)[2].split()[0]), time.monotonic()))
                    time.sleep(0.1)

            (scraper := threading.Thread(target=scrape)).start()
            for due in np.arange(time.monotonic(), end, step):
                time.sleep(max(due - time.monotonic(), 0))
                made.append((sent + int(rate * step / 2), time.monotonic()))
                send(sent, np.full(made[-1][0] - sent, wall_clock()))
                sent = made[-1][0]
            scraper.join()
        producer.flush()
    delays = [next((at for count, at in seen if count >= total), np.inf) - then for total, then in made]
    print(
        f"\nEvent to gauge at {rate:,} a second: median {np.median(delays):.2f} s, "
        f"99% within {np.quantile(delays, 0.99):.2f} s."
    )


def commands(folder):
    def best(*arguments):
        times = []
        for _ in range(3):
            started = time.perf_counter()
            subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        return f"{min(times):.2f} s"

    predictions, outcomes = write_job("binary", folder, 500)
    small = best(
        "replay", "--task", "binary", "--predictions", predictions, "--outcomes", outcomes, "--segment", "region"
    )
    now, size = wall_clock(), 366 * 10_000
    for path, lines in zip(
        (predictions, outcomes),
        _events(np.random.default_rng(0), 0, np.linspace(now - 366 * DAY, now - SECOND, size).astype(int)),
        strict=True,
    ):
        path.write_bytes(b"\n".join(lines) + b"\n")
    _, agent = measure.agent(
        folder,
        {"monitors": {"model": monitor("binary", {"files": str(predictions)}, {"files": str(outcomes)})}},
        2 * size,
    )
    start = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 365 * 86_400))
    year = best("report", "-c", agent.config_file, "--from", start, "--out", folder / "review.html")
    print(
        f"\n--help {best('--help')}; replay of 1,000 events {small}; "
        f"report over a year of 10,000 predictions a day {year}."
    )
