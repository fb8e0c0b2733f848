"""The dashboard of one model's features."""

from scorewatch.outputs.grafana.dashboard import ALERT_LABELS, ALL, dashboard, label_variable
from scorewatch.outputs.grafana.panels import MONITORS, Json, chart, query, series, table
from scorewatch.outputs.prometheus import OWN

_CHOSEN = f'{MONITORS}, feature=~"$feature"'
_MOST_LINES = 15


def _chart(name: str, title: str, unit: str) -> Json:
    lines = query(series(f"feature_{name}", _CHOSEN), "feature")
    return chart(
        title, OWN[f"feature_{name}"], unit, lines | {"expr": f"topk({_MOST_LINES}, {lines['expr']})"}, width=12
    )


def features() -> Json:
    variables = [
        label_variable("monitor", series("feature_missing")),
        label_variable("feature", series("feature_missing", MONITORS)) | ALL,
    ]
    named = query(series("alert_firing", MONITORS, 'feature!=""'), ALERT_LABELS)
    rows = {
        "Breaks": [
            table("Alerts that name a feature", "Drift alone raises none.", named, 24),
            _chart("missing", "Missing", "percentunit"),
            _chart("wrong_type", "Wrong type", "percentunit"),
        ],
        f"Drift, the {_MOST_LINES} highest of each": [
            _chart("psi", "Distance from the reference", "none"),
            _chart("unseen", "Unseen values", "percentunit"),
            _chart("mean", "Mean", "none"),
            _chart("stddev", "Standard deviation", "none"),
        ],
    }
    return dashboard("features", "features", variables, rows)
