"""The sections that every task has: headline metrics and their trend, and the labels behind them."""

from functools import cached_property

from msgspec.structs import replace

from scorewatch.alerts.incident import Incident
from scorewatch.alerts.young_days import YoungDays
from scorewatch.formatting import percent
from scorewatch.review.document import Cell, Chapter, Chart, DataTable, Figure, Mark, Series
from scorewatch.review.evidence import Evidence
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, FOREVER, NEVER, SECOND, date_text, duration_words, floor
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.trend import Trend, fill_trend, trend_span
from scorewatch.windows.versions import deploys

_UNITS = {"days": 86_400, "hours": 3600, "minutes": 60}  # in seconds
_MAX_DAYS = 400
_MAX_DAYS_OF_A_PART = 90  # whose trend is not kept, but worked out when asked for


def headline_metrics(evidence: Evidence) -> list[Metric]:
    return list({metric.key: metric for metric in [*evidence.leads, *evidence.catalogue.headlines]}.values())


def figures(evidence: Evidence) -> list[Figure]:
    found = []
    for metric in headline_metrics(evidence):
        if estimate := metric.of(evidence.now):
            before = metric.of(evidence.before)
            usual = evidence.usual(metric.key)
            found.append(
                Figure(metric.key, metric.title, estimate, usual, before.value if before else None, evidence.dates)
            )
    return found


def figure_since(evidence: Evidence, alert: Incident) -> Figure | None:
    """The lead metric over the predictions that a firing alert is about: projected, where labels are slow."""
    lead = evidence.lead
    scope = alert.scope if evidence.scope == WHOLE else evidence.scope
    if not evidence.latest or alert.metric != lead.key or alert.scope.segment is not None or scope.segment is not None:
        return None
    scene = evidence.engine.scene
    whose = f" of {scope}" if scope.version else ""
    if scene.young.matters:
        looks = YoungDays(scene, scope, lead, evidence.config.material, NEVER).looks(alert.since)
        if not looks:
            return None
        rows = f"predictions{whose} since {date_text(looks[-1].period.start)} (projected)"
        return Figure(lead.key, lead.title, looks[-1].change.estimate, looks[-1].change.reference, rows=rows)
    start = floor(alert.since, DAY)
    reading = evidence.history.read(
        scope, Period(start, evidence.history.state.settled), Trust.COMPLETE, evidence.without
    )
    estimate = lead.of(reading)
    rows = f"predictions{whose} since {date_text(start)}"
    return estimate and Figure(lead.key, lead.title, estimate, evidence.usual(lead.key), rows=rows)


class Trends:
    """Each headline metric by day: as settled, and then as projected."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        history = evidence.history
        self._until = max(history.state.clocks.values()) if evidence.latest else evidence.period.end
        end = min(self._until, history.state.settled)
        self._settled: Trend = evidence.engine.state.trend if evidence.scope == WHOLE else {}
        days = _MAX_DAYS if evidence.scope == WHOLE else _MAX_DAYS_OF_A_PART
        self._days = Period(floor(max(end, 0), DAY) - days * DAY, floor(max(end, 0), DAY))
        fill_trend(self._settled, history, evidence.scope, self._days, evidence.without)
        self._projected = self._project() if evidence.latest and evidence.scope.segment is None else {}

    def _project(self) -> Trend:
        evidence = self._evidence
        history = evidence.history
        clock = min(history.state.clocks.values())
        metrics = [metric for metric in headline_metrics(evidence) if metric.can_be_projected]
        young = evidence.engine.scene.young
        trend: Trend = {}
        for day in history.panes.days(self._days.end, clock)[::-2] if young.matters else ():
            period = Period(day + DAY - trend_span(history), day + DAY)
            if found := young.view(evidence.scope, period, clock, evidence.levels):
                trend[day + DAY] = {metric.key: each for metric in metrics if (each := found.estimate(metric))}
        return trend

    @cached_property
    def _marks(self) -> list[Mark]:
        history = self._evidence.history
        marks = [Mark(deploy.at, "deploy", f"version {deploy.version}") for deploy in deploys(history)]
        for incident in self._evidence.engine.state.lifecycle.incidents:
            if incident.onset and incident.part_of is None and incident.severity != "info":
                marks.append(Mark(incident.started, incident.severity, incident.name))
        return sorted(marks)

    def chart(self, metric: Metric) -> Chart | None:
        series = []
        for name, trend, colour in ("", self._settled, 0), ("projected", self._projected, 2):
            until = FOREVER if name else self._days.end
            points = [
                (end - DAY, found[metric.key])
                for end, found in sorted(trend.items())
                if end <= until and metric.key in found
            ]
            band = [(day, e.lower, e.upper) for day, e in points if e.lower is not None and e.upper is not None]
            step = (2 if name else 1) * DAY
            if points:
                series.append(Series("", "band", list(band), colour, step))
                series.append(Series(name, "line", [(day, e.value) for day, e in points], colour, step))
        if not series:
            return None
        start = min(each.points[0][0] for each in series if each.points)
        if level := self._evidence.levels.get(metric.key):
            series.append(Series("reference", "dashed", [(start, level.value), (self._until, level.value)], 1))
        marks = [mark for mark in self._marks if start <= mark.time <= self._until]
        return Chart(metric.title, "", series, "time", until=self._until, marks=marks)


def headline_section(evidence: Evidence, trends: Trends) -> Chapter:
    metrics = headline_metrics(evidence)
    rows: list[list[Cell]] = []
    for metric in metrics:
        if (estimate := metric.of(evidence.now)) is not None:
            usual = evidence.usual(metric.key)
            card = evidence.config.model_card.get(metric.key)
            trivial = metric.without_skill(evidence.now)
            rows.append([metric.title, estimate, metric.of(evidence.before), usual, card, trivial])
    weekly = evidence.period.end - evidence.period.start == 7 * DAY
    columns = ["Metric", "This week" if weekly else "This period", "Week before" if weekly else "Period before"]
    columns += ["Reference", "Model card", "Trivial baseline"]
    table = DataTable(
        "Headline metrics", columns, rows, f"{columns[1]} is {evidence.dates}. Small figures are 95% intervals."
    )
    span = "its day and the six before" if trend_span(evidence.history) > DAY else "its day"
    charts = [chart for chart in map(trends.chart, metrics) if chart]
    note = f"Each point covers {span}; the band is its 95% interval. Upright lines mark deploys and alerts."
    if any(series.name == "projected" for chart in charts for series in chart.series):
        note += " A projected band is where the value should end up once its labels are in."
    return Chapter("Headline metrics", [note] if charts else [], charts, [table] if rows else [])


def labels_section(evidence: Evidence, trends: Trends) -> Chapter:
    now = evidence.now
    config = evidence.config
    findings = []
    if now.predictions:
        rest = " The others take the default label." if config.default_label is not None else ""
        share = percent(now.joined / now.predictions)
        findings.append(f"{now.joined:,} of {now.predictions:,} predictions have an outcome ({share}).{rest}")
    if censored := round(now.sums["censored"]):
        findings.append(
            f"{censored:,} predictions are censored. They take no default label, so the metrics leave them out."
        )
    median = now.label_delay(0.5)
    slow = now.label_delay(0.98)
    if median is not None and slow is not None:
        half, most = (duration_words(seconds * SECOND) for seconds in (median, slow))
        findings.append(f"Half the labels came within {half}, and 98% within {most}.")
    coverage = trends.chart(evidence.catalogue["label_coverage"])
    if coverage and config.default_label is None:
        coverage = replace(coverage, y_range=(0, 1))
    return Chapter("Labels", findings, [chart for chart in (coverage, _delay_chart(now)) if chart])


def _delay_chart(now: Reading) -> Chart | None:
    """It starts from nothing at no delay, so that labels which all take as long show as a step."""
    delays = now.delays()
    longest = max((float(seconds[-1]) for seconds, _ in delays), default=0.0)
    unit = next((name for name, seconds in _UNITS.items() if longest > 3 * seconds), "minutes")
    size = _UNITS[unit]
    series = []
    for place, (seconds, counts) in enumerate(reversed(delays)):
        times = (seconds / size).tolist()
        points = [(0.0, 0.0), (times[0], 0.0), *zip(times, (counts.cumsum() / counts.sum()).tolist(), strict=True)]
        name = now.delay_names[-1 - place] if len(delays) > 1 else ""
        series.append(Series(name, "line", [*points, (1.1 * longest / size, 1.0)], 2 * place))
    return (
        Chart("Share of labels in by then", f"{unit} after the prediction", series, y_range=(0, 1)) if series else None
    )
