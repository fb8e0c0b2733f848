"""Puts a review together."""

from copy import copy
from itertools import chain

from scorewatch.alerts.engine import Engine
from scorewatch.review.document import Review
from scorewatch.review.evidence import Evidence
from scorewatch.review.headlines import headline_section, labels_section
from scorewatch.review.segments import segments_section
from scorewatch.review.verdict import pipeline_trouble, rulings
from scorewatch.review.versions import contests, describe_deploy, last_deploy, versions_section
from scorewatch.time import DAY, FOREVER, NEVER, ceil, date_text, duration_words, floor
from scorewatch.windows.history import HistoryState, Period
from scorewatch.windows.trend import fill_trend

WEEK = 7 * DAY


def last_settled_week(state: HistoryState) -> Period:
    """Where nothing has been predicted for a while, the last week in which something was."""
    end = min(floor(state.settled, DAY), ceil(state.newest + 1, DAY))
    return Period(end - WEEK, end)


def final_review(name: str, engine: Engine) -> Review:
    """At the end of a replay: with every label in, the last week of all, unless labels are known to have stopped."""
    state = engine.history.state
    end = ceil(min(max(state.clocks["predictions"], state.first), state.newest) + 1, DAY)
    if state.clocks["outcomes"] < min(state.clocks["predictions"], state.newest) - DAY and state.settled > state.first:
        return review(name, engine)

    state.settled = max(state.settled, end)
    return review(name, engine, Period(end - WEEK, end))


def review(name: str, engine: Engine, period: Period | None = None) -> Review:
    state = engine.history.state
    task = engine.config.task.name
    week = last_settled_week(state)
    period = period or week
    # Unsettled days would make a healthy model look better or worse than it is, so no verdict rests on them.
    asked = period
    period = Period(period.start, max(min(period.end, floor(state.settled, DAY)), period.start))
    evidence = Evidence(engine, period)
    trouble = pipeline_trouble(evidence, period.end >= week.end)
    if period.end <= max(state.first, period.start) or state.newest == NEVER:
        settle = engine.history.settle
        wait = f" A day settles {duration_words(settle)} after it ends." if settle < FOREVER else ""
        waiting = "too early to tell", f"No day{'' if asked == week else ' of this period'} has settled yet.{wait}"
        verdict, reason = next(chain(trouble, rulings(evidence, None, [])))
        alerts = list(map(copy, engine.state.lifecycle.firing))
        return Review(name, task, verdict, waiting[1] if verdict == waiting[0] else reason, [], None, [], alerts)

    now = evidence.now
    fill_trend(engine.state.trend, engine.history)
    deploy = last_deploy(evidence)
    rivals = contests(evidence)
    verdict, reason = next(chain(trouble, rulings(evidence, deploy, rivals)))
    details = engine.config.task.chapters(evidence) if now.samples else []
    sections = [
        headline_section(evidence),
        *details,
        segments_section(evidence),
        versions_section(evidence, rivals),
        labels_section(evidence),
    ]

    facts = [*_basis(evidence, asked), *([describe_deploy(evidence, deploy)] if deploy else [])]
    until = FOREVER if period.end >= week.end else period.end + engine.history.settle
    incidents = [
        i for i in engine.state.lifecycle.incidents if i.started < until and (i.ended or FOREVER) > period.start
    ]
    shown = [section for section in sections if section and (section.findings or section.charts or section.tables)]
    return Review(
        name, task, verdict, reason, facts, period, shown, list(map(copy, incidents)), evidence.calibration_map
    )


def _basis(evidence: Evidence, asked: Period) -> list[str]:
    """How much evidence there is, how old it is, and what it covers."""
    history = evidence.history
    period = evidence.period
    now = evidence.now
    age = max(history.state.clocks.values()) - period.end
    basis = (
        f"The evidence is {now.samples:,} labelled predictions made from "
        f"{date_text(period.start)} to {date_text(period.end - 1)}"
    )
    facts = [basis + (f", the newest {duration_words(age)} before the latest event." if age > 0 else ".")]
    if asked.end > period.end:
        facts.append("Later days have not settled, and are left out.")
    if history.trusted(*period, DAY) != [period]:
        facts.append("Times that are excluded, or whose labels are known to be missing, are left out.")
    if versions := [version for version in history.panes.versions(*period) if version]:
        listed = ", ".join(versions) if len(versions) <= 8 else f"{versions[0]} and {len(versions) - 1} others"
        facts.append(f"It covers {'versions' if len(versions) > 1 else 'version'} {listed}.")
    if reference := evidence.engine.reference:
        facts.append(f"The reference is {reference}.")
    return facts
