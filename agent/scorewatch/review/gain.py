"""How much retraining would gain: a small model is fitted to the errors of some rows, and tested on later ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.features.codes import FIRST_TEXT, MISSING, numbers_of
from scorewatch.features.known import Known
from scorewatch.features.sample import Rows
from scorewatch.features.slices import bearing
from scorewatch.review.document import Gain
from scorewatch.stats.intervals import Estimate, normal
from scorewatch.tasks.protocol import Residuals
from scorewatch.time import DAY

FIT_ROWS = 6000
TEST_ROWS = 1500  # or 14 days, if those hold fewer. There are two tests, one after the other
_TEST_DAYS = 14
_LEAST_FIT_ROWS = 200
_LEAST_TEST_ROWS = 60
_CATEGORIES = 30
_FEATURES_TRIED = 6
_FEATURES_NAMED = 3
_MOST_FEATURES = 100  # those that bear most on the errors


class Fitting(NamedTuple):
    """All that a fit needs, so that it can run in any thread."""

    rows: Rows
    residuals: Residuals
    names: list[str]
    known: Known


def _inputs(codes: Array) -> tuple[Array, Array]:
    """A column of numbers for each feature, and which of them number categories."""
    inputs = numbers_of(codes)
    is_text = (codes >= FIRST_TEXT).mean(axis=0) > 0.5 * (codes != MISSING).mean(axis=0)
    for column in np.flatnonzero(is_text).tolist():
        _, places, counts = np.unique(codes[:, column], return_inverse=True, return_counts=True)
        ranks = np.argsort(-counts, kind="stable").argsort()
        inputs[:, column] = np.minimum(ranks[places], _CATEGORIES)
    return inputs, is_text


def _fit(
    inputs: Array, is_text: Array, residuals: Residuals, weights: Array, chosen: Array
) -> Callable[[Array], Array]:
    """Returns what gives the corrections to the model's outputs."""
    from sklearn.ensemble import HistGradientBoostingRegressor  # which takes a second to import

    usable = ~np.isnan(inputs[chosen]).all(axis=0)
    own = weights[chosen]
    trees = [
        HistGradientBoostingRegressor(
            max_iter=25,
            learning_rate=0.15,
            max_leaf_nodes=12,
            min_samples_leaf=30,
            max_bins=63,
            categorical_features=is_text[usable],
            early_stopping=False,
            random_state=0,
        ).fit(
            inputs[chosen][:, usable], _clipped(errors, residuals.absolute), own / own.mean() if np.ptp(own) else None
        )
        for errors in residuals.errors[chosen].T
    ]
    return lambda rows: np.column_stack([each.predict(rows[:, usable]) for each in trees])


def _clipped(errors: Array, absolute: bool) -> Array:
    """So that squares are fitted much as absolute errors would be, at a fraction of the time."""
    return np.asarray(errors.clip(*np.quantile(errors, (0.03, 0.97)))) if absolute else errors


def _losses(residuals: Residuals, chosen: Array, corrections: Array | float) -> Array:
    errors = residuals.errors[chosen]
    if residuals.absolute:
        return np.asarray(np.abs(errors - corrections).sum(axis=1))
    outputs = residuals.outputs[chosen]
    return np.asarray(((outputs + errors - (outputs + corrections).clip(0, 1)) ** 2).sum(axis=1))


def _tests(days: Array) -> list[tuple[Array, Array]]:
    """The rows to fit to and to test on, the latest test first."""
    found = []
    end = len(days)
    for _ in range(2):
        last = days[end - 1]
        first = max(days[max(end - TEST_ROWS, 0)], last - (_TEST_DAYS - 1) * DAY)
        start = int(days.searchsorted(min(first, last - DAY)))
        if start < _LEAST_FIT_ROWS or end - start < _LEAST_TEST_ROWS:
            break
        found.append((np.arange(max(start - FIT_ROWS, 0), start), np.arange(start, end)))
        end = start
    return found


def gain_of(problem: Fitting) -> Gain | None:
    """None from too few rows."""
    rows, residuals, names, known = problem
    tests = _tests(rows.days) if rows.size else []
    if not tests:
        return None
    if len(names) > _MOST_FEATURES:
        first = tests[-1][0]
        kept = np.argsort(-bearing(rows.where(first), names, known, residuals.errors[first, 0]))[:_MOST_FEATURES]
        rows = rows._replace(codes=rows.codes[:, kept])
        names = [names[column] for column in kept.tolist()]
    features, is_text = _inputs(rows.codes)
    inputs = np.column_stack((features, residuals.outputs))
    is_text = np.append(is_text, np.zeros(residuals.outputs.shape[1], bool))
    fits = [_fit(inputs, is_text, residuals, rows.weights, fit) for fit, _ in tests]
    tested = np.concatenate([test for _, test in tests])
    weights = rows.weights[tested]
    before = weights * _losses(residuals, tested, 0.0)
    if not before.any():
        return None
    corrections = np.concatenate([fit(inputs[test]) for fit, (_, test) in zip(fits, tests, strict=True)])
    estimate = _saved(before, weights * _losses(residuals, tested, corrections), rows.days[tested])
    if estimate.value < 0.03:
        return Gain(estimate, 0.0, [], len(tested))
    outputs = residuals.outputs
    mapped = [_fit(outputs, is_text[len(names) :], residuals, rows.weights, fit)(outputs[test]) for fit, test in tests]
    recalibration = 1 - float(weights @ _losses(residuals, tested, np.concatenate(mapped))) / float(before.sum())
    latest = tests[0][1]
    tried = np.argsort(-bearing(rows.where(latest), names, known, corrections[: len(latest), 0]))[:_FEATURES_TRIED]
    lost = _lost_by_shuffling(fits[0], inputs[latest], tried, residuals, latest, rows.weights[latest])
    carrying = [
        names[tried[place]] for place in np.argsort(-lost)[:_FEATURES_NAMED] if lost[place] > max(0.2 * lost.max(), 0)
    ]
    return Gain(estimate, recalibration, carrying, len(tested))


def _saved(before: Array, after: Array, days: Array) -> Estimate:
    """The interval goes by whole days where there are enough, since the rows of a day err together."""
    groups = np.unique(days, return_inverse=True)[1]
    if groups.max() < 6:
        groups = groups * 4 + np.arange(len(groups)) % 4
    old, new = (np.bincount(groups, losses) for losses in (before, after))
    ratio = float(new.sum() / old.sum())
    variance = float(((new - ratio * old) ** 2).sum()) / float(old.sum()) ** 2 * len(old) / (len(old) - 1)
    return normal(1 - ratio, variance, 5 * len(old))


def _lost_by_shuffling(
    fit: Callable[[Array], Array], inputs: Array, columns: Array, residuals: Residuals, chosen: Array, weights: Array
) -> Array:
    """For each of these features, how much of the gain goes when its values are mixed up."""
    order = np.random.default_rng(0).permutation(len(inputs))
    losses = []
    for column in None, *columns.tolist():
        mixed = inputs.copy()
        if column is not None:
            mixed[:, column] = inputs[order, column]
        losses.append(float(weights @ _losses(residuals, chosen, fit(mixed))))
    return np.asarray(np.array(losses[1:]) - losses[0])
