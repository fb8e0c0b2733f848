"""What the sample keeps of a multiclass row: its label, and its three likeliest classes with their probabilities."""

import numpy as np

from scorewatch.columns import Array, Ragged, Table
from scorewatch.tasks.protocol import Residuals

_LIKELIEST = 3
_FITTED_CLASSES = 6  # the commonest


def sampled(rows: Table) -> tuple[Array, list[Array]]:
    """A row that has only a decision gives that a probability of 1."""
    classes: Ragged = rows["classes"]
    scores = rows["probabilities"].values
    owners = classes.owners
    label = rows["value"]
    of_label = np.bincount(owners, scores * (classes.values == label[owners]), rows.size)
    brier = np.bincount(owners, scores * scores, rows.size) - 2 * of_label + 1
    scored = classes.lengths > 0
    order = np.lexsort((-scores, owners))
    columns = [label]
    for place in range(_LIKELIEST):
        has = classes.lengths > place
        codes = np.where(scored | (place > 0), 0.0, rows["prediction"])
        probabilities = (codes > 0).astype(np.float64)
        at = order[classes.offsets[:-1][has] + place]
        codes[has] = classes.values[at]
        probabilities[has] = scores[at]
        columns += [codes, probabilities]
    return np.where(scored, brier.clip(0), 2.0 * (rows["prediction"] != label)), columns


def residuals(own: Array) -> Residuals | None:
    codes, counts = np.unique(own[:, 0], return_counts=True)
    common = codes[np.argsort(-counts, kind="stable")[:_FITTED_CLASSES]]
    outputs = np.zeros((len(own), len(common)))
    for place in range(_LIKELIEST):
        outputs += (own[:, [1 + 2 * place]] == common) * own[:, [2 + 2 * place]]
    return Residuals(outputs, (own[:, :1] == common) - outputs) if own[:, 4].any() else None
