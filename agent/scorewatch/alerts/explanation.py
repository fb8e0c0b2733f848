"""What an engineer woken by a quality alert wants to know: since when, where, and the likely cause."""

from scorewatch.alerts.consequences import feature_that_moved
from scorewatch.alerts.incident import Incident
from scorewatch.alerts.rule import Finding, Rule
from scorewatch.alerts.scene import Scene
from scorewatch.features.slices import Slice, find_slice
from scorewatch.formatting import number, percent
from scorewatch.reference.reference import Reference
from scorewatch.stats.change import Levels, change_of, has_moved
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, floor, minute_text
from scorewatch.windows.feature_panes import sample_of, watched_features
from scorewatch.windows.history import History, Period, overlaps
from scorewatch.windows.panes import FEATURES, WHOLE
from scorewatch.windows.versions import Deploy, last_change

_SAME_TIME = 3 * DAY  # between a feature's break and the fall that it caused, as each is dated
_DAYS_BEFORE = 28 * DAY
_MOST_DAYS = 14  # of a period, whose sample is searched


def explain(incident: Incident, finding: Finding, rule: Rule) -> None:
    """Call as it starts. It keeps what it is told here, but for a cause that comes to light later."""
    if finding.period is None or (rule.family != "model" and rule.subject != "quality"):
        return
    scene = rule.scene
    history = rule.history
    period = Period(floor(finding.period.start, scene.slot), finding.period.end)
    incident.versions = history.panes.versions(*period)
    deploy = last_change(history, period.end)
    if deploy and not finding.version and not rule.is_a_cause and 0 < deploy.at - incident.since < DAY:
        incident.since = deploy.at
    onset = f", and was {incident.onset}." if incident.onset else "."
    details = [f"It began around {minute_text(incident.since)}{onset}"]
    of_quality = rule.subject == "quality"
    # Young days are not to be read as they stand.
    reading = scene.read(incident.scope, period) if of_quality and period.end <= history.state.settled else None
    if reading and reading.samples:
        details += _labels(history, reading, scene.levels(incident.scope))
        if scene.reference and finding.metric and incident.scope.segment is None:
            details += _segments(scene, scene.reference, history.catalogue[finding.metric], period)
    if of_quality and history.config.features and (found := slice_of(scene, period, incident.scope.version)):
        details.append(str(found))
    if deploy:
        details.append(f"The last version change was to {deploy.version}, at {minute_text(deploy.at)}.")
    incident.details = details
    if rule.is_a_cause:
        return
    causes = [other for other in scene.alerts.firing if other.scope.segment == FEATURES and _explains(other, incident)]
    if causes:
        incident.feature = causes[0].feature
        incident.cause = f"a broken feature. {causes[0].summary}"
    elif (
        deploy
        and incident.onset == "sudden"
        and abs(deploy.at - incident.since) <= DAY
        and _is_rare(scene, deploy, finding)
    ):
        incident.blamed_version = deploy.version
        incident.cause = f"the deploy of version {deploy.version}, with which it began."
    elif incident.onset == "sudden" and incident.is_model_wide and (moved := feature_that_moved(scene, period)):
        incident.feature = moved[0]
        incident.cause = f"a change in a feature. {moved[1]}"
    elif reading and reading.samples:
        incident.cause = likely_cause(history, reading, scene.levels(incident.scope))


def _is_rare(scene: Scene, deploy: Deploy, finding: Finding) -> bool:
    """Where versions come daily, one always came at about the time."""
    others = [
        other for other in scene.deploys_between(deploy.at - 3 * DAY, deploy.at + 3 * DAY) if other.at != deploy.at
    ]
    return finding.version == deploy.version or not others


def _explains(cause: Incident, incident: Incident) -> bool:
    return cause.since - _SAME_TIME <= max(incident.since, incident.noticed_to - 28 * DAY) <= cause.since + 14 * DAY


def blame(cause: Incident, firing: list[Incident]) -> None:
    """A feature's break that shows only after its harm did becomes the cause of that alert. Its labels stay."""
    for incident in firing:
        if (
            incident.scope.segment != FEATURES
            and incident.onset
            and not incident.feature
            and _explains(cause, incident)
        ):
            incident.cause = f"a broken feature. {cause.summary}"


def slice_of(scene: Scene, period: Period, version: str | None) -> Slice | None:
    """Against the healthy days before. While labels are still coming, only rows that have one are compared."""
    history = scene.history
    start = floor(period.start, DAY)
    troubled = scene.troubled(WHOLE)
    end = min([start, *(each.start for each in troubled if each.end > start)])
    end = floor(min(end, history.state.settled) if history.state.settled > history.state.first + 7 * DAY else end, DAY)
    earlier = [day for day in history.panes.days(end - _DAYS_BEFORE, end) if not overlaps(day, troubled)]
    before = sample_of(history, earlier[-_MOST_DAYS:], None, scene.rolled_back)
    now = sample_of(history, history.panes.days(start, period.end)[-_MOST_DAYS:], version, scene.rolled_back)
    if period.end > history.state.settled:
        before = before.where(before.joined)
        now = now.where(now.joined)
    return find_slice(before, now, watched_features(history), history.state.features)


def _labels(history: History, reading: Reading, levels: Levels) -> list[str]:
    details = []
    metric = history.catalogue.metrics.get("prevalence")
    if metric and (prevalence := metric.of(reading)):
        usual = f", against {percent(levels['prevalence'].value)} in the reference" if "prevalence" in levels else ""
        details.append(f"Prevalence is {percent(prevalence.value)}{usual}.")
    share = percent(reading.joined / max(reading.predictions, 1))
    rest = " The rest take the default label." if history.config.default_label is not None else ""
    return [*details, f"{reading.joined:,} of {reading.predictions:,} predictions have an outcome ({share}).{rest}"]


def _segments(scene: Scene, reference: Reference, metric: Metric, period: Period) -> list[str]:
    days = Period(floor(period.start, DAY), period.end)
    shares = []
    for scope in scene.history.tracked_segments(days):
        if levels := reference.of(scope):
            reading = scene.read(scope, days)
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
