"""The commands that run beside an agent, and the replay as a backtest."""

import json

import pytest

from scorewatch.time import DAY, date_text, wall_clock
from tests.driving import scorewatch, write_lines
from tests.outputs.conftest import fraud_agent, fraud_events
from tests.servers import wait_until


def days_ago(first, last):
    return "--from", date_text(wall_clock() - first * DAY), "--to", date_text(wall_clock() - last * DAY)


def test_a_report_can_be_for_any_period(falling, tmp_path):
    run = scorewatch("report", "-c", falling.config_file, "--out", tmp_path / "r.json", *days_ago(14, 10))
    review = json.loads((tmp_path / "r.json").read_text())["monitors"]["model"]
    assert (review["verdict"], review["period"]["from"][:10]) == ("keep", days_ago(14, 10)[1]), run.stdout


def test_a_replay_raises_what_the_agent_raised_and_sets_the_exit_code(falling, tmp_path):
    run = scorewatch(
        "replay", "-c", falling.config_file, "--json", "--fail-on", "critical", "--report", tmp_path / "r.html"
    )
    replayed, live = json.loads(run.stdout)["monitors"]["model"], falling.summary()
    assert run.returncode == 1
    assert replayed["results"] == live["results"]
    assert (
        [(a["name"], a["started"]) for a in replayed["alerts"]]
        == [(a["name"], a["started"]) for a in live["alerts"]]
        != []
    )
    assert 'data-verdict="retrain"' in (tmp_path / "r.html").read_text().partition("<main>")[2]


def test_a_replay_prints_a_readable_table(falling):
    text = scorewatch("replay", "-c", falling.config_file).stdout
    assert all(part in text for part in ("pr_auc", "95% interval", "QualityFell (critical)", 'a"b\\c\\nd'))


def test_references_change_while_the_agent_runs_and_survive_a_restart(tmp_path):
    def reference():
        return [value for _, value in agent.gauges("scorewatch_reference", metric="pr_auc")]

    def firing():
        return "QualityFell" in [alert["name"] for alert in agent.status()["alerts"]]

    def change(*arguments):
        before, run = reference(), scorewatch("reference", *arguments, "model", "-c", agent.config_file)
        assert run.returncode == 0, run.stderr
        wait_until(lambda: reference() != before, 20, "the new reference")

    with fraud_agent(tmp_path) as agent:
        wait_until(lambda: agent.status()["caught_up"] and firing(), 60)
        assert "learned from 7 settled days" in scorewatch("reference", "-c", agent.config_file).stdout
        change("set", *days_ago(7, 2))
        assert reference() == [pytest.approx(0.42, abs=0.04)] and not firing()

        predictions, outcomes = fraud_events(days=4)
        rows = [{"score": p["score"], "label": o["label"]} for p, o in zip(predictions, outcomes, strict=True)]
        change("set", "--holdout", write_lines(tmp_path / "holdout.jsonl", rows))
        assert reference() == [pytest.approx(0.66, abs=0.05)]
        wait_until(lambda: agent.status()["verdict"] == "retrain", 20, "the fall to show again")

        change("set", "--value", "pr_auc=0.4")
        agent.stop()
        agent.start()
        assert wait_until(reference) == [0.4] and not firing()
        change("learn")
        assert reference() == [] and agent.status()["rules"]["QualityFell"] == "too little data"


def test_a_reference_is_never_made_of_unsettled_days(falling):
    run = scorewatch("reference", "set", "model", "-c", falling.config_file, *days_ago(3, -1))
    assert run.returncode == 2 and "settled days only" in run.stderr


def test_a_page_carries_routing_labels_its_explanation_and_links(tmp_path, alertmanager, webhook):
    with fraud_agent(tmp_path, alertmanagers=[alertmanager.url], external_url="https://watch.example/"):
        (page,) = wait_until(lambda: [a for a in webhook.alerts() if a["labels"]["severity"] == "critical"], 60)
    assert page["labels"] == {
        "alertname": "QualityFell",
        "monitor": "model",
        "severity": "critical",
        "team": "risk",
        "onset": "sudden",
    }
    assert "PR-AUC is" in page["annotations"]["summary"]
    assert "segments that contribute most" in page["annotations"]["description"]
    assert page["annotations"]["description"].endswith("https://watch.example/monitors/model")
    assert page["annotations"]["runbook_url"] == "https://watch.example/runbook?monitor=model#qualityfell"
