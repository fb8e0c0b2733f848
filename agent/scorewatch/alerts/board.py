"""The latest finding of each window rule, for every scope and window, kept current as windows step."""

from statistics import median

from scorewatch.alerts.quality import FallRule, OwnRule
from scorewatch.alerts.rule import UNKNOWN, Finding, Rule, State, Window
from scorewatch.config.rules import View
from scorewatch.reference.reference import Reference
from scorewatch.time import NEVER
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope

# In standard errors. It is high because these comparisons are made at every step of a long incident.
_CLEARLY = 4.5


class Board:
    def __init__(self, history: History, rules: list[Rule], fresh_from: dict[tuple[str, Scope], int]) -> None:
        """`fresh_from` holds, where a rule has seen a recovery, the time before which its windows no longer look."""
        self._history = history
        self._fresh_from = fresh_from
        self._rules: dict[tuple[View, int], list[Rule]] = {}
        for rule in rules:
            for length in rule.windows:
                self._rules.setdefault((rule.view or "settled", length), []).append(rule)
        self.reference: Reference | None = None
        self.without: frozenset[str] = frozenset()
        self._seen: dict[tuple[View, int, bool], tuple[Period, object]] = {}
        self._findings: dict[str, dict[tuple[int, bool], dict[Scope, Finding]]] = {rule.name: {} for rule in rules}

    def reset(self, reference: Reference | None, without: frozenset[str]) -> None:
        """Have everything judged again at the next move."""
        self.reference = reference
        self.without = without
        self._seen = {}

    def move(self, view: View, clock: int) -> set[Rule]:
        """Judge the windows that hold something new, and return the rules that did."""
        history = self._history
        judged = set()
        for (rule_view, length), rules in self._rules.items():
            for segment in (False, True)[: (rule_view == view) * (1 + bool(history.config.segments))]:
                period = history.bounds(view, length, segment, clock)
                before, content = self._seen.get((view, length, segment), (None, None))
                if period == before:
                    continue
                panes = self._history.panes.select(WHOLE, *period)
                now = period if segment else [(pane, pane.revision) for pane in panes]
                self._seen[view, length, segment] = period, now
                if now != content:
                    judged |= self._judge(rules, length, segment, period)
        return judged

    def _judge(self, rules: list[Rule], length: int, segment: bool, period: Period) -> set[Rule]:
        history = self._history
        versions = history.panes.versions(*period)
        serving = [v for v in versions if v not in history.config.shadow and v not in self.without]
        own = [rule for rule in rules if isinstance(rule, OwnRule)]
        parts = history.panes.segments(*period) if segment else [WHOLE]
        # A lone version is the pool, and shadows never page, so only the user's own rules look at those.
        scopes = dict.fromkeys(parts, rules)
        for version in versions:
            named: list[Rule] = [rule for rule in own if rule.spec.version == version or version in serving]
            tested = rules if not segment and len(serving) > 1 and version in serving else named
            scopes |= {part._replace(version=version): tested for part in parts if tested}
        found: dict[Rule, dict[Scope, Finding]] = {rule: {} for rule in rules}
        for scope, candidates in scopes.items():
            peers = len(parts) if segment else 1 if scope.version is None else len(serving)
            windows: dict[tuple[int, bool], Window] = {}
            for rule in candidates:
                if rule.covers(scope):
                    start = max(period.start, self._fresh_from.get((rule.name, scope), NEVER))
                    # Nearly always all is well, and a rough reading shows that at a fraction of the cost.
                    for rough in (True, False) if rule.family and not segment else (False,):
                        if (start, rough) not in windows:
                            windows[start, rough] = self._window(scope, length, Period(start, period.end), peers, rough)
                        found[rule][scope] = rule.judge(windows[start, rough])
                        if found[rule][scope].state <= State.GOOD:
                            break
        for rule, findings in found.items():
            whole = self._findings[rule.name].get((length, False), {}).get(WHOLE, UNKNOWN)
            self._findings[rule.name][length, segment] = (
                _standing_out(findings, whole) if segment and rule.family else findings
            )
        return set(rules)

    def _window(self, scope: Scope, length: int, period: Period, peers: int, rough: bool) -> Window:
        reading = self._history.read(scope, period, True, self.without)
        if rough:
            reading = type(reading)(reading.settings, reading.accumulator.rough(), reading.span)
        return Window(scope, length, period, reading, self.reference, peers)

    def findings(self, rule: Rule) -> dict[Scope, Finding]:
        """For each scope the worst of its windows, and of equals the shortest."""
        worst: dict[Scope, Finding] = {}
        for _, findings in sorted(self._findings[rule.name].items()):
            for scope, finding in findings.items():
                if scope not in worst or finding.state > worst[scope].state:
                    worst[scope] = finding
        return worst

    def recovered(self, rule: Rule, scope: Scope) -> int | None:
        """The start of a recent window that is healthy and clearly better than a longer one that still looks bad.

        Without this, one bad day would keep an alert firing until it had left the longest window.
        """
        found = [each[scope] for _, each in sorted(self._findings[rule.name].items()) if scope in each]
        for index, recent in enumerate(found if isinstance(rule, FallRule) and len(rule.metrics) == 1 else ()):
            if recent.state > State.GOOD:
                return None
            if recent.change and recent.period and recent.change.shift < recent.change.material:
                for longer in found[index + 1 :]:
                    gain = longer.change.shift - recent.change.shift if longer.change else 0.0
                    if longer.state > State.GOOD and gain > _CLEARLY * recent.change.error:
                        return recent.period.start
        return None


def _standing_out(findings: dict[Scope, Finding], whole: Finding) -> dict[Scope, Finding]:
    """A segment that has only fallen along with the others is part of a model-wide fall, and starts nothing."""
    for scope, finding in findings.items():
        if finding.state == State.BAD and finding.change:
            others = [
                f.change.shift for s, f in findings.items() if f.change and s != scope and s.segment == scope.segment
            ]
            excess = finding.change.shift - median(others or [whole.change.shift if whole.change else 0.0])
            if excess < max(_CLEARLY * finding.change.error, finding.change.material):
                findings[scope] = finding._replace(state=State.DOUBTFUL)
    return findings
