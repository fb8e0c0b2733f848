"""A ranker up close: its metrics at each cutoff."""

from scorewatch.review.document import Cell, Chapter, Chart, DataTable, Series
from scorewatch.review.evidence import Evidence


def cutoffs_section(evidence: Evidence) -> Chapter:
    catalogue = evidence.catalogue
    cutoffs = evidence.catalogue.settings.cutoffs
    stems = "ndcg", "precision", "recall", "hit_rate"
    rows: list[list[Cell]] = [[k, *(catalogue[f"{stem}_at_{k}"].of(evidence.now) for stem in stems)] for k in cutoffs]
    gain = "linear gain (the grade)" if catalogue.settings.gain == "linear" else "exponential gain (2^grade − 1)"
    table = DataTable("Metrics by K", ["K", "NDCG", "Precision", "Recall", "Hit rate"], rows, f"NDCG uses {gain}.")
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
    return Chapter("Cutoffs", findings, [Chart("NDCG", "K", series)] if len(cutoffs) > 1 else [], [table])
