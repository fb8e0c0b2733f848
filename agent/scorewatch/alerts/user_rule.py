"""A rule from the config's `alerts`."""

from scorewatch.alerts.rule import UNKNOWN, Finding, Status
from scorewatch.alerts.scene import Scene
from scorewatch.alerts.window_rule import Window, WindowRule, status_of
from scorewatch.config.rules import UserRule
from scorewatch.formatting import number, with_interval
from scorewatch.stats.change import compare
from scorewatch.time import duration_text
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope

_COUNTS = ("samples", "predictions")  # too few of these is the very thing to be told
_WITHOUT_LABELS = ("output_mean", "served_flag_rate", "label_coverage", "censored")


class OwnRule(WindowRule):
    """Holds one metric over one window to a limit, or to the reference."""

    def __init__(self, scene: Scene, spec: UserRule) -> None:
        super().__init__(scene, spec)
        self.name = spec.name
        self.spec = spec
        if spec.view == "provisional" or spec.metric in (*_COUNTS, *_WITHOUT_LABELS):
            self.trust = Trust.KEPT
        self.pace = spec.view
        self.windows = [spec.window]
        self.metric = self.config.catalogue[spec.metric]

    def covers(self, scope: Scope) -> bool:
        spec = self.spec
        version = scope.version is not None if spec.version == "*" else scope.version == spec.version
        return version and scope.segment == spec.segment and spec.segment_value in (None, scope.value)

    def scopes(self, period: Period, segments: bool) -> list[Scope]:
        if segments != (self.spec.segment is not None):
            return []
        parts = self.history.panes.segments(*period) if segments else [WHOLE]
        versions = self.scene.serving(period) if self.spec.version == "*" else [self.spec.version]
        if self.spec.version not in (None, "*", *self.history.panes.versions(*period)):
            return []
        return [scope for part in parts for version in versions if self.covers(scope := part._replace(version=version))]

    def judge_window(self, window: Window) -> Finding:
        spec = self.spec
        metric = self.metric
        reading = window.reading
        rows = reading.predictions if metric.key in _WITHOUT_LABELS else reading.samples
        estimate = metric.of(reading)
        if estimate is None or (rows < spec.min_samples and metric.key not in _COUNTS):
            return UNKNOWN
        if spec.worsens_by is not None:
            levels = self.scene.reference.established(window.scope) if self.scene.reference else {}
            change = compare(metric, estimate, reading.evidence, levels, spec.worsens_by)
            if change is None:
                return UNKNOWN
            status = status_of(change, self.sure_from(window) if metric.has_interval else 0.0)
            reason = f"against a reference of {number(change.reference)}"
        elif spec.below is not None and estimate.value < spec.below:
            status = Status.BAD
            reason = f"below {number(spec.below)}"
        elif spec.above is not None and estimate.value > spec.above:
            status = Status.BAD
            reason = f"above {number(spec.above)}"
        else:
            return Finding(Status.GOOD, "", metric.key, window.period)
        text = f"{metric.title} is {with_interval(estimate)} over {duration_text(window.length)}, {reason}."
        return Finding(status, text if status > Status.GOOD else "", metric.key, window.period)
