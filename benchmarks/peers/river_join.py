"""river's confusion matrix and log loss by region, behind the bare loop's dict join, on the binary job.

river's `ROCAUC` is left out, in its favour: it updates one more confusion matrix for each of its thresholds.

    RIVER_PYTHON benchmarks/peers/river_join.py FOLDER
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from loop import THRESHOLD, read_json_lines
from river import metrics


def join(predictions, outcomes):
    waiting = {row["id"]: (row["region"], row["score"]) for row in predictions}
    regions = defaultdict(lambda: (metrics.ConfusionMatrix(), metrics.LogLoss()))
    for row in outcomes:
        if found := waiting.pop(row["id"], None):
            region, score = found
            label = row["label"] == 1
            confusion, log_loss = regions[region]
            confusion.update(label, score >= THRESHOLD)
            log_loss.update(label, score)
    joined = sum(confusion.n_samples for confusion, _ in regions.values())
    return {
        "joined": joined,
        "true_positives": int(sum(confusion[True][True] for confusion, _ in regions.values())),
        "false_positives": int(sum(confusion[False][True] for confusion, _ in regions.values())),
        "false_negatives": int(sum(confusion[True][False] for confusion, _ in regions.values())),
        "log_loss": sum(log_loss.get() * confusion.n_samples for confusion, log_loss in regions.values()) / joined,
    }


if __name__ == "__main__":
    [folder] = sys.argv[1:]
    print(json.dumps(join(read_json_lines(Path(folder, "predictions")), read_json_lines(Path(folder, "outcomes")))))
