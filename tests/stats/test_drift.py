"""What is said before labels arrive."""

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from sklearn.isotonic import IsotonicRegression

from benchmarks.populations import classifier, read
from scorewatch.stats.calibration import isotonic
from scorewatch.stats.drift import OutputProfile
from scorewatch.tasks.binary.task import Binary
from tests.stats.cases import CASES, Pane

BINARY = Binary().catalogue


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_output_has_not_drifted_from_itself(case):
    pane = Pane(case.settings, case.rows(0, 200, True))
    reading = pane.catalogue.read([pane.accumulator])
    assert OutputProfile.of(reading).drift(reading)[:2] == (0, 0)


def test_drift_compares_shares_in_the_usual_deciles():
    rng = np.random.default_rng(0)
    usual, now = classifier(rng, 5000, 0.1, 1.5), classifier(rng, 5000, 0.2, 1.5)
    edges = np.quantile(usual["score"], np.arange(1, 10) / 10)
    shares = np.bincount(edges.searchsorted(now["score"])) / now.size
    drift = OutputProfile.of(read(BINARY, usual)).drift(read(BINARY, now))
    assert drift.psi == pytest.approx(((shares - 0.1) * np.log(shares / 0.1)).sum(), rel=0.01)
    assert drift.jensen_shannon == pytest.approx(jensenshannon(shares, np.full(10, 0.1), base=2), rel=0.01)


def test_isotonic_steps_equal_scikit_learn():
    rows = classifier(np.random.default_rng(0), 2000, 0.2, 1.5)
    scores, rates = isotonic(*read(BINARY, rows).histogram)
    assert rates == pytest.approx(IsotonicRegression().fit(rows["score"], rows["value"]).predict(scores))


def test_estimates_from_scores_alone_are_close_to_the_metrics_once_labelled():
    rng = np.random.default_rng(0)
    usual, now = (read(BINARY, classifier(rng, 100_000, 0.1, 2.0)) for _ in range(2))
    estimates = now.estimated(isotonic(*usual.histogram))
    keys = "pr_auc", "roc_auc", "precision", "recall", "prevalence"
    assert estimates == {key: pytest.approx(BINARY[key].of(now).value, abs=0.02) for key in keys}
