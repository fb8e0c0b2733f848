"""The verdict: the first of these criteria that holds, from "can the numbers be trusted" down to fine tuning."""

from collections.abc import Iterator

from scorewatch.formatting import percent
from scorewatch.review.document import Ruling
from scorewatch.review.evidence import SURE, Evidence, difference
from scorewatch.review.versions import Contest, Deploy
from scorewatch.time import DAY, HOUR
from scorewatch.windows.history import Trust
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.versions import last_change

_TOO_WIDE = 2.5  # an interval that reaches this many material falls cannot vouch for a model


def pipeline_trouble(evidence: Evidence, latest: bool) -> Iterator[Ruling]:
    """With `latest`, the period is the newest there is, so what is wrong right now counts too."""
    history = evidence.history
    period = evidence.period
    rules = evidence.engine.rules
    firing = [i for i in evidence.engine.state.lifecycle.firing if latest or i.started < period.end]
    for incident in firing:
        if rules[incident.name].subject == "labels":
            yield "fix the pipeline", incident.summary
    for incident in firing:
        if rules[incident.name].subject == "output" and rules[incident.name].onset == "sudden":
            if (deploy := last_change(history, incident.started)) and incident.started - deploy[1] < 2 * DAY:
                yield "roll back", f"The output broke when version {deploy[0]} began. {incident.summary}"
            yield "fix the pipeline", f"{incident.summary} Check the model's inputs."
    missing = sum(max(min(end, period.end) - max(start, period.start), 0) for start, end in history.state.incomplete)
    if missing > (period.end - period.start) / 2 and history.state.incomplete[-1][0] > history.state.first + HOUR:
        yield "fix the pipeline", "Labels are known to be missing for most of the period."
    now = evidence.catalogue["label_coverage"].of(history.read(WHOLE, period, Trust.KEPT))
    level = evidence.levels.get("label_coverage")
    usual = level or evidence.catalogue["label_coverage"].of(evidence.before)
    if now and usual and now.upper is not None and period.end <= history.state.settled + DAY:
        # With a default label, few outcomes may only mean few positives, so it takes a collapse.
        margin = evidence.config.review.coverage if evidence.config.default_label is None else 0.8
        if now.upper < usual.value * (1 - margin):
            yield (
                "fix the pipeline",
                f"Only {percent(now.value)} of predictions got a label, where {percent(usual.value)} is usual.",
            )


def rulings(evidence: Evidence, deploy: Deploy | None, rivals: list[Contest]) -> Iterator[Ruling]:
    now = evidence.now
    lead = evidence.lead

    if now.evidence < now.enough:
        unit = now.scarce_unit
        yield "too early to tell", f"The period has {now.evidence:,} labelled {unit}, and a verdict needs {now.enough}."
    if (
        deploy
        and deploy.worse
        and deploy.worse.beyond(SURE)
        and deploy.from_the_start
        and (not evidence.levels or evidence.fell(lead, deploy.reading))
    ):
        gap = difference(deploy.reading, deploy.earlier, lead)
        yield (
            "roll back",
            f"Version {deploy.version} is worse than {deploy.predecessor} was: {lead.title} changed by {gap}.",
        )
    for contest in sorted(rivals, key=lambda contest: -contest.lag.shift if contest.lag else 0.0):
        if contest.lag and contest.lag.beyond(SURE):
            gap = difference(contest.theirs, contest.ours, lead)
            yield "promote", f"Version {contest.challenger} beats {contest.champion} on {lead.title} by {gap}."
    yield from evidence.config.task.rulings(evidence)
    change = evidence.change(lead.key)
    if change is None:
        state = evidence.engine.reference or "still being learned"
        yield "too early to tell", f"There is no reference to compare {lead.title} with. The reference is {state}."
    elif (fair := evidence.like_for_like(lead, now) or change).shift + 1.96 * fair.error > _TOO_WIDE * fair.material:
        yield (
            "too early to tell",
            f"{evidence.against_reference(lead.key)} That cannot rule out a large fall, nor show one.",
        )
    excused = change and change.beyond(SURE) and evidence.like_for_like(lead, now)
    finding = "The traffic has changed, not the model." if excused else "There is no sure fall that matters."
    yield "keep", f"{evidence.against_reference(lead.key)} {finding}"
