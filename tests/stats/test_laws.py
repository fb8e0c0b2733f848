"""Laws that hold for every metric to the last bit, intervals included."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.accuracy import CLASS_SHAPES
from benchmarks.populations import SCORE_SHAPES, read
from scorewatch.state.encoding import pack_pane, unpack_pane
from scorewatch.tasks.binary.task import Binary
from scorewatch.tasks.multiclass.task import Multiclass
from tests.stats.cases import CASES, Pane

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
samples = given(seed=st.integers(0, 10**6), count=st.sampled_from([60, 1, 2, 3, 7, 20]), weighted=st.booleans())
quickly = settings(max_examples=10, deadline=None, derandomize=True, database=None)


@every_case
@quickly
@samples
def test_order_and_batching_do_not_matter(case, seed, count, weighted):
    rows = case.rows(seed, count, weighted)
    shuffled, pane = random.Random(seed).sample(rows, len(rows)), Pane(case.settings)
    for part in (shuffled[:1], shuffled[1:5], shuffled[5:]):
        pane.serve(part)
        pane.label(part[::-1])
    assert pane.estimates() == Pane(case.settings, rows).estimates()


@every_case
@quickly
@samples
def test_merging_equals_concatenating(case, seed, count, weighted):
    first, second = case.rows(seed, count, weighted), case.rows(seed + 1, 5, False)
    merged = Pane(case.settings, first).estimates(Pane(case.settings), Pane(case.settings, second))
    assert merged == Pane(case.settings, first + second).estimates()


def _saved_and_loaded(pane):
    pane.accumulator = unpack_pane(pack_pane(pane.accumulator), pane.accumulator.layouts)
    return pane


@every_case
@quickly
@samples
def test_a_correction_after_save_and_load_equals_never_having_seen_the_old_label(case, seed, count, weighted):
    rows, rng = case.rows(seed, count, weighted), random.Random(seed)
    wrong = [row | {"outcome": case.draw(rng)["outcome"], "delay": 5} for row in rows]
    if case.settings.name == "regression":
        wrong[0]["outcome"], wrong[-1]["outcome"] = {"actual": -1e29}, {"actual": 1e12}
    pane = _saved_and_loaded(Pane(case.settings, wrong))
    pane.label(wrong, sign=-1.0)
    pane.label(rows)
    assert pane.estimates() == Pane(case.settings, rows).estimates()


@every_case
@pytest.mark.parametrize("count", [0, 100])
@pytest.mark.parametrize("weighted", [False, True])
def test_save_and_load_round_trips(case, count, weighted):
    pane = Pane(case.settings, case.rows(0, count, weighted))
    before = pane.estimates()
    assert _saved_and_loaded(pane).estimates() == before


@every_case
def test_empty_input_has_counts_and_nothing_else(case):
    assert {key: each.value for key, each in Pane(case.settings).estimates().items()} == {
        "samples": 0,
        "predictions": 0,
    }


@every_case
@quickly
@samples
def test_intervals_hold_their_value_and_stay_in_range(case, seed, count, weighted):
    pane = Pane(case.settings, case.rows(seed, count, weighted))
    for key, (value, lower, upper, variance) in pane.estimates().items():
        metric = pane.catalogue[key]
        assert metric.range[0] <= value <= metric.range[1], key
        if lower is None:  # the spread of a mean takes a few rows to tell
            assert not metric.has_interval or count < 60, key
        else:
            assert metric.has_interval and metric.range[0] <= lower <= value <= upper <= metric.range[1], key
            assert variance >= 0, key


@every_case
def test_the_unit_of_weights_changes_no_ratio_or_interval(case):
    rows = case.rows(0, 100, True)
    small, large = (Pane(case.settings, [r | {"weight": r["weight"] * unit} for r in rows]) for unit in (2**-10, 2**10))
    found, wanted = small.estimates(), large.estimates()
    for key in wanted.keys() - {"precision_at_capacity"}:
        if small.catalogue[key].has_interval:
            assert found[key][:3] == pytest.approx(wanted[key][:3], rel=1e-6), key


@pytest.mark.parametrize("shape", [*SCORE_SHAPES, "3 classes"])
def test_merging_equals_concatenating_once_histograms_have_coarsened(shape):
    scale, draw = SCORE_SHAPES.get(shape) or ("probability", CLASS_SHAPES[shape])
    catalogue = (Binary(score_scale=scale) if shape in SCORE_SHAPES else Multiclass()).catalogue
    rows = draw(np.random.default_rng(0), 12_000)
    whole, merged = (catalogue.estimates(read(catalogue, rows, True, panes)) for panes in (1, 3))
    assert merged == whole


def test_a_flawless_few_rows_are_not_taken_as_certain():
    rows = [{"score": 0.1 + 0.8 * (n % 2), "outcome": {"label": n % 2}} for n in range(20)]
    pane = Pane(CASES["probabilities"].settings, [row | {"weight": 1.0, "censored": False, "delay": 1} for row in rows])
    estimates = pane.estimates()
    for key in ("pr_auc", "roc_auc", "accuracy", "balanced_accuracy", "f1", "fbeta", "mcc", "recall_at_precision"):
        assert estimates[key].value == pytest.approx(1) and estimates[key].lower < 0.9, key
    assert estimates["cost"].value == 0 < estimates["cost"].upper
