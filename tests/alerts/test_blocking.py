"""A model that blocks what it flags, so that those rows never get an outcome."""

import numpy as np
import pandas as pd
import pytest

import scorewatch
from scorewatch.columns import Table
from scorewatch.reference.reference import stated
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE
from tests.driving import values
from tests.stories import START, Story, fraud

BLOCKS = {"default_label": 0, "reference_days": 14}


def blocked(random, controls=0.0, **options):
    rows = fraud(random, **options)
    flagged = rows["score"] >= 0.5
    let_through = flagged & (random.random(rows.size) < controls)
    weight = np.where(let_through, 1 / (controls or 1), 1.0)
    return Table(rows, censored=(flagged & ~let_through).astype(np.uint8), weight=weight)


def metrics(story):
    return story.config.catalogue.estimates(story.history.read(WHOLE, Period(START, story.now)))


def test_what_blocking_hides_is_absent_and_a_holdout_pages_nothing():
    story = Story(**BLOCKS)
    story.engine.set_reference(stated({"pr_auc": 0.58, "recall": 0.4}, "values"))
    for _ in range(25):
        story.tell(blocked(story.random))
    found = metrics(story)
    assert not {"pr_auc", "roc_auc", "recall", "precision", "prevalence", "log_loss"} & found.keys()
    assert found["false_omission_rate"].value == pytest.approx(0.003, rel=0.1)
    assert found["block_rate"].value == pytest.approx(0.0024, rel=0.15)
    assert not story.incidents() and story.engine.rule_states()["QualityFell"] == "ok"


def test_more_positives_getting_through_pages():
    story = Story(**BLOCKS)
    for day in range(32):
        story.tell(blocked(story.random, 0.0, fall=2.5 * (day >= 20), size=40_000))
    assert [page.name for page in story.pages] == ["QualityFell"]
    assert story.pages[0].metric in ("false_omission_rate", "block_rate")


def test_a_weighted_control_group_gives_the_true_metrics():
    story = Story(**BLOCKS)
    for _ in range(25):
        story.tell(blocked(story.random, controls=0.2))
    found = metrics(story)["pr_auc"]
    assert found.lower < 0.58 < found.upper and found.upper - found.lower < 0.15
    assert metrics(story)["served_flag_rate"].value == pytest.approx(0.0024, rel=0.15)
    assert "output_mean" not in metrics(story)
    assert story.history.leads[0].key == "pr_auc" and not story.pages


def test_flagged_rows_that_lack_labels_without_being_censored_are_no_blocking():
    rows = np.arange(400)
    table = pd.DataFrame({"score": np.where(rows < 200, 0.9, 0.1), "label": rows % 2, "censored": rows < 3})
    table["label"] = table.label.where(rows >= 100)
    assert values(scorewatch.replay(table, task="binary").to_dict())["true_positives"] == 50
