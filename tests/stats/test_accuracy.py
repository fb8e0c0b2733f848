"""Quick versions of what `python -m benchmarks.accuracy` measures."""

import numpy as np
import pytest

from benchmarks.accuracy import CLASS_SHAPES, SCENARIOS, binning_errors, coverage, with_weighted_negatives
from benchmarks.populations import SCORE_SHAPES
from scorewatch.tasks.binary.task import Binary
from scorewatch.tasks.multiclass.task import Multiclass

BOUNDS = [0.0002, 0.001] * 2


@pytest.mark.parametrize("shape", SCORE_SHAPES)
def test_binned_aucs_are_close_to_exact(shape):
    scale, draw = SCORE_SHAPES[shape]
    rows = draw(np.random.default_rng(0), 100_000)
    for each in (rows, with_weighted_negatives(rows)):
        assert (binning_errors(Binary(score_scale=scale), each) < BOUNDS).all()


def test_binned_macro_aucs_are_close_to_exact():
    rows = CLASS_SHAPES["20 classes"](np.random.default_rng(0), 10_000)
    assert (binning_errors(Multiclass(), rows) < BOUNDS).all()


@pytest.mark.parametrize("name", ["2%, 1 negative in 10", "balanced", "5 × 100 rows", "normal", "graded"])
def test_intervals_cover(name):
    """So few trials put a true 93% as low as 87%, so this catches only an interval that is plainly wrong."""
    scenario = next(scenario for scenario in SCENARIOS if scenario.name == name)
    covered = coverage(scenario._replace(size=scenario.size // 5), trials=150)
    assert {key: share for key, share in covered.items() if share < 0.87} == {}
