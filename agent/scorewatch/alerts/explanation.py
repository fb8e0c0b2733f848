"""What an engineer woken by a quality alert wants to know: since when, where, and the likely cause."""

import math
from collections.abc import Collection

from scorewatch.alerts.incident import Incident
from scorewatch.alerts.rule import Finding, Rule
from scorewatch.formatting import number, percent
from scorewatch.reference.reference import Reference
from scorewatch.stats.change import Levels, change_of, has_moved
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, floor, minute_text
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import Scope
from scorewatch.windows.versions import last_change

_LOOK_BACK_DAYS = 28
_SUDDEN_WITHIN = 8 * DAY


def explain(incident: Incident, finding: Finding, rule: Rule) -> None:
    if finding.period is None:
        return
    history = rule.history
    reference = rule.scene.reference
    without = rule.scene.rolled_back
    scope = incident.scope
    period = finding.period
    catalogue = history.catalogue
    incident.versions = incident.versions or history.panes.versions(*period)
    reading = history.read(scope, period, Trust.COMPLETE, without)
    levels = reference.of(scope) if reference else {}
    labelled = rule.subject == "quality"
    deploy = last_change(history, period.end)
    if not incident.details:  # the onset is a label, so it is settled once
        incident.onset = rule.onset
        if finding.change and finding.metric:
            incident.since, incident.onset = _onset(history, scope, catalogue[finding.metric], levels, period, without)
        if deploy and 0 < deploy[1] - incident.since < DAY:
            incident.since = deploy[1]
    details = [
        f"It began around {minute_text(incident.since)}" + (f", and was {incident.onset}." if incident.onset else ".")
    ]
    if labelled and reading.samples:
        if "prevalence" in catalogue.metrics and (prevalence := catalogue["prevalence"].of(reading)):
            usual = (
                f", against {percent(levels['prevalence'].value)} in the reference" if "prevalence" in levels else ""
            )
            details.append(f"Prevalence is {percent(prevalence.value)}{usual}.")
        joined = reading.joined
        rows = reading.predictions
        rest = " The rest take the default label." if history.config.default_label is not None else ""
        details.append(f"{joined:,} of {rows:,} predictions have an outcome ({percent(joined / max(rows, 1))}).{rest}")
        if reference and finding.metric and scope.segment is None:
            details += _segments(history, reference, catalogue[finding.metric], period, without)
    if deploy:
        details.append(f"The last version change was to {deploy[0]}, at {minute_text(deploy[1])}.")
    if labelled and (cause := likely_cause(history, reading, levels)):
        details.append(f"Likely cause: {cause}")
    incident.details = details


def _onset(
    history: History, scope: Scope, metric: Metric, levels: Levels, period: Period, without: Collection[str]
) -> tuple[int, str]:
    """The day from which the fall stands out most. Gradual means that is long ago, or earlier days were off too."""

    def z(start: int, end: int) -> float:
        change = change_of(metric, history.read(scope, Period(start, end), Trust.COMPLETE, without), levels, 1.0)
        return change.z if change else -math.inf

    today = floor(period.end - 1, DAY)
    starts = [today - days * DAY for days in (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22, _LOOK_BACK_DAYS - 1)]
    since = max([*starts, period.start], key=lambda start: z(start, period.end))
    gradual = period.end - since > _SUDDEN_WITHIN or z(floor(since, DAY) - 11 * DAY, floor(since, DAY) - DAY) > 2
    return since, "gradual" if gradual else "sudden"


def _segments(
    history: History, reference: Reference, metric: Metric, period: Period, without: Collection[str]
) -> list[str]:
    days = Period(floor(period.start, DAY), period.end)
    shares = []
    for scope in history.panes.segments(*days):
        if levels := reference.of(scope):
            reading = history.read(scope, days, Trust.COMPLETE, without)
            if (change := change_of(metric, reading, levels, 1.0)) and change.z > 2:
                text = f"{scope} ({number(change.reference)} to {number(change.estimate.value)})"
                shares.append((abs(change.estimate.value - change.reference) * reading.evidence, text))
    worst = [text for _, text in sorted(shares, reverse=True)[:3]]
    return [f"The segments that contribute most are {', '.join(worst)}."] if worst else []


def likely_cause(history: History, reading: Reading, levels: Levels) -> str | None:
    config = history.config
    if config.default_label is None and has_moved(config.catalogue["label_coverage"], reading, levels, 0.2):
        return "the pipeline. Fewer predictions get a label than in the reference."
    return config.task.likely_cause(reading, levels, config.material)
