"""Panes, steps and caps."""

import numpy as np
import pytest

from scorewatch.columns import Coded, Table
from scorewatch.snapshot import WindowResults
from scorewatch.time import DAY, HOUR, MINUTE, NEVER
from scorewatch.windows.history import Period
from scorewatch.windows.names import OVERFLOW, Names
from scorewatch.windows.panes import WHOLE, Scope
from tests.stories import START, Story, deliveries


def test_every_window_holds_exactly_its_rows_as_fine_panes_are_merged_away():
    story = Story(
        task="regression",
        horizon="3h",
        settle="100m",
        windows=["15m", "90m", "1d", "3d"],
        segments=["city"],
        default_rules=False,
    )
    results, times, span = WindowResults(story.engine), [], 7 * HOUR + 13 * MINUTE
    for _ in range(20):
        moments = story.random.random(300)
        times += (story.now + (moments * span).astype(int)).tolist()
        story.tell(Table(deliveries(story.random, 300), moment=moments), span, city="Lisbon")
        results.refresh_whole()
        assert results.refresh_segments(60)
        for result in results.values:
            clock = story.now - 100 * MINUTE * (result.view == "settled")
            steps = {15: (1, 15), 90: (5, 15), 1440: (60, 1440), 4320: (1440, 1440)}[result.window // MINUTE]
            step = steps[result.scope.segment is not None] * MINUTE
            start = (clock - result.window) // step * step
            end = start + result.window if result.view == "settled" else clock
            assert result.metrics["samples"].value == sum(start <= time < end for time in times), result[:3]
    assert len(list(story.history.panes.keys(NEVER, story.now))) < 400
    assert story.history.read(WHOLE, Period(START, story.now)).samples == len(times)


def test_values_past_the_cap_pool_until_old_ones_have_left_every_window():
    names = Names()

    def named(values, day, active_from):
        places = np.arange(len(values))
        codes = names.codes(Coded(places, values), day * DAY + places, 2, active_from * DAY, places * 0)
        return [names.by_code()[code] for code in codes]

    assert named(["a", "b", "c"], 0, -9) == ["a", "b", OVERFLOW]
    assert named(["b", "c"], 8, -1) == ["b", OVERFLOW]
    assert named(["c", "a", "b"], 10, 1) == ["c", OVERFLOW, "b"]


@pytest.mark.parametrize(("labelled", "learned"), [(1.0, True), (0.9, False)])
def test_settle_is_learned_before_the_horizon_only_from_panes_that_miss_no_label(labelled, learned):
    story = Story(task="regression", horizon="9d", settle=None, default_rules=False)

    def tell():
        rows = deliveries(story.random)
        story.tell(Table(rows, delay=np.full(rows.size, HOUR)), labelled=labelled)

    for _ in range(3):
        tell()
    assert story.history.settle == pytest.approx(HOUR if learned else 9 * DAY, rel=0.07)
    for _ in range(8):
        tell()
    assert story.history.settle == pytest.approx(HOUR, rel=0.07)


@pytest.mark.parametrize("windows", [["1d"], ["1h", "1d"]])
def test_a_backlog_reads_alike_whether_or_not_its_days_have_been_divided(windows):
    story = Story(task="regression", windows=windows, default_rules=False)
    moments = story.random.random(2000)
    versions = Coded(story.random.integers(2, size=2000), ["a", "b"])
    times = START + HOUR + (moments * 10 * DAY).astype(int)
    story.tell(deliveries(story.random, 1), HOUR, "c")
    story.add(Table(deliveries(story.random, 2000), moment=moments), 10 * DAY, versions)
    story.monitor.add_events(story._predictions.pop(), Table())
    history = story.history

    first_day = history.day(WHOLE, START)
    assert history.serving(Period(START, START + DAY)) == ["a", "b", "c"]
    timeline = history.timeline(Scope("a"), Period(START, START + 11 * DAY), HOUR)
    hours, counts = np.unique(times[versions.codes == 0] // HOUR, return_counts=True)
    assert (timeline.starts.tolist(), timeline.total("predictions").tolist()) == (
        (hours * HOUR).tolist(),
        counts.tolist(),
    )
    night = Period(START + 3 * DAY - 5 * HOUR, START + 3 * DAY + 2 * HOUR)
    assert history.read(WHOLE, night).predictions == np.count_nonzero((times >= night.start) & (times < night.end))

    history.state.settled = START + 9 * DAY
    history.coarsen()
    assert first_day.predictions == 1 + np.count_nonzero(times < START + DAY)
    assert {key.step for key in history.panes.keys(START, START + 7 * DAY)} == {DAY}
    assert max(key.step for key in history.panes.keys(START + 8 * DAY, START + 11 * DAY)) <= HOUR
    assert history.read(WHOLE, Period(START, START + 11 * DAY)).predictions == 2001


def test_one_forecast_a_day_comes_to_learn_how_long_its_labels_take():
    story = Story(task="regression", horizon="30d", settle=None, default_rules=False, every=10 * DAY)
    for _ in range(220):
        story.tell(Table(deliveries(story.random, 1), delay=np.array([HOUR])))
    assert story.history.settle == pytest.approx(HOUR, rel=0.07)


def test_a_day_with_a_few_late_labels_is_not_read_again_at_every_batch():
    story = Story(task="regression", horizon="3d", default_rules=False)
    for _ in range(40):
        story.tell(Table(deliveries(story.random, 100), delay=(np.arange(100) == 0) * 2 * DAY))
    assert START in story.history.state.revisions
    for _ in range(2):
        story.tell(deliveries(story.random, 10), HOUR)
        story.history.panes.evict(story.history.needed_from)
    assert not story.history.panes.in_memory(START)
