"""The join and a few metrics of each task, over all events at once, in the plainest Python."""

import json
import math
from collections import Counter, defaultdict
from statistics import fmean

from tests.simulation.workload import ANCIENT, IMPOSSIBLE


def _value(outcome):
    return next((outcome[key] for key in ("op", "label", "actual", "relevance", "grade") if key in outcome), None)


def _text(outcome):
    return json.dumps(_value(outcome), sort_keys=True)


def _id(event):
    return str(event["id"]).removesuffix(".0")


def _label(outcomes):
    """None if no outcome stands."""
    withdrawn = max((o["ts"] for o in outcomes if "op" in o), default=-math.inf)
    outcomes = [o for o in outcomes if o["ts"] is None or o["ts"] > withdrawn]
    if not outcomes:
        return None
    if "item" in outcomes[0]:
        return {o["item"]: o["grade"] for o in sorted(outcomes, key=_value)}
    return _value(max(outcomes, key=lambda o: (o["ts"] or 0, 0 if "relevance" in o else _value(o))))


def join(workload):
    """The counts of events, and each prediction that has a label, with it."""
    counts, predictions, outcomes = Counter(), {}, defaultdict(list)
    for _, stream, _, event in workload.deliveries:
        if isinstance(event, bytes) or event["ts"] == IMPOSSIBLE:
            counts["rejected"] += 1
            continue
        counts[stream] += 1
        if event["ts"] == ANCIENT:
            counts["late"] += 1
        elif stream == "predictions":
            counts["duplicates"] += (_id(event), event["version"]) in predictions
            predictions[_id(event), event["version"]] = event
        else:
            earlier = [_text(o) for o in outcomes[_id(event)] if o.get("item") == event.get("item")]
            counts["duplicates"] += _text(event) in earlier
            counts["corrections"] += bool(earlier) and _text(event) not in earlier
            outcomes[_id(event)].append(event)

    def identity(outcome):
        return _id(outcome), outcome["ts"], outcome.get("item"), _text(outcome)

    rows, unmatched = [], {identity(outcome) for each in outcomes.values() for outcome in each}
    for (key, _), prediction in predictions.items():
        near = [o for o in outcomes[key] if o["ts"] is None or abs(o["ts"] - prediction["ts"]) <= workload.horizon]
        unmatched -= set(map(identity, near))
        label = _label(near)
        counts["unlabelled" if label is None else "joined"] += 1
        counts["censored"] += prediction.get("censored", False)
        if label is None and not prediction.get("censored"):
            label = {} if workload.task == "ranking" and workload.default is not None else workload.default
        if label is not None:
            rows.append((prediction, label))
    counts["unmatched"] = len(unmatched)
    return counts, rows


def _binary(rows):
    positives, negatives = ([p["score"] for p, label in rows if label == side] for side in (1, 0))
    wins = [(a > b) + (a == b) / 2 for a in positives for b in negatives]
    return {
        "true_positives": sum(score >= 0.5 for score in positives),
        "false_positives": sum(score >= 0.5 for score in negatives),
        "brier": fmean((p["score"] - label) ** 2 for p, label in rows),
        "roc_auc": fmean(wins) if wins else None,
    }


def _regression(rows):
    errors = [p["prediction"] - actual for p, actual in rows]
    return {"mae": fmean(map(abs, errors)), "mse": fmean(e * e for e in errors), "bias": fmean(errors)}


def _multiclass(rows):
    rows = [(p["probabilities"], label) for p, label in rows]
    return {
        "accuracy": fmean(max(scores, key=scores.get) == label for scores, label in rows),
        "log_loss": fmean(-math.log(scores[label]) for scores, label in rows),
    }


def _ranking(rows):
    def dcg(grades):
        return sum((2**grade - 1) / math.log2(place + 2) for place, grade in enumerate(grades[:3]))

    served = [([grades.get(item, 0) for item in p["items"]], sorted(grades.values())[::-1]) for p, grades in rows]
    return {
        "mrr": fmean(next((1 / place for place, grade in enumerate(got, 1) if grade), 0) for got, _ in served),
        "ndcg_at_3": fmean(dcg(got) / dcg(best) if best else 0 for got, best in served),
    }


def metrics(task, rows):
    """None stands for undefined."""
    formulas = {"binary": _binary, "regression": _regression, "multiclass": _multiclass, "ranking": _ranking}
    return {"samples": len(rows)} | (formulas[task](rows) if rows else {})
