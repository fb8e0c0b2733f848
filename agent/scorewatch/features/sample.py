"""A sample of each day's labelled rows, with their features' codes. It is chosen by the ids' hashes.

So it does not depend on the order of events, a label that is taken back leaves it again, and two versions that
scored the same rows have the same ones in it.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, Ragged, Table
from scorewatch.stats.accumulator import Accumulator, Layouts
from scorewatch.stats.bins import Bins, Layout
from scorewatch.tasks.protocol import Task

_MAX_ROWS = 1024  # of one day, version and stratum. Past that, half are given up and the rest weigh double
_STRATA = 4
_HASH_BITS = 44
_TIE_BITS = 14  # tell apart the predictions of one id
_OWN_COLUMNS = 7
_COUNT, _WEIGHT, _JOINED, _LOSS, _FIRST_OWN = range(5)
_FIRST_CODE = _FIRST_OWN + _OWN_COLUMNS
# How often a stratum has been halved is kept under a key below 0.
_LEVELS = 64


class Rows(NamedTuple):
    """Sampled rows, in the order of their days."""

    days: Array
    hashes: Array
    weights: Array  # of the rows that each stands for
    joined: Array  # whether its label is an outcome, not the default
    losses: Array
    own: Array  # the task's columns
    codes: Array  # a column for each feature

    @property
    def size(self) -> int:
        return len(self.days)

    def where(self, chosen: Array | slice) -> "Rows":
        return Rows(*(column[chosen] for column in self))


def _hashes(keys: Array) -> Array:
    return keys >> _TIE_BITS & ((1 << _HASH_BITS) - 1)


def _levels(keys: Array) -> Array:
    levels = np.zeros(_STRATA, np.int64)
    np.maximum.at(levels, *np.divmod(-keys[keys < 0] - 1, _LEVELS))
    return levels


def _levels_needed(groups: Array, hashes: Array, count: int) -> Array:
    """For each group of rows, how often it must be halved to fit."""
    survives = _HASH_BITS - np.frexp(hashes)[1]
    by_level = np.bincount(groups * _LEVELS + survives, minlength=count * _LEVELS).reshape(count, _LEVELS)
    return np.asarray((by_level[:, ::-1].cumsum(axis=1)[:, ::-1] <= _MAX_ROWS).argmax(axis=1))


def _with_levels(keys: Array, values: Array, levels: Array) -> Bins:
    marks = -(np.flatnonzero(levels) * _LEVELS + levels[levels > 0])[::-1] - 1
    marked = np.zeros((len(values), len(marks)))
    marked[_COUNT] = 1
    return Bins(np.concatenate((marks, keys)), np.concatenate((marked, values), axis=1))


def _halved(table: Bins) -> Bins:
    keys = table.keys.astype(np.int64)
    rows = np.flatnonzero((keys >= 0) & (table.values[_COUNT] != 0))
    strata = keys[rows] >> (_HASH_BITS + _TIE_BITS)
    hashes = _hashes(keys[rows])
    there = table.values[_COUNT, rows] > 0
    levels = np.maximum(_levels(keys), _levels_needed(strata[there], hashes[there], _STRATA))
    rows = rows[hashes >> (_HASH_BITS - levels[strata]) == 0]
    return _with_levels(keys[rows], table.values[:, rows], levels)


@cache
def layouts(features: int) -> Layouts:
    return {"rows": Layout(_FIRST_CODE + features, reduce=_halved)}


def add(task: Task, rows: Table, panes: list[Accumulator], pane_of: Array) -> None:
    """Rows of one pane have as many codes as each other."""
    hashes = (rows["key"] & np.uint64((1 << _HASH_BITS) - 1)).view(np.int64)
    groups = pane_of * _STRATA + task.strata(rows)
    added = rows["sign"] > 0
    levels = _levels_needed(groups[added], hashes[added], len(panes) * _STRATA)
    kept = np.flatnonzero(hashes >> (_HASH_BITS - levels[groups]) == 0)
    kept = kept[pane_of[kept].argsort(kind="stable")]
    rows = rows.take(kept)
    keys = (groups[kept] % _STRATA << _HASH_BITS | hashes[kept]) << _TIE_BITS
    keys |= (rows["ts"] % 16381 ^ rows["variant"]) & ((1 << _TIE_BITS) - 1)
    losses, own = task.sampled(rows)
    values = np.zeros((_FIRST_CODE, rows.size), np.float32)
    values[: _FIRST_OWN + len(own)] = np.clip(
        [np.ones(rows.size), rows["weight"], rows["delay"] >= 0, losses, *own], -1e38, 1e38
    )
    codes: Ragged | None = rows.get("features")
    bounds = pane_of[kept].searchsorted(np.arange(len(panes) + 1)).tolist()
    for pane, (start, end), own_levels in zip(panes, pairwise(bounds), levels.reshape(-1, _STRATA), strict=True):
        block = values[:, start:end]
        if width := pane.layouts["rows"].rows - _FIRST_CODE:
            assert codes
            block = np.concatenate((block, codes[start:end].values.reshape(-1, width).T))
        part = _with_levels(keys[start:end], block * rows["sign"][start:end], own_levels)
        pane.add("rows", part)
        pane.add("rows", Bins(part.keys[:0], part.values[:, :0]))  # a lone part would pass for one that is in order


def read(panes: Iterable[tuple[int, list[str], Accumulator]], names: Sequence[str]) -> Rows:
    """From each pane's day, its features in order, and the pane. A feature that a pane lacks is missing there."""
    places = {name: place for place, name in enumerate(names)}
    none = np.empty(0)
    parts = [
        Rows(
            none.astype(int),
            none.astype(int),
            none,
            none > 0,
            none,
            np.empty((0, _OWN_COLUMNS)),
            np.empty((0, len(names)), np.uint16),
        )
    ]
    for day, order, pane in panes:
        keys, values, _ = pane.table("rows")
        levels = _levels(keys)
        rows = np.flatnonzero((keys >= 0) & (values[_COUNT] == 1))
        values = values[:, rows]
        codes = np.zeros((len(rows), len(names)), np.uint16)
        asked = [column for column, name in enumerate(order) if name in places]
        codes[:, [places[order[column]] for column in asked]] = values[_FIRST_CODE:][asked].T
        weights = values[_WEIGHT] * 2.0 ** levels[keys[rows] >> (_HASH_BITS + _TIE_BITS)]
        own = values[_FIRST_OWN:_FIRST_CODE].T
        parts.append(
            Rows(
                np.full(len(rows), day),
                _hashes(keys[rows]),
                weights,
                values[_JOINED] > 0.5,
                values[_LOSS].clip(0),
                own,
                codes,
            )
        )
    return Rows(*(np.concatenate(column) for column in zip(*parts, strict=True)))
