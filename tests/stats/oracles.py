"""Every metric from the rows themselves: by scikit-learn, by pytrec_eval, or slowly and obviously.

Each function gives a value by metric name, and leaves out what is undefined.
"""

import math
import warnings
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest
import pytrec_eval
from scipy.special import expit
from sklearn import config_context
from sklearn import metrics as sk

from tests.stats.cases import CLASSES, top_class

# What the catalogue promises of the values that it reads from rounded numbers.
_ROUNDED = {"_absolute_error": 0.008, "_seconds": 0.032}


def _column(rows, read):
    return np.array([read(row) for row in rows])


def _weights(rows):
    return _column(rows, lambda row: row["weight"])


def _mean(rows, read):
    return np.average(_column(rows, read), weights=_weights(rows)) if rows else math.nan


def _quantile(values, share, weights=None):
    return np.quantile(values, share, weights=weights, method="inverted_cdf")


def _bins(cells, scores, hits, weights):
    """The share of weight, mean score and hit rate of each occupied bin."""
    masks = [cells == cell for cell in np.unique(cells)]
    means = [[np.average(each[mask], weights=weights[mask]) for mask in masks] for each in (scores, hits)]
    return np.array([weights[mask].sum() for mask in masks]) / weights.sum(), *np.array(means)


def _even_cells(scores):
    return np.array([sum(score >= edge / 10 for edge in range(1, 10)) for score in scores])


def _ece(cells, scores, hits, weights):
    share, predicted, observed = _bins(cells, scores, hits, weights)
    return (share * abs(predicted - observed)).sum()


def _log_loss(of_label, weights, clip):
    return np.average(-np.log(np.clip(of_label, clip, 1 - clip)), weights=weights)


def _flag(row, settings):
    return row["prediction"] if "prediction" in row else int(row["score"] >= settings.thresholds[0])


def _decisions(settings, rows, flag):
    if not rows:
        return {}
    y, flags, w = _column(rows, lambda row: row["outcome"]["label"]), _column(rows, flag), _weights(rows)
    tn, fp, fn, tp = sk.confusion_matrix(y, flags, labels=[0, 1], sample_weight=w).ravel()
    options = {"sample_weight": w, "zero_division": np.nan}
    precision, recall, f1, _ = sk.precision_recall_fscore_support(y, flags, average="binary", **options)
    found = {"true_negatives": tn, "false_positives": fp, "false_negatives": fn, "true_positives": tp}
    found |= {"precision": precision, "recall": recall, "f1": f1}
    found |= {
        "fbeta": sk.fbeta_score(y, flags, beta=settings.beta, **options),
        "accuracy": sk.accuracy_score(y, flags, sample_weight=w),
        "specificity": tn / (tn + fp),
        "false_positive_rate": fp / (tn + fp),
        "false_omission_rate": fn / (tn + fn),
        "flag_rate": np.average(flags, weights=w),
        "prevalence": np.average(y, weights=w),
        "majority_accuracy": max(tn + fp, tp + fn) / w.sum(),
        "cost": np.dot(settings.error_costs or (0, 0), (fp, fn)) / w.sum(),
    }
    if len(set(y)) == 2:
        found["balanced_accuracy"] = sk.balanced_accuracy_score(y, flags, sample_weight=w)
        if len(set(flags)) == 2:
            found["mcc"] = sk.matthews_corrcoef(y, flags, sample_weight=w)
    return found


def _ordering(settings, y, scores, w, served):
    if len(set(y)) < 2:
        return {}
    precision, recall, _ = (each[::-1][1:] for each in sk.precision_recall_curve(y, scores, sample_weight=w))
    fpr, tpr, thresholds = sk.roc_curve(y, scores, sample_weight=w, drop_intermediate=False)
    capacity = (settings.review_capacity or 0) * w.sum() / served
    reviewed = scores >= next((t for t in thresholds[1:] if w[scores >= t].sum() >= capacity - 1e-9), scores.min())
    average_precision = sk.average_precision_score(y, scores, sample_weight=w)
    return {
        "roc_auc": sk.roc_auc_score(y, scores, sample_weight=w),
        "pr_auc": average_precision,
        "pr_auc_lift": average_precision / np.average(y, weights=w),
        "recall_at_precision": recall[precision >= settings.target_precision].max(initial=0),
        "recall_at_false_positive_rate": tpr[fpr <= settings.target_false_positive_rate].max(),
        "precision_at_recall": precision[recall >= settings.target_recall].max(),
        "precision_at_capacity": np.average(y[reviewed], weights=w[reviewed]),
    }


def _probabilities(settings, y, p, w):
    rate, brier = np.average(y, weights=w), sk.brier_score_loss(y, p, sample_weight=w, pos_label=1, labels=[0, 1])
    log_loss = _log_loss(np.where(y, p, 1 - p), w, settings.log_loss_clip)
    share, predicted, observed = _bins(_even_cells(p), p, y, w)
    by_mass = np.array([10 * (w[p < score].sum() + w[p == score].sum() / 2) // w.sum() for score in p])
    found = {
        "log_loss": log_loss,
        "brier": brier,
        "brier_reliability": (share * (predicted - observed) ** 2).sum(),
        "brier_resolution": (share * (observed - rate) ** 2).sum(),
        "brier_uncertainty": rate * (1 - rate),
        "ece": _ece(_even_cells(p), p, y, w),
        "adaptive_ece": _ece(by_mass, p, y, w),
        "calibration_bias": np.average(p, weights=w) - rate,
        "calibration_ratio": np.average(p, weights=w) / rate,
    }
    if len(set(y)) == 2:
        constant = np.full(len(y), rate)
        found["normalized_log_loss"] = log_loss / sk.log_loss(y, constant, sample_weight=w)
        found["brier_skill"] = 1 - brier / sk.brier_score_loss(y, constant, sample_weight=w)
    return found


def _binary(settings, served, rows, threshold):
    scored, served_scores = ([row for row in each if "score" in row] for each in (rows, served))
    if threshold is not None:
        return _decisions(settings, scored, lambda row: int(row["score"] >= threshold))
    found = _decisions(settings, rows, lambda row: _flag(row, settings))
    found["served_flag_rate"] = _mean(served, lambda row: _flag(row, settings))
    found["output_mean"] = _mean(served_scores, lambda row: row["score"])
    if scored:
        y, scores = _column(scored, lambda row: row["outcome"]["label"]), _column(scored, lambda row: row["score"])
        found |= _ordering(settings, y, scores, _weights(scored), _weights(served_scores).sum())
        if settings.score_scale != "raw":
            p = expit(scores) if settings.score_scale == "logit" else scores
            found |= _probabilities(settings, y, p, _weights(scored))
    return found


def decided(row):
    return row.get("prediction") or top_class(row)


def _multiclass(settings, served, rows, _):
    scored, served = ([row for row in each if "probabilities" in row] for each in (rows, served))
    found = {"output_mean": _mean(served, lambda row: max(row["probabilities"].values()))}
    if rows:
        y, decisions, w = _column(rows, lambda row: row["outcome"]["label"]), _column(rows, decided), _weights(rows)
        for kind in ("macro", "micro", "weighted"):
            found[f"{kind}_f1"] = sk.f1_score(y, decisions, average=kind, sample_weight=w)
        found["accuracy"] = sk.accuracy_score(y, decisions, sample_weight=w)
        found["balanced_accuracy"] = sk.balanced_accuracy_score(y, decisions, sample_weight=w)
        found["majority_accuracy"] = max(np.average(y == name, weights=w) for name in CLASSES)
        if min(len(set(y)), len(set(decisions))) > 1:
            found["mcc"] = sk.matthews_corrcoef(y, decisions, sample_weight=w)
    if scored:
        p, w = _column(scored, lambda row: [row["probabilities"].get(name, 0) for name in CLASSES]), _weights(scored)
        y = _column(scored, lambda row: [row["outcome"]["label"] == name for name in CLASSES])
        right = _column(scored, lambda row: top_class(row) == row["outcome"]["label"])
        found["log_loss"] = _log_loss(p[y], w, settings.log_loss_clip)
        found["brier"] = np.average(((p - y) ** 2).sum(axis=1), weights=w)
        found["ece"] = _ece(_even_cells(p.max(axis=1)), p.max(axis=1), right, w)
        if (seen := y.any(axis=0)).sum() > 1:
            found["roc_auc"] = sk.roc_auc_score(y[:, seen], p[:, seen], sample_weight=w)
            found["pr_auc"] = sk.average_precision_score(y[:, seen], p[:, seen], sample_weight=w)
    return found


def _regression(settings, served, rows, _):
    found = {"output_mean": _mean(served, lambda row: row["prediction"])}
    if not rows:
        return found
    y, p = _column(rows, lambda row: row["outcome"]["actual"]), _column(rows, lambda row: row["prediction"])
    w, error, kept = _weights(rows), abs(p - y), y != 0
    mae, rmse = sk.mean_absolute_error(y, p, sample_weight=w), sk.root_mean_squared_error(y, p, sample_weight=w)
    found |= {
        "mae": mae,
        "mse": sk.mean_squared_error(y, p, sample_weight=w),
        "rmse": rmse,
        "rmse_to_mae": np.divide(rmse, mae),
        "bias": np.average(p - y, weights=w),
        "zero_actuals": (~kept).sum(),
        "mape": (w * error / abs(y))[kept].sum() / w[kept].sum(),
        "smape": np.average(np.nan_to_num(2 * error / (abs(y) + abs(p))), weights=w),
        "wape": (w * error).sum() / (w * abs(y)).sum(),
        "quantile_loss": sk.mean_pinball_loss(y, p, alpha=settings.quantile or 0.5, sample_weight=w),
    }
    for name, share in (("median", 0.5), ("p90", 0.9), ("p99", 0.99)):
        found[f"{name}_absolute_error"] = _quantile(error, share, w)
    if compared := [row for row in rows if "baseline" in row]:
        found["baseline_mae"] = _mean(compared, lambda row: abs(row["baseline"] - row["outcome"]["actual"]))
        own = _mean(compared, lambda row: abs(row["prediction"] - row["outcome"]["actual"]))
        found["baseline_skill"] = 1 - own / found["baseline_mae"]
    if len(set(y)) > 1:
        found["r2"] = sk.r2_score(y, p, sample_weight=w)
        if (freedom := len(y) - (settings.features or 0) - 1) > 0:
            found["adjusted_r2"] = 1 - (1 - found["r2"]) * (len(y) - 1) / freedom
    return found


def _ranking(settings, served, rows, k):
    measures = {"mrr": "recip_rank", "map": "map"}
    if k is not None:
        stems = {"ndcg": "ndcg_cut", "precision": "P", "recall": "recall", "hit_rate": "success"}
        measures = {f"{ours}_at_k": f"{theirs}_{k}" for ours, theirs in stems.items()}

    def evaluated(row):
        grades = row["outcome"]["relevance"]
        gains = {item: grade if settings.gain == "linear" else 2**grade - 1 for item, grade in grades.items()}
        run = {item: -float(place) for place, item in enumerate(row["items"])}
        if not gains or not run:
            return defaultdict(float)
        return pytrec_eval.RelevanceEvaluator({"query": gains}, set(measures.values())).evaluate({"query": run})[
            "query"
        ]

    scored = [row | {"trec": evaluated(row)} for row in rows]
    found = {name: _mean(scored, lambda row, m=measure: row["trec"][m]) for name, measure in measures.items()}
    found["nothing_relevant_rate"] = _mean(rows, lambda row: not any(row["outcome"]["relevance"].values()))
    return found | {"output_mean": _mean(served, lambda row: len(row["items"]))}


def _common(settings, served, rows):
    found = {"samples": len(rows), "predictions": len(served)}
    found["censored"] = sum(row["censored"] for row in served) or math.nan
    if settings.name == "binary" and served:
        found["block_rate"] = found["censored"] / len(served)
    found["label_coverage"] = Fraction(len(rows), len(served)) if served else math.nan
    delays = defaultdict(list)
    for row in rows:
        delays[settings.name == "binary" and row["outcome"]["label"]].append(row["delay"])
    for name, share in (("median", 0.5), ("p98", 0.98)):
        found[f"label_delay_{name}_seconds"] = max((_quantile(d, share) for d in delays.values()), default=math.nan)
    return found


_TASKS = {"binary": _binary, "multiclass": _multiclass, "regression": _regression, "ranking": _ranking}


def expected(settings, served):
    """What each metric of the catalogue that is defined on these rows should equal, by key."""
    rows, metrics = [row for row in served if "outcome" in row], settings.catalogue.metrics
    with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
        found = {
            each: _TASKS[settings.name](settings, served, rows, each)
            for each in {m.parameter for m in metrics.values()}
        }
    found[None] |= _common(settings, served, rows)
    wanted = {}
    for key, metric in metrics.items():
        if math.isfinite(value := found[metric.parameter].get(metric.name, math.nan)):
            # Histograms keep 24 bits of a weight. A metric with a fixed range may be a difference that is near 0.
            relative = next((share for end, share in _ROUNDED.items() if key.endswith(end)), 1e-6)
            wanted[key] = pytest.approx(float(value), rel=relative, abs=1e-8 * (metric.range[1] == 1))
    return wanted
