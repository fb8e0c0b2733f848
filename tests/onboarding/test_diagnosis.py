import json
import random
from dataclasses import replace

import pytest
import typer

from scorewatch.cli.check import check
from scorewatch.onboarding.diagnosis import diagnose
from scorewatch.sources.source import Poll
from scorewatch.time import SECOND, wall_clock
from tests.driving import Agent, scorewatch, write_lines
from tests.events.decoding import lines, monitor
from tests.servers import wait_until

DAY, START = 86_400, 1772445600
PREDICTIONS = [{"id": n, "ts": START + 600 * n, "score": 0.2 + 0.6 * (n % 2)} for n in range(500)]
OUTCOMES = [{"id": n, "ts": START + 600 * n + 7200, "label": n % 2} for n in range(500)]


def changed(events, field, change):
    return [event | {field: change(event[field])} for event in events]


def configured(folder, predictions=PREDICTIONS, outcomes=OUTCOMES, **settings):
    streams = {"predictions": predictions, "outcomes": outcomes}
    streams = {name: {"files": str(write_lines(folder / f"{name}.jsonl", events))} for name, events in streams.items()}
    config = {"monitors": {"model": {"task": "binary", "horizon": "1d"} | streams | settings}}
    (folder / "c.yaml").write_text(json.dumps(config))
    return config


def checked(folder, capsys, **settings):
    configured(folder, **settings)
    with pytest.raises(typer.Exit) as done:
        check(folder / "c.yaml", sample=True)
    return done.value.exit_code, capsys.readouterr().out


def test_healthy_events_get_an_estimate_of_disk_use(tmp_path, capsys):
    code, text = checked(tmp_path, capsys)
    assert code == 0 and "500 of 500 outcomes match a prediction." in text
    assert "predictions a day, expect" in text and "settles as soon as the backlog is read" in text


def test_a_horizon_that_cuts_off_many_labels_is_named(tmp_path, capsys):
    slow = [outcome | {"ts": outcome["ts"] + 3 * DAY * (outcome["id"] % 5 == 0)} for outcome in OUTCOMES]
    code, text = checked(tmp_path, capsys, outcomes=sorted(slow, key=lambda outcome: outcome["ts"]))
    assert code == 1 and "20% of outcomes come after the `horizon` of 1d" in text and "within 3 days" in text


def test_fresh_events_get_the_time_until_a_window_settles(tmp_path, capsys):
    fresh = changed(PREDICTIONS, "ts", lambda _: wall_clock() // SECOND)
    assert "settles in 8 days at the latest" in checked(tmp_path, capsys, predictions=fresh, horizon="7d")[1]


def test_late_labels_of_a_busy_model_are_sampled_too(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("scorewatch.onboarding.diagnosis._RECORDS", 100)
    busy = [{"id": n, "ts": START + n, "score": 0.2 + 0.6 * (n % 2)} for n in range(5000)]
    code, text = checked(tmp_path, capsys, predictions=busy, outcomes=OUTCOMES[:10])
    assert code == 0 and "10 of 10 outcomes match" in text and "Read 5,000" not in text
    assert "only the start of the streams" in text


def test_slow_machine_cuts_no_sample_of_files_short(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("scorewatch.onboarding.diagnosis.PATIENCE_SECONDS", 0)
    assert "500 of 500 outcomes match" in checked(tmp_path, capsys)[1]


def test_topic_that_stalls_is_a_problem(tmp_path, monkeypatch):
    class Stalling:
        registry = None
        chunks = iter([[replace(lines(*PREDICTIONS[:2]), cursor=lambda record: {})]])

        def open(self, *_):
            return self

        def poll(self, paused):
            return Poll(next(self.chunks, []), {"p": 1000})

        def close(self):
            pass

    monkeypatch.setattr("scorewatch.onboarding.diagnosis.PATIENCE_SECONDS", 0.05)
    notes = diagnose(monitor(), Stalling())
    assert any(note.problem and "stopped early" in note.text for note in notes)


def test_labels_in_no_order_are_not_taken_for_a_short_retention(tmp_path, capsys):
    assert checked(tmp_path, capsys, outcomes=OUTCOMES[::-1])[0] == 0


CHANCE = random.Random(1)
PREFIXED = changed(OUTCOMES, "id", lambda n: f"tx-{n + 123}")
TROUBLE = {
    "0 of 500 outcomes match a prediction: ids look like `tx-123` in the outcomes and `0`": {"outcomes": PREFIXED},
    "outcomes are about 2 hours from their predictions, and `horizon` is 1h": {"horizon": "1h"},
    "`score` is 20.0: a probability lies between 0 and 1": {
        "predictions": changed(PREDICTIONS, "score", lambda p: 100 * p)
    },
    "`label` is 'ok': expected 0 or 1": {"outcomes": changed(OUTCOMES, "label", ["ok", "bad"].__getitem__)},
    "the positive class may be swapped": {"positive_label": 0},
    "labels seem to be retained for less time than predictions": {"outcomes": OUTCOMES[400:]},
    "If only positives are reported, set `default_label: 0`": {"outcomes": OUTCOMES[1::2]},
    "No prediction has the segment field `regoin`": {"segments": "regoin"},
    "0 of 500 outcomes match a prediction, leaving out 1,000 repeats": {"outcomes": PREFIXED * 3},
    "ids differ in leading zeros": {"outcomes": changed(OUTCOMES, "id", "{:06}".format)},
    "which is no better than guessing": {"predictions": changed(PREDICTIONS, "score", lambda _: CHANCE.random())},
    "so the metrics are biased": {"predictions": changed(PREDICTIONS, "score", lambda p: p + 0.3 * CHANCE.random())},
    "apart in `distinct_by`": {"predictions": changed(PREDICTIONS, "id", lambda n: n // 2)},
}


@pytest.mark.parametrize("message", TROUBLE)
def test_trouble_is_explained(tmp_path, capsys, message):
    code, text = checked(tmp_path, capsys, **TROUBLE[message])
    assert code == 1 and any(message in line and "PROBLEM" in line for line in text.splitlines()), text


def test_replay_in_which_nothing_joins_fails_with_the_reason(tmp_path):
    configured(tmp_path, outcomes=PREFIXED)
    done = scorewatch("replay", "-c", tmp_path / "c.yaml")
    assert done.returncode == 2 and "ids look like `tx-123`" in done.stderr


def test_rejects_are_listed_by_the_command_and_on_no_page(tmp_path):
    config = configured(tmp_path, predictions=[*PREDICTIONS[:2], {"id": 9, "ts": START, "score": "private"}])
    with Agent(tmp_path, config) as agent:
        wait_until(lambda: agent.summary()["events"]["rejected"], 30, "the reject")
        listed = scorewatch("rejects", "-c", agent.config_file).stdout
        assert "predictions.jsonl line 3: bad_score: `score` is 'private'" in listed
        assert not any("private" in agent.get(page).text for page in ("/", "/metrics", "/api/v1/status"))
