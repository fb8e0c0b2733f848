"""What every dashboard has: variables, alerts as annotations, links to the others, and rows of panels."""

from collections.abc import Mapping, Sequence
from itertools import count

from scorewatch.outputs.grafana.panels import DATASOURCE, MONITORS, Json, query, series
from scorewatch.snapshot import VIEWS

_COLUMNS = 24
ALERT_LABELS = "monitor, alertname, severity, version, segment, segment_value, feature"
ASCENDING = 1
NUMBERS_DESCENDING = 4  # Grafana's codes for the order of a variable's values
ALL = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}


def label_variable(label: str, selector: str, sort: int = ASCENDING) -> Json:
    source = {"datasource": DATASOURCE, "query": f"label_values({selector}, {label})", "refresh": 2, "sort": sort}
    return {"type": "query", "name": label} | source


def choice_variable(name: str, choices: Sequence[str]) -> Json:
    return {"type": "custom", "name": name, "query": ",".join(choices)} | starting_at(choices[0])


def starting_at(value: str) -> Json:
    return {"current": {"text": value, "value": value}}


def window_variables() -> list[Json]:
    return [label_variable("window", series("samples", MONITORS)) | starting_at("7d"), choice_variable("view", VIEWS)]


def _laid_out(rows: Mapping[str, Sequence[Json]]) -> list[Json]:
    placed: list[Json] = []
    ids = count(1)
    bottom = 0
    for title, panels in rows.items():
        heading = {"type": "row", "title": title, "collapsed": False, "gridPos": {"w": _COLUMNS, "h": 1}}
        left = 0
        top = bottom
        for panel in (heading, *panels):
            size = panel["gridPos"]
            if left + size["w"] > _COLUMNS:
                left = 0
                top = bottom
            placed.append(panel | {"id": next(ids), "gridPos": size | {"x": left, "y": top}})
            left = left + size["w"]
            bottom = max(bottom, top + size["h"])
    return placed


def dashboard(name: str, title: str, variables: Sequence[Json], rows: Mapping[str, Sequence[Json]]) -> Json:
    alerts = {
        "name": "Alerts",
        "datasource": DATASOURCE,
        "enable": True,
        "iconColor": "red",
        "expr": query(series("alert_firing", MONITORS, 'severity!="info"'), ALERT_LABELS)["expr"],
        "titleFormat": "{{monitor}}: {{alertname}}",
        "tagKeys": "severity,version,segment_value",
    }
    return {
        "uid": f"scorewatch-{name}",
        "title": f"scorewatch: {title}",
        "tags": ["scorewatch"],
        "schemaVersion": 39,
        "time": {"from": "now-24h", "to": "now"},
        "refresh": "1m",
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "title": "scorewatch", "tags": ["scorewatch"], "keepTime": True}],
        "templating": {"list": [{"type": "datasource", "name": "datasource", "query": "prometheus"}, *variables]},
        "annotations": {"list": [alerts]},
        "panels": _laid_out(rows),
    }
