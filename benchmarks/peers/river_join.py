"""river's confusion matrix and log loss by region, behind the bare loop's dict join, on the binary job.

With `auc` it also keeps river's `ROCAUC`, which is one more confusion matrix for each of ten thresholds. Without, it
has nothing to work out an AUC from, unlike the bare loop.

    RIVER_PYTHON benchmarks/peers/river_join.py FOLDER [auc]
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from loop import THRESHOLD, read_json_lines
from river import metrics


def join(predictions, outcomes, auc):
    waiting = {row["id"]: (row["region"], row["score"]) for row in predictions}
    regions = defaultdict(lambda: (metrics.ConfusionMatrix(), metrics.LogLoss()))
    curves = defaultdict(metrics.ROCAUC)
    for row in outcomes:
        if found := waiting.pop(row["id"], None):
            region, score = found
            label = row["label"] == 1
            confusion, log_loss = regions[region]
            confusion.update(label, score >= THRESHOLD)
            log_loss.update(label, score)
            if auc:
                curves[region].update(label, score)
    joined = sum(confusion.n_samples for confusion, _ in regions.values())
    return {
        "joined": joined,
        "true_positives": int(sum(confusion[True][True] for confusion, _ in regions.values())),
        "false_positives": int(sum(confusion[False][True] for confusion, _ in regions.values())),
        "false_negatives": int(sum(confusion[True][False] for confusion, _ in regions.values())),
        "log_loss": sum(log_loss.get() * confusion.n_samples for confusion, log_loss in regions.values()) / joined,
    }


if __name__ == "__main__":
    folder, *auc = sys.argv[1:]
    print(json.dumps(join(*(read_json_lines(Path(folder, name)) for name in ("predictions", "outcomes")), bool(auc))))
