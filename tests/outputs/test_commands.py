"""The commands that run beside an agent, and the replay as a backtest."""

import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from scorewatch.time import DAY, HOUR, MINUTE, SECOND, date_text, floor, wall_clock
from tests.deploy.grafana import DASHBOARDS, filled, panels
from tests.driving import scorewatch, write_lines
from tests.outputs.conftest import fraud_agent, fraud_events
from tests.servers import Prometheus, wait_until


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
        wait_until(lambda: firing() and agent.status()["verdict"] == "retrain", 20, "the fall to show again")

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


def test_a_replay_agrees_with_the_agent_on_a_healthy_model_with_slow_labels(night, tmp_path):
    agent, _ = night
    scorewatch("replay", "-c", agent.config_file, "-m", "slow", "--report", tmp_path / "r.json")
    replayed = json.loads((tmp_path / "r.json").read_text())["monitors"]["slow"]
    live = agent.status("slow")["review"]

    assert replayed["verdict"] == live["verdict"] == "keep"
    assert replayed["figure"]["value"] == pytest.approx(live["figure"]["value"], abs=0.02)
    assert replayed["period"]["until"] < date_text(wall_clock() - 6 * DAY)


def test_a_replay_can_be_for_some_days(night):
    agent, rows = night
    eta = rows["eta"]
    run = scorewatch("replay", "-c", agent.config_file, "-m", "eta", "--json", "--reviews", *days_ago(9, 3))
    found = json.loads(run.stdout)["monitors"]["eta"]
    start = floor(wall_clock(), DAY) - 9 * DAY

    assert found["results"][0]["samples"] == ((eta["ts"] >= start) & (eta["ts"] < start + 7 * DAY)).sum()
    assert (found["verdict"], found["alerts"]) == ("keep", [])
    assert found["review"]["period"]["from"].startswith(date_text(start))
    assert found["reviews"] and all(review["made"] > date_text(start) for review in found["reviews"])


def test_a_model_whose_data_has_stopped_gets_no_keep(night):
    review = night[0].status("stopped")["review"]
    assert review["verdict"] == "fix the pipeline"
    assert "3 days" in review["reason"]


@pytest.mark.parametrize(("verdicts", "code"), [("retrain,roll-back", 1), ("retrain", 0), ("rollback", 2)])
def test_a_report_fails_on_the_verdicts_that_are_asked_for(night, tmp_path, verdicts, code):
    options = ["-c", night[0].config_file, "--out", tmp_path / "r.json", "-m", "eta", "--fail-on", verdicts]
    run = scorewatch("report", *options)
    assert run.returncode == code, run.stderr
    assert (tmp_path / "r.json").exists() == (code != 2)


def test_every_rule_has_steps_and_their_commands_run_as_printed(night, tmp_path):
    agent, _ = night
    page = html.unescape(agent.get("/runbook?monitor=stopped").text)
    commands = set(re.findall("<code>(scorewatch .*?)</code>", page))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    assert [rule for rule in agent.status("stopped")["rules"] if f'id="{rule.lower()}"' not in page] == []
    assert "MAE over 7d (settled) is above 60" in page
    assert "Compare the bias with the MAE" in page
    assert "threshold sweep" not in page
    assert {command.split()[1] for command in commands} >= {"check", "rebuild", "reference", "rejects", "report"}
    started = {command: subprocess.Popen(command, shell=True, cwd=tmp_path, env={"PATH": path}) for command in commands}
    assert {command: process.wait(120) for command, process in started.items()} == dict.fromkeys(commands, 0)


def test_exported_history_is_backfilled_into_prometheus_as_printed(night, require, tmp_path):
    agent, rows = night
    require("prometheus")
    require("promtool")
    run = scorewatch("export", "-c", agent.config_file, "-m", "calm", "--out", tmp_path / "history.om")
    prometheus = Prometheus([])
    backfill = run.stdout.splitlines()[-1].replace("DATA_FOLDER", str(prometheus.folder / "data"))
    subprocess.run(backfill, shell=True, check=True, capture_output=True)

    calm = rows["calm"]
    end = floor(wall_clock(), DAY) - 5 * DAY
    errors = np.abs(calm["prediction"] - calm["actual"])[(calm["ts"] >= end - 7 * DAY) & (calm["ts"] < end)]
    (panel,) = (panel for panel in panels(DASHBOARDS["regression"]) if panel["title"] == "MAE")
    choices = {"monitor": "calm", "window": "7d", "view": "settled", "version": ".*"}
    noon = (end + 12 * HOUR + 20 * MINUTE) // SECOND
    queries = [filled(target["expr"], choices).replace("[1h]", f"[1h] @ {noon}") for target in panel["targets"][:4]]
    with prometheus:
        value, upper, lower, reference = (prometheus.query(query)[0][1] for query in queries)

    assert value == pytest.approx(errors.mean())
    assert lower < value < upper
    assert reference == agent.status("calm")["review"]["figure"]["reference"]
