"""Guesses a monitor from the columns of sample predictions and outcomes: ids, times, horizon and segments."""

import math
from itertools import product

import numpy as np

from scorewatch.errors import UserError
from scorewatch.sampling.labels import label_column
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.tasks.registry import TASKS
from scorewatch.time import DAY, HOUR, duration_text, duration_words

_ID = "id uuid key transaction txn request inference"
_TIME = "ts timestamp time scored predicted at date created"
_LABEL_TIME = "label labelled labeled outcome reported resolved observed"
_MAX_SEGMENTS = 3
_MAX_VERSIONS = 200


def propose(predictions: list[Column], outcomes: list[Column], side_by_side: bool, task: str | None) -> Proposal:
    served = Roles("predictions", predictions, set())
    reported = Roles("outcomes", outcomes, served.taken if side_by_side else set())
    proposal = Proposal(served, reported)
    if side_by_side:
        own_id = served.give("id", served.named(_ID, lambda c: _may_be_id(c) and c.uniqueness > 0.99))
        ids = (own_id, own_id)
        labelled = _time(reported, reported.named(_LABEL_TIME, _may_be_time))
        made = _time(served, served.best(_TIME, _may_be_time))
    else:
        ids = _matching_ids(served, reported)
        made, labelled = (_time(roles, roles.best(_TIME, _may_be_time)) for roles in (served, reported))
        if not made:
            served.require("ts", served.best("", lambda c: c.path == "$timestamp"), "the time")
    served.give("version", served.named("model_version version", lambda c: 0 < len(c.counts) <= _MAX_VERSIONS))
    served.give("weight", served.named("sample_weight", lambda c: c.numeric))
    served.taken |= {"censored", "weight"}  # read under their own names
    label = label_column(reported)
    chosen = TASKS[task] if task else max(TASKS.values(), key=lambda each: each.fit(served, label))
    proposal.task = chosen.name
    chosen.propose(proposal, label)
    proposal.settings["horizon"] = _horizon(_delays(ids, made, labelled))
    if segments := [column.path for column in served.free(_may_be_segment)]:
        proposal.settings["segments"] = segments[:_MAX_SEGMENTS], "fields with few values; each gets its own metrics"
    return proposal


def _may_be_id(column: Column) -> bool:
    plain = column.scalar and not isinstance(column.example, bool) and column.path != "$timestamp"
    return plain and bool(column.named(_ID) or not (column.time_formats or column.fractional))


def _matching_ids(served: Roles, reported: Roles) -> tuple[Column | None, Column | None]:
    """The pair of columns that share most values, are named most like ids, and repeat least."""

    def candidates(roles: Roles) -> list[Column]:
        return roles.free(lambda c: _may_be_id(c) and c.counts and (c.named(_ID) or c.uniqueness > 0.3))

    def fit(pair: tuple[Column, Column]) -> float:
        first, second = pair
        shared = len(first.counts.keys() & second.counts.keys()) / min(len(first.counts), len(second.counts))
        names = sum(column.named(_ID) > 0 for column in pair) / 4 + (first.path == second.path) / 8
        return (shared + names) * (1 + first.uniqueness) - sum(column.path.startswith("$") for column in pair) / 2

    pair = max(product(candidates(served), candidates(reported)), key=fit, default=None)
    if pair is None or fit(pair) < 0.4:
        raise served.missing("the id that outcomes refer to")
    return served.give("id", pair[0]), reported.give("id", pair[1])


def _may_be_time(column: Column) -> bool:
    """A number needs the name of a time too, as many an id looks like an epoch."""
    return column.path != "$timestamp" and bool(column.time_formats and (column.named(_TIME) or not column.numeric))


def _time(roles: Roles, column: Column | None) -> Column | None:
    if column and len(column.time_formats) > 1:
        choices = " or ".join(f"'{pattern}'" for pattern in column.time_formats)
        found = f"`{column.path}` is {column.example!r}, and no value shows which is the day"
        raise UserError(f"{found}. Give --time-format {choices}.")
    roles.time_format = column.time_formats[0] if column else None
    return roles.give("ts", column)


def _may_be_segment(column: Column) -> bool:
    if not column.scalar or column.time_formats or column.fractional or column.path.startswith("$"):
        return False
    if len(column.counts) == 1:  # the start of a long file that is sorted by this field
        return isinstance(column.example, str) and len(column.values) > 10_000
    return 1 < len(column.counts) <= min(100, max(len(column.present) / 10, 2))


def _delays(ids: tuple[Column | None, Column | None], made: Column | None, labelled: Column | None) -> list[int]:
    if not made or not labelled:
        return []
    first, second = (column.texts if column else range(len(made.values)) for column in ids)
    times = dict(zip(first, made.times().tolist(), strict=True))
    pairs = zip(second, labelled.times().tolist(), strict=False)
    return [abs(time - times[key]) for key, time in pairs if key is not None and times.get(key, 0) > 0 and time > 0]


def _horizon(delays: list[int]) -> tuple[str, str]:
    if not delays:
        return "30d", "how long an outcome may take; the sample does not show it, so this is a guess"
    longest = float(np.quantile(delays, 0.999, method="higher"))
    unit = DAY if longest > DAY else HOUR
    horizon = duration_text(max(math.ceil(1.25 * longest / unit), 1) * unit)
    return horizon, f"how long an outcome may take; in the sample they took up to {duration_words(longest)}"
