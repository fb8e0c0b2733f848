"""Versions in a review: the last change, and each challenger against the champion."""

from typing import NamedTuple

from scorewatch.review.document import Cell, Chapter, DataTable
from scorewatch.review.evidence import SURE, Evidence, difference
from scorewatch.stats.change import Change
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, HOUR, date_text, floor
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import Scope
from scorewatch.windows.versions import is_retired

_PREDECESSOR_DAYS = 7


class Deploy(NamedTuple):
    version: str
    predecessor: str
    at: int
    reading: Reading
    earlier: Reading
    worse: Change | None
    better: Change | None
    from_the_start: bool  # whether it was already worse in its first week, and has not merely decayed since


class Contest(NamedTuple):
    challenger: str
    champion: str
    theirs: Reading
    ours: Reading
    lag: Change | None  # of the champion behind the challenger


def _serving(evidence: Evidence) -> list[str]:
    left_out = {*evidence.config.shadow, *evidence.engine.state.rolled_back}
    return [version for version in evidence.history.panes.versions(*evidence.period) if version not in left_out]


def last_deploy(evidence: Evidence) -> Deploy | None:
    """The newest version that serves, against the last week of the one before it."""
    entries = evidence.history.state.versions.entries
    left_out = {*evidence.config.shadow, *evidence.engine.state.rolled_back}
    known = sorted((e.first, v) for v, e in entries.items() if v not in left_out and e.first < evidence.period.end)
    if len(known) < 2 or known[-1][1] not in _serving(evidence) or known[-1][0] - known[-2][0] < HOUR:
        return None
    (_, predecessor), (at, version) = known[-2:]
    end = floor(min(entries[predecessor].last, evidence.period.end - 1), DAY) + DAY
    earlier = evidence.read(Scope(predecessor), Period(end - (_PREDECESSOR_DAYS + 1) * DAY, end))
    reading = evidence.read(Scope(version))
    margin = evidence.config.material
    worse = evidence.worse_than(reading, earlier, margin)
    better = evidence.worse_than(earlier, reading, margin)
    at_first = evidence.worse_than(
        evidence.read(Scope(version), Period(floor(at, DAY), floor(at, DAY) + 8 * DAY)), earlier, margin
    )
    from_the_start = at >= evidence.period.start - DAY or bool(at_first and at_first.beyond(2.0, 0.5))
    return Deploy(version, predecessor, at, reading, earlier, worse, better, from_the_start)


def describe_deploy(evidence: Evidence, deploy: Deploy) -> str:
    text = f"The last version change, from {deploy.predecessor} to {deploy.version} on {date_text(deploy.at)},"
    if deploy.worse is None or deploy.better is None:
        return f"{text} has too few labels on one side to judge."
    effect = "hurt" if deploy.worse.z > SURE else "helped" if deploy.better.z > SURE else "made no clear difference"
    if effect == "hurt" and not deploy.from_the_start:
        effect = "did no harm at first, but the model has got worse since"
    return (
        f"{text} {effect}: {evidence.lead.title} changed by "
        f"{difference(deploy.reading, deploy.earlier, evidence.lead)}."
    )


def contests(evidence: Evidence) -> list[Contest]:
    """Versions that still run beside the one that serves most, each compared on the days that both had traffic."""
    history = evidence.history
    period = evidence.period
    now = max(history.state.clocks.values())

    def running(version: str) -> bool:
        return not is_retired(history, Scope(version), min(now, period.end))

    serving = list(filter(running, _serving(evidence)))
    if not serving:
        return []
    champion = max(serving, key=lambda version: evidence.read(Scope(version)).predictions)
    found = []
    for version in filter(running, history.panes.versions(*period)):
        days = [Period(day, day + DAY) for day in history.panes.days(*period)]
        days = [day for day in days if {version, champion} <= set(history.panes.versions(*day))]
        if version != champion and version not in evidence.engine.state.rolled_back and len(days) > 1:
            theirs, ours = (
                history.merged([pane for day in days for pane in history.select(Scope(name), day, Trust.COMPLETE)])
                for name in (version, champion)
            )
            found.append(
                Contest(
                    version, champion, theirs, ours, evidence.worse_than(ours, theirs, evidence.config.review.promote)
                )
            )
    return found


def versions_section(evidence: Evidence, rivals: list[Contest]) -> Chapter | None:
    versions = evidence.history.panes.versions(*evidence.period)
    lead = evidence.lead
    if len(versions) < 2:
        return None
    gaps = {c.challenger: difference(c.theirs, c.ours, lead) for c in rivals} | {c.champion: "champion" for c in rivals}
    rows: list[list[Cell]] = []
    for version in versions:
        reading = evidence.read(Scope(version))
        role = "shadow" if version in evidence.config.shadow else "serving"
        role = "replaced" if is_retired(evidence.history, Scope(version), evidence.period.end) else role
        role = "rolled back" if version in evidence.engine.state.rolled_back else role
        rows.append([version or "(none)", role, reading.samples, lead.of(reading), gaps.get(version)])
    note = "Differences are over the days on which both ran. They are fair if traffic is shared or split at random."
    columns = ["Version", "Role", "Samples", lead.title, "Against the champion"]
    return Chapter("Versions", tables=[DataTable("Versions", columns, rows, note if rivals else "")])
