"""Rules about the streams, through real events."""

import numpy as np
import pytest

from scorewatch.alerts.scene import Live
from scorewatch.time import DAY, HOUR, MINUTE, SECOND
from tests.driving import replay_events, summary_of
from tests.faults import live as regression
from tests.simulation.process import Process, new_topics, topic_config
from tests.stories import START, Story, deliveries, fraud


def events(days=12, step=10 * MINUTE, outcome=lambda day, event: event):
    """`outcome` may change each one, or drop it."""
    times = range(START, START + days * DAY, step)
    predictions = [{"id": n, "ts": ts, "score": 0.2 + 0.6 * (n % 2) + n % 7 / 100} for n, ts in enumerate(times)]
    changed = (outcome((ts - START) / DAY, {"id": n, "ts": ts + HOUR, "label": n % 2}) for n, ts in enumerate(times))
    return predictions, [each for each in changed if each]


def alerts(folder, streams, **settings):
    return {
        alert["name"]: alert
        for alert in summary_of(replay_events(folder, *streams, horizon="2d", **settings))["alerts"]
    }


def test_healthy_streams_raise_nothing(tmp_path):
    assert alerts(tmp_path, events()) == {}


def test_a_nightly_label_batch_is_not_an_outage(tmp_path):
    def nightly(day, event):
        return event | {"ts": START + (int(day) + 1) * DAY + 2 * HOUR}

    assert alerts(tmp_path, events(outcome=nightly)) == {}


def test_a_dead_label_feed_is_one_incident_that_names_the_stream(tmp_path):
    found = alerts(tmp_path, events(outcome=lambda day, event: day < 6 and event))
    assert found["OutcomesSilent"]["ended"] is None
    assert "the outcomes are" in found["SettlingHeldUp"]["summary"]
    assert found["SettlingHeldUp"]["part_of"] == found["OutcomesSilent"]["number"]


def test_an_outage_of_hours_is_recorded_with_its_end(tmp_path):
    found = alerts(tmp_path, events(outcome=lambda day, event: not 6.25 < day < 6.5 and event))
    assert (found["OutcomesSilent"]["started"][:13], found["OutcomesSilent"]["ended"][:13]) == (
        "2020-01-12T12",
        "2020-01-12T13",
    )


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ("LabelCoverageFell", lambda event: event["id"] % 3 and event),
        ("OutcomesUnmatched", lambda event: event | {"id": f"tx-{event['id']}"}),
        ("RejectsRising", lambda event: event | {"label": "maybe"} if event["id"] % 5 == 0 else event),
    ],
)
def test_a_label_feed_that_degrades_warns(tmp_path, rule, change):
    found = alerts(tmp_path, events(outcome=lambda day, event: change(event) if day > 7 else event))
    assert found[rule]["severity"] == "warning"
    assert not [alert for alert in found.values() if alert["severity"] == "critical"]


def test_conflicting_repeats_and_overflowing_segments_say_so(tmp_path):
    predictions, outcomes = events(2)
    predictions = [each | {"user": each["id"]} for each in predictions] + [predictions[-1] | {"score": 0.5}]
    assert alerts(tmp_path, (predictions, outcomes), segments=["user"]).keys() == {
        "ConflictingRepeats",
        "TooManyValues",
    }


def test_live_silence_goes_by_the_wall_clock_and_by_the_rhythm_of_arrivals():
    story = Story()

    def observe(stream, times, live):
        story.history.state.rhythms[stream].observe(times)
        story.history.state.rhythms[stream].arrive(live.wall, live.caught_up)

    for hour in range(5 * 24):
        live = Live(START + hour * HOUR, True, {})
        observe("predictions", np.arange(live.wall - HOUR, live.wall, MINUTE), live)
        if not hour % 24:  # a nightly batch, whose own times are a minute apart
            observe("outcomes", np.arange(live.wall - DAY, live.wall, MINUTE), live)
        story.engine.judge_streams(live)
    assert not story.incidents()
    story.engine.judge_streams(Live(live.wall + 4 * HOUR, True, {}))
    assert [incident.name for incident in story.incidents()] == ["PredictionsSilent"]


def test_only_incidents_that_outlast_the_backlog_are_announced():
    story = Story(windows=["2d"], reference_days=7)
    for fall in [0] * 9 + [3] * 2 + [0] * 6 + [3] * 2:
        story.tell(fraud(story.random, fall=fall))
    story.engine.judge_streams(Live(story.now, True, {}))
    assert [page.announced for page in story.pages] == [None, story.now]


def test_a_healthy_model_with_seven_day_chargebacks_never_pages(tmp_path):
    random, days, size = np.random.default_rng(1), 75, 2000
    rows = fraud(random, days * size, prevalence=0.05)
    made = START // SECOND + (rows["moment"] * days * 86_400).astype(int)
    reported = made + random.gamma(2, 3.5 * 86_400, rows.size).astype(int)
    scores, end = rows["score"].tolist(), START // SECOND + days * 86_400
    predictions = [f'{{"id":{n},"ts":{made[n]},"score":{scores[n]}}}' for n in made.argsort().tolist()]
    outcomes = [
        {"id": n, "ts": int(reported[n]), "label": 1}
        for n in reported.argsort().tolist()
        if rows["value"][n] and reported[n] < end
    ]
    monitor = replay_events(
        tmp_path, predictions, outcomes, horizon="30d", default_label=0, windows=["2d", "7d", "28d"]
    )
    assert summary_of(monitor)["alerts"] == []
    assert monitor.engine.rule_states()["QualityFell"] == "ok"
    assert 18 * DAY < monitor.history.settle < 23 * DAY  # 98% of this delay's labels come within 20.4 days


def test_the_few_labels_that_a_fresh_window_lacks_are_no_fall_in_coverage():
    story = Story(windows=["2d"], reference_days=7)
    for labelled in [1.0] * 9 + [0.98] * 3:
        story.tell(fraud(story.random), labelled=labelled)
    assert not story.incidents("LabelCoverageFell")


def test_label_coverage_that_recovers_ends_its_alert():
    story = Story(task="regression", reference_days=5)
    for labelled in [1] * 7 + [0.3] * 3 + [1] * 3:
        story.tell(deliveries(story.random), labelled=labelled)
    assert [incident.ending for incident in story.incidents("LabelCoverageFell")] == ["resolved"]


def test_a_model_that_was_silent_before_the_agent_started_is_not_healthy():
    story = Story()
    story.history.state.rhythms["predictions"].observe(np.arange(START, START + 5 * DAY, MINUTE))
    story.engine.judge_streams(Live(START + 15 * DAY, True, {}))
    assert "for 10 days" in story.incidents("PredictionsSilent")[0].summary


@pytest.mark.parametrize(("files", "hours", "silent"), [("*.csv", 19, False), ("*.csv", 27, True), ("a.log", 19, True)])
def test_a_folder_may_be_waiting_for_tonights_file(files, hours, silent):
    story = Story(predictions={"files": files})
    story.history.state.rhythms["predictions"].observe(np.arange(START, START + 5 * DAY, MINUTE))
    story.engine.judge_streams(Live(START + 5 * DAY + hours * HOUR, True, {}))
    assert bool(story.incidents("PredictionsSilent")) == silent


def test_the_late_labels_that_trail_the_last_prediction_are_no_rise_in_unmatched_ones(tmp_path):
    def late(day, event):
        return event | {"ts": event["ts"] + 3 * DAY * (event["id"] % 8 == 0)}

    predictions, outcomes = events(outcome=late, step=MINUTE)
    outcomes.sort(key=lambda outcome: outcome["ts"])
    assert "OutcomesUnmatched" not in alerts(tmp_path, (predictions, outcomes))


def test_a_gap_of_hours_in_sparse_data_is_no_silence(tmp_path):
    def kept(event):
        return not 6 * 24 < event["id"] < 6 * 24 + 14

    streams = [list(filter(kept, stream)) for stream in events(step=HOUR)]
    assert alerts(tmp_path, streams) == {}


def test_a_model_that_stopped_before_the_agent_started_is_silent_at_once(tmp_path):
    topics = new_topics()
    for topic, sent in zip(topics.values(), regression.events(0, 300), strict=True):
        topic.append(sent)
    with Process(tmp_path, topic_config(tmp_path, task="regression"), topics) as process:
        assert process.drain().monitor.engine.rule_states()["PredictionsSilent"] == "firing"


def test_a_day_with_few_bursts_of_fraud_is_not_waiting_for_labels_but_one_without_any_is():
    story = Story(default_label=0)
    for day, positives in enumerate([70, 100, 135] * 7 + [45, 100, 0, 100]):
        rows = fraud(story.random, 4000)
        rows["value"] = (np.arange(4000) < positives).astype(float)
        story.tell(rows)
        assert story.history.state.waiting == ({START + 23 * DAY} if day >= 23 else set())
