"""What retraining would gain, on models for which that is known."""

import math
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from scorewatch.columns import Table
from scorewatch.tasks.binary.reading import sigmoid
from tests.review.weeks import QUICK, reviewed
from tests.stories import Story

SIZE = 200
FEATURES = ["distance", "rain", "noise", "zone"]


def features(random):
    numbers = {name: random.normal(size=SIZE) for name in FEATURES[:3]}
    return numbers | {"zone": random.choice(["north", "south", "east"], SIZE)}


def tell(story, rows, served):
    story.tell(rows, features=served | {"zone": pa.array(served["zone"])})


def trips(missed, **settings):
    """A model that has lacked `missed` from its first day, so that no metric of it ever falls."""
    story = Story(task="regression", features=FEATURES, **QUICK | settings)
    for _ in range(24):
        served = features(story.random)
        prediction = 30 + 5 * served["distance"]
        actual = prediction + missed(served) + story.random.normal(size=SIZE)
        tell(story, Table(prediction=prediction, value=actual), served)
    return reviewed(story)


def test_a_stale_model_is_retrained_though_nothing_fell_and_the_feature_is_named():
    found = trips(lambda served: served["rain"])
    best = 1 - 1 / math.sqrt(2)  # of the absolute error, were the missed half of its variance learned exactly

    assert found.verdict == "retrain"
    assert found.gain.retraining.value == pytest.approx(best, abs=0.05)
    assert found.gain.features == ["rain"]
    assert found.gain.recalibration < 0.02
    assert "Retraining should cut the error by about" in found.reason


def test_a_category_can_carry_the_gain():
    assert trips(lambda served: 2.0 * (served["zone"] == "south")).gain.features == ["zone"]


def test_a_gain_that_a_map_of_the_output_gives_too_calls_for_recalibration():
    found = trips(lambda served: 2.0)
    assert found.verdict == "recalibrate"
    assert found.gain.recalibration == pytest.approx(found.gain.retraining.value, abs=0.03)


def test_a_model_that_misses_nothing_is_kept():
    found = trips(lambda served: 0.0)
    assert found.verdict == "keep"
    assert "shows no sure gain" in found.reason


def test_the_margin_is_a_setting():
    assert trips(lambda served: served["rain"], review={"retrain": 0.5}).verdict == "keep"


def test_a_classifier_gains_in_brier_score():
    story = Story(features=FEATURES, **QUICK)
    for _ in range(24):
        served = features(story.random)
        label = story.random.random(SIZE) < sigmoid(served["distance"] + 2 * served["rain"])
        tell(story, Table(score=sigmoid(0.6 * served["distance"]), value=label.astype(float)), served)
    found = reviewed(story)
    assert (found.verdict, found.gain.features) == ("retrain", ["rain"])


def test_days_of_a_feature_that_was_broken_and_mended_pass_for_no_gain():
    story = Story(task="regression", features=FEATURES, **QUICK)
    for day in range(48):
        served = features(story.random)
        actual = 30 + 5 * served["distance"] + story.random.normal(size=SIZE)
        if 28 <= day < 37:
            served["distance"] = np.full(SIZE, 4.0)
        tell(story, Table(prediction=30 + 5 * served["distance"], value=actual), served)
    found = reviewed(story)
    assert [page.feature for page in story.pages] == ["distance"]
    assert found.verdict == "keep"


def test_one_bad_week_that_teaches_nothing_waits_and_a_second_does_not():
    story = Story(task="regression", features=FEATURES, **QUICK | {"default_rules": False})
    verdicts = []
    for spread, days in (1, 24), (2, 7), (2, 7):
        for _ in range(days):
            served = features(story.random)
            prediction = 30 + 5 * served["distance"]
            tell(story, Table(prediction=prediction, value=story.random.normal(prediction, spread)), served)
        verdicts.append(reviewed(story).verdict)
    assert verdicts == ["keep", "too early to tell", "retrain"]


def test_scikit_learn_is_imported_only_for_a_fit():
    code = "import sys, scorewatch.api, scorewatch.runtime.service; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
