import tracemalloc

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


def test_ids_expire_and_their_events_are_then_late(run):
    assert run(*events(0, 4000)).monitor.ledger.predictions.size < 1000
    counts = run(*events(0, 10)).monitor.state.events
    assert (counts["late"], counts["joined"], counts["duplicates"]) == (20, 4000, 0)


def test_labels_that_were_held_up_for_twelve_days_all_join(run):
    predictions, outcomes = events(0, 1700)
    run(predictions, outcomes[:100])
    state = run(outcomes=outcomes[100:]).monitor.state
    assert (state.events["joined"], state.history.incomplete) == (1700, [])


def test_a_dead_label_feed_bounds_the_ledger_and_leaves_days_incomplete(run):
    predictions, outcomes = events(0, 9000)
    monitor = run(predictions, outcomes[:500], default_label=0).monitor
    assert monitor.ledger.predictions.size < 4000
    assert not monitor.history.trusted(START + 5 * DAY, monitor.state.history.settled, DAY)


def test_a_flood_of_unmatched_outcomes_is_capped_and_real_labels_still_join(run, monkeypatch):
    monkeypatch.setattr("scorewatch.monitor.MAX_WAITING_OUTCOMES", 1000)
    predictions, outcomes = events(0, 100)
    run(predictions, [outcome(f"junk {n}") for n in range(5000)])
    monitor = run(outcomes=outcomes).monitor
    assert (monitor.state.events["dropped"], monitor.state.events["joined"]) == (4000, 100)
    assert monitor.ledger.outcomes.size == 1100


def test_one_id_holds_a_bounded_number_of_events(run):
    served = [prediction("null", lead=n) for n in range(MAX_PREDICTIONS_PER_ID + 5)]
    labels = [outcome("null", n * SECOND, n) for n in range(MAX_OUTCOMES_PER_ID + 7)]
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
