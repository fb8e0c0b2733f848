"""Guesses a monitor from the columns of sample predictions and outcomes: the task, times, horizon and segments."""

import math

import numpy as np

from scorewatch.errors import UserError
from scorewatch.onboarding.joining import join_side_by_side, join_streams
from scorewatch.sampling.inputs import feature_paths, segment_paths
from scorewatch.sampling.labels import choose
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles, listed_paths
from scorewatch.tasks.protocol import Fit, Task
from scorewatch.tasks.registry import TASKS
from scorewatch.time import DAY, HOUR, duration_text, duration_words

_TIME = "ts timestamp time scored predicted at date created"
_LABEL_TIME = "label labelled labeled outcome reported resolved observed"
_OTHER_TIME = "birth dob born signup registered joined expiry expires expiration"
_MAX_SEGMENTS = 3
_MAX_VERSIONS = 200


def propose(served: Roles, reported: Roles, side_by_side: bool, task: str | None) -> Proposal:
    proposal = Proposal(served, reported)
    if side_by_side:
        reported.taken = served.taken
        join_side_by_side(served, reported)
        labelled = _time(reported, reported.told.get("time") or reported.named(_LABEL_TIME, _may_be_time))
        made = _time(served, _likeliest_time(served))
    else:
        join_streams(served, reported)
        made, labelled = (_time(roles, _likeliest_time(roles)) for roles in (served, reported))
        if not made:
            served.fields["ts"] = "$timestamp"
        if not made and not served.free(lambda c: c.path == "$timestamp"):
            served.doubts.append("no column holds times, so each prediction gets its file's (--time-column)")
    served.give("version", served.named("model_version version", _may_be_version))
    served.give("weight", served.named("sample_weight", lambda c: c.numeric and c.name == "sample_weight"))
    _keep_from_misreading(served)
    chosen, label = _task_and_label(served, reported, task)
    proposal.task = chosen.name
    chosen.propose(proposal, label)
    served.taken |= {column.path for column in served.rivals}
    proposal.settings["horizon"] = _horizon(_delays(made, labelled))
    if segments := segment_paths(served, label):
        proposal.settings["segments"] = segments[:_MAX_SEGMENTS], "fields with few values; each gets its own metrics"
    if features := feature_paths(served, label):
        proposal.settings["features"] = features, "fields that look like the model's inputs; each is watched for breaks"
    return proposal


def _task_and_label(served: Roles, reported: Roles, task: str | None) -> tuple[type[Task], Column | None]:
    def likeliest(label: Column | None) -> type[Task]:
        return max(TASKS.values(), key=lambda each: each.fit(served, label))

    served.output = served.told.get("output")
    named = (
        TASKS[task] if task else next((each for each in TASKS.values() if each.fit(served, None) is Fit.BY_NAME), None)
    )
    if named and named.judgement_columns:  # its outcomes are lists, which it finds itself
        return named, reported.told.get("label")
    label = choose(served, reported, lambda label: named in (None, likeliest(label)))
    return named or likeliest(label), label


def _may_be_version(column: Column) -> bool:
    """The model's, not an app's."""
    own = column.name == "version" or column.named("model")
    return bool(own) and 0 < len(column.counts) <= _MAX_VERSIONS


def _keep_from_misreading(served: Roles) -> None:
    """`weight` is read under its own name, but may be that of a parcel."""
    served.taken.add("censored")
    if served.free(lambda c: c.path.lower() == "weight") and "weight" not in served.fields:
        served.fields["weight"] = {"constant": 1}
        served.doubts.append(
            "`weight` is taken for an input. If it says how much a row counts, remove it from `fields`"
        )


def _may_be_time(column: Column) -> bool:
    """A number needs the name of a time too, as many an id looks like an epoch."""
    if column.path == "$timestamp" or column.named(_OTHER_TIME):
        return False
    return bool(column.time_formats and (column.named(_TIME) or not column.numeric))


def _likeliest_time(roles: Roles) -> Column | None:
    if "time" in roles.told:
        return roles.told["time"]
    best = roles.best(_TIME, _may_be_time)
    others = roles.free(lambda c: c is not best and _may_be_time(c))
    if best and others and best.name not in _TIME.split():
        option = "--time-column" if roles.stream == "predictions" else "--outcome-time-column"
        roles.doubts.append(f"the time may be {listed_paths(others)} instead of `{best.path}` ({option})")
    return best


def _time(roles: Roles, column: Column | None) -> Column | None:
    if column and not column.time_formats:
        raise UserError(f"`{column.path}` is {column.example!r}, which is no time as it stands. Give --time-format.")
    if column and len(column.time_formats) > 1:
        choices = " or ".join(f"'{pattern}'" for pattern in column.time_formats)
        found = f"`{column.path}` is {column.example!r}, and no value shows which is the day"
        raise UserError(f"{found}. Give --time-format {choices}.")
    roles.time_format = column.time_formats[0] if column else None
    return roles.give("ts", column)


def _delays(made: Column | None, labelled: Column | None) -> list[int]:
    if not made or not labelled:
        return []
    first, second = (column.times()[column.paired] for column in (made, labelled))
    return list(np.abs(second - first)[(first > 0) & (second > 0)].tolist())


def _horizon(delays: list[int]) -> tuple[str, str]:
    if not delays:
        return "30d", "how long an outcome may take; the sample does not show it, so this is a guess"
    longest = float(np.quantile(delays, 0.999, method="higher"))
    unit = DAY if longest > DAY else HOUR
    horizon = duration_text(max(math.ceil(1.25 * longest / unit), 1) * unit)
    return horizon, f"how long an outcome may take; in the sample they took up to {duration_words(longest)}"
