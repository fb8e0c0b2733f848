"""A rule from the config's `alerts`."""

import math
from functools import cache

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Status
from scorewatch.alerts.scene import Scene
from scorewatch.config.rules import UserRule
from scorewatch.formatting import number, with_interval
from scorewatch.stats.change import compare
from scorewatch.time import DAY, FOREVER, duration_text, floor
from scorewatch.windows.completeness import lacks_labels
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.steps import step_of

_COUNTS = ("samples", "predictions")  # too few of these is the very thing to be told
_STILL_SIGNIFICANT = 2.0  # standard errors
# False alerts a year from `worsens_by`: for the whole model, and for all its versions or segment values together.
_WHOLE_BUDGET = 0.08
_PARTS_BUDGET = 0.01


class OwnRule(Rule):
    """Holds one metric over one window to a limit, or to the reference, each time the window steps."""

    subject = "quality"

    def __init__(self, scene: Scene, spec: UserRule) -> None:
        super().__init__(scene, spec)
        self.name = spec.name
        self.spec = spec
        self.pace = spec.view
        self.metric = self.config.catalogue[spec.metric]
        self._needs_labels = self.metric.needs_labels and spec.metric not in (*_COUNTS, "label_coverage")
        self._trust = Trust.COMPLETE if spec.view == "settled" and self._needs_labels else Trust.KEPT
        self._step = step_of(spec.window, spec.segment is not None)
        self._judged: object = None

    @property
    def keep_firing_for(self) -> int:
        given = self.options.keep_firing_for
        return min(self.spec.window, DAY) if given is None else given

    def covers(self, scope: Scope) -> bool:
        spec = self.spec
        version = scope.version is not None if spec.version == "*" else scope.version == spec.version
        return version and scope.segment == spec.segment and spec.segment_value in (None, scope.value)

    def start_over(self) -> None:
        self._judged = None

    def next_look(self, after: int) -> int:
        in_reach = self.history.panes.days(after - self.spec.window - DAY, after + DAY)
        return floor(after, self._step) + self._step if in_reach else FOREVER

    def judge(self, clock: int) -> Findings | None:
        spec = self.spec
        period = self.history.bounds(spec.view, spec.window, spec.segment is not None, floor(clock, self._step))
        content = [(pane, pane.revision) for pane in self.history.panes.select(WHOLE, *period)]
        if content == self._judged and spec.view != "projected":
            return None
        self._judged = content
        scopes = self._scopes(period)
        whole = self.scene.read(WHOLE, period, self._trust)
        if self._trust == Trust.COMPLETE and lacks_labels(whole, self.history.state.usual_labels):
            return dict.fromkeys(scopes, UNKNOWN)
        return {scope: self._judge_scope(scope, period, len(scopes)) for scope in scopes}

    def _scopes(self, period: Period) -> list[Scope]:
        spec = self.spec
        parts = self.history.panes.segments(*period) if spec.segment else [WHOLE]
        versions = self.scene.serving(period) if spec.version == "*" else [spec.version]
        if spec.version not in (None, "*", *self.history.panes.versions(*period)):
            return []
        return [scope for part in parts for version in versions if self.covers(scope := part._replace(version=version))]

    def _judge_scope(self, scope: Scope, period: Period, peers: int) -> Finding:
        spec = self.spec
        metric = self.metric
        reading = self.scene.read(scope, period, self._trust)
        estimate = metric.of(reading)
        if spec.view == "projected":
            projected = self.scene.young.view(scope, period, period.end, self.scene.levels())
            estimate = projected and projected.estimate(metric)
        rows = reading.samples if self._needs_labels else reading.predictions
        if estimate is None or (rows < spec.min_samples and metric.key not in _COUNTS):
            return UNKNOWN
        if spec.worsens_by is not None:
            levels = self.scene.reference.established(scope) if self.scene.reference else {}
            change = compare(metric, estimate, reading.evidence, spec.window / DAY, levels, spec.worsens_by)
            if change is None:
                return UNKNOWN
            budget = _WHOLE_BUDGET if scope == WHOLE else _PARTS_BUDGET
            status = Status.DOUBTFUL if change.beyond(_STILL_SIGNIFICANT, 0.5) else Status.GOOD
            if change.beyond(z_threshold(spec.window, self._step, peers, budget) if metric.has_interval else 0.0):
                status = Status.BAD
            reason = f"against a reference of {number(change.reference)}"
        elif spec.below is not None and estimate.value < spec.below:
            status = Status.BAD
            reason = f"below {number(spec.below)}"
        elif spec.above is not None and estimate.value > spec.above:
            status = Status.BAD
            reason = f"above {number(spec.above)}"
        else:
            return GOOD
        verb = "is heading for" if spec.view == "projected" else "is"
        text = f"{metric.title} {verb} {with_interval(estimate)} over {duration_text(spec.window)}, {reason}."
        return Finding(status, text, metric.key, period) if status > Status.GOOD else GOOD


@cache
def z_threshold(window: int, step: int, tests: float, alerts_a_year: float) -> float:
    """The z that a healthy model crosses this often, in a sliding window that is one of so many tests."""
    z = 4.0
    for _ in range(20):
        crossings = tests * 365 * DAY / window * z / math.sqrt(2 * math.pi)
        crossings *= math.exp(-0.583 * z * math.sqrt(2 * step / window))  # those between steps go unseen (Siegmund)
        looks = tests * 365 * DAY / step / (z * math.sqrt(2 * math.pi))  # where windows hardly overlap, each is a test
        z = math.sqrt(max(2 * math.log((looks if window < 4 * step else crossings) / alerts_a_year), 4.0))
    return z
