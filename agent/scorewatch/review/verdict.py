"""The verdict: the first of these criteria that holds, from "can the numbers be trusted" down to fine tuning.

Alerts come first, so that no verdict ever stands against one that is firing.
"""

from collections.abc import Iterator

from scorewatch.alerts.incident import Incident
from scorewatch.formatting import mid_sentence, number, percent, sentences
from scorewatch.review.document import Decision, Gain
from scorewatch.review.evidence import Evidence
from scorewatch.review.headlines import figure_since
from scorewatch.review.versions import Versions
from scorewatch.stats.change import Change, Level, change_of
from scorewatch.stats.intervals import Z
from scorewatch.time import DAY, HOUR, date_text, duration_words
from scorewatch.windows.history import Trust
from scorewatch.windows.panes import FEATURES

_TOO_WIDE = 2.5  # an interval that reaches this many material falls cannot vouch for a model
_MOST_OF_THE_GAIN = 0.8  # from which recalibration will do
_STOPPED_AFTER = 2 * DAY
_STOPPED_PAUSES = 3  # times the stream's usual longest, if that is more
_COLLAPSE = 0.8  # of label coverage. With a default label, a smaller fall may only mean fewer positives


def decide(evidence: Evidence, versions: Versions, gain: Gain | None, wall: int | None) -> Decision:
    """With `wall`, the verdict is for the model as it is at that time."""
    decision = next(_decisions(evidence, versions, gain))
    state = evidence.history.state
    if decision.verdict != "keep" or wall is None:
        return decision
    # No alert tells of this where the agent itself has stopped, or has only just started.
    age = wall - state.newest
    if age > max(_STOPPED_AFTER, _STOPPED_PAUSES * state.rhythms["predictions"].usual_pause(wall - state.first)):
        found = f"The newest prediction that was read is {duration_words(age)} old."
        return Decision("fix the pipeline", f"{found} So there is no telling how the model does now.")
    return decision


def _decisions(evidence: Evidence, versions: Versions, gain: Gain | None) -> Iterator[Decision]:
    alerts = sorted(evidence.standing, key=lambda incident: (incident.severity != "critical", incident.number))
    critical = [incident for incident in alerts if incident.severity == "critical"]
    falls = [incident for incident in critical if _subject(evidence, incident) == "quality"]
    yield from versions.blamed()
    yield from _broken_pipeline(evidence, alerts)
    yield from _missing_labels(evidence)
    remedy = None
    if evidence.now.evidence >= evidence.now.enough:
        yield from versions.worse_than_the_last()
        yield from versions.winners()
        remedy = _remedy(evidence, gain)
    if falls:
        yield _for_a_fall(evidence, falls[0], remedy, gain)
    for incident in critical:
        yield Decision("fix the pipeline", incident.summary, incident)
    for incident in alerts:
        if _subject(evidence, incident) == "silence":
            reason = f"{incident.summary} So there is no telling how the model does now."
            yield Decision("fix the pipeline", reason, incident)
    if remedy:
        yield _for_a_successor(evidence, versions) or _for_one_bad_week(evidence, remedy, gain) or remedy
    yield _without_a_fall(evidence, alerts, gain)


def _subject(evidence: Evidence, incident: Incident) -> str | None:
    rule = evidence.engine.rules.get(incident.name)
    if rule is None:
        return None
    if rule.stops_verdicts:
        return "silence"
    if incident.metric == "label_coverage":
        return "labels"
    if incident.metric in ("predictions", "samples"):
        return "traffic"
    return rule.subject


def _cause(incident: Incident) -> str | None:
    return incident.cause and f"Likely cause: {incident.cause}"


def _broken_pipeline(evidence: Evidence, alerts: list[Incident]) -> Iterator[Decision]:
    for incident in alerts:
        is_critical = incident.severity == "critical"
        if incident.scope.segment == FEATURES:
            advice = "Retraining on these rows would learn the fault."
        elif is_critical and incident.feature:
            advice = _cause(incident) or ""
        elif is_critical and _subject(evidence, incident) == "output":
            advice = "Check the model's inputs."
        else:
            continue
        yield Decision("fix the pipeline", sentences(incident.summary, advice), incident)
    for incident in alerts:
        if _subject(evidence, incident) == "labels" and incident.part_of is None:
            yield Decision("fix the pipeline", incident.summary, incident)


def _missing_labels(evidence: Evidence) -> Iterator[Decision]:
    history = evidence.history
    period = evidence.period
    missing = sum(max(min(end, period.end) - max(start, period.start), 0) for start, end in history.state.incomplete)
    if missing > (period.end - period.start) / 2 and history.state.incomplete[-1][0] > history.state.first + HOUR:
        yield Decision("fix the pipeline", "Labels are known to be missing for most of the period.")
    metric = evidence.catalogue["label_coverage"]
    now = metric.of(history.over(evidence.scope, history.panes.days(*period), trust=Trust.KEPT))
    usual = evidence.levels.get(metric.key) or metric.of(evidence.before)
    margin = evidence.config.review.coverage if evidence.config.default_label is None else _COLLAPSE
    if now and usual and now.upper is not None and now.upper < usual.value * (1 - margin):
        found = f"Only {percent(now.value)} of predictions got a label, where {percent(usual.value)} is usual."
        yield Decision("fix the pipeline", found)


def _remedy(evidence: Evidence, gain: Gain | None) -> Decision | None:
    """What the period's own rows call for. A measured gain outranks what the metrics suggest."""
    verdict, reason = next(evidence.config.task.rulings(evidence), (None, ""))
    if gain and gain.reaches(evidence.config.review.retrain):
        if (gain.recalibration or 0.0) >= _MOST_OF_THE_GAIN * gain.retraining.value and verdict != "retrain":
            return Decision("recalibrate", sentences(evidence.against_reference(evidence.lead.key), gain))
        if verdict != "retrain":
            reason = evidence.against_reference(evidence.lead.key)
        return Decision("retrain", sentences(reason, gain))
    if verdict == "retrain":
        return Decision(verdict, sentences(reason, _gain_after_a_fall(gain)))
    return Decision(verdict, reason) if verdict else None


def _gain_after_a_fall(gain: Gain | None) -> str | None:
    if gain is None or gain.is_sure:
        return gain and str(gain)
    return f"{gain} So the change is too new to have been learned, or the watched features do not show it."


def _for_a_fall(evidence: Evidence, alert: Incident, remedy: Decision | None, gain: Gain | None) -> Decision:
    """A lighter remedy than retraining stands only if the period shows the fall that it is to mend."""
    if remedy and (any(map(evidence.fell, evidence.leads)) or evidence.is_worse(alert.metric)):
        return remedy
    figure = figure_since(evidence, alert)
    whose = "For the whole model:" if evidence.scope.segment and alert.is_model_wide else None
    reason = sentences(whose, figure or alert.summary, _cause(alert), _gain_after_a_fall(gain))
    return Decision("retrain", reason, alert, figure)


def _for_a_successor(evidence: Evidence, versions: Versions) -> Decision | None:
    """A model that has just been replaced must not be sent for retraining again."""
    deploy = versions.successor
    if deploy is None or evidence.fell(evidence.lead, versions.read(deploy.version)):
        return None
    news = f"But version {deploy.version} took over on {date_text(deploy.at)}, and has yet to be judged on its own."
    return Decision("too early to tell", sentences(evidence.against_reference(evidence.lead.key), news))


def _for_one_bad_week(evidence: Evidence, remedy: Decision, gain: Gain | None) -> Decision | None:
    """A storm or a holiday looks like this: no alert, a good week before it, and nothing to learn from."""
    if remedy.verdict != "retrain" or gain is None or gain.is_sure:
        return None
    if not evidence.fell(evidence.lead) or evidence.fell(evidence.lead, evidence.before):
        return None
    doubt = "That is surely worse, but it may pass: the period before was not, and no alert has paged."
    return Decision("too early to tell", sentences(evidence.against_reference(evidence.lead.key), doubt, gain))


def is_too_wide(evidence: Evidence) -> bool:
    """Whether the period has too few labels to rule out a large fall. More days would help then."""
    now = evidence.now
    lead = evidence.lead
    estimate = lead.of(now)
    if estimate is None or now.evidence < now.enough:
        return True
    levels = evidence.levels | {lead.key: Level(evidence.usual(lead.key) or estimate.value, dispersion=1.0)}
    change = change_of(lead, now, levels, evidence.config.material)
    return change is None or Z * change.error > _TOO_WIDE * change.material


def _without_a_fall(evidence: Evidence, alerts: list[Incident], gain: Gain | None) -> Decision:
    now = evidence.now
    lead = evidence.lead
    if now.evidence < now.enough:
        found = f"The period has {now.evidence:,} labelled {now.scarce_unit}"
        return Decision("too early to tell", f"{found}, and a verdict needs {now.enough}.")
    change = evidence.change(lead.key)
    if change is None:
        state = evidence.engine.reference or "still being learned"
        reason = f"There is no reference to compare {mid_sentence(lead.title)} with. The reference is {state}."
        return Decision("too early to tell", reason)
    value = evidence.against_reference(lead.key)
    if is_too_wide(evidence):
        return Decision("too early to tell", f"{value} That cannot rule out a large fall, nor show one.")
    why = _why_no_fall(evidence, change)
    if why is None:
        doubt = "That is worse than most healthy weeks, but not yet surely a fall."
        return Decision("too early to tell", sentences(value, doubt, gain))
    warnings = [each for each in alerts if _subject(evidence, each) in ("quality", "output")]
    caveat = f"Keep an eye on {warnings[0].name}: {warnings[0].summary}" if warnings else None
    return Decision("keep", sentences(value, why, gain, caveat))


def _why_no_fall(evidence: Evidence, change: Change) -> str | None:
    """In words that agree with the two numbers before them. None where nothing accounts for the difference."""
    if change.shift <= 0 or number(change.estimate.value) == number(change.reference):
        return "That is no worse."
    if change.shift < change.material:
        return "That is worse by too little to matter."
    if change.z <= Z:
        return "That is worse, but a healthy model's weeks can stray as far."
    fair = evidence.like_for_like(evidence.lead, evidence.now)
    if fair and not fair.beyond(Z):
        return "That is worse, but the change in traffic can account for it."
    return None
