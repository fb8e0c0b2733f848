"""What an engineer woken by a quality alert wants to know: since when, where, and the likely cause."""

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
from scorewatch.windows.versions import last_change


def explain(incident: Incident, finding: Finding, rule: Rule) -> None:
    if finding.period is None:
        return
    history = rule.history
    reference = rule.scene.reference
    without = rule.scene.rolled_back
    scope = incident.scope
    period = finding.period
    catalogue = history.catalogue
    period = Period(floor(period.start, rule.scene.slot), period.end)
    incident.versions = incident.versions or history.panes.versions(*period)
    reading = history.read(scope, period, Trust.COMPLETE, without)
    levels = reference.of(scope) if reference else {}
    labelled = rule.subject == "quality"
    deploy = last_change(history, period.end)
    if deploy and not finding.version and 0 < deploy.at - incident.since < DAY:
        incident.since = deploy.at
    details = [
        f"It began around {minute_text(incident.since)}" + (f", and was {incident.onset}." if incident.onset else ".")
    ]
    labelled = labelled and period.end <= history.state.settled  # young days are not to be read as they stand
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
        details.append(f"The last version change was to {deploy.version}, at {minute_text(deploy.at)}.")
    if labelled and (cause := likely_cause(history, reading, levels)):
        details.append(f"Likely cause: {cause}")
    incident.details = details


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
