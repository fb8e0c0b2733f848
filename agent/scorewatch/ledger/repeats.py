"""Tells new events from repeats. Tables hold the ledger's rows first and the batch's after, with `id` numbering ids."""

from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, Ragged, Table, run_leaders, run_starts

# Bounds on the work that one id can cause, such as a producer's placeholder that every event carries.
MAX_PREDICTIONS_PER_ID = 1000
MAX_OUTCOMES_PER_ID = 2000


class Repeats(NamedTuple):
    keep: Array
    duplicates: int = 0
    changed: int = 0  # duplicates with other values among predictions; corrections among outcomes
    crowded: int = 0


def _sharing(table: Table, ids: int) -> Array:
    """The rows whose id has other rows too."""
    counts = np.bincount(table["id"], minlength=ids)
    return (counts[table["id"]] > 1).nonzero()[0] if counts.max(initial=0) > 1 else counts[:0]


def _crowded(table: Table, rows: Array, keep: Array, known: int, limit: int) -> Array:
    """Drop the new rows past an id's limit, and return them."""
    if len(rows) <= limit:
        return rows[:0]
    rows = rows[keep[rows]]
    rows = rows[table["id"][rows].argsort(kind="stable")]
    places = np.arange(len(rows)) - run_leaders(run_starts(table["id"][rows]))
    dropped: Array = rows[(places >= limit) & (rows >= known)]
    keep[dropped] = False
    return dropped


def _differ(table: Table, left: Array, right: Array) -> Array:
    differ = np.zeros(len(left), bool)
    for name, column in table.items():
        if isinstance(column, Ragged):
            differ |= column.lengths[left] != column.lengths[right]
            alike = (~differ).nonzero()[0]
            a = column[left[alike]]
            b = column[right[alike]]
            differ[alike[a.owners[a.values != b.values]]] = True
        elif name not in ("ts", "version") and not name.startswith("segment"):
            a = column[left]
            b = column[right]
            differ |= (a != b) & ((a == a) | (b == b))
    return differ


def deduplicate_predictions(table: Table, known: int, ids: int, memory: int) -> Repeats:
    """The first prediction stands. An id that comes again after longer than `memory` is a new prediction."""
    keep = np.ones(table.size, bool)
    shared = _sharing(table, ids)
    rows = shared[np.lexsort((shared, table["variant"][shared], table["id"][shared]))] if len(shared) else shared
    duplicates = changed = 0
    while len(rows):
        starts = run_starts(table["id"][rows], table["variant"][rows])
        leaders = rows[run_leaders(starts)]
        repeat = ~starts & (rows >= known) & (np.abs(table["ts"][rows] - table["ts"][leaders]) <= memory)
        keep[rows[repeat]] = False
        duplicates += int(repeat.sum())
        changed += int(_differ(table, rows[repeat], leaders[repeat]).sum())
        rows = rows[~starts & ~repeat]
    return Repeats(keep, duplicates, changed, len(_crowded(table, shared, keep, known, MAX_PREDICTIONS_PER_ID)))


def deduplicate_outcomes(table: Table, known: int, ids: int) -> Repeats:
    """A value seen before is a duplicate and any other a correction, so the counts do not depend on order.

    A duplicate with another time is kept, since the time decides which value stands.
    """
    keep = np.ones(table.size, bool)
    shared = _sharing(table, ids)
    if not len(shared):
        return Repeats(keep)
    slot = table.get("slot", table["id"])
    rows = shared[np.lexsort((shared, table["ts"][shared], table["value"][shared], slot[shared], table["id"][shared]))]
    keep[rows[~run_starts(table["id"][rows], slot[rows], table["value"][rows], table["ts"][rows])]] = False
    crowded = _crowded(table, shared, keep, known, MAX_OUTCOMES_PER_ID)
    rows = rows[~np.isin(rows, crowded)]

    def surplus(among: Array) -> tuple[int, int]:
        slots = run_starts(table["id"][among], slot[among])
        values = int((slots | run_starts(table["value"][among])).sum())
        return len(among) - values, values - int(slots.sum())

    after = surplus(rows)
    before = surplus(rows[rows < known])
    return Repeats(keep, after[0] - before[0], after[1] - before[1], len(crowded))
