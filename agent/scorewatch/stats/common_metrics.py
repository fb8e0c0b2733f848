"""Metrics of every task: the traffic, its labels and the model's output."""

from scorewatch.stats.intervals import Estimate, plain
from scorewatch.stats.metric import ANY, POSITIVE, SHARE, Metric

COMMON = [
    Metric(
        name="samples",
        title="Samples",
        better="neither",
        range=POSITIVE,
        meaning="Rows behind the metrics: predictions with an outcome or the default label, unweighted.",
        formula=lambda r: Estimate(round(r.sums["samples"])),
        has_interval=False,
    ),
    Metric(
        name="predictions",
        title="Predictions",
        better="neither",
        range=POSITIVE,
        meaning="Distinct predictions made, labelled or not.",
        formula=lambda r: Estimate(r.predictions),
        has_interval=False,
    ),
    Metric(
        name="censored",
        title="Censored",
        better="neither",
        range=POSITIVE,
        meaning="Predictions marked `censored`, which take no default label. Absent when there are none.",
        formula=lambda r: plain(r.sums["censored"] or None),
        misleads="These rows are missing from the metrics, and are usually the ones the model flagged.",
        has_interval=False,
    ),
    Metric(
        name="label_coverage",
        title="Label coverage",
        better="higher",
        range=SHARE,
        meaning="Share of predictions that have an outcome. Default labels do not count.",
        formula=lambda r: r.label_coverage(),
        misleads="Always low in the provisional view, where labels are still on their way.",
    ),
    Metric(
        name="label_delay_median_seconds",
        title="Median label delay",
        better="neither",
        range=POSITIVE,
        meaning="Time within which half the labels came, to 3%. For a binary model, those of the slower class.",
        formula=lambda r: plain(r.label_delay(0.5)),
        has_interval=False,
    ),
    Metric(
        name="label_delay_p98_seconds",
        title="98% label delay",
        better="neither",
        range=POSITIVE,
        meaning="Time within which 98% of the labels came, to 3%. For a binary model, those of the slower class.",
        formula=lambda r: plain(r.label_delay(0.98)),
        misleads="Too short in the provisional view, which cannot yet hold the slow labels.",
        has_interval=False,
    ),
    Metric(
        name="output_mean",
        title="Mean output",
        better="neither",
        range=ANY,
        meaning="Mean score, top probability, prediction or list length, over all predictions. Needs no labels.",
        formula=lambda r: r.output_mean(),
    ),
]
