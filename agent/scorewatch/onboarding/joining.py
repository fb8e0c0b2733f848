"""Finds the ids: the columns by which outcomes join their predictions."""

from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from scorewatch.errors import UserError
from scorewatch.sampling.labels import pairings
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Roles, listed_paths

_ID = "id uuid key transaction txn request inference"
_UNIQUE = 0.9
_LEAST_SHARED = 0.3
_MAX_TRIED = 4
_MAX_PAIRED_ROWS = 5000
_MAX_PARTS = 3
_MAX_COMMON_COLUMNS = 8


class Join(NamedTuple):
    """The columns that make the id in each stream."""

    served: tuple[Column, ...]
    reported: tuple[Column, ...]

    def rows(self) -> tuple[list[int], list[int]]:
        """Of the predictions and of the outcomes that meet."""
        row_of = {key: row for row, key in enumerate(_keys(self.served)) if all(key)}
        pairs = [(row_of[key], row) for row, key in enumerate(_keys(self.reported)) if key in row_of]
        return [row for row, _ in pairs], [row for _, row in pairs]

    @property
    def uniqueness(self) -> float:
        keys = _keys(self.served)
        return len(set(keys)) / len(keys)


def _keys(columns: tuple[Column, ...]) -> list[tuple[Any, ...]]:
    return list(zip(*(column.texts for column in columns), strict=True))


def _pair_rows(served: Roles, reported: Roles, served_rows: list[int], reported_rows: list[int]) -> None:
    step = len(served_rows) // _MAX_PAIRED_ROWS + 1
    served.answered = served_rows
    for roles, rows in (served, served_rows), (reported, reported_rows):
        paired = np.array(rows[::step], np.intp)
        for column in roles.columns:
            column.paired = paired


def join_side_by_side(served: Roles, reported: Roles) -> None:
    """A table needs no id, so it gets one only if that is surely unique."""
    own = served.told.get("id") or served.named(_ID, lambda c: _may_be_id(c) and len(c.counts) > 0.999 * len(c.values))
    if not served.give("id", own) and served.free(lambda c: c.path.lower() == "id"):  # or it would be read as the id
        served.fields["id"] = "$position"
    rows = list(range(len(served.columns[0].values)))
    _pair_rows(served, reported, rows, rows)


def join_streams(served: Roles, reported: Roles) -> None:
    joins = _joins(served, reported)
    best = joins[0]
    if len(joins) > 1:  # two counters share their values too, but pair no output with its label
        strengths = [_strength(join, served, reported) for join in joins]
        best = joins[strengths.index(max(strengths))] if max(strengths) > 1.5 * strengths[0] else best
        others = listed_paths(join.reported[0] for join in joins if join.reported != best.reported)
        if others and not max(strengths):
            reported.doubts.append(f"the id may be {others} instead of `{best.reported[0].path}` (--outcome-id-column)")
    _pair_rows(served, reported, *best.rows())
    if not served.answered:
        reported.doubts.append("no outcome in the sample has the id of a prediction (--id-column, --outcome-id-column)")
    elif best.uniqueness < _UNIQUE:
        served.doubts.append("ids repeat among the predictions, and the first stands (--id-column, or `distinct_by`)")
    for roles, columns in (served, best.served), (reported, best.reported):
        if len(columns) > 1:
            roles.fields["id"] = {"join": [column.path for column in columns]}
        else:
            roles.give("id", columns[0])
        roles.taken -= {column.path for column in columns if column.time_formats}  # it may be the time as well


def _strength(join: Join, served: Roles, reported: Roles) -> float:
    _pair_rows(served, reported, *join.rows())
    used = {*join.served, *join.reported}
    found = (each for each in pairings(served, reported) if each.credible and not used & {each.output, each.label})
    return max((abs(each.link.strength) for each in found if each.link.clear), default=0.0)


def _may_be_id(column: Column) -> bool:
    plain = column.scalar and not isinstance(column.example, bool) and column.path != "$timestamp"
    return plain and bool(column.named(_ID) or not (column.time_formats or column.fractional))


def _candidates(roles: Roles) -> list[Column]:
    if "id" in roles.told:
        return [roles.told["id"]]
    return roles.free(lambda c: _may_be_id(c) and c.counts and (c.named(_ID) or c.uniqueness > 0.3))


def _shared(first: Column, second: Column) -> float:
    return len(first.counts.keys() & second.counts.keys()) / min(len(first.counts), len(second.counts))


def _fit(pair: tuple[Column, Column]) -> float:
    """Higher for columns that share values, are named like ids, and do not repeat."""
    first, second = pair
    names = sum(column.named(_ID) > 0 for column in pair) / 4 + (first.path == second.path) / 8
    beside = sum(column.path.startswith("$") for column in pair) / 2
    nameless = sum(column.counts_rows and not column.named(_ID) for column in pair) / 2
    return (_shared(first, second) + names) * (1 + first.uniqueness) - beside - nameless


def _joins(served: Roles, reported: Roles) -> list[Join]:
    """The likeliest first."""
    pairs = sorted(product(_candidates(served), _candidates(reported)), key=_fit, reverse=True)
    joining = [Join((first,), (second,)) for first, second in pairs if _shared(first, second) >= _LEAST_SHARED]
    unique = [join for join in joining if join.served[0].uniqueness >= _UNIQUE]
    told = "id" in served.told
    named = [Join((first,), (second,)) for first, second in pairs if told or (first.named(_ID) and second.named(_ID))]
    named.sort(key=lambda join: not _shared(*join.served, *join.reported))
    joins = unique[:_MAX_TRIED] or ([] if told else _composite(served, reported)) or joining[:1] or named[:1]
    if not joins:
        have = (listed_paths(_candidates(roles) or roles.columns) for roles in (served, reported))
        found = (
            "Cannot tell which columns are the id, as none share their values. The predictions have {}; the outcomes {}"
        )
        raise UserError(f"{found.format(*have)}. Name them with --id-column and --outcome-id-column.")
    return joins


def _composite(served: Roles, reported: Roles) -> list[Join]:
    """The fewest columns of the same names that tell the predictions apart, as a store and a day do."""
    others = {column.path: column for column in reported.columns if column.scalar and column.counts}
    common = served.free(lambda c: c.scalar and c.counts and not c.fractional and c.path in others)
    common = [column for column in common if _shared(column, others[column.path]) >= _LEAST_SHARED][
        :_MAX_COMMON_COLUMNS
    ]
    for size in range(1, _MAX_PARTS + 1):
        joins = [Join(parts, tuple(others[part.path] for part in parts)) for parts in combinations(common, size)]
        if unique := [join for join in joins if join.uniqueness > 0.999]:
            return unique[:1]
    return []
