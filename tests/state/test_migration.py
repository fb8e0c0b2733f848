"""State that release eaff8e9 wrote, part way through some events, opens whole and goes on to the right numbers.

Each archive holds that state, the events with how many had been read, and the summary that the release gave for it.
"""

import gzip
import json
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from scorewatch.state.reader import read_state
from scorewatch.time import parse_duration
from tests.driving import stored_summary
from tests.simulation.cluster import Cluster
from tests.simulation.process import Process, new_topics, send, topic_config
from tests.simulation.run import compare_summary
from tests.simulation.workload import TASKS, Delivery


class Saved(SimpleNamespace):
    """It also passes for the workload that the oracle takes."""

    def __init__(self, name, folder):
        with tarfile.open(Path(__file__).parent / "format_1" / f"{name}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
        self.folder = folder / name
        super().__init__(**json.loads(gzip.decompress((self.folder / "events.json.gz").read_bytes())))
        self.deliveries = [Delivery(*d[:3], d[3].encode() if isinstance(d[3], str) else d[3]) for d in self.deliveries]
        self.task, self.horizon = self.settings["task"], parse_duration(self.settings["horizon"])
        self.default = self.settings.get("default_label")

    def assert_whole(self, found):
        """What later releases add to a summary is not compared."""
        assert found["events"].items() >= self.summary["events"].items()
        for result, old in zip(found["results"], self.summary["results"], strict=True):
            for key, estimate in old["metrics"].items():
                assert result["metrics"][key] == pytest.approx(estimate, rel=0.01)
                assert result["metrics"][key]["value"] == estimate["value"]
        for alert, old in zip(found["alerts"], self.summary["alerts"], strict=True):
            assert all(alert[key] == old[key] for key in ("name", "severity", "started", "ended", "part_of"))


@pytest.mark.parametrize("name", [*TASKS, "story"])
def test_a_single_agent_goes_on(tmp_path, name):
    saved = Saved(name, tmp_path)
    config, topics = topic_config(tmp_path, **saved.settings), new_topics(**saved.partitions)
    send(topics, saved.deliveries)
    for life in range(2):
        with Process(saved.folder / "monitors/model", config, topics) as process:
            if not life:
                saved.assert_whole(process.summary())
            compare_summary(saved, process.drain().save().summary())


def assert_story_went_on(document, reference):
    assert [(a["name"], a["ended"]) for a in document["alerts"] if a["severity"] == "critical"] == [
        ("QualityFell", None)
    ]
    assert reference.levels["mae"].value == pytest.approx(1.54, abs=0.01)


def test_a_reference_and_a_firing_alert_come_through(tmp_path):
    saved = Saved("story", tmp_path)
    topics = new_topics(**saved.partitions)
    send(topics, saved.deliveries)
    with Process(saved.folder / "monitors/model", topic_config(tmp_path, **saved.settings), topics) as process:
        assert_story_went_on(process.drain().save().summary(), process.monitor.engine.reference)


def test_a_cluster_goes_on(tmp_path):
    saved = Saved("cluster", tmp_path)
    with Cluster(tmp_path, saved.settings, storage=saved.folder, **saved.partitions) as cluster:
        saved.assert_whole(stored_summary(read_state(cluster.config(), "model")))
        send(cluster.topics, saved.deliveries)
        first, second = cluster.start("a"), cluster.start("b")
        cluster.coordinator.assign(a=[0], b=[1])
        cluster.settle()
        compare_summary(saved, stored_summary(first.stored()))
        assert_story_went_on(stored_summary(second.stored()), second.snapshot.reference)
