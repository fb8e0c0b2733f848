"""The JSON document of a monitor over all its history, which `replay --json` prints and the API returns."""

from typing import Any

from scorewatch.alerts.incident import Incident
from scorewatch.monitor import MonitorState
from scorewatch.stats.intervals import Estimate
from scorewatch.time import FOREVER, NEVER, instant_text
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope

ALL_TIME = Period(NEVER, FOREVER)


def estimates_json(estimates: dict[str, Estimate]) -> dict[str, dict[str, float]]:
    parts = "value", "lower", "upper"
    return {key: {p: v for p, v in zip(parts, e, strict=False) if v is not None} for key, e in estimates.items()}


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


def _result(history: History, scope: Scope) -> dict[str, Any]:
    reading = history.read(scope, ALL_TIME)

    result: dict[str, Any] = {
        **scope_json(scope),
        "samples": reading.samples,
        "metrics": estimates_json(history.catalogue.estimates(reading)),
    }
    if scope.segment is None:
        if by_class := reading.by_class(history.state.classes):
            result["classes"] = {name: estimates_json(metrics) for name, metrics in sorted(by_class.items())}
        result |= reading.details(history.state.classes)
    return result


def summary(history: History, state: MonitorState) -> dict[str, Any]:
    versions = history.panes.versions(*ALL_TIME)
    scopes = [WHOLE, *map(Scope, versions if versions != [""] else ()), *history.panes.segments(*ALL_TIME)]
    return {
        "task": history.config.task.name,
        "events": state.events,
        "rejected": state.rejected,
        "results": [_result(history, scope) for scope in scopes],
        "alerts": [incident_json(incident) for incident in state.engine.lifecycle.incidents],
    }
