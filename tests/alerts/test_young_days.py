"""Labels that take weeks: young days against older ones at equal label age."""

import numpy as np
import pytest

from scorewatch.columns import Table
from scorewatch.snapshot import WindowResults
from scorewatch.time import DAY
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE
from tests.stories import COLLAPSE, MODELS, START, Story, chargebacks

SLOW = {"horizon": "45d", "settle": None, "default_label": 0}


def told(days, seed=0, every=0, **settings):
    story = Story(seed, every, **SLOW | settings)
    for rows in days:
        version = rows.pop("version", "v1")
        story.tell(chargebacks(story.random, **rows), version=version)
    story.catch_up()
    return story


def days(count, **options):
    return [dict(options) for _ in range(count)]


def test_a_collapse_pages_in_a_week_whether_stepped_through_or_read_as_a_backlog():
    stepped, backlog = (told(days(55) + days(12, lost=COLLAPSE), every=every).pages for every in (0, 99 * DAY))
    assert [(page.name, page.ended) for page in stepped] == [("QualityFell", None)]
    assert 55 * DAY < stepped[0].started - START <= 63 * DAY and "heading for" in stepped[0].summary
    assert [page.started for page in backlog] == [stepped[0].started]


def test_it_guards_from_the_second_week():
    (page,) = told(days(10) + days(14, lost=COLLAPSE)).pages
    assert page.started < START + 24 * DAY


def test_a_fall_that_is_mended_ends_and_does_not_page_again_on_settling():
    story = told(days(50) + days(10, lost=COLLAPSE) + days(50), every=7 * DAY)
    assert [page.ending for page in story.pages] == ["resolved"]
    assert story.pages[0].ended < START + 75 * DAY


def test_slower_labels_are_reported_as_that():
    story = told(days(60) + days(25, slower=1.7), every=7 * DAY)
    assert [incident.name for incident in story.incidents()] == ["LabelsSlow"]


def test_a_version_that_was_rolled_back_is_reported_without_a_page():
    story = told(days(50) + days(2, lost=COLLAPSE, version="v2") + days(25), every=5 * DAY)
    assert [(i.name, i.severity, i.scope.version, i.ending) for i in story.incidents()] == [
        ("VersionWasWorse", "warning", "v2", "resolved")
    ]


def test_a_rule_may_choose_the_projected_view():
    rule = {"name": "Low", "metric": "pr_auc", "window": "14d", "view": "projected", "below": 0.4}
    story = told(days(50) + days(16, lost=COLLAPSE), every=7 * DAY, default_rules=False, alerts=[rule])
    (incident,) = story.incidents()
    assert incident.started > START + 55 * DAY and "heading for" in incident.summary


def slow_rows(story, fall):
    """Each task's labels take longer where the model is more wrong, so the first to come flatter it."""
    random = story.random
    task = story.config.task.name
    if task == "binary":
        rows = MODELS[task](random, 3000, fall, 0.03)
        wrong = np.abs(rows["value"] - rows["score"]) > 0.5
    else:
        rows = MODELS[task](random, 400, fall)
        wrong = rows["judged"].lengths == 0 if task == "ranking" else np.abs(rows["prediction"] - rows["value"]) > 0.5
    return Table(rows, delay=(random.lognormal(np.log(2 + 2 * wrong), 0.5).clip(max=11) * DAY).astype(np.int64))


@pytest.mark.parametrize(("task", "default"), [*((task, None) for task in MODELS), ("binary", 0), ("ranking", 0)])
def test_projected_intervals_hold_the_final_value_and_provisional_values_do_not(task, default):
    story = Story(task=task, horizon="12d", settle=None, default_label=default, default_rules=False)
    results = WindowResults(story.engine)
    projected = []
    for day in range(110):
        story.tell(slow_rows(story, fall=float(day >= 65)))
        if 35 <= day < 98:
            results.refresh_projected()
            found = {r.window: r for r in results.values if r.scope == WHOLE}[7 * DAY]
            projected.append((Period(story.now - 7 * DAY, story.now), found.metrics, found.early["labels_in"]))
    lead = story.history.leads[0]
    finals = [lead.of(story.history.read(WHOLE, period)).value for period, _, _ in projected]
    estimates = [metrics[lead.key] for _, metrics, _ in projected]
    assert np.mean([e.lower <= final <= e.upper for e, final in zip(estimates, finals, strict=True)]) >= 0.9
    assert np.median([(e.upper - e.lower) / e.value for e in estimates]) < 0.5
    assert 0.35 < np.median([share for _, _, share in projected]) < 0.75
