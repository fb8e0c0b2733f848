"""The JSON document of a monitor over all its history, which `replay --json` prints and the API returns."""

from typing import Any

from scorewatch.alerts.incident import Incident
from scorewatch.monitor import MonitorState
from scorewatch.stats.intervals import Estimate
from scorewatch.tasks.binary.reading import Binary
from scorewatch.tasks.multiclass.reading import Multiclass
from scorewatch.time import FOREVER, NEVER, instant_text
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope

ALL_TIME = Period(NEVER, FOREVER)
_CONFUSIONS_SHOWN = 1000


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
        **scope_json(incident.scope),
        "started": instant_text(incident.started),
        "ended": None if incident.ended is None else instant_text(incident.ended),
        "summary": incident.summary,
        "details": incident.details,
        "onset": incident.onset,
        "ending": incident.ending,
        "number": incident.number,
        "part_of": incident.part_of,
    }


def _result(history: History, scope: Scope) -> dict[str, Any]:
    reading = history.read(scope, ALL_TIME)
    names = ["(other)", *history.state.classes]
    result: dict[str, Any] = {
        **scope_json(scope),
        "samples": reading.samples,
        "metrics": estimates_json(history.catalogue.estimates(reading)),
    }
    if isinstance(reading, Multiclass) and scope.segment is None:
        by_class = reading.by_class(history.state.classes)
        result["classes"] = {name: estimates_json(metrics) for name, metrics in sorted(by_class.items())}
        right = [
            (code, code, hits)
            for code, hits in zip(reading.classes.codes.tolist(), reading.classes.hits.tolist(), strict=True)
            if hits
        ]
        cells = sorted((-n, names[a], names[b]) for a, b, n in right + reading.errors())[
            : _CONFUSIONS_SHOWN + len(right)
        ]
        result["confusion"] = [{"label": a, "prediction": b, "rows": -n} for n, a, b in cells]
    if isinstance(reading, Binary) and reading.reliability and scope.segment is None:
        table = zip(*(column.tolist() for column in reading.reliability), strict=True)
        result["reliability"] = [{"rows": n, "predicted": p / n, "observed": o / n} for n, p, o in table]
    return result


def summary(history: History, state: MonitorState) -> dict[str, Any]:
    versions = history.panes.versions(*ALL_TIME)
    scopes = [WHOLE, *map(Scope, versions if versions != [""] else ()), *history.panes.segments(*ALL_TIME)]
    return {
        "task": history.config.task,
        "events": state.events,
        "rejected": state.rejected,
        "results": [_result(history, scope) for scope in scopes],
        "alerts": [incident_json(incident) for incident in state.watcher.lifecycle.incidents],
    }
