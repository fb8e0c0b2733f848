"""Ways in which a review can contradict an alert or itself. benchmarks/verdicts.py looks for them too."""

import re

from scorewatch.formatting import number
from scorewatch.stats.intervals import Estimate
from scorewatch.time import FOREVER

REASSURING = ("keep", "too early to tell", "move the threshold")
MEANS = ("MAE", "Accuracy", "NDCG@10")  # whose parts leave no remainder but for rounding and values with few rows


def contradictions(review, config):
    return [*_with_alerts(review), *_with_its_numbers(review, config), *_in_tables(review), *_in_sentences(review)]


def _with_alerts(review):
    firing = [alert for alert in review.alerts if alert.ended is None]
    for alert in firing:
        if alert.severity == "critical" and review.verdict in REASSURING:
            yield f"`{review.verdict}` while {alert.name} is critical"
        if alert.severity == "critical" and alert.blamed_version and review.verdict in ("retrain", "recalibrate"):
            yield f"`{review.verdict}` while {alert.name} blames version {alert.blamed_version}"
        if (alert.cause or "").startswith("ordering") and "traffic can account for it" in review.reason:
            yield f"it blames the traffic, and {alert.name} the model"
    if review.follows and review.follows not in {alert.name for alert in firing}:
        yield f"it follows {review.follows}, which is not firing"
    if review.period and any((alert.ended or FOREVER) <= review.period[0] for alert in review.alerts):
        yield "it lists an alert that had ended before its period"


def _with_its_numbers(review, config):
    gain = review.gain
    worthwhile = gain and gain.retraining.lower > 0 and gain.retraining.value >= config.review.retrain
    if worthwhile and review.verdict in ("keep", "move the threshold"):
        yield f"`{review.verdict}` though retraining gains {gain.retraining.value:.0%}"
    figure = review.figure
    cites_it = figure and f"{figure.title} is {number(figure.estimate.value)}" in review.reason
    if review.verdict == "keep" and not cites_it:
        yield "its reason lacks the value on its card"
    if review.verdict == "roll back" and figure and figure.rows.startswith("version") and not cites_it:
        yield "its reason lacks the version's own value"
    if review.verdict == "keep":
        difference = figure.estimate.value - figure.reference
        is_worse = difference < 0 if config.catalogue[figure.key].better == "higher" else difference > 0
        shows = number(figure.estimate.value) != number(figure.reference)
        if (is_worse and shows) != ("That is worse" in review.reason):
            yield "its words and its numbers differ on whether the model is worse"


def _in_tables(review):
    for table in (table for section in review.sections for table in section.tables):
        if table.columns[-1] == "Part of the change" and table.rows[-1][0] == "(all)":
            yield from _in_parts(table)
        for row in table.rows:
            if any(isinstance(cell, Estimate) and cell.lower is not None and cell.lower == cell.upper for cell in row):
                yield f"{table.title}: {row[0]} has an interval of no width"


def _in_parts(table):
    *parts, remainder, (_, samples, estimate, reference, _, _, change) = table.rows
    rounding = abs(reference) / 100
    if abs(sum(row[-1] for row in [*parts, remainder]) - change) > 1e-9 * max(abs(reference), 1):
        yield f"{table.title}: the parts do not add up"
    if abs(change - (estimate.value - reference)) > rounding:
        yield f"{table.title}: the change is not the value less the reference"
    if sum(row[1] or 0 for row in parts) != samples:
        yield f"{table.title}: the samples do not add up"
    if table.columns[2] in MEANS and abs(remainder[-1]) > 3 * rounding + abs(change) / 20:
        yield f"{table.title}: {remainder[-1]} of a change of {change} belongs to no value"


def _in_sentences(review):
    findings = [finding for section in review.sections for finding in section.findings]
    for sentence in [review.reason, *review.evidence, *findings]:
        if re.search(r"\b(nan|inf|None)\b|(?<![\w-])-0(?![.\d])", sentence):
            yield f"a value is misprinted in: {sentence}"
    for finding in findings:
        shares = re.findall(r"which is (\d+)% of the change", finding)
        if sum(map(int, shares)) > 100:
            yield f"a part is more than the whole in: {finding}"
