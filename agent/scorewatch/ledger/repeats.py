"""Tells new events from repeats. Tables hold the ledger's rows first and the batch's after, with `id` numbering ids."""

from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, Ragged, Table, dense_codes, distinct_rows, run_leaders, run_numbers, run_starts
from scorewatch.ledger.columns import FIRST_FILE
from scorewatch.ledger.labels import latest_prediction

# Bounds within one horizon on the work that an id can cause, such as a placeholder that every event carries.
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


def _crowded(table: Table, rows: Array, keep: Array, known: int, limit: int, horizon: int) -> Array:
    """Drop the new rows past an id's limit, and return them. Time is cut into stretches as long as the horizon."""
    if len(rows) <= limit:
        return rows[:0]
    rows = rows[keep[rows]]
    stretches = table["ts"][rows] // horizon
    order = np.lexsort((rows, stretches, table["id"][rows]))
    rows = rows[order]
    places = np.arange(len(rows)) - run_leaders(run_starts(table["id"][rows], stretches[order]))
    dropped: Array = rows[(places >= limit) & (rows >= known)]
    keep[dropped] = False
    return dropped


def _differ(table: Table, left: Array, right: Array) -> Array:
    differ = np.zeros(len(left), bool)
    for name, column in table.items():
        if name in ("ts", "version", "features", "row") or name.startswith("segment"):
            continue
        if isinstance(column, Ragged):
            differ |= column.lengths[left] != column.lengths[right]
            alike = (~differ).nonzero()[0]
            a = column[left[alike]]
            b = column[right[alike]]
            differ[alike[a.owners[a.values != b.values]]] = True
        else:
            a = column[left]
            b = column[right]
            differ |= (a != b) & ((a == a) | (b == b))
    return differ


def deduplicate_predictions(table: Table, known: int, ids: int, horizon: int, lateness: int) -> Repeats:
    """The first prediction stands. An id that comes again more than `horizon` + `lateness` away is a new one."""
    keep = np.ones(table.size, bool)
    shared = _sharing(table, ids)
    if not len(shared):
        return Repeats(keep)
    memory = horizon + lateness
    rows = shared[np.lexsort((table["ts"][shared], table["variant"][shared], table["id"][shared]))]
    # Rows that are further than that from all others of their kind have no bearing on those.
    starts = run_starts(table["id"][rows], table["variant"][rows])
    starts[1:] |= np.diff(table["ts"][rows]) > memory
    groups = run_numbers(starts)
    order = np.lexsort((rows, groups))
    rows = rows[order]
    groups = groups[order]
    duplicates = 0
    changed = 0
    while len(rows):
        starts = run_starts(groups)
        leaders = rows[run_leaders(starts)]
        repeat = ~starts & (rows >= known) & (np.abs(table["ts"][rows] - table["ts"][leaders]) <= memory)
        keep[rows[repeat]] = False
        duplicates += int(repeat.sum())
        changed += int(_differ(table, rows[repeat], leaders[repeat]).sum())
        rows = rows[~starts & ~repeat]
        groups = groups[~starts & ~repeat]
    crowded = _crowded(table, shared, keep, known, MAX_PREDICTIONS_PER_ID, horizon)
    return Repeats(keep, duplicates, changed, len(crowded))


def deduplicate_outcomes(table: Table, known: int, ids: int, horizon: int, predictions: Table) -> Repeats:
    """A duplicate with another time is kept, since the time decides which value stands."""
    keep = np.ones(table.size, bool)
    shared = _sharing(table, ids)
    if not len(shared):
        return Repeats(keep)
    slots = table.get("slot", table["id"])
    from_file = table["origin"] >= FIRST_FILE if "origin" in table else np.zeros(table.size, bool)
    timed = shared[~from_file[shared]]
    keys = [column[timed] for column in (table["id"], slots, table["ts"], table["value"])]
    revisions = table.get("revision", table["id"])[timed]  # a value that another has replaced may come back
    order = np.lexsort((timed, keys[3], revisions, *reversed(keys[:3])))
    repeats = timed[order][~run_starts(*(key[order] for key in keys))]
    keep[repeats[repeats >= known]] = False
    times = table["ts"]
    if from_file[shared].any():
        times = times.copy()
        times[shared] = latest_prediction(predictions, table["id"][shared], times[shared] + horizon)
        keep[_read_again(table, shared, known, slots, times)] = False
    crowded = _crowded(table, shared, keep, known, MAX_OUTCOMES_PER_ID, horizon)
    rows = shared[~np.isin(shared, crowded)]
    after = _surplus(table, rows, slots, times, 2 * horizon)
    before = _surplus(table, rows[rows < known], slots, times, 2 * horizon)
    return Repeats(keep, after[0] - before[0], after[1] - before[1], len(crowded))


def _read_again(table: Table, rows: Array, known: int, slots: Array, targets: Array) -> Array:
    """The new rows from files, without times, that say nothing new of their prediction, which `targets` dates.

    Within a file, that is the value which it gave last. Of a file that is new to the id, it is any stored value: such
    a file is mostly a copy, and must not undo a later correction.
    """
    questions = distinct_rows(
        [table["id"][rows], dense_codes(slots[rows].view(np.int64))[1], dense_codes(targets[rows])[1]]
    )[0]
    origins = table["origin"][rows]
    values = table["value"][rows]
    stored = rows < known
    by_file = distinct_rows([questions, origins.astype(np.int64)])[0]
    by_value = distinct_rows([questions, np.unique(values, return_inverse=True)[1]])[0]
    order = np.lexsort((table["line"][rows], table["written"][rows], ~stored, by_file))
    unchanged = np.empty(len(rows), bool)
    unchanged[order] = ~run_starts(by_file[order], values[order])
    copied = ~np.isin(by_file, by_file[stored]) & np.isin(by_value, by_value[stored])
    again: Array = rows[~stored & (origins >= FIRST_FILE) & (unchanged | copied)]
    return again


def _surplus(table: Table, rows: Array, slots: Array, times: Array, reach: int) -> tuple[int, int]:
    """The duplicates and the corrections among these rows, which do not depend on the order they came in.

    An outcome that follows another of its id within `reach` is a duplicate if one such has its value, and otherwise
    a correction.
    """

    def following(*columns: Array) -> int:
        keys = [column[rows] for column in columns]
        order = np.lexsort((times[rows], *reversed(keys)))
        alike = ~run_starts(*(key[order] for key in keys))[1:]
        return int(np.count_nonzero(alike & (np.diff(times[rows][order]) <= reach)))

    duplicates = following(table["id"], slots, table["value"])
    return duplicates, following(table["id"], slots) - duplicates
