"""Steps event time forward, and at each step has the rules that are due judged.

A backlog is stepped through just as live traffic is, so a replay raises what the live agent would have.
"""

from heapq import merge

import msgspec

from scorewatch.alerts.board import Board
from scorewatch.alerts.defaults import leads, rules_for
from scorewatch.alerts.explanation import explain
from scorewatch.alerts.incident import Incident
from scorewatch.alerts.lifecycle import Lifecycle, LifecycleState
from scorewatch.alerts.output import OutputState, OutputWatch
from scorewatch.alerts.pipeline import PipelineState, PipelineWatch
from scorewatch.alerts.quality import OwnRule
from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Rule, State
from scorewatch.config.rules import View
from scorewatch.reference.learning import Learning
from scorewatch.reference.reference import Reference
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY, FOREVER, NEVER, ceil, floor
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.rollbacks import Rollout, follow
from scorewatch.windows.settling import settled_edge
from scorewatch.windows.trend import Trend, record_trend
from scorewatch.windows.versions import is_retired


class WatcherState(msgspec.Struct):
    time: int = NEVER
    provisional: int = NEVER  # the last step of the prediction clock that was judged
    scored: bool = False  # whether any prediction has had a score
    learning: Learning = msgspec.field(default_factory=Learning)
    lifecycle: LifecycleState = msgspec.field(default_factory=LifecycleState)
    output: OutputState = msgspec.field(default_factory=OutputState)
    pipeline: PipelineState = msgspec.field(default_factory=PipelineState)
    fresh_from: dict[tuple[str, Scope], int] = {}
    rollouts: dict[str, Rollout] = {}
    rolled_back: frozenset[str] = frozenset()
    trend: Trend = {}


class Watcher:
    def __init__(self, history: History, state: WatcherState) -> None:
        self.history = history
        self.config = history.config
        self.adopt(state)

    def adopt(self, state: WatcherState) -> None:
        """Go on from this state, under the present config."""
        self.state = state
        self._findings: dict[str, dict[Scope, Finding]] = {}
        self._output = OutputWatch(self.history, state.output)
        self._load_rules()

    def _load_rules(self) -> None:
        self.rules = rules_for(self.config, self.state.scored)
        self.lifecycle = Lifecycle(self.config, self.state.lifecycle, self.rules)
        self.pipeline = PipelineWatch(self.history, self.state.pipeline, self.lifecycle)
        self._board = Board(self.history, [rule for rule in self.rules.values() if rule.view], self.state.fresh_from)
        self._board.reset(self.reference, self.state.rolled_back)
        self.lifecycle.drop_removed(self.state.time)

    @property
    def reference(self) -> Reference | None:
        return self.state.learning.in_force(self.config)

    @property
    def leads(self) -> list[Metric]:
        return leads(self.config, self.state.scored)

    @property
    def watched(self) -> list[Metric]:
        """The metrics whose day-to-day variation is measured for segments too."""
        own = [rule.metric for rule in self.rules.values() if isinstance(rule, OwnRule) and rule.spec.worsens_by]
        wape = [self.history.catalogue["wape"]] if self.config.task == "regression" else []
        return [*self.leads, *own, *wape, self.history.catalogue["label_coverage"]]

    @property
    def needed_from(self) -> int:
        """The first day whose panes must stay in memory."""
        profile = None if self.state.output.profile_frozen else self.state.output.profile_from
        return min(self.history.needed_from, profile or FOREVER, *self.state.learning.days[:1])

    def saw_scores(self) -> None:
        if not self.state.scored:
            self.state.scored = True
            self._load_rules()

    def set_reference(self, reference: Reference | None) -> None:
        """None learns one anew, from the days that settle next. Alerts that the new one clears end at once."""
        state = self.state
        if reference and reference.source == "values":  # they stand above the rest, which is still learned
            state.learning.stated |= {key: level.value for key, level in reference.levels.items()}
        else:
            state.learning = Learning(reference, next_day=floor(self.history.state.settled, DAY))
        profile = reference and reference.outputs
        today = floor(max(self.history.state.clocks["predictions"], 0), DAY)
        if profile or reference is None:
            state.output = OutputState(
                profile=profile or None, profile_frozen=bool(profile), profile_from=today or None
            )
            self._output = OutputWatch(self.history, state.output)
        state.fresh_from.clear()
        self._start_over(
            [i for i in state.lifecycle.firing if self.rules[i.name].family == "model" or i.metric], "reference changed"
        )
        state.lifecycle.revision += 1

    def advance(self) -> None:
        history = self.history
        state = self.state
        clocks = history.state.clocks
        step = history.state.steps[0].finest
        if clocks["predictions"] == NEVER:
            return
        start = history.state.first
        old = history.state.settled
        edge = settled_edge(history)
        before = state.time
        settle = history.settle
        now = max(clocks.values())
        if state.provisional > NEVER and not self._findings:  # just restarted
            self._start_over([], "")
        steps = merge(
            ((min(max(end + settle, before), now), True, end) for end in self._steps(max(old, start), edge, step)),
            (
                (max(end, before), False, end)
                for end in self._steps(max(state.provisional, start), clocks["predictions"], step)
            ),
        )
        for time, settled, end in steps:
            state.time = max(state.time, time)
            if settled:
                self._settle(end)
            else:
                self._serve(end)
            self._update_timers()
        history.state.settled = edge
        state.time = max(state.time, now)
        state.provisional = max(state.provisional, floor(clocks["predictions"], step))
        self._update_timers()

    def _steps(self, after: int, until: int, step: int) -> list[int]:
        """Through days with no pane in reach of a window under two days, whole days are steps enough."""
        first = floor(after, step) + step
        steps = list[int]()
        for day in range(floor(first, DAY), until + 1, DAY) if first <= until else ():
            busy = self.history.panes.days(day - 2 * DAY, day + DAY)
            steps += range(
                max(day, ceil(first, step if busy else DAY)), min(day + DAY, until + 1), step if busy else DAY
            )
        return steps

    def _settle(self, edge: int) -> None:
        history = self.history
        state = self.state
        history.state.settled = edge
        self._judge_windows("settled", edge)
        if not edge % DAY:
            record_trend(state.trend, history, edge, self.leads)
            for incident in state.lifecycle.firing:  # what they say of segments and cause is kept up to date
                finding = self._findings.get(incident.name, {}).get(incident.scope, UNKNOWN)
                if incident.part_of is None and finding.state == State.BAD:
                    explain(incident, finding, history, self._board.reference, state.rolled_back)
        learning = state.learning
        if not learning.frozen and learning.advance(history, edge, self._troubled(), self.watched, state.rolled_back):
            self._board.reset(self.reference, state.rolled_back)

    def _serve(self, clock: int) -> None:
        """Rules on predictions alone, at a step of the prediction clock."""
        state = self.state
        state.provisional = clock
        self._follow_rollbacks(clock)
        self._judge_windows("provisional", clock)
        for name, findings in self._output.judge(clock, self._board.reference, state.rolled_back):
            if findings[WHOLE].state == State.GOOD:  # a version that is no longer in the span is no longer broken
                findings = dict.fromkeys(self.lifecycle.firing(name), GOOD) | findings
            self._report(name, findings)
        if not clock % DAY:
            self._output.learn_profile(clock, self._troubled(), state.rolled_back)

    def _troubled(self) -> list[Period]:
        """Prediction times under a model-wide critical alert, which nothing should be learned from."""
        lifecycle = self.state.lifecycle
        settle = self.history.settle
        return [
            Period(
                i.since,
                FOREVER
                if i.ended is None
                else i.ended - (0 if i.name == "OutputBroken" else min(settle, i.ended - i.since)),
            )
            for i in (*lifecycle.ended, *lifecycle.firing)
            if i.severity == "critical"
            and i.scope.segment is None
            and i.onset
            and i.ending not in ("reference changed", "rolled back")
        ]

    def _judge_windows(self, view: View, clock: int) -> None:
        judged = self._board.move(view, clock)
        for rule in self.rules.values() if judged else ():
            if rule in judged:
                for scope in self.lifecycle.firing(rule.name):
                    since = self._board.recovered(rule, scope) or NEVER
                    if since > self.state.fresh_from.get((rule.name, scope), NEVER):
                        self._restart_windows(rule.family, scope, since)
                        return self._judge_windows(view, clock)
                self._report(rule.name, self._board.findings(rule))

    def _restart_windows(self, family: str | None, scope: Scope, since: int) -> None:
        fresh = self.state.fresh_from
        for key in [key for key, time in fresh.items() if time < self.history.active_from]:
            del fresh[key]
        fresh |= {(rule.name, scope): since for rule in self.rules.values() if rule.view and rule.family == family}
        self._board.reset(self._board.reference, self.state.rolled_back)

    def _report(self, name: str, findings: dict[Scope, Finding]) -> None:
        if rule := self.rules.get(name):
            self._findings[name] = findings
            if self.lifecycle.stirred_by(findings.values()):
                self._update(rule)

    def _update(self, rule: Rule) -> None:
        history = self.history
        time = self.state.time
        for scope, incident in self.lifecycle.firing(rule.name).items():
            if scope != WHOLE and is_retired(history, scope, time):
                self.lifecycle.end(incident, time, "retired")
        findings = {
            scope: finding
            for scope, finding in self._findings[rule.name].items()
            if scope == WHOLE or finding.state != State.BAD or not is_retired(history, scope, time)
        }
        clock = history.state.settled if rule.view == "settled" else self.state.provisional
        for incident in self.lifecycle.update(rule, findings, time, clock):
            explain(incident, findings[incident.scope], history, self._board.reference, self.state.rolled_back)

    def _update_timers(self) -> None:
        lifecycle = self.state.lifecycle
        waiting = {name for name, _, _ in lifecycle.pending}
        waiting |= {i.name for i in lifecycle.firing if i.clear_since is not None or i.scope != WHOLE}
        for name in waiting & self._findings.keys():
            self._update(self.rules[name])

    def _follow_rollbacks(self, clock: int) -> None:
        """A version that was rolled back leaves the pool that rules judge, and so its alerts end."""
        state = self.state
        gone = follow(self.history, state.rollouts, Period(clock - self.history.state.steps[0].finest, clock))
        if gone != state.rolled_back:
            new = gone - state.rolled_back
            state.rolled_back = gone
            judged = (i for i in state.lifecycle.firing if self.rules[i.name].view and i.scope.version in (None, *new))
            self._start_over([incident for incident in judged if new.intersection(incident.versions)], "rolled back")

    def _start_over(self, suspects: list[Incident], ending: str) -> None:
        self._board.reset(self.reference, self.state.rolled_back)
        self._board.move("settled", self.history.state.settled)
        self._board.move("provisional", self.state.provisional)
        for incident in suspects:
            rule = self.rules[incident.name]
            if not rule.view:
                self._findings.pop(rule.name, None)
            if not rule.view or self._board.findings(rule).get(incident.scope, UNKNOWN).state <= State.GOOD:
                self.lifecycle.end(incident, self.state.time, ending)
        for rule in self.rules.values():
            if rule.view:
                self._report(rule.name, self._board.findings(rule))

    def rule_states(self) -> dict[str, str]:
        """A rule that cannot be judged says so, and never passes for healthy."""
        lifecycle = self.state.lifecycle
        states = {}
        for name in self.rules:
            findings = [*self._findings.get(name, {}).values(), self.pipeline.findings.get(name, UNKNOWN)]
            if self.lifecycle.firing(name):
                states[name] = "firing"
            elif any(pending[0] == name for pending in lifecycle.pending):
                states[name] = "pending"
            else:
                states[name] = "ok" if any(f.state != State.UNKNOWN for f in findings) else "too little data"
        return states
