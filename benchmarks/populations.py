"""Simulated models with their labels, as the tables that accumulators take."""

import numpy as np

from scorewatch.columns import Ragged, Table
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.catalogue import Catalogue
from scorewatch.tasks.binary.reading import sigmoid


def read(catalogue: Catalogue, rows: Table, segment: bool = False, panes: int = 1):
    """The rows dealt out to so many panes, which are then merged as a window merges them."""
    task, settings = catalogue.reading_type, catalogue.settings
    accumulators = [Accumulator(task.layouts(segment)) for _ in range(panes)]
    for addition in (task.served(settings, rows), task.labelled(settings, rows)):
        addition.into(accumulators, np.arange(rows.size) % panes)
    return catalogue.read(accumulators, segment=segment)


def _table(value, **columns):
    size = len(value)
    common = {"weight": np.ones(size), "censored": np.zeros(size, np.uint8), "delay": np.zeros(size, np.int64)}
    return Table(value=value.astype(np.float64), **common, **columns)


def binary(score, label):
    return _table(label, score=score, decision=np.full(len(score), -1, np.int8))


def log_odds(rng, size, prevalence, separation):
    """Calibrated log-odds and labels, for classes that are normal and this many deviations apart."""
    label = rng.random(size) < prevalence
    signal = rng.normal(size=size) + separation * label
    return separation * (signal - separation / 2) + np.log(prevalence / (1 - prevalence)), label


def classifier(rng, size, prevalence, separation):
    """Somewhat overconfident, as models in production are."""
    odds, label = log_odds(rng, size, prevalence, separation)
    return binary(sigmoid(1.1 * odds + 0.3), label)


def multiclass(rng, size, shares, separation, top=None):
    """With `top`, a row logs only that many of its largest probabilities."""
    shares = np.asarray(shares) / np.sum(shares)
    label = rng.choice(len(shares), size, p=shares)
    signal = rng.normal(size=(size, len(shares)))
    signal[np.arange(size), label] += separation
    probabilities = np.exp(1.1 * separation * signal) * shares
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    order = np.argsort(-probabilities, axis=1)[:, :top]
    logged, lengths = np.take_along_axis(probabilities, order, axis=1), np.full(size, order.shape[1])
    codes = (order + 1).astype(np.uint16)
    return _table(
        label + 1,
        prediction=codes[:, 0],
        top=codes[:, 0],
        confidence=logged[:, 0],
        classes=Ragged.of(lengths, codes.ravel()),
        probabilities=Ragged.of(lengths, logged.ravel()),
    )


def regression(rng, size, noise):
    """`noise` draws the errors."""
    expected = rng.normal(100, 12, size)
    return _table(expected + noise(size), prediction=expected + 1)


def sales(rng, size):
    """A lognormal target, whose errors grow with it."""
    expected = rng.lognormal(3, 1, size)
    return _table(expected * rng.lognormal(0, 0.5, size), prediction=expected)


def ranking(rng, size, relevance, top_grade):
    """Lists of 20 items, the first of which is relevant with chance `relevance`, and later ones less often."""
    items = rng.integers(1 << 63, size=(size, 20)).astype(np.uint64)
    relevant = rng.random(items.shape) < relevance / np.arange(1, 21)
    counts = relevant.sum(axis=1)
    return _table(
        np.zeros(size),
        items=Ragged.of(np.full(size, 20), items.ravel()),
        judged=Ragged.of(counts, items[relevant]),
        grades=Ragged.of(counts, rng.integers(1, top_grade + 1, counts.sum()).astype(np.float64)),
    )


def _shaped(prevalence, separation, shape):
    def draw(rng, size):
        odds, label = log_odds(rng, size, prevalence, separation)
        return binary(shape(odds), label)

    return draw


# Each has its score scale, and a function of a generator and a number of rows.
SCORE_SHAPES = {
    "balanced": ("probability", _shaped(0.5, 1.5, sigmoid)),
    "rare positives": ("probability", _shaped(0.005, 2.7, sigmoid)),
    "all near 0": ("probability", _shaped(0.02, 1.0, lambda odds: sigmoid(odds - 8))),
    "narrow": ("probability", _shaped(0.1, 1.5, lambda odds: 0.62 + 1e-4 * odds)),
    "piled at the ends": ("probability", _shaped(0.2, 2.5, lambda odds: sigmoid(5 * odds))),
    "tied": ("probability", _shaped(0.05, 2.0, lambda odds: sigmoid(odds).round(2))),
    "partly tied": ("probability", _shaped(0.05, 2.0, lambda odds: sigmoid(odds).clip(0.01, 0.8))),
    "float32": ("probability", _shaped(0.05, 2.5, lambda odds: sigmoid(3 * odds).astype(np.float32).astype(float))),
    "logits": ("logit", _shaped(0.01, 2.5, lambda odds: odds)),
    "raw, 300 to 850": ("raw", _shaped(0.05, 1.5, lambda odds: (600 + 30 * odds).clip(300, 850))),
}


def changed(task, **keys):
    """The task with other values for those of these keys that it has."""
    own = {key: value for key, value in keys.items() if key in task.key_names()}
    return type(task).model_validate(task.model_dump(exclude_unset=True) | own)
