"""Chooses the rows on which retraining is tried."""

import math
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from scorewatch.features.known import Known
from scorewatch.features.sample import Rows
from scorewatch.review.evidence import Evidence
from scorewatch.tasks.protocol import Residuals
from scorewatch.time import DAY, floor
from scorewatch.windows.feature_panes import sample_of, watched_features
from scorewatch.windows.history import Period, overlaps

TESTS = 4  # of a week each
FIT_ROWS = 12_000
_ROWS_A_WEEK = FIT_ROWS // 4  # so that even a busy model is fitted on four weeks, not on the weather of a few days
_MOST_DAYS = 400


class Fitting(NamedTuple):
    """All that a fit needs, so that it can run in any thread."""

    rows: Rows
    residuals: Residuals
    names: list[str]
    known: Known


def rows_to_fit(evidence: Evidence) -> Fitting | None:
    """The latest sampled rows of the versions that still serve, without the days of a broken input or output."""
    if evidence.now.hidden:
        return None
    history = evidence.history
    end = evidence.period.end
    serving = history.serving(Period(end - 2 * DAY, end), evidence.without)
    without = evidence.without
    if serving and evidence.scope.version is None:
        without = frozenset(history.state.versions.entries).difference(serving)
    faults = _faults(evidence)
    firsts = [entry.first for name, entry in history.state.versions.entries.items() if name not in without]
    start = floor(max(min(firsts, default=end), end - _MOST_DAYS * DAY), DAY)
    days = [day for day in history.panes.days(start, end) if not overlaps(day, faults)]
    weeks: list[Rows] = []
    while days and sum(week.size for week in weeks[TESTS:]) < FIT_ROWS:
        weeks.append(_thinned(sample_of(history, days[-7:], evidence.scope.version, without)))
        del days[-7:]
    if not any(week.size for week in weeks):
        return None
    rows = Rows(*map(np.concatenate, zip(*reversed(weeks), strict=True)))
    residuals = evidence.config.task.residuals(rows.own)
    names = watched_features(history)
    return Fitting(rows, residuals, names, deepcopy(history.state.features)) if residuals and names else None


def _thinned(week: Rows) -> Rows:
    step = max(math.ceil(week.size / _ROWS_A_WEEK), 1)
    kept = week.where(slice(None, None, step))
    return kept._replace(weights=kept.weights * step)


def _faults(evidence: Evidence) -> list[Period]:
    """Learning to undo a fault would pass for a gain, long after the fault has been mended."""
    rules = evidence.engine.rules
    return [
        incident.covered
        for incident in evidence.engine.state.lifecycle.incidents
        if incident.severity == "critical" and incident.ending in (None, "resolved")
        if incident.name in rules and rules[incident.name].subject == "output"
    ]
