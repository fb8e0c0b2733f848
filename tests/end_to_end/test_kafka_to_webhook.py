"""The demo's events go through real Kafka, the agent, Prometheus and Alertmanager."""

import json
import subprocess

import numpy as np
import pytest
from kafka import KafkaConsumer, TopicPartition
from sklearn.metrics import average_precision_score

from scorewatch.demo.simulation import monitors
from scorewatch.time import DAY, SECOND, floor
from tests.driving import Agent, scorewatch
from tests.servers import Prometheus, wait_until

MONITORS = monitors(["fraud", "eta", "price"])
SCALE = 0.15  # which leaves the fraud model too few chargebacks to show its slide


def events_in(kafka, topic):
    with KafkaConsumer(
        bootstrap_servers=kafka.address, auto_offset_reset="earliest", max_poll_records=10_000
    ) as reader:
        partitions = [TopicPartition(topic, number) for number in reader.partitions_for_topic(topic)]
        reader.assign(partitions)
        events, total = [], sum(reader.end_offsets(partitions).values())

        def all_read():
            events.extend(json.loads(record.value) for batch in reader.poll(1000).values() for record in batch)
            return len(events) == total

        wait_until(all_read, 60, f"the records of {topic}")
    return events


def pr_auc(predictions, chargebacks, start, end):
    times = np.array([event["ts"].removesuffix("Z") for event in predictions], "datetime64[us]").astype(int)
    rows = [predictions[row] for row in ((start <= times) & (times < end)).nonzero()[0]]
    frauds = {event["id"] for event in chargebacks}
    return len(rows), average_precision_score([row["id"] in frauds for row in rows], [row["score"] for row in rows])


def test_both_incidents_page_once_and_pr_auc_is_scikit_learns(require, kafka, alertmanager, webhook, tmp_path):
    require("prometheus")
    chosen = [part for name in MONITORS for part in ("-m", name)]
    produced = scorewatch("demo", "--kafka", kafka.address, "--once", "--scale", SCALE, *chosen)
    assert produced.returncode == 0, produced.stderr
    config = {
        "kafka": {"bootstrap_servers": [kafka.address]},
        "alertmanagers": [alertmanager.url],
        "monitors": MONITORS,
    }

    with Agent(tmp_path, config) as agent, Prometheus([agent.address]) as prometheus:
        predictions, chargebacks = (
            events_in(kafka, MONITORS["fraud"][s]["topic"]) for s in ("predictions", "outcomes")
        )

        def value(selector):
            return next((number for _, number in prometheus.query(selector)), None)

        read = 'scorewatch_events_total{monitor="fraud", result="predictions"}'
        wait_until(lambda: value(read) == len(predictions) and value("min(scorewatch_caught_up)"), 120, "the backlog")
        end = floor(int(value('scorewatch_settled_timestamp_seconds{monitor="fraud"}')) * SECOND, DAY)
        window = '{monitor="fraud", version="", segment="", window="28d", view="settled"}'
        rows, exact = pr_auc(predictions, chargebacks, end - 28 * DAY, end)
        assert value(f"scorewatch_samples{window}") == rows
        assert value(f"scorewatch_pr_auc{window}") == pytest.approx(exact, abs=0.001)  # scores are binned

        def delivered():
            return {frozenset(alert["labels"].items()) for alert in webhook.alerts("firing")}

        firing = {frozenset(labels.items()) for labels, _ in agent.gauges("scorewatch_alert_firing")}
        wait_until(lambda: firing <= delivered(), 30, "every firing alert at the webhook")
        alerts = list(map(dict, delivered()))
        pages = [(a["monitor"], a["alertname"], a["team"]) for a in alerts if a["severity"] == "critical"]
        assert sorted(pages) == [("eta", "QualityFell", "delivery"), ("price", "FeatureBroken", "pricing")]

        text = agent.get("/metrics").text
        lint = subprocess.run([require("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
        assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
