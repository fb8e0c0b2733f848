"""Several agents on one model, against real Kafka. With SCOREWATCH_FULL=1 also on S3, and co-partitioned."""

import os
import shutil
import signal
import uuid
import zlib
from contextlib import ExitStack, closing

import numpy as np
import pytest

from scorewatch.config.loading import parse
from scorewatch.runtime.cluster.group import Group
from scorewatch.time import DAY, HOUR, floor, wall_clock
from tests.cluster.seaweed import ENVIRONMENT, Seaweed
from tests.driving import Agent, replay_events, scorewatch, summary_of
from tests.servers import wait_until

PARTITIONS, DAYS = 4, 18
MONITOR = {
    "task": "regression",
    "horizon": "12h",
    "settle": "6h",
    "segments": ["city"],
    "windows": ["1d", "7d"],
    "reference_days": 5,
}
full = pytest.mark.skipif(not os.environ.get("SCOREWATCH_FULL"), reason="part of `make test-cluster`")


def days_of_events():
    """A model that goes bad on day 9, with repeats, corrections, strays and rejects in both streams."""
    random, start = np.random.default_rng(0), floor(wall_clock(), DAY) - DAYS * DAY
    streams = [], []
    for number, moment in enumerate(np.sort(random.uniform(0, DAYS - 1, 400 * DAYS)).tolist()):
        ts, actual = start + int(moment * DAY), round(random.gamma(4, 8), 1)
        error = random.normal() * (2 if moment < 9 else 6)
        prediction = {"id": number, "ts": ts, "prediction": round(actual + error, 1), "city": "abc"[number % 3]}
        outcome = {"id": number, "ts": ts + int(random.uniform(0, 3) * HOUR), "actual": actual}
        odd = [outcome, outcome | {"actual": 1e9, "ts": ts}, outcome | {"id": f"stray {number}"}]
        streams[0].extend(
            [prediction] * (1 + (number % 17 == 0)) + [prediction | {"prediction": None}] * (number % 999 == 0)
        )
        streams[1].extend(
            [outcome] * (number % 29 != 1 or number % 20 == 0) + [outcome | {"actual": "?"}] * (number % 777 == 0)
        )
        streams[1].extend([odd[number % 3]] * (number % 20 == 0))
    return [
        [sorted((e for e in stream if (e["ts"] - start) // DAY == day), key=lambda e: e["ts"]) for stream in streams]
        for day in range(DAYS)
    ]


class Cluster:
    def __init__(self, kafka, folder, storage, alertmanagers=(), **settings):
        self.kafka, self.folder, name = kafka, folder, uuid.uuid4().hex
        self.topics = [kafka.create_topic(f"{name}.{stream}", PARTITIONS) for stream in ("predictions", "outcomes")]
        streams = {"predictions": {"topic": self.topics[0]}, "outcomes": {"topic": self.topics[1]}}
        self.config = {
            "kafka": {"bootstrap_servers": kafka.address},
            "cluster": {"group": name, "storage": str(storage), "session_timeout": "4s"},
            "alertmanagers": list(alertmanagers),
            "monitors": {"model": MONITOR | streams | settings},
        }
        self.sent = [], []

    def agent(self, name):
        return Agent(self.folder / name, self.config, os.environ | ENVIRONMENT)

    def send(self, days):
        for stream, topic in enumerate(self.topics):
            events = [event for day in days for event in day[stream]]
            self.kafka.produce(topic, events, [str(event["id"]) for event in events])
            self.sent[stream].extend(events)

    def assert_equal_to_one_agent(self, *agents):
        expected = summary_of(replay_events(self.folder, *self.sent, **MONITOR))
        for agent in agents:
            wait_until(lambda: agent.status()["events"] == expected["events"], 90, f"{expected['events']}")  # noqa: B023
            wait_until(lambda: agent.get("/api/v1/summary").is_success, 30)  # noqa: B023
            found = agent.summary()
            assert (found["results"], found["rejected"]) == (expected["results"], expected["rejected"])


def errors(agent):
    return {str(labels): value for labels, value in agent.gauges("scorewatch_mae")}


@pytest.mark.parametrize("kind", ["folder", pytest.param("s3", marks=full), pytest.param("co-partitioned", marks=full)])
def test_three_agents_equal_one_through_every_fault_and_page_once(
    kind, kafka, alertmanager, webhook, require, tmp_path
):
    days = days_of_events()
    with ExitStack() as running:
        storage = running.enter_context(require("weed") and Seaweed()).uri if kind == "s3" else tmp_path / "shared"
        cluster = Cluster(kafka, tmp_path, storage, [alertmanager.url], co_partitioned=kind == "co-partitioned")
        cluster.send(days[:3])
        a, b = (running.enter_context(cluster.agent(name)) for name in "ab")
        cluster.assert_equal_to_one_agent(a, b)

        c = running.enter_context(cluster.agent("c"))  # scaling up, under load
        cluster.send(days[3:8])
        a.stop(signal.SIGKILL)
        shutil.rmtree(a.folder / "state")  # and its disk is lost
        a.start()
        cluster.send(days[8:12])
        cluster.assert_equal_to_one_agent(a, b, c)
        wait_until(lambda: webhook.alerts("firing"), 30, "the page")

        judge = wait_until(
            lambda: [each for each in (a, b, c) if "has shards [0" in each.log.rpartition("this agent")[2]]
        )[0]
        others = [each for each in (a, b, c) if each is not judge]
        cluster.send(days[12:13])
        judge.process.send_signal(signal.SIGSTOP)
        cluster.send(days[13:15])
        cluster.assert_equal_to_one_agent(*others)
        judge.process.send_signal(signal.SIGCONT)  # it comes back believing that it still has its shards
        cluster.send(days[15:16])
        cluster.assert_equal_to_one_agent(a, b, c)

        assert others[0].stop() == 0  # scaling down
        cluster.send(days[16:])
        cluster.assert_equal_to_one_agent(judge, others[1])
        wait_until(lambda: errors(judge) == errors(others[1]) != {}, 60, "equal gauges")
        assert [alert["name"] for alert in judge.summary()["alerts"] if alert["severity"] == "critical"] == [
            "QualityFell"
        ]
        pages = [alert for alert in webhook.alerts() if alert["labels"]["severity"] == "critical"]
        assert len({(alert["fingerprint"], alert["startsAt"], alert["status"]) for alert in pages}) == 1

        environment = os.environ | ENVIRONMENT
        report = scorewatch("report", "-c", judge.config_file, "--out", tmp_path / "review.html", env=environment)
        assert "model: retrain" in report.stdout, report.stderr
        scorewatch("reference", "set", "model", "-c", judge.config_file, "--value", "mae=9", env=environment)
        for agent in (judge, others[1]):
            wait_until(lambda: [value for _, value in agent.gauges("scorewatch_reference", metric="mae")] == [9])  # noqa: B023


def refusal(cluster):
    with cluster.agent("a") as agent:
        return wait_until(lambda: agent.status()["failure"], 60, "a refusal")


def test_predictions_without_keys_are_refused(kafka, tmp_path):
    cluster = Cluster(kafka, tmp_path, tmp_path / "shared")
    kafka.produce(cluster.topics[0], days_of_events()[0][0])
    assert "have no keys" in refusal(cluster)


def test_repeats_in_different_partitions_are_refused(kafka, tmp_path):
    cluster, predictions = Cluster(kafka, tmp_path, tmp_path / "shared"), days_of_events()[0][0] * 2
    kafka.produce(cluster.topics[0], predictions, map(str, range(len(predictions))))
    assert "in several partitions" in refusal(cluster)


def test_a_false_claim_of_co_partitioning_is_refused(kafka, tmp_path):
    cluster, (predictions, outcomes) = (
        Cluster(kafka, tmp_path, tmp_path / "shared", co_partitioned=True),
        days_of_events()[0],
    )
    cluster.send([(predictions, [])])
    for partition in range(PARTITIONS):  # by CRC32, as librdkafka does it
        own = [outcome for outcome in outcomes if zlib.crc32(str(outcome["id"]).encode()) % PARTITIONS == partition]
        kafka.produce(cluster.topics[1], own, [str(outcome["id"]) for outcome in own], partition=partition)
    assert "`co_partitioned` is not true" in refusal(cluster)


@full
def test_a_new_owner_needs_neither_the_records_nor_the_group_s_offsets(kafka, tmp_path):
    cluster, days = Cluster(kafka, tmp_path, tmp_path / "shared"), days_of_events()
    cluster.send(days[:2])
    with cluster.agent("a") as agent:
        cluster.assert_equal_to_one_agent(agent)
        assert agent.stop() == 0
    for topic in cluster.topics:
        for partition in range(PARTITIONS):
            kafka.delete_records(topic, -1, partition)
    with kafka.admin() as admin:
        assert set(admin.delete_groups([cluster.config["cluster"]["group"] + ".model"]).values()) == {"OK"}
    cluster.send(days[2:4])
    with cluster.agent("b") as agent:
        cluster.assert_equal_to_one_agent(agent)


@full
def test_an_added_partition_gets_an_owner(kafka, tmp_path):
    cluster, days = Cluster(kafka, tmp_path, tmp_path / "shared"), days_of_events()
    cluster.send(days[:2])
    with cluster.agent("a") as agent:
        cluster.assert_equal_to_one_agent(agent)
        kafka.add_partitions(cluster.topics[0], PARTITIONS + 2)
        cluster.send(days[2:4])
        cluster.assert_equal_to_one_agent(agent)


def test_kafka_refuses_a_commit_from_an_earlier_term_of_a_member_that_has_rejoined(kafka, tmp_path):
    config = parse(Cluster(kafka, tmp_path, tmp_path / "shared").config, tmp_path)
    with closing(Group(config, "model")) as slow:
        earlier = wait_until(lambda: slow.term, 60)
        assert slow.commit(earlier, 0, 100, "first")
        with closing(Group(config, "model")) as other:
            wait_until(lambda: other.term and slow.term not in (None, earlier), 60)
            assert other.commit(other.term, 0, 2000, "second")
            assert not slow.commit(earlier, 0, 200, "stale")
            assert slow.checkpoints() == {0: "second"}
