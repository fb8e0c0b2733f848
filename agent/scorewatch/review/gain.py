"""How much retraining would gain: a small model is fitted to the errors of some rows, and tested on later ones.

Each of the last four weeks is tested with a model that was fitted to the rows before it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.features.codes import FIRST_TEXT, MISSING, numbers_of
from scorewatch.features.slices import bearing
from scorewatch.review.document import Gain
from scorewatch.review.gain_rows import FIT_ROWS, TESTS, Fitting
from scorewatch.stats.intervals import Estimate, normal
from scorewatch.tasks.protocol import Residuals
from scorewatch.time import DAY

_TEST_DAYS = 7
_LEAST_FIT_ROWS = 200
_LEAST_TEST_ROWS = 60  # a test takes more days to have as many
_LEAST_DAYS = 7  # for an interval that goes by whole days
_ROWS_A_DAY_COUNTS_AS = 5  # in the width of the interval's t distribution
_CATEGORIES = 30  # the commonest are told apart
_BANDS = 63  # of a number
_MOST_FEATURES = 100  # those that bear most on the errors
_FEATURES_TRIED = 6
_FEATURES_NAMED = 3
_NAMED_SHARE = 0.2  # of what the first feature carries
_OUTLIERS = 0.03  # of errors at each end

Corrector = Callable[[Array], Array]  # from rows of inputs to the corrections of the model's outputs


class _Test(NamedTuple):
    """The places of rows."""

    fitted: Array
    tested: Array


class _Inputs(NamedTuple):
    numbers: Array
    is_category: Array  # for each column


def gain_of(problem: Fitting) -> Gain | None:
    """None from too few rows."""
    tests = _tests(problem.rows.days)
    if not tests:
        return None
    import sklearn.ensemble  # noqa: F401  It takes a second, and must be loaded before its threads can be limited
    from threadpoolctl import threadpool_limits

    # Threads gain nothing on so few rows, and on a busy machine they mostly wait for each other.
    with threadpool_limits(1, "openmp"):
        return _tried(_with_fewer_features(problem, tests[-1].fitted), tests)


def _tried(problem: Fitting, tests: list[_Test]) -> Gain | None:
    rows = problem.rows
    residuals = problem.residuals
    tested = np.concatenate([test.tested for test in tests])
    before = rows.weights[tested] * _losses(residuals, tested, 0.0)
    if not before.any():
        return None

    def trial(inputs: _Inputs) -> tuple[Estimate, Corrector]:
        """The share of the loss that is saved, and the latest fit."""
        fits = [_fit(inputs, residuals, rows.weights, test.fitted) for test in tests]
        corrections = [fit(inputs.numbers[test.tested]) for fit, test in zip(fits, tests, strict=True)]
        after = rows.weights[tested] * _losses(residuals, tested, np.concatenate(corrections))
        return _saved(before, after, rows.days[tested]), fits[0]

    inputs = _inputs(rows.codes, residuals.outputs)
    retraining, latest_fit = trial(inputs)
    gain = Gain(retraining)
    if not gain.is_sure:
        return gain
    recalibration, _ = trial(_inputs(rows.codes[:, :0], residuals.outputs))
    return Gain(retraining, recalibration.value, _carrying(problem, inputs, latest_fit, tests[0].tested))


def _tests(days: Array) -> list[_Test]:
    """The latest first."""
    tests: list[_Test] = []
    end = len(days)
    while len(tests) < TESTS and end >= _LEAST_FIT_ROWS + _LEAST_TEST_ROWS:
        first_day = min(days[end - 1] - (_TEST_DAYS - 1) * DAY, days[end - _LEAST_TEST_ROWS])
        start = int(days.searchsorted(first_day))
        if start < _LEAST_FIT_ROWS:
            break
        tests.append(_Test(np.arange(max(start - FIT_ROWS, 0), start), np.arange(start, end)))
        end = start
    return tests


def _with_fewer_features(problem: Fitting, untested: Array) -> Fitting:
    rows, residuals, names, known = problem
    if len(names) <= _MOST_FEATURES:
        return problem
    shares = bearing(rows.where(untested), names, known, residuals.errors[untested, 0])
    kept = np.argsort(-shares)[:_MOST_FEATURES].tolist()
    return Fitting(rows._replace(codes=rows.codes[:, kept]), residuals, [names[column] for column in kept], known)


def _inputs(codes: Array, outputs: Array) -> _Inputs:
    """A column for each feature, and then for each of the model's outputs."""
    numbers = numbers_of(codes)
    is_text = (codes >= FIRST_TEXT).mean(axis=0) > 0.5 * (codes != MISSING).mean(axis=0)
    for column in np.flatnonzero(is_text).tolist():
        _, places, counts = np.unique(codes[:, column], return_inverse=True, return_counts=True)
        ranks = np.argsort(-counts, kind="stable").argsort()
        numbers[:, column] = np.minimum(ranks[places], _CATEGORIES)
    numbers = np.column_stack((numbers, outputs))
    is_category = np.append(is_text, np.zeros(outputs.shape[1], bool))
    for column in np.flatnonzero(~is_category).tolist():
        numbers[:, column] = _bands(numbers[:, column])
    return _Inputs(numbers, is_category)


def _bands(values: Array) -> Array:
    """Each value's band among about equally full ones. Left to scikit-learn, this takes most of every weighted fit."""
    present = np.sort(values[~np.isnan(values)])
    edges = np.unique(present)
    if len(edges) > _BANDS:
        edges = present[np.arange(1, _BANDS) * len(present) // _BANDS]
    return np.where(np.isnan(values), np.nan, edges.searchsorted(values))


def _fit(inputs: _Inputs, residuals: Residuals, weights: Array, chosen: Array) -> Corrector:
    from sklearn.ensemble import HistGradientBoostingRegressor

    usable = ~np.isnan(inputs.numbers[chosen]).all(axis=0)
    numbers = inputs.numbers[chosen][:, usable]
    weights = weights[chosen]
    relative_weights = weights / weights.mean() if np.ptp(weights) else None
    models = []
    for errors in residuals.errors[chosen].T:
        if residuals.absolute:  # clipped squares are fitted much as absolute errors would be, in far less time
            errors = errors.clip(*np.quantile(errors, (_OUTLIERS, 1 - _OUTLIERS)))
        model = HistGradientBoostingRegressor(
            max_iter=25,
            learning_rate=0.15,
            max_leaf_nodes=12,
            min_samples_leaf=30,
            max_features=0.5,  # so that no one feature that drifts with time takes every split
            max_bins=_BANDS,
            categorical_features=inputs.is_category[usable],
            early_stopping=False,
            random_state=0,
        )
        models.append(model.fit(numbers, errors, relative_weights))
    return lambda rows: np.column_stack([model.predict(rows[:, usable]) for model in models])


def _losses(residuals: Residuals, chosen: Array, corrections: Array | float) -> Array:
    errors = residuals.errors[chosen]
    if residuals.absolute:
        return np.asarray(np.abs(errors - corrections).sum(axis=1))
    outputs = residuals.outputs[chosen]
    truth = outputs + errors
    corrected = (outputs + corrections).clip(0, 1)
    return np.asarray(((truth - corrected) ** 2).sum(axis=1))


def _saved(before: Array, after: Array, days: Array) -> Estimate:
    """The interval goes by whole days where there are enough, since the rows of a day err together."""
    distinct, groups = np.unique(days, return_inverse=True)
    if len(distinct) < _LEAST_DAYS:
        groups = groups * 4 + np.arange(len(groups)) % 4
    old = np.bincount(groups, before)
    new = np.bincount(groups, after)
    ratio = float(new.sum() / old.sum())
    variance = float(((new - ratio * old) ** 2).sum() / old.sum() ** 2) * len(old) / (len(old) - 1)
    return normal(1 - ratio, variance, _ROWS_A_DAY_COUNTS_AS * len(old))


def _carrying(problem: Fitting, inputs: _Inputs, fit: Corrector, tested: Array) -> list[str]:
    """The features that take most of the gain with them when their values are shuffled."""
    rows = problem.rows.where(tested)
    numbers = inputs.numbers[tested]
    shuffled = np.random.default_rng(0).permutation(rows.size)

    def loss(of: Array) -> float:
        return float(rows.weights @ _losses(problem.residuals, tested, fit(of)))

    shares = bearing(rows, problem.names, problem.known, fit(numbers)[:, 0])
    unshuffled = loss(numbers)
    lost = {}
    for column in np.argsort(-shares)[:_FEATURES_TRIED].tolist():
        mixed = numbers.copy()
        mixed[:, column] = numbers[shuffled, column]
        lost[problem.names[column]] = loss(mixed) - unshuffled
    least = _NAMED_SHARE * max([0.0, *lost.values()])
    return [name for name in sorted(lost, key=lambda name: -lost[name]) if lost[name] > least][:_FEATURES_NAMED]
