"""The bare loop for every job: decode, join through a dict, count by region.

It does none of the hard parts. It reads all predictions and then all outcomes, never looks at a time, trusts every
field, and keeps nothing on disk.

    python benchmarks/peers/loop.py JOB FOLDER
"""

import csv
import sys
from collections import Counter, defaultdict
from itertools import chain
from math import log, log2, sqrt
from operator import itemgetter
from pathlib import Path

import orjson

THRESHOLD = 0.5
BINS = 1000
DISCOUNTS = [1 / log2(rank + 1) for rank in range(1, 11)]

PREDICTION_FIELDS = ("id", "region", "score")
OUTCOME_FIELDS = ("id", "label")


def join_binary(predictions, outcomes):
    """Join rows of `PREDICTION_FIELDS` to rows of `OUTCOME_FIELDS`."""
    waiting = {key: (region, score) for key, region, score in predictions}
    # For each label, a histogram of scores, with a last bin for 1.0.
    histograms = defaultdict(lambda: ([0] * (BINS + 1), [0] * (BINS + 1)))
    for key, label in outcomes:
        if found := waiting.pop(key, None):
            region, score = found
            histograms[region][label][int(score * BINS)] += 1
    cut = int(THRESHOLD * BINS)
    return {
        "joined": sum(sum(negatives) + sum(positives) for negatives, positives in histograms.values()),
        "true_positives": sum(sum(positives[cut:]) for _, positives in histograms.values()),
        "false_positives": sum(sum(negatives[cut:]) for negatives, _ in histograms.values()),
        "false_negatives": sum(sum(positives[:cut]) for _, positives in histograms.values()),
    }


def join_binary_json(predictions, outcomes):
    return join_binary(map(itemgetter(*PREDICTION_FIELDS), predictions), map(itemgetter(*OUTCOME_FIELDS), outcomes))


def join_mapped(predictions, outcomes):
    return join_binary(
        ((row["txn"]["id"], row["txn"]["region"], row["output"]["p_fraud"]) for row in predictions),
        ((row["txn"]["id"], row["label"] == "fraud") for row in outcomes),
    )


def join_csv(predictions, outcomes):
    return join_binary(
        ((key, region, float(score)) for key, _, _, score, region, _ in predictions),
        ((key, label == "1") for key, _, label in outcomes),
    )


def join_parquet(predictions, outcomes):
    def rows(file, fields):
        return chain.from_iterable(
            zip(*(batch[field].to_numpy(zero_copy_only=False).tolist() for field in fields), strict=True)
            for batch in file.iter_batches(columns=list(fields), use_threads=False)
        )

    return join_binary(rows(predictions, PREDICTION_FIELDS), rows(outcomes, OUTCOME_FIELDS))


def join_multiclass(predictions, outcomes):
    waiting = {row["id"]: (row["region"], row["probabilities"]) for row in predictions}
    confusion = Counter()
    losses = defaultdict(float)
    for row in outcomes:
        if found := waiting.pop(row["id"], None):
            region, probabilities = found
            label = row["label"]
            confusion[region, label, max(probabilities, key=probabilities.get)] += 1
            losses[region] -= log(probabilities[label])
    joined = confusion.total()
    correct = sum(count for (_, label, predicted), count in confusion.items() if label == predicted)
    return {"joined": joined, "accuracy": correct / joined, "log_loss": sum(losses.values()) / joined}


def join_regression(predictions, outcomes):
    waiting = {row["id"]: (row["region"], row["prediction"]) for row in predictions}
    regions = defaultdict(lambda: [0, 0.0, 0.0])
    for row in outcomes:
        if found := waiting.pop(row["id"], None):
            region, prediction = found
            error = prediction - row["actual"]
            sums = regions[region]
            sums[0] += 1
            sums[1] += abs(error)
            sums[2] += error * error
    joined, absolute, squared = map(sum, zip(*regions.values(), strict=True))
    return {"joined": joined, "mae": absolute / joined, "rmse": sqrt(squared / joined)}


def join_ranking(predictions, outcomes):
    """Gain is 2^grade - 1. The ideal order counts items that were not served, and a query without any scores 0."""
    waiting = {row["id"]: (row["region"], row["items"]) for row in predictions}
    regions = defaultdict(lambda: [0, 0.0])
    for row in outcomes:
        if found := waiting.pop(row["id"], None):
            region, items = found
            sums = regions[region]
            sums[0] += 1
            if relevance := row["relevance"]:
                gained = ideal = 0.0
                for item, grade in relevance.items():
                    if item in items:
                        gained += ((1 << grade) - 1) * DISCOUNTS[items.index(item)]
                for rank, grade in enumerate(sorted(relevance.values(), reverse=True)[:10]):
                    ideal += ((1 << grade) - 1) * DISCOUNTS[rank]
                sums[1] += gained / ideal
    joined, ndcg = map(sum, zip(*regions.values(), strict=True))
    return {"joined": joined, "ndcg_at_10": ndcg / joined}


def read_json_lines(stem):
    return map(orjson.loads, stem.with_suffix(".jsonl").open("rb"))


def read_csv(stem):
    rows = csv.reader(stem.with_suffix(".csv").open(newline=""))
    next(rows)
    return rows


def read_parquet(stem):
    from pyarrow.parquet import ParquetFile  # here, so that the other jobs do not pay for the import

    return ParquetFile(stem.with_suffix(".parquet"))


LOOPS = {
    "binary": (read_json_lines, join_binary_json),
    "csv": (read_csv, join_csv),
    "parquet": (read_parquet, join_parquet),
    "mapped": (read_json_lines, join_mapped),
    "multiclass": (read_json_lines, join_multiclass),
    "regression": (read_json_lines, join_regression),
    "ranking": (read_json_lines, join_ranking),
}

if __name__ == "__main__":
    job, folder = sys.argv[1:]
    read, join = LOOPS[job]
    print(orjson.dumps(join(read(Path(folder, "predictions")), read(Path(folder, "outcomes")))).decode())
