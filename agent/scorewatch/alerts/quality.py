"""Rules over labelled windows: a fall from the reference, worse than chance, and the user's own limits."""

import math
from dataclasses import dataclass, field
from typing import Literal

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Rule, State, Window
from scorewatch.config.rules import UserRule
from scorewatch.formatting import number, with_interval
from scorewatch.stats import change as fall
from scorewatch.stats.catalogue import Catalogue
from scorewatch.stats.change import Change
from scorewatch.stats.metric import Metric
from scorewatch.time import duration_text
from scorewatch.windows.panes import Scope
from scorewatch.windows.steps import step_of

# False pages a year. Versions and segments have shares of their own, so that adding them never dulls the main test.
_WHOLE_BUDGET = 0.08
_VERSION_BUDGET = 0.01
_SEGMENT_BUDGET = 0.01
_STILL_SIGNIFICANT = 2.0
# A few days say little of what is normal, so margins are this much wider while a reference is learned.
_LEARNING_MARGIN = 2.0
_LEARNING_LOSS_MARGIN = 5.0


def _threshold(rule: Rule, window: Window, metrics: int) -> float:
    scope = window.scope
    budget = _SEGMENT_BUDGET if scope.segment else _WHOLE_BUDGET if scope.version is None else _VERSION_BUDGET
    return fall.threshold(
        window.length,
        step_of(window.length, scope.segment is not None),
        len(rule.windows) * window.peers * metrics,
        budget,
    )


@dataclass(eq=False, kw_only=True)
class FallRule(Rule):
    catalogue: Catalogue
    metrics: list[Metric]
    margin: float
    parts: bool = False  # whether versions and segments are tested too
    like_for_like: bool = False  # whether the fall must hold with the traffic's own shift taken out
    either: list[Metric] = field(default_factory=list)  # metrics for which that fall alone is enough
    while_learning: Literal["silent", "on a collapse", "as usual"] = "silent"

    def covers(self, scope: Scope) -> bool:
        return self.parts or scope == Scope()

    def judge(self, window: Window) -> Finding:
        if window.reference is None:
            return UNKNOWN
        z = _threshold(self, window, len(self.metrics))
        findings = [self._judge_one(metric, window, z) for metric in self.metrics]
        worst = max(findings, key=lambda finding: finding.state)
        texts = [finding.text for finding in findings if finding.state == worst.state and finding.text]
        return worst._replace(text=" ".join(texts)) if len(texts) > 1 else worst

    def _judge_one(self, metric: Metric, window: Window, z: float) -> Finding:
        assert window.reference
        levels = window.reference.of(window.scope)
        margin = self.margin
        learning = metric.key in levels and not levels[metric.key].firm
        if learning and self.while_learning == "silent":
            return UNKNOWN
        if learning and self.while_learning == "on a collapse":
            margin *= _LEARNING_LOSS_MARGIN if metric.better == "lower" else _LEARNING_MARGIN
        change = fall.change(metric, window.reading, levels, margin)
        if change is None:
            return UNKNOWN
        state = _state(change, z)
        note = ""
        if (self.like_for_like and state > State.GOOD) or (metric in self.either and state < State.BAD):
            second = fall.like_for_like(self.catalogue, metric, window.reading, levels, margin)
            if second and self.like_for_like:
                # The fairer test decides, and the plain one need only agree: two full tests would only lose time.
                state = min(State.BAD if change.beyond(z - 1, 0.75) else state, _state(second, z))
            elif second and _state(second, z) > state:
                state = _state(second, z)
                note = " Allowing for the change in traffic, that is worse."
        text = ""
        if state > State.GOOD:
            text = (
                f"{metric.title} is {with_interval(change.estimate)} over {duration_text(window.length)}, "
                f"against a reference of {number(change.reference)}.{note}"
            )
        return Finding(state, text, metric.key, window.period, change)


def _state(change: Change, z: float) -> State:
    return State.BAD if change.beyond(z) else State.DOUBTFUL if change.beyond(_STILL_SIGNIFICANT, 0.5) else State.GOOD


@dataclass(eq=False, kw_only=True)
class ChanceRule(Rule):
    """Needs no reference, so it stands guard from the first settled pane. It takes the first metric that is defined."""

    metrics: list[Metric]

    def covers(self, scope: Scope) -> bool:
        return scope.segment is None

    def judge(self, window: Window) -> Finding:
        reading = window.reading
        for metric in self.metrics if reading.evidence >= reading.enough else ():
            if (estimate := metric.of(reading)) is None or estimate.variance is None:
                continue
            short = (metric.chance or 0.0) - estimate.value
            if short <= 0:
                return GOOD
            error = math.sqrt(estimate.variance)
            if metric.name == "r2":  # on the scale of log(1 - R²), with at least the noise of normal errors
                short, error = math.log1p(short), max(error / (1 + short), math.sqrt(2 / reading.evidence))
            bad = short > (self.options.margin or 0.0) and short > _threshold(self, window, 1) * error
            text = (
                f"{metric.title} is {with_interval(estimate)} over {duration_text(window.length)}: "
                f"below the {number(metric.chance or 0.0)} of a model that knows nothing."
            )
            return Finding(State.BAD if bad else State.DOUBTFUL, text, metric.key, window.period)
        return UNKNOWN


@dataclass(eq=False, kw_only=True)
class OwnRule(Rule):
    """A rule from the config's `alerts`."""

    spec: UserRule
    metric: Metric

    def covers(self, scope: Scope) -> bool:
        spec = self.spec
        version = scope.version is not None if spec.version == "*" else scope.version == spec.version
        return version and scope.segment == spec.segment and spec.segment_value in (None, scope.value)

    def judge(self, window: Window) -> Finding:
        spec = self.spec
        metric = self.metric
        reading = window.reading
        counted = metric.key in ("samples", "predictions")  # too few of these is the very thing to be told
        unlabelled = metric.key in ("output_mean", "served_flag_rate", "label_coverage", "censored")
        enough = counted or (reading.predictions if unlabelled else reading.samples) >= spec.min_samples
        if not enough or (estimate := metric.of(reading)) is None:
            return UNKNOWN
        if spec.worsens_by is None:
            low = spec.below is not None and estimate.value < spec.below
            high = spec.above is not None and estimate.value > spec.above
            state = State.BAD if low or high else State.GOOD
            reason = f"below {number(spec.below or 0.0)}" if low else f"above {number(spec.above or 0.0)}"
        else:
            levels = window.reference.firm(window.scope) if window.reference else {}
            if (change := fall.compare(metric, estimate, reading.evidence, levels, spec.worsens_by)) is None:
                return UNKNOWN
            state = _state(change, _threshold(self, window, 1) if metric.has_interval else 0.0)
            reason = f"against a reference of {number(change.reference)}"
        text = f"{metric.title} is {with_interval(estimate)} over {duration_text(window.length)}, {reason}."
        return Finding(state, text if state > State.GOOD else "", metric.key, window.period)
