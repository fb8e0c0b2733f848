import numpy as np
import pytest
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

from scorewatch.demo.models import DAYS, eta, fraud


@pytest.mark.parametrize(("day", "pr_auc"), [(0, 0.58), (DAYS - 46, 0.58), (DAYS - 4, 0.44), (DAYS, 0.44)])
def test_fraud_pr_auc_slides_over_six_weeks_while_roc_auc_hides_it(day, pr_auc):
    predictions, outcomes = fraud(np.random.default_rng(day), np.full(2_000_000, day))
    labels = np.isin(predictions["row"], outcomes["row"])

    assert average_precision_score(labels, predictions["score"]) == pytest.approx(pr_auc, abs=0.015)
    assert roc_auc_score(labels, predictions["score"]) == pytest.approx(0.97, abs=0.006)


def test_eta_r2_goes_negative_with_the_new_version():
    predictions, outcomes = eta(np.random.default_rng(0), np.linspace(DAYS - 7, DAYS, 20_000))
    usable = outcomes["actual"] != "n/a"

    def r2(version):
        rows = usable & (predictions["version"] == version)
        return r2_score(outcomes["actual"][rows].astype(float), predictions["prediction"][rows])

    assert r2("v41") > 0.8
    assert r2("v42") < -0.5
