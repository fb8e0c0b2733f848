"""The HTML pages. Templates escape everything, and no page loads anything from outside."""

import base64
import json
import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from scorewatch.alerts.incident import Incident
from scorewatch.alerts.registry import MAIN_RULE
from scorewatch.formatting import number
from scorewatch.outputs import charts
from scorewatch.outputs.agent import Agent
from scorewatch.outputs.runbook import runbook_of
from scorewatch.review.document import Bars, Chart, DataTable, Figure, Review
from scorewatch.snapshot import VIEWS, Snapshot
from scorewatch.stats.intervals import Estimate
from scorewatch.time import NEVER, date_text, duration_text, duration_words, instant_text, minute_text, wall_clock
from scorewatch.windows.panes import WHOLE, Scope

_DATE = re.compile(r"(\d{4}-\d\d-\d\d)")
_SEVERITIES = ("critical", "warning", "info")
_VERDICTS_WORST_FIRST = ("roll back", "fix the pipeline", "retrain", "recalibrate", "move the threshold", "promote")


class Badge(NamedTuple):
    rank: int
    tone: str
    word: str
    reason: str = ""


class Choice(NamedTuple):
    """What a monitor's page is asked to show, as the URL gives it."""

    first: str = ""
    last: str = ""
    version: str = ""
    segment: str = ""  # as NAME=VALUE


def badge_of(snapshot: Snapshot) -> Badge:
    """A monitor that cannot be judged never passes for healthy."""
    health = snapshot.health
    if health.failure:
        return Badge(0, "critical", "Failed", health.failure)
    if not health.caught_up and not health.problems:
        return Badge(3, "unknown", "Catching up")
    for rank, severity in enumerate(_SEVERITIES[:2], 1):
        if firing := [incident for incident in _worst_first(snapshot.firing) if incident.severity == severity]:
            return Badge(rank, severity, severity.capitalize(), _reason(snapshot, firing[0]))
    if health.problems:
        return Badge(2, "warning", "Warning", health.problems[0])
    if snapshot.review and snapshot.review.verdict == "fix the pipeline":
        return Badge(2, "warning", "Warning", snapshot.review.reason)
    if snapshot.rules.get(MAIN_RULE, "ok" if "ok" in snapshot.rules.values() else "") != "ok":
        return Badge(3, "unknown", "Too little data")
    return Badge(4, "good", "Healthy")


def _reason(snapshot: Snapshot, worst: Incident) -> str:
    """Under a critical alert it is the verdict's, so that a card never gives two values for one metric."""
    if worst.severity == "critical" and snapshot.review:
        return snapshot.review.reason
    return worst.summary


def _with_own_entry(firing: list[Incident]) -> list[Incident]:
    """On the status page, an alert that is part of another firing one is only named under that."""
    numbers = {incident.number for incident in firing}
    return [incident for incident in _worst_first(firing) if incident.part_of not in numbers]


def _worst_first(incidents: Iterable[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda i: (i.part_of is not None, _SEVERITIES.index(i.severity), i.number))


def _order(snapshot: Snapshot) -> tuple[int, int, str]:
    verdict = snapshot.review.verdict if snapshot.review else ""
    urgency = _VERDICTS_WORST_FIRST.index(verdict) if verdict in _VERDICTS_WORST_FIRST else len(_VERDICTS_WORST_FIRST)
    return badge_of(snapshot).rank, urgency, snapshot.name


def _progress(snapshot: Snapshot) -> dict[str, Any] | None:
    """How far a backlog has been read, going by the events' times."""
    health = snapshot.health
    reached = health.clocks.get("predictions", NEVER)
    if reached < health.first:
        return None
    return {"share": min((reached - health.first) / max(wall_clock() - health.first, 1), 1.0), "reached": reached}


def _card_figure(snapshot: Snapshot) -> Figure | None:
    """The verdict's own. Until a day has settled, the lead metric over the longest window so far."""
    if snapshot.review and snapshot.review.figure:
        return snapshot.review.figure
    key = snapshot.lead or ""
    found = [result for result in snapshot.results if result.scope == WHOLE and key in result.metrics]
    if not found:
        return None
    result = min(found, key=lambda each: (("projected", "settled", "provisional").index(each.view), -each.window))
    rows = f"{duration_text(result.window)} {result.view}"
    return Figure(key, snapshot.config.catalogue[key].title, result.metrics[key], None, rows=rows)


def _card_chart(snapshot: Snapshot, figure: Figure) -> Chart | None:
    charts_shown = (
        chart for section in (snapshot.review.sections if snapshot.review else []) for chart in section.charts
    )
    return next((chart for chart in charts_shown if chart.title == figure.title and chart.x_scale == "time"), None)


def _windows(snapshot: Snapshot, scope: Scope) -> DataTable:
    catalogue = snapshot.config.catalogue
    results = sorted((r for r in snapshot.results if r.scope == scope), key=lambda r: (VIEWS.index(r.view), r.window))
    keys = dict.fromkeys([*filter(None, [snapshot.lead]), *(metric.key for metric in catalogue.headlines), "samples"])
    rows: list[list[Any]] = [[catalogue[key].title, *(r.metrics.get(key) for r in results)] for key in keys]
    early = {"labels_in": "Share of labels in", "output_psi": "Output drift (PSI)"}
    for metric in catalogue.named(*snapshot.config.task.estimated_metrics[:1]):
        early[f"estimated_{metric.key}"] = f"{metric.title}, estimated from outputs"
    rows += [[title, *(r.early.get(key) for r in results)] for key, title in early.items()]
    note = (
        "These are the gauges, with every version that served. Provisional windows end now and lack the labels "
        "still to come, so they can mislead. Projected ones are the same windows as they are likely to end up."
    )
    columns = ["Metric", *(f"{duration_text(r.window)} {r.view}" for r in results)]
    return DataTable("Windows", columns, [row for row in rows if any(cell is not None for cell in row[1:])], note)


def _download(document: dict[str, Any]) -> str:
    return "data:application/json;base64," + base64.b64encode(json.dumps(document, indent=1).encode()).decode()


@cache
def script() -> str:
    return files("scorewatch.outputs").joinpath("templates/page.js").read_text(encoding="utf-8")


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
    environment.filters |= {
        "around_dates": _DATE.split,
        "date": date_text,
        "download": _download,
        "figure": number,
        "minute": minute_text,
        "second": lambda time: instant_text(time, "%Y-%m-%d %H:%M:%S UTC"),
        "thousands": "{:,}".format,
        "with_own_entry": _with_own_entry,
        "words": duration_words,
        "worst_first": _worst_first,
    }
    environment.tests["estimate"] = lambda value: isinstance(value, Estimate)
    environment.tests["bars"] = lambda value: isinstance(value, Bars)
    environment.globals |= {"charts": charts, "badge_of": badge_of, "progress_of": _progress, "script": script()}
    environment.globals |= {"figure_of": _card_figure, "chart_of": _card_chart, "now": wall_clock}
    return environment


def _render(template: str, live: bool = True, **values: Any) -> str:
    return _templates().get_template(template).render(live=live, **values)


def status_page(agent: Agent) -> str:
    notices = [f"Alertmanager at {url} {trouble}." for url, trouble in agent.notifier.trouble.items() if trouble]
    if agent.reload_error:
        notices.append("The last reload was refused, and the old config is in force. See the log.")
    notices += [
        f"{file} is refused, so its monitors keep their last config or do not run. See the log."
        for file in agent.config.included.problems
    ]
    return _render("status.html", snapshots=sorted(agent.snapshots.values(), key=_order), notices=notices)


def monitor_page(snapshot: Snapshot, choice: Choice, chosen: Review | None = None, problem: str = "") -> str:
    """`chosen` is the review that was asked for, if that is not the snapshot's own."""
    review = chosen or (None if problem or not snapshot.health.caught_up else snapshot.review)
    segments = [f"{scope.segment}={scope.value}" for scope in snapshot.segment_values]
    return _render(
        "monitor.html",
        snapshot=snapshot,
        review=review,
        problem=problem,
        choice=choice,
        versions=list(dict.fromkeys(filter(None, [*snapshot.versions, choice.version]))),
        segments=list(dict.fromkeys(filter(None, [*segments, choice.segment]))),
        windows=_windows(snapshot, review.scope if review else WHOLE),
    )


def missing_page(name: str, known: Collection[str], root: str) -> str:
    return _render("missing.html", False, name=name, known=sorted(known), root=root)


def runbook_page(agent: Agent, name: str | None) -> str:
    monitors = agent.config.monitors
    name = name or (next(iter(monitors)) if len(monitors) == 1 else None)
    entries = runbook_of(name, monitors.get(name or ""), agent.config.file, wall_clock())
    return _render("runbook.html", False, monitor=name, monitors=sorted(monitors), entries=entries)


def report_page(reviews: list[Review]) -> str:
    return _render("report.html", False, reviews=reviews)
