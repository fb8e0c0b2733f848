"""The slice behind a fall. `benchmarks/features.py` measures the same over many seeds."""

import numpy as np
import pytest

from benchmarks.features import FALLS, fall_named, slice_after
from scorewatch.columns import Table
from scorewatch.time import DAY
from tests.features.inputs import draw
from tests.stories import Story


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("change", FALLS)
def test_among_50_features_the_planted_slice_is_named_and_no_other(change, task):
    assert fall_named(slice_after(change, task, seed=0)) == FALLS[change]


def test_a_slice_that_had_no_positive_by_luck_is_not_named():
    assert [slice_after("no fall", "binary", seed, rows_a_day=200) for seed in (83, 95, 98)] == [None] * 3


def test_a_quality_page_names_the_slice():
    story = Story(task="regression", features="*", reference_days=14)
    for days, factor in (21, 1.0), (9, 4.0):
        features = draw(story.random, days * 400)
        errors = story.random.normal(size=days * 400) * np.where(features["country"] == "us", factor, 1.0)
        story.tell(Table(prediction=features["age"], value=features["age"] + errors), days * DAY, features=features)
    (page,) = story.pages
    assert page.name == "QualityFell"
    assert "The relation has changed for `country` = us" in " ".join(page.details)
