"""The dashboard of one model, for each task."""

from scorewatch.outputs.grafana.dashboard import (
    ALL,
    NUMBERS_DESCENDING,
    choice_variable,
    dashboard,
    label_variable,
    window_variables,
)
from scorewatch.outputs.grafana.panels import MONITORS, Json, chart, held, query, series, style
from scorewatch.outputs.prometheus import OWN
from scorewatch.stats.common_metrics import COMMON
from scorewatch.stats.metric import Metric
from scorewatch.tasks.protocol import Task

_WINDOW = f'{MONITORS}, window="$window", view="$view"'
_PROJECTED = f'{MONITORS}, window="$window", view="projected"'
_POOL = 'version="", segment="", class=""'
_OFTEN_ABSENT = ("censored", "block_rate", "baseline_skill", "baseline_mae")
_DIRECTIONS = {"higher": "Higher is better.", "lower": "Lower is better."}
_BLUE = {"color": {"mode": "fixed", "fixedColor": "blue"}}
_EDGE = _BLUE | {"custom.lineWidth": 0, "custom.hideFrom": {"legend": True, "tooltip": False, "viz": False}}
_BAND_AND_REFERENCE = [
    style("all versions", _BLUE | {"custom.lineWidth": 2}),
    style("upper", _EDGE | {"custom.fillBelowTo": "lower", "custom.fillOpacity": 15}),
    style("lower", _EDGE),
    style("projected", {"color": {"mode": "fixed", "fixedColor": "orange"}}),
    style("reference", {"color": {"mode": "fixed", "fixedColor": "text"}, "custom.lineStyle": {"fill": "dash"}}),
]


def metric_chart(metric: Metric, *queries: Json, suffix: str = "", styles: list[Json] | None = None) -> Json:
    description = " ".join(filter(None, (metric.meaning, _DIRECTIONS.get(metric.better), metric.misleads)))
    unit = "s" if metric.name.endswith("_seconds") else "none"
    return chart(metric.title + suffix, description, unit, *queries, styles=styles or ())


def _main_form(metric: Metric) -> list[str]:
    """Matches one series of a metric that has several: that of the chosen K, or of the first threshold."""
    return {"k": ['k="$k"'], "threshold": ['threshold=""'], "": []}[metric.per]


def _suffix(metric: Metric) -> str:
    return "@$k" if metric.per == "k" else ""


def _headline(metric: Metric) -> Json:
    key = f'metric="{metric.name.replace("_at_k", "_at_$k")}"'
    versions = 'version=~"$version", version!=""'
    return metric_chart(
        metric,
        query(held(series(metric.name, _WINDOW, _POOL, *_main_form(metric))), "monitor", "all versions"),
        *(query(held(series(end, _WINDOW, _POOL, key)), "monitor", end) for end in ("upper", "lower")),
        query(held(series("reference", MONITORS, key)), "monitor", "reference"),
        query(held(series(metric.name, _WINDOW, versions, *_main_form(metric))), "version"),
        query(series(metric.name, _PROJECTED, _POOL, *_main_form(metric)), "monitor", "projected"),
        suffix=_suffix(metric),
        styles=_BAND_AND_REFERENCE,
    )


def _by_segment(metric: Metric) -> Json:
    selector = series(metric.name, _WINDOW, 'segment="$segment", segment!=""', *_main_form(metric))
    return metric_chart(metric, query(held(selector), "segment_value"), suffix=f"{_suffix(metric)} by $segment")


def _by_version(name: str, per: str) -> list[Json]:
    """The pool and each version, at every K or threshold."""
    also, at = (f", {per}", f" {{{{{per}}}}}") if per else ("", "")
    return [
        query(held(series(name, _WINDOW, _POOL)), f"monitor{also}", f"all versions{at}"),
        query(held(series(name, _WINDOW, 'version=~"$version", version!=""')), f"version{also}"),
    ]


def _without_labels(task: type[Task], headlines: list[Metric]) -> list[Json]:
    titles = {"output_psi": "Output drift"}
    titles |= {f"estimated_{m.name}": f"Estimated {m.title}" for m in headlines if m.name in task.estimated_metrics}
    newest = f'{MONITORS}, window="$window", view="provisional"'
    charts = [chart(title, OWN[name], "none", query(series(name, newest), "monitor")) for name, title in titles.items()]
    labels_in = query(series("labels_in", _PROJECTED, 'version=""'), "monitor")
    return [*charts, chart("Share of labels in", OWN["labels_in"], "percentunit", labels_in)]


def _by_class() -> list[Json]:
    meanings = {
        "precision": "Of the rows predicted as each class, the share that belong to it.",
        "recall": "Of the rows of each class, the share predicted as it.",
        "support": OWN["support"],
    }
    return [
        chart(f"{name.capitalize()} by class", meaning, "none", query(series(name, _WINDOW, 'class!=""'), "class"))
        for name, meaning in meanings.items()
    ]


def task_dashboard(task: type[Task]) -> Json:
    metrics = {metric.name: metric for metric in task.metrics + COMMON}
    headlines = [metrics[name] for name in task.headlines if name not in _OFTEN_ABSENT]
    # A metric that most monitors lack would be an empty panel, so it is left to the `metric` variable.
    usual = [
        metric
        for metric in metrics.values()
        if metric.needs(task.model_validate({})) and metric.name not in _OFTEN_ABSENT
    ]
    charts = {m.name: metric_chart(m, *_by_version(m.name, m.per)) for m in usual if m not in headlines or m.per == "k"}
    traffic = [charts.pop(metric.name) for metric in COMMON if metric.name in charts]
    chosen = chart(
        "$metric",
        "Any metric of the task, including those that need a setting. Choose it at the top.",
        "none",
        query(
            series("${metric}", _WINDOW, 'version=~"$version", segment="", class=""'), "monitor, version, k, threshold"
        ),
    )
    variables = [
        label_variable("monitor", series("monitor_info", f'task="{task.name}"')),
        label_variable("version", series("predictions", MONITORS)) | ALL,
        *window_variables(),
        label_variable("segment", series("samples", MONITORS)),
        *(label_variable("k", series(m.name, MONITORS), NUMBERS_DESCENDING) for m in headlines if m.per == "k"),
        choice_variable("metric", list(metrics)),
    ]
    rows = {
        "Headline metrics, with the 95% interval and the reference": list(map(_headline, headlines)),
        "Segments": list(map(_by_segment, [*headlines, metrics["samples"]])),
        **({"Classes": _by_class()} if task.has_classes else {}),
        "Before the labels come": _without_labels(task, headlines),
        "Traffic and labels": traffic,
        "More metrics": [chosen, *charts.values()],
    }
    return dashboard(task.name, f"{task.name} model", variables, rows)
