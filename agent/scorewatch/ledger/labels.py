"""Which outcomes belong to which predictions, and which of them stand."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, ColumnType, Ragged, Table, run_starts, spans, taken
from scorewatch.time import FOREVER

# An outcome without a time joins its prediction whenever that was made, and never expires.
TIMELESS = FOREVER


class Pairs(NamedTuple):
    """Rows of predictions, in order, each with the row of one of its outcomes."""

    prediction: Array
    outcome: Array
    ts: Array  # of the outcome

    def where(self, mask: Array) -> "Pairs":
        return self if mask.all() else Pairs(*(column[mask] for column in self))


NO_PAIRS = Pairs(*(np.empty(0, np.int64) for _ in Pairs._fields))


def exceeds(predictions: Table, outcomes: Table, ids: int, pairs: int) -> bool:
    """Whether joining these could give more than so many pairs."""
    if not predictions.size or not outcomes.size:
        return False
    return int(np.bincount(outcomes["id"], minlength=ids)[predictions["id"]].sum()) > pairs


def pair(predictions: Table, outcomes: Table, ids: int, horizon: int) -> Pairs:
    if not predictions.size or not outcomes.size:
        return NO_PAIRS
    counts = np.bincount(outcomes["id"], minlength=ids)
    if counts.max() == 1:
        row_of = np.full(ids, -1)
        row_of[outcomes["id"]] = np.arange(outcomes.size)
        outcome = row_of[predictions["id"]]
        prediction = (outcome >= 0).nonzero()[0]
        outcome = outcome[prediction]
    else:
        each = counts[predictions["id"]]
        prediction = np.repeat(np.arange(predictions.size), each)
        outcome = outcomes["id"].argsort()[spans((counts.cumsum() - counts)[predictions["id"]], each)]
    made = predictions["ts"][prediction]
    ts = outcomes["ts"][outcome]
    ts = np.where(ts == TIMELESS, made, ts)
    return Pairs(prediction, outcome, ts).where(np.abs(ts - made) <= horizon)


def standing(pairs: Pairs, outcomes: Table, rank: Callable[[Array], Array]) -> Pairs:
    """The latest outcome of each prediction, ties going to the larger value; and of each clicked item, the best."""
    if not len(pairs.outcome):
        return pairs
    values = outcomes["value"][pairs.outcome]
    withdrawn = np.isinf(values)
    if not (pairs.prediction[1:] == pairs.prediction[:-1]).any():
        return pairs.where(~withdrawn)
    slots = outcomes["slot"][pairs.outcome] if "slot" in outcomes else np.zeros(len(values), np.uint64)
    if withdrawn.any():  # a withdrawal voids what came before it: all of it, or one item's clicks
        void = np.zeros(len(values), bool)
        by_item = slots + pairs.prediction.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for groups, voiding in ((pairs.prediction, withdrawn & (slots == 0)), (by_item, withdrawn)):
            _, group = np.unique(groups, return_inverse=True)
            latest = np.full(len(values), -FOREVER)
            np.maximum.at(latest, group[voiding], pairs.ts[voiding])
            void |= pairs.ts <= latest[group]
        pairs = pairs.where(~void)
        values = values[~void]
        slots = slots[~void]
    first = np.where(slots == 0, pairs.ts, 0)
    second = rank(values)
    order = np.lexsort((-pairs.ts, second, first, slots, pairs.prediction))[::-1]
    winners = order[run_starts(pairs.prediction[order], slots[order])][::-1]
    return Pairs(*(column[winners] for column in pairs))


def labelled(
    predictions: Table,
    wanted: Array,
    outcomes: Table,
    pairs: Pairs,
    default: float | None,
    judgements: Mapping[str, ColumnType],
) -> Table:
    """The wanted predictions that have a label, with its `value` and `delay`, and a ranker's judgements."""
    pairs = pairs.where(wanted[pairs.prediction])
    if default is None and not len(pairs.outcome):
        return Table()
    counts = np.bincount(pairs.prediction, minlength=predictions.size)
    rows = (counts if default is None else wanted & ((counts > 0) | (predictions["censored"] == 0))).nonzero()[0]
    value = np.full(predictions.size, default or 0.0)
    known = np.full(predictions.size, -1)
    if len(pairs.outcome):
        value[pairs.prediction] = outcomes["value"][pairs.outcome]
        np.maximum.at(known, pairs.prediction, np.maximum(pairs.ts - predictions["ts"][pairs.prediction], 0))
    table = Table(
        {name: taken(column, rows) for name, column in predictions.items() if name not in ("key", "id", "variant")}
    )
    table |= {"value": value[rows], "delay": known[rows]}
    for name, column in judgements.items():
        each = outcomes[name][pairs.outcome] if len(pairs.outcome) else column.filled(0)
        table[name] = Ragged(each.offsets[np.append(0, counts[rows].cumsum())], each.values)
    return table
