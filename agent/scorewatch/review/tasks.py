"""Multiclass, regression and ranking models up close."""

import numpy as np

from scorewatch.formatting import number
from scorewatch.review.document import Cell, Chart, Section, Series, Table
from scorewatch.review.evidence import Evidence
from scorewatch.stats.bins import quantile
from scorewatch.tasks.multiclass.reading import Multiclass
from scorewatch.tasks.regression.reading import Regression

_CLASSES_SHOWN = 100
_CONFUSIONS_SHOWN = 10
_ERROR_BARS = 31


def classes_section(evidence: Evidence, now: Multiclass) -> Section:
    names = evidence.history.state.classes
    before = evidence.before.by_class(names) if isinstance(evidence.before, Multiclass) else {}
    classes = now.by_class(names)
    rows: list[list[Cell]] = [
        [
            name,
            found["support"].value,
            found.get("precision"),
            found.get("recall"),
            found["f1"],
            before.get(name, {}).get("f1"),
        ]
        for name, found in sorted(classes.items(), key=lambda item: item[1]["f1"].value)[:_CLASSES_SHOWN]
    ]
    confusions: list[list[Cell]] = [
        [
            names[label - 1],
            names[predicted - 1] if predicted else "(other)",
            count,
            count / classes[names[label - 1]]["support"].value,
        ]
        for label, predicted, count in now.errors()[:_CONFUSIONS_SHOWN]
    ]
    tables = [
        Table("Classes, worst first", ["Class", "Support", "Precision", "Recall", "F1", "F1 before"], rows),
        Table("Worst confusions", ["Label", "Predicted as", "Rows", "Share of the class"], confusions),
    ]
    return Section("Classes", tables=[table for table in tables if table.rows])


def errors_section(evidence: Evidence, now: Regression) -> Section:
    findings = [evidence.against_reference("bias")]
    ratio = now.rmse_to_mae()
    if ratio:
        tails = "a few large misses carry the error" if ratio.value > 1.6 else "the errors have no heavy tail"
        findings.append(f"RMSE is {number(ratio.value)} times MAE. Normal errors give 1.25, so {tails}.")
    errors, weights = now.errors()
    reach = max(abs(quantile(errors, weights, 0.005)), abs(quantile(errors, weights, 0.995))) or 1.0
    edges = np.linspace(-reach, reach, _ERROR_BARS + 1)
    series = []
    for colour, reading in enumerate((now, evidence.before)):
        if isinstance(reading, Regression) and reading.samples:
            errors, weights = reading.errors()
            shares = np.histogram(errors.clip(-reach, reach), edges, weights=weights)[0] / weights.sum()
            points = list(zip(((edges[1:] + edges[:-1]) / 2).tolist(), shares.tolist(), strict=True))
            series.append(Series(("now", "before")[colour], "dashed" if colour else "bars", points, colour))
    metrics = [
        evidence.catalogue[key] for key in ("median_absolute_error", "p90_absolute_error", "p99_absolute_error", "mape")
    ]
    rows: list[list[Cell]] = [[m.title, m.of(now), evidence.usual(m.key)] for m in metrics]
    table = Table("Size of errors", ["Metric", "Now", "Reference"], rows)
    return Section("Errors", findings, [Chart("Share of rows", "prediction − actual", series)], [table])


def cutoffs_section(evidence: Evidence) -> Section:
    catalogue = evidence.catalogue
    cutoffs = evidence.catalogue.settings.k
    stems = "ndcg", "precision", "recall", "hit_rate"
    rows: list[list[Cell]] = [[k, *(catalogue[f"{stem}_at_{k}"].of(evidence.now) for stem in stems)] for k in cutoffs]
    gain = "linear gain (the grade)" if catalogue.settings.gain == "linear" else "exponential gain (2^grade − 1)"
    table = Table("Metrics by K", ["K", "NDCG", "Precision", "Recall", "Hit rate"], rows, f"NDCG uses {gain}.")
    series = [
        Series("now", "line", [(k, e.value) for k in cutoffs if (e := catalogue[f"ndcg_at_{k}"].of(evidence.now))])
    ]
    if reference := [(k, level.value) for k in cutoffs if (level := evidence.levels.get(f"ndcg_at_{k}"))]:
        series.append(Series("reference", "dashed", list(reference), 1))

    def moved(key: str) -> str:
        change = evidence.change(key)
        return "flat" if change is None or abs(change.z) < 3 else "down" if change.z > 0 else "up"

    findings = []
    deep = cutoffs[-1]
    for k in cutoffs[:-1]:
        if {moved(f"ndcg_at_{k}"), moved(f"ndcg_at_{deep}")} == {"up", "down"}:
            where = "the top of the list" if moved(f"ndcg_at_{k}") == "down" else "the rest of the list"
            findings = [
                f"NDCG@{deep} is {moved(f'ndcg_at_{deep}')} but NDCG@{k} is "
                f"{moved(f'ndcg_at_{k}')}: {where} has got worse."
            ]
    if moved("mrr") == "down" and (hits := moved(f"hit_rate_at_{deep}")) != "down":
        findings.append(f"Hit rate@{deep} is {hits} but MRR is down: relevant items are still served, only lower.")
    return Section("Cutoffs", findings, [Chart("NDCG", "K", series)] if len(cutoffs) > 1 else [], [table])
