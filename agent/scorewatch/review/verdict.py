"""The verdict: the first of these criteria that holds, from "can the numbers be trusted" down to fine tuning.

Alerts come first, so that no verdict ever stands against one that is firing.
"""

from collections.abc import Iterator

from scorewatch.alerts.incident import Incident
from scorewatch.formatting import percent
from scorewatch.review.document import Gain, Ruling
from scorewatch.review.evidence import SURE, Evidence
from scorewatch.review.versions import Versions
from scorewatch.stats.change import Change, Level, change_of
from scorewatch.stats.intervals import Z
from scorewatch.time import HOUR
from scorewatch.windows.history import Trust
from scorewatch.windows.panes import FEATURES

TOO_WIDE = 2.5  # an interval that reaches this many material falls cannot vouch for a model
_MOST_OF_THE_GAIN = 0.8  # from which recalibration will do


def rulings(evidence: Evidence, versions: Versions, gain: Gain | None) -> Iterator[Ruling]:
    """Always gives at least one."""
    yield from _from_alerts(evidence, versions)
    yield from _missing_labels(evidence)
    paging = [i for i in evidence.standing if i.severity == "critical" and _subject(evidence, i) == "quality"]
    now = evidence.now
    if now.evidence >= now.enough:
        yield from versions.rulings()
        yield from _from_the_model(evidence, gain, paging)
    for incident in paging:
        yield "retrain", _with_gain(f"{incident.summary} {_cause(incident)}".strip(), gain)
    for incident in evidence.standing:
        if _subject(evidence, incident) == "silence":
            yield "fix the pipeline", f"{incident.summary} So there is no telling how the model does now."
    yield _without_a_fall(evidence, gain)


def _subject(evidence: Evidence, incident: Incident) -> str | None:
    rule = evidence.engine.rules.get(incident.name)
    return None if rule is None else "silence" if rule.stops_verdicts else rule.subject


def _cause(incident: Incident) -> str:
    return f"Likely cause: {incident.cause}" if incident.cause else ""


def _with_gain(reason: str, gain: Gain | None) -> str:
    return f"{reason} {gain}" if gain else reason


def _from_alerts(evidence: Evidence, versions: Versions) -> Iterator[Ruling]:
    standing = sorted(evidence.standing, key=lambda incident: (incident.severity != "critical", incident.number))
    if blamed := versions.blamed:
        yield "roll back", f"It began with version {blamed.version}. {blamed.text}"
    for incident in standing:
        if incident.scope.segment == FEATURES:
            yield "fix the pipeline", f"{incident.summary} Retraining on these rows would learn the fault."
        if incident.severity == "critical" and incident.feature:
            yield "fix the pipeline", f"{incident.summary} {_cause(incident)}"
        if incident.severity == "critical" and _subject(evidence, incident) == "output":
            yield "fix the pipeline", f"{incident.summary} Check the model's inputs."
    for incident in standing:
        if _subject(evidence, incident) == "labels" and incident.part_of is None:
            yield "fix the pipeline", incident.summary


def _missing_labels(evidence: Evidence) -> Iterator[Ruling]:
    history = evidence.history
    period = evidence.period
    missing = sum(max(min(end, period.end) - max(start, period.start), 0) for start, end in history.state.incomplete)
    if missing > (period.end - period.start) / 2 and history.state.incomplete[-1][0] > history.state.first + HOUR:
        yield "fix the pipeline", "Labels are known to be missing for most of the period."
    metric = evidence.catalogue["label_coverage"]
    now = metric.of(history.over(evidence.scope, history.panes.days(*period), trust=Trust.KEPT))
    usual = evidence.levels.get(metric.key) or metric.of(evidence.before)
    # With a default label, few outcomes may only mean few positives, so it takes a collapse.
    margin = evidence.config.review.coverage if evidence.config.default_label is None else 0.8
    if now and usual and now.upper is not None and now.upper < usual.value * (1 - margin):
        found = f"Only {percent(now.value)} of predictions got a label, where {percent(usual.value)} is usual."
        yield "fix the pipeline", found


def _from_the_model(evidence: Evidence, gain: Gain | None, paging: list[Incident]) -> Iterator[Ruling]:
    """A remedy that the period suggests must not pass over a fall that an alert has seen since."""
    found = next(evidence.config.task.rulings(evidence), None)
    if found and paging and found[0] != "retrain" and not any(map(evidence.fell, evidence.leads)):
        found = None
    if gain and gain.retraining.value >= evidence.config.review.retrain and (gain.retraining.lower or 0.0) > 0:
        enough = gain.recalibration >= _MOST_OF_THE_GAIN * gain.retraining.value
        state = found[1] if found else paging[0].summary if paging else evidence.against_reference(evidence.lead.key)
        if found and found[0] != "retrain" and not enough:
            state = evidence.against_reference(evidence.lead.key)
        yield "recalibrate" if enough and (not found or found[0] != "retrain") else "retrain", f"{gain} {state}"
    if found:
        yield found[0], _with_gain(found[1], gain) if found[0] == "retrain" else found[1]


def is_too_wide(evidence: Evidence) -> bool:
    """Whether the period has too few labels to rule out a large fall. More days would help then."""
    now = evidence.now
    lead = evidence.lead
    estimate = lead.of(now)
    if estimate is None or now.evidence < now.enough:
        return True
    levels = evidence.levels | {lead.key: Level(evidence.usual(lead.key) or estimate.value, dispersion=1.0)}
    change = change_of(lead, now, levels, evidence.config.material)
    return change is None or Z * change.error > TOO_WIDE * change.material


def _without_a_fall(evidence: Evidence, gain: Gain | None) -> Ruling:
    now = evidence.now
    lead = evidence.lead
    if now.evidence < now.enough:
        found = f"The period has {now.evidence:,} labelled {now.scarce_unit}"
        return "too early to tell", f"{found}, and a verdict needs {now.enough}."
    change = evidence.change(lead.key)
    if change is None:
        state = evidence.engine.reference or "still being learned"
        return "too early to tell", f"There is no reference to compare {lead.title} with. The reference is {state}."
    value = evidence.against_reference(lead.key)
    if is_too_wide(evidence):
        return "too early to tell", f"{value} That cannot rule out a large fall, nor show one."
    return "keep", _with_gain(f"{value} {_why_no_fall(evidence, change)}", gain)


def _why_no_fall(evidence: Evidence, change: Change) -> str:
    """In words that agree with the two numbers before them."""
    if change.shift <= 0:
        return "That is no worse."
    if change.shift < change.material:
        return f"That is worse by less than the {percent(evidence.config.material)} that matters."
    if not change.beyond(SURE):
        return "That is worse, but no further than this model's healthy weeks have strayed."
    fair = evidence.like_for_like(evidence.lead, evidence.now)
    if fair and fair.shift >= fair.material:
        return "That is worse, but with the change in traffic allowed for, it is not surely so."
    return "That is worse, but the traffic has changed, not the model."
