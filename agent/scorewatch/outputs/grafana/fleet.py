"""The dashboard of all models at once."""

from scorewatch.outputs.grafana.dashboard import ALERT_LABELS, ALL, dashboard, label_variable, window_variables
from scorewatch.outputs.grafana.panels import MONITORS, Json, count, held, query, series, style, table
from scorewatch.outputs.grafana.task import metric_chart
from scorewatch.tasks.protocol import Task
from scorewatch.tasks.registry import TASKS

_LINK = {"title": "Open", "url": "/d/scorewatch-${__data.fields.task}?var-monitor=${__data.fields.monitor}"}


def _lead(kind: type[Task]) -> Json:
    task = kind.name
    (metric,) = (metric for metric in kind.metrics if metric.name == kind.headlines[0])
    pool = series(metric.name, MONITORS, 'window="$window", view="$view", version="", segment="", class=""')
    of_the_task = series("monitor_info", f'task="{task}"')
    lines = query(
        f"{held(pool)} and on (monitor) {held(of_the_task)}", "monitor, k" if metric.per == "k" else "monitor"
    )
    return metric_chart(metric, lines, suffix=f" of {task} models") | {"gridPos": {"w": 12, "h": 8}}


def _firing(*matchers: str) -> Json:
    return query(series("alert_firing", MONITORS, *matchers), ALERT_LABELS)


def fleet() -> Json:
    monitors = query(series("monitor_info", MONITORS), "monitor, task, lead")
    behind = query(series("caught_up", MONITORS), "monitor")
    now = [
        count("Models", "Monitors that are running.", monitors),
        count("Critical alerts", "Incidents that page.", _firing('severity="critical"'), "red"),
        count("Warnings", "Incidents that can wait for working hours.", _firing('severity="warning"'), "orange"),
        count(
            "Behind",
            "Monitors that no agent has caught up with. They deliver no new alerts.",
            behind | {"expr": f"{behind['expr']} == 0"},
            "orange",
        ),
        table("Models", "Click one to open its dashboard.", monitors, 8, [style("monitor", {"links": [_LINK]})]),
        table(
            "Verdicts",
            "Of each model's latest review.",
            query(f"{series('verdict', MONITORS)} == 1", "monitor, verdict"),
            16,
        ),
        table("Firing alerts", "One with severity info is part of an incident that has already paged.", _firing(), 24),
    ]
    variables = [label_variable("monitor", series("monitor_info")) | ALL, *window_variables()]
    return dashboard("fleet", "fleet", variables, {"Now": now, "Quality": list(map(_lead, TASKS.values()))})
