"""The model's inputs in a review: which have drifted, how much each matters, and the slice behind a fall."""

from typing import NamedTuple

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.explanation import slice_of
from scorewatch.features.profile import Profile, Statistics, Usual
from scorewatch.features.slices import bearing
from scorewatch.formatting import number, percent
from scorewatch.review.document import Bars, Cell, Chapter, DataTable
from scorewatch.review.evidence import Evidence
from scorewatch.time import DAY, ceil, date_text, floor
from scorewatch.windows.feature_panes import profile_of, sample_of, watched_features
from scorewatch.windows.history import Period, overlaps
from scorewatch.windows.panes import FEATURES, WHOLE

_SHOWN = 40
_DRIFTED = 0.2  # PSI


class FeatureState(NamedTuple):
    """One feature over some days, beside its reference."""

    name: str
    statistics: Statistics
    usual: Usual | None = None
    distance: float | None = None
    unseen: float | None = None  # the share of rows with a text that the reference never saw


def feature_states(engine: Engine, profile: Profile) -> list[FeatureState]:
    states = []
    for name in watched_features(engine.history):
        usual = engine.state.features.features.get(name)
        found = profile.statistics(name, usual.kind if usual else None)
        if found and usual:
            unseen = profile.unseen(name, usual.until) / found.rows if found.kind == "category" else None
            states.append(FeatureState(name, found, usual, profile.distance(name, usual, found), unseen))
        elif found:
            states.append(FeatureState(name, found))
    return states


def features_section(evidence: Evidence) -> Chapter | None:
    """Of the latest days where the period is the latest, since features need not wait for labels."""
    history = evidence.history
    if not evidence.config.features or evidence.scope.segment is not None:
        return None
    broken = {str(i.scope.value): i for i in evidence.standing if i.scope.segment == FEATURES}
    period = evidence.period
    if evidence.latest:
        end = ceil(min(history.state.clocks["predictions"], history.state.newest) + 1, DAY)
        period = Period(max([end - 7 * DAY, *(floor(i.since, DAY) for i in broken.values())]), end)
    profile = profile_of(history, history.panes.days(*period), evidence.scope.version, evidence.without)
    states = feature_states(evidence.engine, profile)
    if not states:
        return None
    matters = _bearing_on_output(evidence)
    states.sort(key=lambda s: (s.name not in broken, -(s.distance or 0.0) * (matters.get(s.name, 0.0) + 0.01), s.name))
    findings = [incident.summary for incident in broken.values()]
    drifted = [s.name for s in states if (s.distance or 0.0) > _DRIFTED and s.name not in broken]
    if drifted:
        listed = ", ".join(f"`{name}`" for name in drifted[:3])
        findings.append(
            f"{len(drifted):,} of {len(states):,} have drifted, which raises no alert. {listed} matter most."
        )
    overall = evidence.change(evidence.lead.key)
    scene = evidence.engine.scene
    if overall and overall.beyond(2.0, 0.5) and (found := slice_of(scene, evidence.period, evidence.scope.version)):
        findings.append(str(found))
    rows = [_row(state, profile, matters.get(state.name), state.name in broken) for state in states[:_SHOWN]]
    columns = [
        "Feature",
        "State",
        "Reference and now",
        "Missing",
        "Wrong type",
        "Now",
        "Reference",
        "Drift",
        "Bears on output",
    ]
    note = (
        f"From {date_text(period.start)} to {date_text(period.end - 1)}, against the first weeks. Drift is PSI. "
        "The order is by drift times the share of the output's variance that goes with the feature."
    )
    note += f" {len(states) - _SHOWN:,} more are in the JSON and the gauges." if len(states) > _SHOWN else ""
    return Chapter("Features", findings, tables=[DataTable("Features", columns, rows, note)])


def _bearing_on_output(evidence: Evidence) -> dict[str, float]:
    """From before any alert, since a feature that has gone missing no longer bears on anything."""
    history = evidence.history
    troubled = evidence.engine.scene.troubled(WHOLE)
    days = history.panes.days(evidence.period.end - 28 * DAY, evidence.period.end)
    rows = sample_of(history, [day for day in days if not overlaps(day, troubled)][-7:], None, evidence.without)
    if rows.size < 100:
        return {}
    residuals = evidence.config.task.residuals(rows.own)
    names = watched_features(history)
    values = residuals.outputs[:, 0] if residuals else rows.losses
    return dict(zip(names, bearing(rows, names, history.state.features, values).tolist(), strict=True))


def _row(state: FeatureState, profile: Profile, matters: float | None, broken: bool) -> list[Cell]:
    found = state.statistics
    usual = state.usual
    word = "broken" if broken else "drifted" if (state.distance or 0.0) > _DRIFTED else "steady" if usual else "new"
    now = profile.shares(state.name, usual, found).tolist() if usual else []
    bars = Bars(usual.shares, now) if usual and len(now) == len(usual.shares) else None
    typical = ", ".join(f"{text} {percent(share)}" for text, share in list(found.commonest.items())[:2]) or None
    if state.unseen:
        typical = ", ".join(filter(None, [typical, f"unseen {percent(state.unseen)}"]))
    return [
        state.name,
        word,
        bars,
        percent(found.missing),
        percent(found.wrong_type) if found.wrong_type else None,
        _mean_and_spread(found.mean, found.std) or typical,
        _mean_and_spread(usual.mean, usual.std) if usual else None,
        None if state.distance is None else round(state.distance, 2),
        None if matters is None else percent(round(matters, 2)),
    ]


def _mean_and_spread(mean: float | None, std: float | None) -> str | None:
    return None if mean is None else f"{number(mean)} ± {number(std or 0.0)}"
