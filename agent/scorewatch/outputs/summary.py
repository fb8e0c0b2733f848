"""The JSON document of a monitor over all its history, which `replay --json` prints and the API returns."""

from typing import Any

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.incident import Incident
from scorewatch.monitor import MonitorState
from scorewatch.review.document import Figure, Gain, Review
from scorewatch.review.features import FeatureState, feature_states
from scorewatch.stats.intervals import Estimate
from scorewatch.time import FOREVER, NEVER, instant_text
from scorewatch.windows.feature_panes import profile_of
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import WHOLE, Scope

ALL_TIME = Period(NEVER, FOREVER)


def estimate_json(estimate: Estimate) -> dict[str, float]:
    parts = {"value": estimate.value, "lower": estimate.lower, "upper": estimate.upper}
    return {name: part for name, part in parts.items() if part is not None}


def estimates_json(estimates: dict[str, Estimate]) -> dict[str, dict[str, float]]:
    return {key: estimate_json(estimate) for key, estimate in estimates.items()}


def scope_json(scope: Scope) -> dict[str, str | None]:
    return {"version": scope.version, "segment": scope.segment, "segment_value": scope.value}


def incident_json(incident: Incident) -> dict[str, Any]:
    return {
        "name": incident.name,
        "severity": incident.severity,
        "metric": incident.metric,
        **scope_json(incident.paged_as),
        "feature": incident.feature,
        "started": instant_text(incident.started),
        "began": instant_text(incident.since),
        "ended": None if incident.ended is None else instant_text(incident.ended),
        "summary": incident.summary,
        "fired_on": incident.fired_on or incident.summary,
        "details": incident.explanation,
        "onset": incident.onset,
        "ending": incident.ending,
        "number": incident.number,
        "part_of": incident.part_of,
    }


def review_json(review: Review) -> dict[str, Any]:
    """All but its sections. docs/review.md describes each key."""
    period = review.period
    return {
        "verdict": review.verdict,
        "reason": review.reason,
        "follows": review.follows,
        "period": period and {"from": instant_text(period[0]), "until": instant_text(period[1])},
        "figure": review.figure and _figure_json(review.figure),
        "metrics": {
            each.key: {**estimate_json(each.estimate), "reference": each.reference, "before": each.before}
            for each in review.metrics
        },
        "retraining_gain": gain_json(review.gain),
        "evidence": review.evidence,
    }


def _figure_json(figure: Figure) -> dict[str, Any]:
    return {"metric": figure.key, **estimate_json(figure.estimate), "reference": figure.reference, "rows": figure.rows}


def gain_json(gain: Gain | None) -> dict[str, Any] | None:
    return gain and {
        **estimate_json(gain.retraining),
        "recalibration": gain.recalibration,
        "features": list(gain.features),
    }


def _feature_json(state: FeatureState) -> dict[str, Any]:
    found = state.statistics._asdict() | {"unseen": state.unseen, "psi": state.distance}
    found["quantiles"] = {f"{share:g}": value for share, value in state.statistics.quantiles.items()}
    return {key: value for key, value in found.items() if value not in (None, {})}


def _result(engine: Engine, history: History, scope: Scope, period: Period) -> dict[str, Any]:
    reading = history.over(scope, history.panes.days(*period), trust=Trust.ANY)

    result: dict[str, Any] = {
        **scope_json(scope),
        "samples": reading.samples,
        "metrics": estimates_json(history.catalogue.estimates(reading)),
    }
    if scope.segment is None:
        if by_class := reading.by_class(history.state.classes):
            result["classes"] = {name: estimates_json(metrics) for name, metrics in sorted(by_class.items())}
        result |= reading.details(history.state.classes)
        if history.config.features:
            profile = profile_of(history, history.panes.days(*period), scope.version)
            result["features"] = {state.name: _feature_json(state) for state in feature_states(engine, profile)}
    return result


def summary(
    engine: Engine, state: MonitorState, period: Period = ALL_TIME, totals: History | None = None
) -> dict[str, Any]:
    """`totals` holds the same rows as the engine's history in fewer panes."""
    history = totals or engine.history
    versions = history.panes.versions(*period)
    scopes = [WHOLE, *map(Scope, versions if versions != [""] else ()), *history.panes.segments(*period)]
    incidents = [
        i
        for i in state.engine.lifecycle.incidents
        if min(i.since, i.started) < period.end and (i.ended or FOREVER) > period.start
    ]
    return {
        "task": history.config.task.name,
        "events": state.events,
        "rejected": state.rejected,
        "results": [_result(engine, history, scope, period) for scope in scopes],
        "alerts": list(map(incident_json, incidents)),
    }
