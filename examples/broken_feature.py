"""Trains a scikit-learn model, breaks one of its features in serving, and lets scorewatch find it.

Run: pip install . pandas && python examples/broken_feature.py [REPORT.html]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import scorewatch

FEATURES = ["income", "debt_ratio", "late_payments"]
START = pd.Timestamp("2026-01-05", tz="UTC")
BROKEN_FROM = pd.Timestamp("2026-02-12", tz="UTC")
random = np.random.default_rng(0)


def loans(count):
    """Made-up applicants, and whether each missed the first payment."""
    table = pd.DataFrame(
        {
            "income": random.lognormal(10.7, 0.4, count),
            "debt_ratio": random.beta(2, 5, count),
            "late_payments": random.poisson(0.6, count),
        }
    )
    log_odds = -2.5 + 7 * table["debt_ratio"] + 0.5 * table["late_payments"] - table["income"] / 30_000
    table["label"] = random.random(count) < 1 / (1 + np.exp(-log_odds))
    return table


training = loans(10_000)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(training[FEATURES], training["label"])

# Six weeks of serving. In the last days, an upstream service gives the ratio as a percentage.
served = loans(42_000)
served["id"] = served.index
served["ts"] = START + pd.to_timedelta(served.index / 1000, unit="D")
served.loc[served["ts"] >= BROKEN_FROM, "debt_ratio"] *= 100
served["score"] = model.predict_proba(served[FEATURES])[:, 1]

predictions = served[["id", "ts", "score", *FEATURES]]
outcomes = served[["id", "label"]].assign(ts=served["ts"] + pd.Timedelta(hours=6))

result = scorewatch.replay(predictions, outcomes, task="binary", horizon="1d", features=FEATURES)

print(result.alerts.to_pandas()[["name", "severity", "started", "feature"]].to_string(index=False))
print(f"\nVerdict: {result.verdict}. {result.reason}")
if len(sys.argv) > 1:
    Path(sys.argv[1]).write_text(result.to_html(), encoding="utf-8")
