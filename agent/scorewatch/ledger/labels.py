"""Which outcomes belong to which predictions, and which of them stand."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, ColumnType, Ragged, Table, run_starts, spans, taken
from scorewatch.time import FOREVER, NEVER

_CROSSED_PAIRS_A_ROW = 4  # up to this, pairing all events of an id is quicker than searching them by time


class Pairs(NamedTuple):
    """Rows of predictions, in order, each with the row of one of its outcomes."""

    prediction: Array
    outcome: Array
    delay: Array

    def where(self, mask: Array) -> "Pairs":
        return self if mask.all() else Pairs(*(column[mask] for column in self))


NO_PAIRS = Pairs(*(np.empty(0, np.int64) for _ in Pairs._fields))


def exceeds(predictions: Table, outcomes: Table, ids: int, pairs: int) -> bool:
    """Whether joining these could give more than so many pairs."""
    if not predictions.size or not outcomes.size:
        return False
    return int(np.bincount(outcomes["id"], minlength=ids)[predictions["id"]].sum()) > pairs


def _by_id_and_time(ids: list[Array], times: list[Array]) -> list[Array]:
    """For each of several lists, integers that sort as the pairs of id and time do."""
    distinct, ranks = np.unique(np.concatenate(times), return_inverse=True)
    keys = np.concatenate(ids).astype(np.int64) * len(distinct) + ranks
    return np.split(keys, np.cumsum([len(each) for each in ids[:-1]]))


def latest_prediction(predictions: Table, ids: Array, until: Array) -> Array:
    """For each id, the time of its last prediction up to then, or NEVER."""
    if not predictions.size:
        return np.full(len(ids), NEVER)
    made, asked = _by_id_and_time([predictions["id"], ids], [predictions["ts"], until])
    order = made.argsort()
    places = made[order].searchsorted(asked, "right") - 1
    rows = order[places]
    return np.where((places >= 0) & (predictions["id"][rows] == ids), predictions["ts"][rows], NEVER)


def _joining_times(predictions: Table, outcomes: Table, horizon: int) -> Array:
    """An outcome without a time, if no prediction is near its stand-in for one, takes that of the latest before."""
    times: Array = outcomes["ts"]
    if "origin" not in outcomes:
        return times
    latest = latest_prediction(predictions, outcomes["id"], times + horizon)
    return np.where((outcomes["origin"] > 0) & (latest > NEVER) & (latest < times - horizon), latest, times)


def pair(predictions: Table, outcomes: Table, ids: int, horizon: int, live: bool) -> Pairs:
    """Each prediction with each outcome of its id within the horizon. Only a `live` file shows when a label came."""
    if not predictions.size or not outcomes.size:
        return NO_PAIRS
    times = _joining_times(predictions, outcomes, horizon)
    counts = np.bincount(outcomes["id"], minlength=ids)
    if counts.max() == 1:
        row_of = np.full(ids, -1)
        row_of[outcomes["id"]] = np.arange(outcomes.size)
        outcome = row_of[predictions["id"]]
        prediction = (outcome >= 0).nonzero()[0]
        outcome = outcome[prediction]
    else:
        each = counts[predictions["id"]]
        if each.sum() <= _CROSSED_PAIRS_A_ROW * (predictions.size + outcomes.size):
            order = outcomes["id"].argsort()
            starts = (counts.cumsum() - counts)[predictions["id"]]
        else:
            own, earliest, latest = _by_id_and_time(
                [outcomes["id"], predictions["id"], predictions["id"]],
                [times, predictions["ts"] - horizon, predictions["ts"] + horizon],
            )
            order = own.argsort()
            starts = own[order].searchsorted(earliest)
            each = own[order].searchsorted(latest, "right") - starts
        prediction = np.repeat(np.arange(predictions.size), each)
        outcome = order[spans(starts, each)]
    made = predictions["ts"][prediction]
    delay = times[outcome] - made
    near = np.abs(delay) <= horizon
    if "written" in outcomes:
        written = outcomes["written"][outcome]
        delay = np.where(written > 0, np.minimum(delay, written - made) if live else 0, delay)
    return Pairs(prediction, outcome, delay).where(near)


def standing(pairs: Pairs, outcomes: Table, rank: Callable[[Array], Array]) -> Pairs:
    """The latest outcome of each prediction, ties going to the larger value; and of each clicked item, the best."""
    if not len(pairs.outcome):
        return pairs
    values = outcomes["value"][pairs.outcome]
    withdrawn = np.isinf(values)
    if not (pairs.prediction[1:] == pairs.prediction[:-1]).any():
        return pairs.where(~withdrawn)
    slots = outcomes["slot"][pairs.outcome] if "slot" in outcomes else np.zeros(len(values), np.uint64)
    times = outcomes["ts"][pairs.outcome]
    lines = np.zeros(len(values), np.uint32)
    if "written" in outcomes:
        written = outcomes["written"][pairs.outcome]
        lines = outcomes["line"][pairs.outcome]
        times = np.where(written > 0, written, times)
    if lines.any():  # within one file, the later line is the later outcome
        times = _by_id_and_time([np.unique(times, return_inverse=True)[1]], [lines])[0]
    if "revision" in outcomes:
        times = _by_id_and_time([np.unique(times, return_inverse=True)[1]], [outcomes["revision"][pairs.outcome]])[0]
    if withdrawn.any():  # a withdrawal voids what came before it: all of it, or one item's clicks
        void = np.zeros(len(values), bool)
        by_item = slots + pairs.prediction.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for groups, voiding in ((pairs.prediction, withdrawn & (slots == 0)), (by_item, withdrawn)):
            _, group = np.unique(groups, return_inverse=True)
            latest = np.full(len(values), -FOREVER)
            np.maximum.at(latest, group[voiding], times[voiding])
            void |= times <= latest[group]
        pairs = pairs.where(~void)
        values, slots, times = (column[~void] for column in (values, slots, times))
    order = np.lexsort((-times, rank(values), np.where(slots == 0, times, 0), slots, pairs.prediction))[::-1]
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
        np.maximum.at(known, pairs.prediction, np.maximum(pairs.delay, 0))
    table = Table({name: taken(column, rows) for name, column in predictions.items() if name not in ("id", "row")})
    table |= {"value": value[rows], "delay": known[rows]}
    for name, column in judgements.items():
        each = outcomes[name][pairs.outcome] if len(pairs.outcome) else column.filled(0)
        table[name] = Ragged(each.offsets[np.append(0, counts[rows].cumsum())], each.values)
    return table
