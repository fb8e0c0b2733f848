"""The verdict: the first of these criteria that holds, from "can the numbers be trusted" down to fine tuning."""

from collections.abc import Iterator
from typing import Any

from scorewatch.formatting import number, percent
from scorewatch.review.document import Verdict
from scorewatch.review.evidence import SURE, Evidence, difference
from scorewatch.review.versions import Contest, Deploy
from scorewatch.tasks.binary.remedies import BetterThreshold
from scorewatch.tasks.regression.reading import Regression
from scorewatch.time import DAY, HOUR
from scorewatch.windows.versions import last_change

_LABEL_RULES = ("OutcomesSilent", "SettlingHeldUp", "OutcomesUnmatched", "RejectsRising", "RecordsLost")
_TOO_WIDE = 2.5  # an interval that reaches this many material falls cannot vouch for a model

Ruling = tuple[Verdict, str]


def pipeline_trouble(evidence: Evidence, latest: bool) -> Iterator[Ruling]:
    """With `latest`, the period is the newest there is, so what is wrong right now counts too."""
    history = evidence.history
    period = evidence.period
    for incident in evidence.watcher.state.lifecycle.firing:
        if incident.name in _LABEL_RULES and (latest or incident.started < period.end):
            yield "fix the pipeline", incident.summary
    for incident in evidence.watcher.state.lifecycle.firing:
        if incident.name == "OutputBroken" and (latest or incident.started < period.end):
            if (deploy := last_change(history, incident.started)) and incident.started - deploy[1] < 2 * DAY:
                yield "roll back", f"The output broke when version {deploy[0]} began. {incident.summary}"
            yield "fix the pipeline", f"{incident.summary} Check the model's inputs."
    missing = sum(max(min(end, period.end) - max(start, period.start), 0) for start, end in history.state.incomplete)
    if missing > (period.end - period.start) / 2 and history.state.incomplete[-1][0] > history.state.first + HOUR:
        yield "fix the pipeline", "Labels are known to be missing for most of the period."
    now = evidence.catalogue["label_coverage"].of(evidence.now)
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


def rulings(
    evidence: Evidence,
    deploy: Deploy | None,
    rivals: list[Contest],
    threshold: BetterThreshold | None,
    calibration: dict[str, Any] | None,
) -> Iterator[Ruling]:
    now = evidence.now
    lead = evidence.lead
    margins = evidence.config.review
    if now.evidence < now.enough:
        unit = "negatives" if 2 * now.sums["positives"] > now.samples else now.evidence_unit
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
    yield from _quality(evidence, calibration)
    if threshold and threshold.gain >= margins.threshold and threshold.z > SURE:
        gain = f"{threshold.goal} would go from {number(threshold.now)} to {number(threshold.then)}"
        yield "move the threshold", f"At a threshold of {number(threshold.threshold)}, {gain}, measured on other days."
    change = evidence.change(lead.key)
    if change is None:
        state = evidence.watcher.reference or "still being learned"
        yield "too early to tell", f"There is no reference to compare {lead.title} with. The reference is {state}."
    elif (fair := evidence.like_for_like(lead, now) or change).shift + 1.96 * fair.error > _TOO_WIDE * fair.material:
        yield (
            "too early to tell",
            f"{evidence.against_reference(lead.key)} That cannot rule out a large fall, nor show one.",
        )
    excused = change and change.beyond(SURE) and evidence.like_for_like(lead, now)
    finding = "The traffic has changed, not the model." if excused else "There is no sure fall that matters."
    yield "keep", f"{evidence.against_reference(lead.key)} {finding}"


def _quality(evidence: Evidence, calibration: dict[str, Any] | None) -> Iterator[Ruling]:
    now = evidence.now
    lead = evidence.lead
    task = evidence.config.task
    for key in ("r2", "roc_auc", "mcc"):
        metric = evidence.catalogue.metrics.get(key)
        estimate = metric and metric.of(now)
        if (
            metric
            and estimate
            and estimate.upper is not None
            and estimate.upper < (metric.chance or 0.0)
            and not _only_bias(evidence)
            and not (key == "mcc" and task == "binary" and evidence.catalogue["roc_auc"].of(now))
        ):
            yield "retrain", f"{evidence.against_reference(key)} That is worse than a model that knows nothing."
    # Of a binary model, only a worse ordering needs retraining. Anything else a map or a threshold can mend.
    ordering = task == "binary" and evidence.catalogue["pr_auc"].of(now) and "pr_auc" in evidence.levels
    for metric in [evidence.catalogue["pr_auc"]] if ordering else evidence.watcher.leads:
        if evidence.fell(metric):
            if bias := _only_bias(evidence):
                yield (
                    "recalibrate",
                    f"{evidence.against_reference(metric.key)} A steady bias of {number(bias)} explains it.",
                )
            cause = "The model tells outcomes apart less well, which no threshold or calibration can mend."
            yield (
                "retrain",
                (
                    f"{evidence.against_reference(metric.key)} "
                    f"{cause if ordering else 'The fall is both sure and material.'}"
                ),
            )
    for key in ("calibration_ratio", "adaptive_ece" if task == "binary" else "ece"):
        change = evidence.change(key, evidence.config.review.recalibrate)
        if change and change.beyond(SURE):
            gain = ""
            if calibration and "log_loss_before" in calibration:
                before = calibration["log_loss_before"]
                after = calibration["log_loss_after"]
                gain = f" A calibration map would take log loss from {number(before)} to {number(after)}."
            yield (
                "recalibrate",
                f"{evidence.against_reference(key)} The ordering has held, so the scores have only shifted.{gain}",
            )
    if ordering and lead.name != "pr_auc" and lead.per != "threshold" and evidence.fell(lead):
        yield "retrain", f"{evidence.against_reference(lead.key)} The fall is both sure and material."


def _only_bias(evidence: Evidence) -> float | None:
    """A regression's bias, if taking it off would bring the error back to its reference."""
    now = evidence.now
    usual = evidence.levels.get("rmse")
    if not isinstance(now, Regression) or usual is None:
        return None
    bias = now.signed_mean("error")
    mse = now.loss("squared")
    if (
        bias
        and mse
        and bias.value**2 > mse.value / 10
        and mse.value - bias.value**2 < (usual.value * (1 + evidence.config.material)) ** 2
    ):
        return bias.value
    return None
