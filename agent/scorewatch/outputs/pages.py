"""The HTML pages. Templates escape everything, and no page loads anything or runs a script."""

import base64
import json
from functools import cache
from typing import Any, NamedTuple

import jinja2

from scorewatch.alerts.registry import DEFAULT_RULES, MAIN_RULE
from scorewatch.formatting import number
from scorewatch.outputs import charts
from scorewatch.outputs.agent import Agent
from scorewatch.review.document import Chart, DataTable, Review
from scorewatch.snapshot import VIEWS, Snapshot
from scorewatch.stats.intervals import Estimate
from scorewatch.time import date_text, duration_text, duration_words, minute_text
from scorewatch.windows.panes import WHOLE


class Badge(NamedTuple):
    rank: int
    tone: str
    word: str


def badge_of(snapshot: Snapshot) -> Badge:
    """A monitor that cannot be judged never passes for healthy."""
    severities = {incident.severity for incident in snapshot.firing}
    if snapshot.health.failure:
        return Badge(0, "critical", "Failed")
    if "critical" in severities:
        return Badge(1, "critical", "Critical")
    if "warning" in severities or snapshot.health.problems:
        return Badge(2, "warning", "Warning")
    if not snapshot.health.caught_up:
        return Badge(3, "unknown", "Catching up")
    if snapshot.rules.get(MAIN_RULE, "ok" if "ok" in snapshot.rules.values() else "") != "ok":
        return Badge(3, "unknown", "Too little data")
    return Badge(4, "good", "Healthy")


def _lead(snapshot: Snapshot) -> dict[str, Any] | None:
    """The lead metric over the middle window, settled if there is such a value."""
    windows = sorted(snapshot.config.windows)
    key = snapshot.lead or ""
    found = [r for r in snapshot.results if r.scope == WHOLE and key in r.metrics]
    if not found:
        return None
    result = min(found, key=lambda r: (r.view != "settled", abs(windows.index(r.window) - len(windows) // 2)))
    level = snapshot.reference.levels.get(key) if snapshot.reference else None
    title = snapshot.config.catalogue[key].title
    sections = snapshot.review.sections if snapshot.review else []
    chart: Chart | None = next(
        (c for section in sections for c in section.charts if c.title == title and c.x_scale == "time"), None
    )
    return {"title": title, "estimate": result.metrics[key], "result": result, "reference": level, "chart": chart}


def _windows(snapshot: Snapshot) -> DataTable:
    catalogue = snapshot.config.catalogue
    results = sorted((r for r in snapshot.results if r.scope == WHOLE), key=lambda r: (VIEWS.index(r.view), r.window))
    keys = dict.fromkeys([*filter(None, [snapshot.lead]), *(metric.key for metric in catalogue.headlines), "samples"])
    rows: list[list[Any]] = [[catalogue[key].title, *(r.metrics.get(key) for r in results)] for key in keys]
    early = {"output_psi": "Output drift (PSI)", "estimated_pr_auc": "PR-AUC, estimated from scores"}
    rows += [[title, *(r.early.get(key) for r in results)] for key, title in early.items()]
    note = (
        "Provisional windows end now and lack the labels still to come, so they can mislead. Alerts use settled ones."
    )
    columns = ["Metric", *(f"{duration_text(r.window)} {r.view}" for r in results)]
    return DataTable("Windows", columns, [row for row in rows if any(cell is not None for cell in row[1:])], note)


def _download(document: dict[str, Any]) -> str:
    return "data:application/json;base64," + base64.b64encode(json.dumps(document, indent=1).encode()).decode()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scorewatch.outputs"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
    )
    environment.filters |= {"figure": number, "date": date_text, "minute": minute_text, "duration": duration_text}
    environment.filters |= {"words": duration_words, "download": _download, "thousands": "{:,}".format}
    environment.tests["estimate"] = lambda value: isinstance(value, Estimate)
    environment.globals |= {"charts": charts, "badge_of": badge_of, "lead_of": _lead, "rules": DEFAULT_RULES}
    return environment


def status_page(agent: Agent) -> str:
    snapshots = sorted(agent.snapshots.values(), key=lambda snapshot: (badge_of(snapshot).rank, snapshot.name))
    notices = [f"Alertmanager at {url} {trouble}." for url, trouble in agent.notifier.trouble.items() if trouble]
    notices += (
        ["The last reload was refused, and the old config is in force. See the log."] if agent.reload_error else []
    )
    notices += [
        f"{file} is refused, so its monitors keep their last config or do not run. See the log."
        for file in agent.config.included.problems
    ]
    return _templates().get_template("status.html").render(snapshots=snapshots, notices=notices)


def monitor_page(snapshot: Snapshot) -> str:
    return _templates().get_template("monitor.html").render(snapshot=snapshot, windows=_windows(snapshot))


def runbook_page() -> str:
    return _templates().get_template("runbook.html").render()


def report_page(reviews: list[Review]) -> str:
    return _templates().get_template("report.html").render(reviews=reviews)
