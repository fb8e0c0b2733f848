"""Rules that judge labelled windows: each window again when it holds something new, and the worst of them stands."""

from functools import cached_property
from itertools import product
from typing import ClassVar, NamedTuple

from scorewatch.alerts.rule import UNKNOWN, Finding, Findings, Rule, RulePace, Status, Subject
from scorewatch.alerts.scene import Scene
from scorewatch.config.rules import RuleOptions, View
from scorewatch.stats.change import Change, z_threshold
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, NEVER, floor
from scorewatch.windows.completeness import lacks_labels
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.steps import step_of

_STILL_SIGNIFICANT = 2.0  # standard errors
# False pages a year. Versions and segments have shares of their own, so that adding them never dulls the main test.
_WHOLE_BUDGET = 0.08
_VERSION_BUDGET = 0.01
_SEGMENT_BUDGET = 0.01


class Window(NamedTuple):
    scope: Scope
    length: int
    period: Period
    reading: Reading
    peers: int  # how many scopes of this kind are tested, this one included


class WindowRule(Rule):
    """Keeps the latest finding for each window and scope, which follow from the panes and so are not saved."""

    subject: ClassVar[Subject] = "quality"
    pace: RulePace = "settled"
    trust = Trust.COMPLETE

    def __init__(self, scene: Scene, options: RuleOptions) -> None:
        super().__init__(scene, options)
        self._judged: dict[tuple[int, bool], tuple[Period, object]] = {}
        self._fresh_from = dict(scene.fresh_from)
        self.by_window: dict[tuple[int, bool], Findings] = {}  # by length, and whether it is of segments

    @cached_property
    def windows(self) -> list[int]:
        """Also half the longest. A slide is too faint for a week, and takes too long to fill a month."""
        longest = max(self.config.windows)
        half = [floor(longest // 2, DAY)] if longest >= 14 * DAY else []
        return sorted({*self.config.windows, *half})

    @property
    def keep_firing_for(self) -> int:
        given = self.options.keep_firing_for
        return min(*self.windows, DAY) if given is None else given

    def scopes(self, period: Period, segments: bool) -> list[Scope]:
        """The whole model, and each version when several serve. A lone version is the pool, and shadows never page."""
        if segments:
            return []
        serving = self.scene.serving(period)
        return [WHOLE, *map(Scope, serving)] if len(serving) > 1 else [WHOLE]

    def judge_window(self, window: Window) -> Finding:
        raise NotImplementedError

    def start_over(self) -> None:
        self._judged = {}

    def judge(self, clock: int) -> Findings | None:
        view: View = "settled" if self.pace == "settled" else "provisional"
        news = False
        if self._fresh_from != self.scene.fresh_from:
            self._fresh_from = dict(self.scene.fresh_from)
            self.start_over()
        for length, segments in product(self.windows, [False, True] if self.config.segments else [False]):
            period = self.history.bounds(view, length, segments, clock)
            if self._holds_news(length, segments, period):
                self.by_window[length, segments] = self.judge_scopes(length, segments, period)
                news = True
        if not news:
            return None
        worst: Findings = {}
        for _, findings in sorted(self.by_window.items()):
            for scope, finding in findings.items():
                if scope not in worst or finding.status > worst[scope].status:
                    worst[scope] = finding
        return worst

    def _holds_news(self, length: int, segments: bool, period: Period) -> bool:
        old_period, old_content = self._judged.get((length, segments), (None, None))
        if period == old_period:
            return False
        content = [(pane, pane.revision) for pane in self.history.panes.select(WHOLE, *period)]
        self._judged[length, segments] = period, content
        return content != old_content

    def judge_scopes(self, length: int, segments: bool, period: Period) -> Findings:
        scopes = self.scopes(period, segments)
        if self.trust == Trust.COMPLETE and lacks_labels(
            self.scene.read(WHOLE, period), self.history.state.usual_labels
        ):
            return dict.fromkeys(scopes, UNKNOWN)
        parts = sum(scope != WHOLE for scope in scopes)
        findings = {}
        for scope in scopes:
            fresh_from = self.scene.fresh_from.get((self.family or self.name, scope), NEVER)
            own = Period(max(period.start, fresh_from), period.end)
            peers = 1 if scope == WHOLE else parts
            findings[scope] = self.judge_window(
                Window(scope, length, own, self.scene.read(scope, own, self.trust), peers)
            )
        return findings

    def sure_from(self, window: Window, metrics: int = 1) -> float:
        """The standard errors that keep this rule within its budget of false pages."""
        scope = window.scope
        budget = _SEGMENT_BUDGET if scope.segment else _WHOLE_BUDGET if scope.version is None else _VERSION_BUDGET
        step = step_of(window.length, scope.segment is not None)
        return z_threshold(window.length, step, len(self.windows) * window.peers * metrics, budget)


def status_of(change: Change, z: float) -> Status:
    if change.beyond(z):
        return Status.BAD
    return Status.DOUBTFUL if change.beyond(_STILL_SIGNIFICANT, 0.5) else Status.GOOD
