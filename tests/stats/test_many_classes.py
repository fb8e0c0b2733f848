"""A thousand classes."""

import numpy as np
import pytest
from sklearn import metrics as sk

from benchmarks.populations import multiclass, read
from scorewatch.columns import Ragged, Table
from scorewatch.tasks.multiclass.task import Multiclass

CATALOGUE = Multiclass().catalogue


def _rows(label, predicted):
    size, codes = len(label), predicted.astype(np.uint16)
    confidence, one_each = np.random.default_rng(0).uniform(0.1, 1, size), np.arange(size + 1)
    rows = Table(value=label.astype(float), prediction=codes, top=codes, confidence=confidence)
    rows |= {"classes": Ragged(one_each, codes), "probabilities": Ragged(one_each, confidence)}
    return Table(rows, weight=np.ones(size), censored=np.zeros(size), delay=np.zeros(size, int))


def test_memory_grows_with_the_classes_and_not_their_square():
    def size(classes):
        a_fifth_of_all_pairs = _rows(*np.random.default_rng(0).integers(1, classes + 1, (2, classes**2 // 5)))
        accumulator = read(CATALOGUE, a_fifth_of_all_pairs).accumulator
        tables = map(accumulator.table, accumulator.layouts)
        return sum(table.keys.nbytes + table.values.nbytes for table in tables)

    assert size(1000) < 4 * size(250)  # the square would be 16 times


def test_metrics_stay_exact_for_classes_whose_errors_are_pooled():
    rng = np.random.default_rng(0)
    label = rng.integers(1, 1001, 20_000)
    predicted = np.where(rng.random(len(label)) < 0.6, label, rng.integers(1, 1001, len(label)))
    found = CATALOGUE.estimates(read(CATALOGUE, _rows(label, predicted)))
    assert found["macro_f1"].value == pytest.approx(sk.f1_score(label, predicted, average="macro"))
    assert found["mcc"].value == pytest.approx(sk.matthews_corrcoef(label, predicted))
    assert found["macro_f1"].lower < found["macro_f1"].value < found["macro_f1"].upper


def test_macro_f1_of_a_thin_window_is_not_taken_for_a_fall():
    rng, macro_f1 = np.random.default_rng(0), CATALOGUE["macro_f1"]
    population = multiclass(rng, 30_000, np.ones(77), separation=4.0, top=1)
    truth = macro_f1.of(read(CATALOGUE, population)).value
    thin = [macro_f1.of(read(CATALOGUE, population.take(slice(at, at + 100)))) for at in range(0, 10_000, 100)]
    assert np.mean([each.value for each in thin]) < truth - 0.02
    assert max((truth - each.value) / each.variance**0.5 for each in thin) < 3.5
