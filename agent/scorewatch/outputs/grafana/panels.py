"""Queries and panels in Grafana's JSON model."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

Json = dict[str, Any]
DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
MONITORS = 'monitor=~"$monitor"'


def series(name: str, *matchers: str) -> str:
    return f"scorewatch_{name}{{{', '.join(matchers)}}}"


def held(selector: str) -> str:
    """History that was backfilled has a sample an hour, which a plain selector would mostly miss."""
    return f"last_over_time({selector}[1h])"


def query(expression: str, by: str, legend: str | None = None) -> Json:
    """Replicas export the same values, so a sum would count everything once for each of them."""
    legend = legend or " ".join(f"{{{{{label}}}}}" for label in by.split(", "))
    return {"datasource": DATASOURCE, "expr": f"max by ({by}) ({expression})", "legendFormat": legend}


def rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


def style(name: str, properties: Json) -> Json:
    """How the series or column of this name differs from the rest."""
    listed = [{"id": key, "value": value} for key, value in properties.items()]
    return {"matcher": {"id": "byName", "options": name}, "properties": listed}


def _panel(kind: str, title: str, description: str, queries: Sequence[Json], width: int, **rest: Any) -> Json:
    targets = [each | {"refId": ascii_uppercase[index]} for index, each in enumerate(queries)]
    panel = {"type": kind, "title": title, "description": description, "datasource": DATASOURCE, "targets": targets}
    return panel | {"gridPos": {"w": width, "h": 4 if kind == "stat" else 8}} | rest


def chart(title: str, description: str, unit: str, *queries: Json, width: int = 8, styles: Sequence[Json] = ()) -> Json:
    return _panel(
        "timeseries",
        title,
        description,
        queries,
        width,
        fieldConfig={"defaults": {"unit": unit, "custom": {"showPoints": "never"}}, "overrides": list(styles)},
        options={"legend": {"showLegend": True, "placement": "bottom"}, "tooltip": {"mode": "multi"}},
    )


def count(title: str, description: str, counted: Json, alarm: str | None = None) -> Json:
    """How many series a query has now. Any at all take the colour `alarm`."""
    target = counted | {"expr": f"count({counted['expr']}) or vector(0)", "instant": True, "legendFormat": title}
    steps = [{"color": "green", "value": None}, {"color": alarm or "green", "value": 1}]
    defaults = {"unit": "none", "thresholds": {"mode": "absolute", "steps": steps}}
    return _panel("stat", title, description, [target], 6, fieldConfig={"defaults": defaults, "overrides": []})


def table(title: str, description: str, rows: Json, width: int = 12, styles: Sequence[Json] = ()) -> Json:
    """The labels of each series that a query has now."""
    return _panel(
        "table",
        title,
        description,
        [rows | {"instant": True, "format": "table"}],
        width,
        fieldConfig={"defaults": {"unit": "none", "noValue": "-"}, "overrides": list(styles)},
        transformations=[{"id": "organize", "options": {"excludeByName": {"Time": True, "Value": True}}}],
    )
