"""Labels as teams really get them. The running agent reaches the totals of a replay, and never pages for the order."""

import random

import numpy as np
import pytest

from scorewatch.time import DAY, HOUR, MINUTE, SECOND
from tests.driving import replay_events, summary_of, values
from tests.simulation.process import NOW, START, Process, new_topics, topic_config

FRAUD = {"horizon": "45d", "default_label": 0, "outcomes": {"fields": {"label": {"constant": 1}}}}
CLICKS = {"task": "ranking", "horizon": "30m", "default_label": 0, "windows": ["1h", "1d", "7d"], "reference_days": 7}


def frauds(days, a_day=400, delay=7 * DAY, seed=0):
    """Predictions and chargebacks, each in the order of their times."""
    random, size = np.random.default_rng(seed), days * a_day
    made = START + np.sort(random.integers(0, days * DAY // SECOND, size)) * SECOND
    positive = random.random(size) < 0.1
    scores = 1 / (1 + np.exp(4 - 2 * random.normal(size=size) - 3.5 * positive))
    reported = made + np.minimum(random.lognormal(np.log(delay), 0.5, size), 6 * delay).astype(int)
    predictions = [{"id": n, "ts": int(made[n]), "score": round(scores[n], 4)} for n in range(size)]
    outcomes = [{"id": n, "ts": int(reported[n])} for n in positive.nonzero()[0].tolist()]
    return predictions, sorted(outcomes, key=lambda event: event["ts"])


def searches(days, a_day=2000):
    random = np.random.default_rng(0)
    made = [START + n * DAY // a_day for n in range(days * a_day)]
    predictions = [{"id": n, "ts": ts, "items": list("abcde")} for n, ts in enumerate(made)]
    clicked = zip(*(random.random((len(made), 5)) < 0.5 / np.arange(1, 6)).nonzero(), strict=True)
    return predictions, [{"id": int(n), "ts": made[n] + MINUTE, "item": "abcde"[place]} for n, place in clicked]


def between(events, first_day, last_day):
    return [event for event in events if START + first_day * DAY <= event["ts"] < START + last_day * DAY]


class Live(Process):
    def __init__(self, folder, **settings):
        self.topics, self.settings, self.sent, self.now = new_topics(), settings, ([], []), NOW
        super().__init__(folder / "state", topic_config(folder, **settings), self.topics)
        self.drain()

    def send(self, predictions=(), outcomes=(), then=MINUTE):
        for sent, topic, events in zip(self.sent, self.topics.values(), (predictions, outcomes), strict=True):
            topic.append(events)
            sent += events
        self.drain(self.now)
        self.now += then
        self.drain(self.now)

    def assert_like_a_replay(self):
        self.send(then=HOUR)
        found = self.save().summary()
        expected = summary_of(replay_events(self.folder.parent, *self.sent, **self.settings))
        assert found["events"] == expected["events"] and found["events"]["joined"]
        timeless = {key: value for key, value in values(expected).items() if not key.startswith("label_delay")}
        assert values(found).items() >= timeless.items()
        assert [alert["name"] for alert in found["alerts"] if alert["severity"] == "critical"] == []
        return found


def test_chargebacks_sorted_by_a_random_id(tmp_path):
    predictions, outcomes = frauds(120, 200)
    random.Random(0).shuffle(outcomes)
    with Live(tmp_path, **FRAUD) as agent:
        agent.topics["outcomes"].most = 100
        agent.send(predictions, outcomes)
        assert agent.assert_like_a_replay()["events"]["joined"] == len(outcomes)


def test_daily_files_newest_first(tmp_path):
    predictions, outcomes = frauds(30, delay=HOUR)
    with Live(tmp_path, **FRAUD | {"horizon": "1d"}) as agent:
        for day in reversed(range(31)):
            agent.send(between(predictions, day, day + 1), between(outcomes, day, day + 1))
        agent.assert_like_a_replay()
        assert agent.monitor.state.history.clocks["predictions"] > START + 29 * DAY


@pytest.mark.parametrize("first", ["predictions", "outcomes"])
def test_one_stream_whole_and_then_the_other_with_a_pause(tmp_path, first):
    predictions, outcomes = frauds(60, delay=DAY)
    with Live(tmp_path, **FRAUD | {"horizon": "7d"}) as agent:
        agent.send(outcomes=outcomes if first == "outcomes" else [])
        agent.send(between(predictions, 0, 20), then=40 * SECOND)
        agent.send(between(predictions, 20, 60))
        agent.send(outcomes=outcomes if first == "predictions" else [])
        agent.assert_like_a_replay()


def test_a_label_outage_that_is_backfilled_after_the_feed_resumes(tmp_path):
    predictions, outcomes = searches(24, 600)
    with Live(tmp_path, **CLICKS) as agent:
        for day in range(24):
            clicks = [] if 12 <= day < 18 else between(outcomes, day, day + 1)
            agent.send(between(predictions, day, day + 1), clicks, then=DAY)
        assert agent.monitor.engine.rule_states()["WaitingForLabels"] == "firing"
        agent.send(outcomes=between(outcomes, 12, 18))
        assert all(
            alert["ended"] for alert in agent.assert_like_a_replay()["alerts"] if alert["name"] == "WaitingForLabels"
        )
        assert not agent.monitor.state.history.waiting


@pytest.mark.parametrize("parts_are_sorted", [True, False])
def test_a_day_of_clicks_in_four_parts_a_minute_apart(tmp_path, parts_are_sorted):
    predictions, outcomes = searches(12)
    with Live(tmp_path, **CLICKS) as agent:
        for day in range(12):
            agent.send(between(predictions, day, day + 1))
            clicks = between(outcomes, day, day + 1)
            random.Random(day).shuffle(clicks)
            for part in range(4):
                agent.send(outcomes=sorted(clicks[part::4], key=lambda event: event["ts"] * parts_are_sorted))
            agent.send(then=DAY)
        agent.assert_like_a_replay()
        assert agent.monitor.engine.rule_states()["QualityFell"] == "ok"


def test_a_file_of_labels_without_times_joins_however_old_and_again_changes_nothing(tmp_path):
    predictions, chargebacks = frauds(60, 100)
    positives = {event["id"] for event in chargebacks}
    labels = [{"id": event["id"], "label": int(event["id"] in positives)} for event in predictions]
    with Live(tmp_path, horizon="7d") as agent:
        agent.send(predictions)
        agent.send(outcomes=labels)
        before = agent.assert_like_a_replay()
        assert before["events"]["joined"] == len(predictions)
        agent.send(outcomes=labels)
        assert (agent.save().summary()["results"], agent.monitor.ledger.size) == (before["results"], 2 * len(labels))


@pytest.mark.parametrize("a_day", [150, 2000])
def test_a_few_events_from_a_clock_that_is_ahead_blind_no_rule(tmp_path, a_day):
    predictions, outcomes = frauds(4, a_day, delay=MINUTE)
    turn = START + 3 * DAY
    strays = [{"id": f"stray {n}", "ts": turn + 12 * HOUR + n, "score": 0.5} for n in range(10)]
    with Live(tmp_path, **FRAUD | {"horizon": "1h"}) as agent:
        agent.send(between(predictions, 0, 3), between(outcomes, 0, 3))
        agent.send(strays, then=SECOND)
        agent.send(between(predictions, 3, 3.1), then=SECOND)
        assert turn < agent.monitor.state.history.clocks["predictions"] <= turn + 0.1 * DAY
        assert agent.monitor.state.engine.provisional <= turn + 0.1 * DAY


def test_an_alert_is_withdrawn_when_corrections_remove_its_grounds(tmp_path):
    made = [START + n * DAY // 100 for n in range(800)]
    predictions = [{"id": n, "ts": ts, "prediction": 10} for n, ts in enumerate(made)]
    wrong = [{"id": n, "ts": ts, "actual": 11 if n < 500 else 100} for n, ts in enumerate(made)]
    rule = {"name": "MaeHigh", "metric": "mae", "window": "2d", "above": 5}
    with Live(tmp_path, task="regression", settle="1h", default_rules=False, alerts=[rule]) as agent:
        agent.send(predictions, wrong)
        agent.send(outcomes=[event | {"ts": event["ts"] + SECOND, "actual": 11} for event in wrong[500:]])
        (alert,) = agent.save().summary()["alerts"]
    assert alert["ending"] == "withdrawn"
    assert alert["fired_on"].startswith("MAE is 45") and alert["summary"] == alert["fired_on"]
