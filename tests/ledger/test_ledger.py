import random
import tracemalloc
from types import SimpleNamespace

import pytest

from scorewatch.ledger.repeats import MAX_OUTCOMES_PER_ID, MAX_PREDICTIONS_PER_ID
from scorewatch.monitor import MAX_REJECTS_KEPT
from scorewatch.time import DAY, HOUR, MINUTE, SECOND, instant_text
from scorewatch.windows.history import MAX_VERSIONS
from tests.driving import values
from tests.faults.live import events
from tests.simulation.process import NOW, START, Process, new_topics, topic_config


@pytest.fixture
def run(tmp_path):
    """Each call is one life of the agent, and returns it after its last checkpoint."""
    topics = new_topics()

    def life(predictions=(), outcomes=(), **settings):
        topics["predictions"].append(predictions)
        topics["outcomes"].append(outcomes)
        with Process(tmp_path, topic_config(tmp_path, task="regression", **settings), topics) as process:
            return process.drain().drain(NOW + MINUTE).save()

    return life


class MonitorOnMessages(Process):
    """Its records have Kafka's envelopes, stamped long after every prediction."""

    def __init__(self, folder):
        self.topics = new_topics()
        self.topics["outcomes"].stamp = NOW
        super().__init__(folder, topic_config(folder, task="regression"), self.topics)

    def send(self, predictions, outcomes):
        self.topics["predictions"].append(predictions)
        self.topics["outcomes"].append(outcomes)
        self.values = values(self.drain().save().summary())


def prediction(id, after=0, **fields):
    return {"id": id, "ts": instant_text(START + after), "prediction": 1} | fields


def outcome(id, after=0, actual=1):
    return {"id": id, "ts": instant_text(START + after), "actual": actual}


def test_the_horizon_holds_to_the_second_on_both_sides(run):
    delays = [-2 * DAY - SECOND, -2 * DAY, 2 * DAY, 2 * DAY + SECOND]
    counts = run(map(prediction, range(4)), map(outcome, range(4), delays)).monitor.state.events
    assert (counts["joined"], counts["unlabelled"], counts["unmatched"]) == (2, 2, 2)


def test_a_huge_outcome_that_was_saved_and_then_replaced_leaves_no_trace(run):
    run([prediction(n, prediction=0.1 * n) for n in range(3)], [outcome(0, actual=1e12), outcome(1), outcome(2)])
    document = run(outcomes=[outcome(0, DAY)]).summary()
    assert values(document)["mse"] == pytest.approx((1 + 0.81 + 0.64) / 3, rel=1e-12)
    assert document["events"]["corrections"] == 1


def test_a_repeat_with_other_values_warns_and_the_first_stands(run):
    run([prediction(1)], [outcome(1)])
    document = run([prediction(1, prediction=9)]).summary()
    assert (document["events"]["duplicates"], values(document)["mae"]) == (1, 0)
    assert [alert["name"] for alert in document["alerts"]] == ["ConflictingRepeats"]


def test_events_older_than_the_history_are_late_and_raise_an_alert(run):
    assert run(*events(0, 9000), history="30d").monitor.ledger.predictions.size < 5000
    document = run(*events(0, 10), history="30d").summary()
    assert [document["events"][name] for name in ("late", "joined", "duplicates")] == [20, 9000, 0]
    assert "EventsLate" in [alert["name"] for alert in document["alerts"]]


def test_labels_that_were_held_up_for_twelve_days_all_join(run):
    predictions, outcomes = events(0, 1700)
    run(predictions, outcomes[:100])
    state = run(outcomes=outcomes[100:]).monitor.state
    assert (state.events["joined"], state.history.incomplete) == (1700, [])


def test_a_dead_label_feed_settles_nothing_and_its_backfill_joins_whole(run):
    predictions, outcomes = events(0, 9000)
    assert run(predictions, outcomes[:500], default_label=0).monitor.state.history.settled < START + 5 * DAY
    assert values(run(outcomes=outcomes[500:], default_label=0).summary())["mae"] == 1


@pytest.mark.parametrize("cause", ["LedgerFull", "DiskLow"])
def test_a_ledger_at_its_limit_gives_up_its_oldest_events_and_says_so(run, monkeypatch, cause):
    settings = {"ledger_size": "1MB"} if cause == "LedgerFull" else {}
    if cause == "DiskLow":
        monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(total=1 << 40, free=1 << 20))
    for first in range(0, 30_000, 3000):
        process = run(*events(first, first + 3000), **settings)
    cutoff = process.monitor.state.ledger.cutoff
    assert START < cutoff <= START + 296 * DAY and process.monitor.ledger.bytes < 1.3e6
    document = run(outcomes=[outcome(29_990, 299 * DAY + 23 * HOUR, 29_991), outcome(1)], **settings).summary()
    assert [document["events"][name] for name in ("joined", "corrections", "late")] == [30_000, 1, 1]
    (alert,) = (alert for alert in document["alerts"] if alert["name"] == cause and not alert["ended"])
    assert "gave up the events from before 2024-" in alert["summary"]


def test_traffic_in_order_opens_no_old_part_of_the_ledger(run, tmp_path):
    run(*events(0, 36_500))
    ledger = run(*events(36_500, 36_600)).monitor.ledger
    runs = ledger.predictions.runs + ledger.outcomes.runs
    assert ledger.size == 2 * 36_600 and len(runs) < 80
    assert min(each.label.oldest for each in runs if each.is_open) > START + 270 * DAY


def test_an_id_that_is_scored_every_hour_for_a_year_joins_each_time(run):
    hours = range(365 * 24)
    served = [prediction("meter", hour * HOUR, hour=hour) for hour in hours]
    labels = [outcome("meter", hour * HOUR + MINUTE, 2) for hour in hours]
    random.Random(0).shuffle(labels)
    document = run(served, labels, horizon="20m", distinct_by="hour").summary()
    assert (document["events"]["joined"], document["rejected"], values(document)["mae"]) == (len(hours), {}, 1)


def test_a_flood_of_unmatched_outcomes_keeps_no_label_out(run):
    predictions, outcomes = events(0, 100)
    run([], [outcome(f"junk {n}") for n in range(5000)] + outcomes)
    counts = run(predictions).monitor.state.events
    assert (counts["unmatched"], counts["joined"]) == (5000, 100)


def test_a_message_without_a_time_joins_the_latest_prediction_of_its_id_however_old(tmp_path):
    with MonitorOnMessages(tmp_path) as feed:
        feed.send([prediction("a"), prediction("a", 20 * DAY, prediction=5)], [{"id": "a", "actual": 7}])
        assert (feed.values["samples"], feed.values["mae"]) == (1, 2)
        feed.send([prediction("a", 40 * DAY, prediction=6)], [{"id": "a", "actual": 7}])
        assert (feed.values["samples"], feed.values["mae"]) == (1, 1)


def test_one_id_holds_a_bounded_number_of_events(run):
    served = [prediction("unknown", lead=n) for n in range(MAX_PREDICTIONS_PER_ID + 5)]
    labels = [outcome("unknown", n * SECOND, n) for n in range(MAX_OUTCOMES_PER_ID + 7)]
    assert run(served, labels, distinct_by="lead").summary()["rejected"] == {
        "predictions": {"too_many_for_id": 5},
        "outcomes": {"too_many_for_id": 7},
    }


def test_many_crowded_ids_are_joined_a_few_at_a_time(run, monkeypatch):
    monkeypatch.setattr("scorewatch.ledger.ledger._MAX_PAIRS", 100_000)
    served = [prediction(key, lead=n) for key in range(40) for n in range(200)]
    labels = [outcome(key, n * SECOND, n) for key in range(40) for n in range(400)]
    run(outcomes=labels, distinct_by="lead")
    tracemalloc.start()
    try:
        process = run(served, distinct_by="lead")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (values(process.summary())["samples"], values(process.summary())["mae"]) == (8000, 398)
    assert peak < 40e6  # all 3.2 million pairs at once would take several times this


def test_versions_and_segment_values_past_their_caps_pool_and_warn(run):
    served = [prediction(n, n * SECOND, version=f"v{n}", user=n) for n in range(500)]
    document = run(served, [outcome(n, HOUR) for n in range(500)], segments=["user"]).summary()
    assert values(document)["samples"] == 500
    assert values(document, version="(other)")["samples"] == 500 - MAX_VERSIONS
    assert values(document, segment_value="(other)")["samples"] == 400
    assert "TooManyValues" in [alert["name"] for alert in document["alerts"]]


def test_a_flood_of_rejects_is_counted_and_only_the_latest_are_kept(run):
    predictions, outcomes = events(0, 10)
    state = run([*[b"{"] * 30_000, *predictions], outcomes).monitor.state
    assert (state.events["rejected"], state.events["joined"], len(state.rejects)) == (30_000, 10, MAX_REJECTS_KEPT)
