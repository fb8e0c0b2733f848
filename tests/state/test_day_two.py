"""What operators do to a running agent: change a setting, repair a period, and forget a monitor."""

import json
import signal

import pytest

from scorewatch.monitor import Monitor, MonitorState
from scorewatch.review.review import review
from scorewatch.state.requests import Forgotten, RebuildRequest, forget_requests, rebuild_requests
from scorewatch.state.storage import Storage
from scorewatch.time import DAY, FOREVER, NEVER, parse_instant
from tests.driving import Agent, monitor_config, scorewatch, stored_summary, values
from tests.faults.live import events, saved
from tests.servers import wait_until
from tests.simulation.cluster import Cluster
from tests.simulation.process import START, Process, new_topics, topic_config
from tests.stories import MODELS, Story
from tests.test_service import append, config

PERIOD = "--from", "2024-03-04", "--to", "2024-03-06"


@pytest.fixture
def agent(tmp_path):
    agent = Agent(tmp_path, config(model={}))
    predictions, outcomes = events(0, 500)
    append(agent, [event | {"right": event["id"] + 3} for event in predictions], outcomes)
    with agent:
        saved(agent, joined=500)
        yield agent


def reload(agent, document):
    before = agent.log.count("Reloaded")
    agent.configure(document)
    agent.process.send_signal(signal.SIGHUP)
    wait_until(lambda: agent.log.count("Reloaded") > before)


def test_a_changed_setting_is_applied_to_history_and_check_says_so_first(agent):
    changed = config(model={"quantile": 0.9, "segments": ["region"]})
    agent.configure(changed)
    said = scorewatch("check", "-c", agent.config_file).stdout
    assert "`quantile` changes from none to 0.9, so 5 days of history will be worked out again" in said
    assert "Segment `region` covers predictions from now on" in said
    reload(agent, changed)
    wait_until(lambda: values(agent.summary()).get("quantile_loss"))
    assert (values(agent.summary())["samples"], values(agent.summary())["quantile_loss"]) == (500, pytest.approx(0.1))

    agent.configure(config(model={"distinct_by": "region"}))
    assert "would not add up" in scorewatch("check", "-c", agent.config_file).stderr


def test_rebuild_repairs_a_mapping_and_gives_a_segment_its_past(agent):
    mended = config(model={"segments": ["region"]})
    mended["monitors"]["model"]["predictions"] = {"files": "predictions.jsonl", "fields": {"prediction": "right"}}
    reload(agent, mended)
    done = scorewatch("rebuild", "model", "-c", agent.config_file, *PERIOD)
    assert "Read 300 predictions again, of which 300 have an outcome" in done.stdout, done.stderr
    document = agent.summary()
    assert (values(document)["mae"], values(document, segment_value="n")["samples"]) == (pytest.approx(2.2), 150)
    assert [document["events"][name] for name in ("joined", "unlabelled", "unmatched")] == [500, 0, 0]
    append(agent, [], [events(0, 1)[1][0] | {"actual": 3}])  # a correction takes back the repaired row
    assert values(saved(agent, corrections=1))["mae"] == pytest.approx(2.2 - 3 / 500)


def test_rebuild_refuses_a_period_that_the_sources_no_longer_hold(agent):
    before = agent.summary()["results"]
    (agent.folder / "outcomes.jsonl").unlink()
    refused = scorewatch("rebuild", "model", "-c", agent.config_file, *PERIOD)
    assert (refused.returncode, "100 predictions with 0 labels" in refused.stderr) == (2, True)
    assert agent.summary()["results"] == before


def test_forget_works_while_the_agent_runs(agent):
    for path in agent.folder.glob("*.jsonl"):
        path.unlink()
    assert scorewatch("forget", "model", "-c", agent.config_file, "--yes").returncode == 0
    append(agent, *events(600, 620))
    assert saved(agent, joined=20)["events"]["predictions"] == 20


def test_rejects_are_cleared_on_request_and_their_count_stays(agent):
    append(agent, [{"id": "x", "ts": "someone@example.org"}], [])
    saved(agent, rejected=1)
    assert "bad_ts" in scorewatch("rejects", "-c", agent.config_file).stdout
    scorewatch("rejects", "--clear", "-c", agent.config_file)
    wait_until(lambda: scorewatch("rejects", "-c", agent.config_file).stdout == "model: 1 rejected so far.\n")


def test_a_cluster_rebuilds_and_forgets(tmp_path):
    settings = {"task": "regression", "horizon": "2h", "windows": ["2d"], "default_rules": False}
    with Cluster(tmp_path, settings) as cluster:
        predictions, outcomes = events(0, 500)
        for prediction in predictions:
            cluster.topics["predictions"].append([prediction], prediction["id"] % 2)
        cluster.topics["outcomes"].append(outcomes)
        cluster.start("a")
        cluster.coordinator.assign(a=[0, 1])
        cluster.settle().settings = settings | {"segments": ["region"]}
        member = cluster.start("a")
        storage = Storage.of_monitor(cluster.config(), "model")
        rebuild_requests(storage).leave(
            RebuildRequest("first", parse_instant("2024-03-04"), parse_instant("2024-03-07"))
        )
        while rebuild_requests(storage).waiting():
            cluster.step()
        assert values(stored_summary(member.stored()), segment_value="n")["samples"] == 150

        forget_requests(storage).leave(1)
        with pytest.raises(Forgotten):
            cluster.step()
        member = cluster.start("a")
        cluster.settle()
        assert values(stored_summary(member.stored()), segment_value="n")["samples"] == 250


def test_one_stream_takes_several_sources_each_with_its_own_mapping(tmp_path):
    predictions, outcomes = events(0, 100)
    document = config(model={})
    reviews = {"files": "reviews.jsonl", "fields": {"id": "case", "actual": "verdict"}}
    document["monitors"]["model"]["outcomes"] = [{"files": "outcomes.jsonl"}, reviews]
    agent = Agent(tmp_path, document)
    append(agent, predictions, outcomes[:60])
    lines = (
        json.dumps({"case": each["id"], "ts": each["ts"], "verdict": each["actual"]}) + "\n" for each in outcomes[60:]
    )
    (tmp_path / "reviews.jsonl").write_text("".join(lines))
    for _ in range(2):
        with agent:
            assert saved(agent, joined=100)["events"]["outcomes"] == 100


def test_a_new_lead_metric_gets_a_reference_from_the_days_that_are_made_anew(tmp_path):
    topics = new_topics()
    times = [START + number * DAY // 40 for number in range(1600)]
    topics["predictions"].append([{"id": n, "ts": ts, "items": ["a", "b", "c"]} for n, ts in enumerate(times)])
    topics["outcomes"].append([{"id": n, "ts": ts, "relevance": {"abc"[n % 3]: 1}} for n, ts in enumerate(times)])
    for k in 10, 20:
        with Process(tmp_path, topic_config(tmp_path, task="ranking", k=k), topics) as process:
            engine = process.drain().save().monitor.engine
            assert f"ndcg_at_{k}" in engine.reference.levels
            assert engine.rule_states()["QualityFell"] == "ok"


@pytest.mark.parametrize(
    ("task", "change", "absent"),
    [
        ("binary", {"threshold": 0.3}, "recall"),
        ("binary", {"log_loss_clip": 0.01}, "log_loss"),
        ("regression", {"quantile": 0.9}, "quantile_loss"),
        ("ranking", {"gain": "linear"}, "ndcg_at_10"),
    ],
)
def test_a_setting_may_change_where_the_ledger_does_not_reach_the_review(tmp_path, task, change, absent):
    story = Story(task=task)
    for day in range(22):
        story.tell(MODELS[task](story.random, fall=2.0 * (day >= 15)))
    config = monitor_config(tmp_path, task=task, horizon="1d", settle="0s", **change)
    for day in story.history.panes.days(NEVER, FOREVER):
        story.history.panes.notes(day).clear()
    state = MonitorState(story.history.state, engine=story.engine.state)
    monitor = Monitor(config, tmp_path, state, story.history.panes)
    state.history.stale = []  # as if the ledger reached none of them
    monitor.engine.advance()
    found = review("model", monitor.engine, {})
    assert found.sections and absent not in {figure.key for figure in found.metrics}
