"""A cluster's members without Kafka: the fence, restoring, and merging."""

import os
import zlib
from unittest.mock import patch

import numpy as np
import pytest

from scorewatch.state.storage import Storage
from scorewatch.time import DAY, SECOND
from scorewatch.windows.panes import Scope
from tests.driving import replay_events, stored_summary, summary_of, values
from tests.faults.live import events
from tests.simulation.cluster import Cluster
from tests.simulation.process import START

MONITOR = {"task": "regression", "horizon": "2h", "settle": "1h", "windows": ["2d"], "default_rules": False}


def send(cluster, first, last, **fields):
    predictions, outcomes = events(first, last)
    for prediction in predictions:
        extra = {name: value(prediction["id"]) for name, value in fields.items()}
        partition = zlib.crc32(b"%d" % prediction["id"]) % len(cluster.topics["predictions"].logs)
        cluster.topics["predictions"].append([prediction | extra], partition)
    cluster.topics["outcomes"].append(outcomes)


def samples(member, **scope):
    return {
        r.window: r.metrics["samples"].value
        for r in member.snapshot.results
        if (r.view, r.scope) == ("settled", Scope(**scope))
    }


def test_an_owner_whose_upload_stalls_through_a_rebalance_commits_nothing(tmp_path):
    with Cluster(tmp_path, MONITOR, predictions=1) as cluster:
        slow = cluster.start("slow")
        cluster.coordinator.assign(slow=[0])
        send(cluster, 0, 100)
        cluster.settle()
        write, committed = Storage.write, []

        def stalling(storage, name, data):
            if not committed:
                committed.append(None)
                del cluster.members["slow"]
                cluster.start("quick")
                cluster.coordinator.assign(quick=[0], slow=[])  # it has rejoined in the background
                send(cluster, 200, 2000)
                cluster.settle()
                committed[0] = dict(cluster.coordinator.commits)
            write(storage, name, data)

        send(cluster, 100, 200)
        with patch.object(Storage, "write", stalling):
            cluster.now += 60 * SECOND
            slow.step()
        assert cluster.coordinator.commits == committed[0]
        successor = cluster.start("quick")
        cluster.coordinator.assign(quick=[0])
        cluster.settle()
        assert values(stored_summary(successor.stored()))["samples"] == 2000


def test_a_file_in_a_shared_folder_is_synced_before_the_commit_that_names_it(tmp_path):
    synced, fsync = set(), os.fsync

    def noting(descriptor):
        synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    with Cluster(tmp_path, MONITOR, predictions=1) as cluster, patch("os.fsync", noting):
        cluster.start("a")
        cluster.coordinator.assign(a=[0])
        send(cluster, 0, 100)
        cluster.settle()
    assert {path.stat().st_ino for path in cluster.storage.rglob("*")} <= synced


def test_a_longer_window_reads_every_stored_row(tmp_path):
    with Cluster(tmp_path, MONITOR) as cluster:
        cluster.start("a")
        cluster.coordinator.assign(a=[0, 1])
        send(cluster, 0, 6000)
        cluster.settle()
        cluster.settings = MONITOR | {"windows": ["50d"]}
        member = cluster.start("a")
        cluster.settle()
        assert samples(member) == {50 * DAY: 5000}


@pytest.mark.parametrize("count", [120, 500])
def test_past_the_cap_a_segment_value_has_all_its_rows_or_is_pooled(tmp_path, count):
    with Cluster(tmp_path, MONITOR | {"segments": ["shop"]}, predictions=4) as cluster:
        member = cluster.start("a")
        cluster.coordinator.assign(a=[0, 1, 2, 3])
        send(cluster, 0, 6 * count, shop=lambda number: number % count)
        cluster.settle()
        rows = {r["segment_value"]: r["samples"] for r in stored_summary(member.stored())["results"] if r["segment"]}
    assert sum(rows.values()) == 6 * count
    assert rows.pop("(other)") and set(rows.values()) <= {6}
    assert len(rows) == 100 or count > 200


def test_a_cluster_pages_on_young_days_as_one_agent_does(tmp_path):
    random = np.random.default_rng(0)
    ids = np.arange(44 * 800)
    times = START + ids * DAY // 800
    scores = random.beta(0.2, 1.5, len(ids))
    frauds = random.random(len(ids)) < np.where(times < START + 34 * DAY, scores, scores.mean())
    known = times + (random.lognormal(np.log(4), 0.6, len(ids)) * DAY).astype(int)
    predictions = [
        {"id": n, "ts": ts, "score": score} for n, ts, score in np.rec.fromarrays([ids, times, scores]).tolist()
    ]
    labelled = sorted(np.rec.fromarrays([known, ids])[frauds & (known <= times[-1])].tolist())
    outcomes = [{"id": n, "ts": ts, "label": 1} for ts, n in labelled]
    settings = {"task": "binary", "horizon": "20d", "settle": "14d", "default_label": 0}

    def pages(document):
        return [(a["name"], a["started"], a["fired_on"]) for a in document["alerts"] if a["severity"] == "critical"]

    alone = pages(summary_of(replay_events(tmp_path, predictions, outcomes, **settings)))
    with Cluster(tmp_path, settings) as cluster:
        cluster.start("a")
        cluster.coordinator.assign(a=[0, 1])
        for partition in 0, 1:
            cluster.topics["predictions"].append(predictions[partition::2], partition)
        cluster.topics["outcomes"].append(outcomes)
        for topic in cluster.topics.values():
            topic.most = 10_000
        together = pages(stored_summary(cluster.settle().members["a"].stored()))
    assert together == alone and len(alone) == 1 and "heading for" in alone[0][2]
