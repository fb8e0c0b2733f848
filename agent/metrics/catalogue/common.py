"""Metrics of every task: the traffic, its labels and the model's output."""

from agent.metrics.intervals import Estimate, plain
from agent.metrics.metric import ANY, POSITIVE, SHARE, Metric

METRICS = [
    Metric(
        "samples",
        "Samples",
        "neither",
        POSITIVE,
        "Rows behind the metrics: predictions with an outcome or the default label, unweighted.",
        lambda r: Estimate(r.samples),
        has_interval=False,
    ),
    Metric(
        "predictions",
        "Predictions",
        "neither",
        POSITIVE,
        "Distinct predictions made, labelled or not.",
        lambda r: Estimate(r.predictions),
        has_interval=False,
    ),
    Metric(
        "censored",
        "Censored",
        "neither",
        POSITIVE,
        "Predictions marked `censored`, which take no default label. Absent when there are none.",
        lambda r: plain(r.sums["censored"] or None),
        misleads="These rows are missing from the metrics, and are usually the ones the model flagged.",
        has_interval=False,
    ),
    Metric(
        "label_coverage",
        "Label coverage",
        "higher",
        SHARE,
        "Share of predictions that have an outcome. Default labels do not count.",
        lambda r: r.label_coverage(),
        misleads="Always low in the provisional view, where labels are still on their way.",
    ),
    Metric(
        "label_delay_median_seconds",
        "Median label delay",
        "neither",
        POSITIVE,
        "Time within which half the labels came, to 3%. For a binary model, those of the slower class.",
        lambda r: plain(r.label_delay(0.5)),
        has_interval=False,
    ),
    Metric(
        "label_delay_p98_seconds",
        "98% label delay",
        "neither",
        POSITIVE,
        "Time within which 98% of the labels came, to 3%. For a binary model, those of the slower class.",
        lambda r: plain(r.label_delay(0.98)),
        misleads="Too short in the provisional view, which cannot yet hold the slow labels.",
        has_interval=False,
    ),
    Metric(
        "output_mean",
        "Mean output",
        "neither",
        ANY,
        "Mean score, top probability, prediction or list length, over all predictions. Needs no labels.",
        lambda r: r.output_mean(),
    ),
]
