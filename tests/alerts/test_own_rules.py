"""Timelines of the rules that users write."""

import numpy as np

from scorewatch.alerts.engine import Engine
from scorewatch.columns import Table
from scorewatch.time import DAY, HOUR
from tests.stories import START, Story, deliveries


def errors(size, rows=100):
    actual = np.arange(rows) * 100.0
    return Table(prediction=actual + size, value=actual)


def timeline(sizes, **rule):
    """The hours at which the rule started and ended, with errors of one size in each hour."""
    rule = {"name": "Mine", "metric": "mae", "window": "1h"} | rule
    story = Story(task="regression", default_rules=False, alerts=[rule])
    for size in sizes:
        story.tell(errors(size or 0, 100 if size else 1), HOUR)
    return [tuple(time and round((time - START) / HOUR) for time in (i.started, i.ended)) for i in story.incidents()]


def test_for_ignores_a_short_breach_and_delays_a_long_one():
    assert timeline([1, 9, 1, 1, 1], above=5, **{"for": "2h"}) == []
    assert timeline([1, 9, 9, 9, 9], above=5, **{"for": "2h"}) == [(4, None)]


def test_keep_firing_for_bridges_a_short_recovery():
    sizes = [9, 1, 1, 9, 1, 1, 1, 1, 1]
    assert len(timeline(sizes, above=5, keep_firing_for="0s")) == 2
    assert timeline(sizes, above=5, keep_firing_for="3h") == [(0, 8)]


def test_too_few_samples_neither_fire_nor_resolve():
    assert timeline([9, 9], above=5, min_samples=500) == []
    assert timeline([9, None, None, None, None], above=5, min_samples=5) == [(0, None)]


def test_no_traffic_at_all_can_be_a_rule():
    assert timeline([1, 1, None, None], metric="predictions", below=50, **{"for": "1h"}) == [(4, None)]


def test_worsens_by_holds_a_segment_to_its_own_reference():
    rule = {"name": "Mine", "metric": "rmse", "window": "2d", "segment": "city", "worsens_by": 0.3}
    story = Story(
        task="regression", segments=["city"], windows=["2d"], reference_days=7, default_rules=False, alerts=[rule]
    )
    for day in range(12):
        story.add(deliveries(story.random, fall=6.0), city="always hard")
        story.tell(deliveries(story.random, fall=2.0 * (day >= 9)), city="Lisbon")
    assert [(i.scope.value, i.severity) for i in story.incidents()] == [("Lisbon", "warning")]


def test_a_provisional_rule_fires_before_anything_settles():
    rule = {"name": "Mine", "metric": "mae", "window": "1d", "above": 5, "version": "*"}
    rules = [rule | {"view": "provisional"}, rule | {"name": "Settled"}]
    story = Story(task="regression", horizon="9d", settle="9d", default_rules=False, alerts=rules)
    story.add(errors(1), version="old")
    story.tell(errors(9, 1000), DAY, "new")
    assert [(i.name, i.scope.version) for i in story.incidents()] == [("Mine", "new")]
    assert story.engine.rule_states() == {"Mine": "firing", "Settled": "too little data"}


def test_waits_run_on_the_data_judged_however_far_ahead_predictions_were_read():
    rule = {"name": "Mine", "metric": "mae", "window": "1h", "above": 5, "for": "2h"}
    story = Story(task="regression", default_rules=False, alerts=[rule])
    story.history.state.clocks["predictions"] = START + DAY
    for size in (1, 9, 9, 9, 9, 1, 1, 1):
        story.tell(errors(size), HOUR)
    assert [incident.ending for incident in story.incidents()] == ["resolved"]


def test_a_rule_that_is_pointed_elsewhere_ends_its_old_alert():
    rule = {"name": "Mine", "metric": "mae", "window": "1h", "above": 5}
    story = Story(task="regression", default_rules=False, alerts=[rule])
    story.tell(errors(9), HOUR)
    Engine(Story(task="regression", default_rules=False, alerts=[rule | {"version": "v9"}]).history, story.engine.state)
    assert [incident.ending for incident in story.incidents()] == ["rule removed"]
