"""Rules that need no labels."""

import numpy as np
import pytest

from scorewatch.columns import Table
from scorewatch.time import DAY, HOUR
from tests.stories import Story, deliveries, fraud, intents


def waiting_for_labels(days=3):
    story = Story(horizon="45d", settle="45d")
    for _ in range(days):
        story.tell(fraud(story.random), labelled=0)
    return story


@pytest.mark.parametrize("broken", [lambda scores: np.full(len(scores), 0.004), lambda scores: 1 - scores])
def test_a_broken_output_pages_within_the_hour_and_ends_when_mended(broken):
    story = waiting_for_labels()
    rows = fraud(story.random, 1000)
    story.tell(Table(rows, score=broken(rows["score"])), HOUR, labelled=0)
    assert [(page.name, page.started) for page in story.pages] == [("OutputBroken", story.now)]
    story.tell(fraud(story.random, 1000), HOUR, labelled=0)
    assert story.pages[0].ending == "resolved"


def test_a_model_that_is_constant_from_the_start_pages():
    story, rows = Story(horizon="45d", settle="45d"), fraud(np.random.default_rng(0))
    story.tell(Table(rows, score=np.zeros(rows.size)), labelled=0)
    assert "same output" in story.pages[0].summary


def test_minutes_turned_into_seconds_page_though_an_hour_has_few_rows():
    story = Story(task="regression", horizon="45d", settle="45d")
    for season in (1, 1, 1, 1, 60):
        story.tell(deliveries(story.random, season=season), labelled=0)
    assert [page.name for page in story.pages] == ["OutputBroken"]


def test_a_moved_output_warns_without_labels():
    story = waiting_for_labels(9)
    assert not story.incidents()
    story.tell(fraud(story.random, shift=1.2), labelled=0)
    assert [(i.name, i.severity) for i in story.incidents()] == [("OutputDrifted", "warning")]


def test_an_estimated_fall_is_named_an_estimate_and_never_pages():
    story = Story(windows=["2d", "7d"], reference_days=14, default_rules={"LabelCoverageFell": False})
    for day in range(30):
        story.tell(fraud(story.random, 40_000, fall=2.0 * (day > 18)), DAY, labelled=int(day <= 18))
    assert "This is an estimate" in story.incidents("EstimatedQualityFell")[0].summary
    assert not story.pages


def test_a_model_that_logs_only_decisions_pages_when_it_stops_flagging():
    story = Story(horizon="45d", settle="45d")
    for rate in [0.008] * 8 + [0, 0]:
        flags = story.random.random(12_000) < rate
        story.tell(Table(score=np.full(12_000, np.nan), decision=flags.astype(np.int8)), labelled=0)
    assert [(page.name, page.ended) for page in story.pages] == [("OutputBroken", None)]


def test_a_forecast_that_is_rightly_zero_at_night_never_pages():
    story = Story(task="regression", horizon="45d", settle="45d")
    for half in range(8):
        story.tell(deliveries(story.random, 4000, season=half % 2), 12 * HOUR, labelled=0)
    assert not story.pages


def test_an_hour_in_which_only_a_dominant_class_comes_is_no_break():
    story = Story(seed=1, task="multiclass", horizon="45d", settle="45d")
    for _ in range(12):
        rows = intents(story.random, 6000)
        story.tell(Table(rows, prediction=1 + (story.random.random(6000) < 0.018).astype(np.uint16)), labelled=0)
    assert not story.pages


def test_a_less_broken_day_neither_ends_the_alert_nor_is_learned():
    story = waiting_for_labels(12)
    for factor in [8, 8, 8, 4, 8, 8, 8]:
        rows = fraud(story.random)
        story.tell(Table(rows, score=rows["score"] / factor), labelled=0)
    assert (story.pages[-1].name, story.pages[-1].ended) == ("OutputBroken", None) and len(story.pages) == 1
    for _ in range(2):
        story.tell(fraud(story.random), labelled=0)
    assert story.pages[0].ending == "resolved"


def test_a_weekly_rhythm_is_no_drift():
    story = Story(horizon="45d", settle="45d", every=7 * DAY)
    for day in range(70):
        story.tell(fraud(story.random, 3000, shift=1.5 * (day % 7 > 4)), labelled=0)
    assert not story.incidents()
