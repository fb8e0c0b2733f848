"""The sections that every task has: headline metrics and their trend, and the labels behind them."""

from msgspec.structs import replace

from scorewatch.formatting import percent
from scorewatch.review.document import Cell, Chapter, Chart, DataTable, Series
from scorewatch.review.evidence import Evidence
from scorewatch.stats.change import Levels
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY, SECOND, duration_words
from scorewatch.windows.trend import Trend, trend_span

_MAX_POINTS = 400


def trend_chart(metric: Metric, trend: Trend, levels: Levels, end: int) -> Chart | None:
    points = [(day, found[metric.key]) for day, found in sorted(trend.items()) if day <= end and metric.key in found]
    points = points[-_MAX_POINTS:]
    if len(points) < 2:
        return None
    band = [(day, e.lower, e.upper) for day, e in points if e.lower is not None and e.upper is not None]
    series = [Series("", "band", list(band)), Series("", "line", [(day, e.value) for day, e in points])]
    if level := levels.get(metric.key):
        series.append(Series("reference", "dashed", [(points[0][0], level.value), (points[-1][0], level.value)], 1))
    return Chart(metric.title, "", series, "time")


def headline_section(evidence: Evidence) -> Chapter:
    metrics = list(
        {metric.key: metric for metric in [*evidence.engine.history.leads, *evidence.catalogue.headlines]}.values()
    )
    rows: list[list[Cell]] = []
    for metric in metrics:
        if (estimate := metric.of(evidence.now)) is not None:
            usual = evidence.usual(metric.key)
            card = evidence.config.model_card.get(metric.key)
            trivial = metric.trivial(evidence.now) if metric.trivial else metric.chance
            rows.append([metric.title, estimate, metric.of(evidence.before), usual, card, trivial])
    weekly = evidence.period.end - evidence.period.start == 7 * DAY
    columns = ["Metric", "This week" if weekly else "This period", "Week before" if weekly else "Period before"]
    table = DataTable(
        "Headline metrics",
        [*columns, "Reference", "Model card", "Trivial baseline"],
        rows,
        "Small figures are 95% intervals.",
    )
    charts = (
        trend_chart(metric, evidence.engine.state.trend, evidence.levels, evidence.period.end) for metric in metrics
    )
    span = "the 7 days up to it" if trend_span(evidence.history) > DAY else "one day"
    found = [chart for chart in charts if chart]
    note = [f"Each point covers {span}, as it stood on settling; the band is its 95% interval."] if found else []
    return Chapter("Headline metrics", note, found, [table] if rows else [])


def labels_section(evidence: Evidence) -> Chapter:
    now = evidence.now
    config = evidence.config
    findings = []
    joined = now.joined
    censored = round(now.sums["censored"])
    if now.predictions:
        rest = " The others take the default label." if config.default_label is not None else ""
        findings.append(
            f"{joined:,} of {now.predictions:,} predictions have an outcome "
            f"({percent(joined / now.predictions)}).{rest}"
        )
    if censored:
        findings.append(
            f"{censored:,} predictions are censored. They take no default label, so the metrics leave them out."
        )
    median = now.label_delay(0.5)
    slow = now.label_delay(0.98)
    if median is not None and slow is not None:
        findings.append(
            f"Half the labels came within {duration_words(median * SECOND)}, "
            f"and 98% within {duration_words(slow * SECOND)}."
        )
    series = []
    for colour, (seconds, counts) in enumerate(reversed(delays := now.delays())):
        name = now.delay_names[-1 - colour] if len(delays) > 1 else ""
        series.append(
            Series(
                name,
                "line",
                list(zip((seconds / 3600).tolist(), (counts.cumsum() / counts.sum()).tolist(), strict=True)),
                2 * colour,
            )
        )
    delay = (
        Chart("Share of labels in by then", "hours after the prediction", series, y_range=(0, 1)) if series else None
    )
    coverage = trend_chart(
        evidence.catalogue["label_coverage"], evidence.engine.state.trend, evidence.levels, evidence.period.end
    )
    if coverage and config.default_label is None:
        coverage = replace(coverage, y_range=(0, 1))
    return Chapter("Labels", findings, [chart for chart in (coverage, delay) if chart])
