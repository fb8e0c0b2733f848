"""Steps event time forward, and at each step has the rules that are due judged.

A backlog is stepped through just as live traffic is, so a replay raises what the live agent would have.
"""

from collections.abc import Collection, Mapping, Sequence
from heapq import merge

import msgspec

from scorewatch.alerts.explanation import explain
from scorewatch.alerts.incident import Incident
from scorewatch.alerts.lifecycle import Lifecycle, LifecycleState
from scorewatch.alerts.registry import rules_for
from scorewatch.alerts.rule import UNKNOWN, Findings, Rule, RulePace, Status, StreamReport
from scorewatch.alerts.scene import Live, Scene
from scorewatch.alerts.window_rule import WindowRule
from scorewatch.reference.learning import Learning
from scorewatch.reference.outputs import UsualOutput
from scorewatch.reference.reference import Reference
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY, FOREVER, NEVER, ceil, floor
from scorewatch.windows.clocks import settled_edge
from scorewatch.windows.completeness import LOADING_FOR, measure_completeness
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.recipes import FORMAT_1_RECIPE
from scorewatch.windows.rollbacks import Rollout, follow_rollouts
from scorewatch.windows.trend import Trend, record_trend
from scorewatch.windows.versions import is_retired

_WORTH_JUDGING = 0.05  # of a day's rows. Fewer late ones wait for the next step


class EngineState(msgspec.Struct):
    """What a checkpoint holds of the rules, their alerts and the reference."""

    time: int = NEVER
    provisional: int = NEVER  # the last step of the prediction clock that was judged
    learning: Learning = msgspec.field(default_factory=Learning)
    output: UsualOutput = msgspec.field(default_factory=UsualOutput)
    lifecycle: LifecycleState = msgspec.field(default_factory=LifecycleState)
    memories: dict[str, bytes] = {}  # of each rule
    findings: dict[str, Findings] = {}  # each rule's latest
    revised: int = 0  # the revisions of settled days that have been judged
    recipe: int = FORMAT_1_RECIPE  # under which the rules last learned what is usual
    fresh_from: dict[tuple[str, Scope], int] = {}
    rollouts: dict[str, Rollout] = {}
    rolled_back: frozenset[str] = frozenset()
    trend: Trend = {}


class Engine:
    """Runs every rule of one monitor, whatever it looks at, and hands their findings to one lifecycle."""

    def __init__(self, history: History, state: EngineState) -> None:
        self.history = history
        self.config = history.config
        self.adopt(state)

    def adopt(self, state: EngineState) -> None:
        """Go on from this state, under the present config."""
        self.state = state
        self.scene = Scene(self.history)
        self.rules = rules_for(self.scene)
        for rule in self.rules.values():
            rule.memory = self._memory_of(rule, state)
        self._findings = {name: found for name, found in state.findings.items() if name in self.rules}
        self.lifecycle = Lifecycle(self.config, state.lifecycle, self.rules)
        self.lifecycle.drop_removed(state.time)
        self._set_scene()
        self._restarted = True
        self._wall = FOREVER
        self._revisions = dict(self.history.state.revisions)

    @staticmethod
    def _memory_of(rule: Rule, state: EngineState) -> msgspec.Struct:
        saved = state.memories.get(rule.name)
        return msgspec.msgpack.decode(saved, type=rule.memory_type) if saved else rule.memory_type()

    def _set_scene(self) -> None:
        scene = self.scene
        scene.reference = self.reference
        scene.output = self.state.output
        scene.rolled_back = self.state.rolled_back
        scene.firing = self.state.lifecycle.firing
        scene.fresh_from = self.state.fresh_from
        for rule in self.rules.values():
            rule.start_over()

    def save(self) -> None:
        """Bring the state up to date for a checkpoint."""
        self.state.memories |= {name: msgspec.msgpack.encode(rule.memory) for name, rule in self.rules.items()}
        self.state.findings = {}
        for name, findings in self._findings.items():
            wanted = {WHOLE, *self.lifecycle.firing(name)}
            self.state.findings[name] = {
                scope: finding._replace(change=None)
                for scope, finding in findings.items()
                if scope in wanted or finding.status == Status.BAD
            }

    def observe(self, report: StreamReport) -> None:
        for rule in self.rules.values():
            rule.observe(report)

    def merge(self, shards: Sequence[EngineState]) -> None:
        for rule in self.rules.values():
            rule.merge([self._memory_of(rule, shard) for shard in shards])

    @property
    def reference(self) -> Reference | None:
        return self.state.learning.in_force(self.config)

    @property
    def watched(self) -> list[Metric]:
        """The metrics whose day-to-day variation is measured for segments too."""
        own = [rule.metric for rule in self.config.alerts if rule.worsens_by]
        return [
            *self.history.leads,
            *self.config.catalogue.named(*own, *self.config.task.traffic_metrics, "label_coverage"),
        ]

    def set_reference(self, reference: Reference | None) -> None:
        """None learns one anew, from the days that settle next. Alerts that the new one clears end at once."""
        state = self.state
        if reference and reference.source == "values":  # they stand above the rest, which is still learned
            state.learning.stated |= {key: level.value for key, level in reference.levels.items()}
        else:
            state.learning = Learning(reference, next_day=floor(self.history.state.settled, DAY))
        profile = reference.outputs if reference else None
        if profile or reference is None:
            today = floor(max(self.history.state.clocks["predictions"], 0), DAY)
            state.output = UsualOutput(profile, since=today or None, frozen=bool(profile))
            for rule in self.rules.values():
                if rule.subject == "output":
                    rule.memory = rule.memory_type()
        state.fresh_from.clear()
        about_the_model = [i for i in state.lifecycle.firing if self.rules[i.name].subject in ("quality", "output")]
        self._start_over(about_the_model, "reference changed")
        state.lifecycle.revision += 1

    def advance(self, live: Live | None = None) -> None:
        """Step up to where the clocks are."""
        history = self.history
        state = self.state
        clocks = history.state.clocks
        if clocks["predictions"] == NEVER:
            return
        self.scene.forget_readings()
        if self._restarted and state.provisional > NEVER:
            self._start_over([], "")
        self._restarted = False
        self._wall = live.wall if live else FOREVER
        state.provisional = min(state.provisional, clocks["predictions"])  # a clock may have stepped back
        state.time = min(state.time, max(clocks.values()))
        self._follow_revisions()
        edge = settled_edge(history)
        before = state.time
        now = max(clocks.values())
        settle = history.settle
        settling = self._steps(max(history.state.settled, history.state.first), edge)
        serving = self._steps(max(state.provisional, history.state.first), clocks["predictions"])
        steps = merge(
            ((min(max(end + settle, before), now), True, end) for end in settling),
            ((max(end, before), False, end) for end in serving),
        )
        for time, settled, end in steps:
            state.time = max(state.time, time)
            self.scene.forget_readings()
            if settled:
                self._settle(end)
            else:
                self._serve(end)
            self._update_timers()
        history.state.settled = edge
        state.time = max(state.time, now)
        state.provisional = max(state.provisional, floor(clocks["predictions"], history.state.steps[0].finest))
        self._update_timers()

    def _follow_revisions(self) -> None:
        """Judge again when late events have changed settled days, and withdraw the alerts that rested on those."""
        history = self.history
        revisions = history.state.revisions
        total = sum(revisions.values())
        loaded = any(self._wall - since >= LOADING_FOR for since in history.state.loading.values())
        if total == self.state.revised and not loaded:
            return
        days = [day for day, count in revisions.items() if count != self._revisions.get(day)]
        rows = sum(history.day(WHOLE, day).samples for day in days) / max(len(days), 1)
        if not loaded and abs(total - self.state.revised) < _WORTH_JUDGING * rows:
            return
        self.state.revised = total
        self._revisions = dict(revisions)
        measure_completeness(history, days, self._wall)
        for day in days:
            if day + DAY <= history.state.settled:
                record_trend(self.state.trend, history, day + DAY, history.leads)
        firing = self.state.lifecycle.firing
        judged = [i for i in firing if self._findings.get(i.name, {}).get(i.scope, UNKNOWN).status > Status.GOOD]
        self._start_over([i for i in judged if self.rules[i.name].subject == "quality"], "withdrawn")

    def _steps(self, after: int, until: int) -> list[int]:
        """The ends of the panes in between. Steps within a day are skipped where no short window holds data."""
        finest = self.history.state.steps[0].finest
        first = floor(after, finest) + finest
        steps: list[int] = []
        if first > until:
            return steps
        for day in range(floor(first, DAY), until + 1, DAY):
            step = finest if self.history.panes.days(day - 2 * DAY, day + DAY) else DAY
            steps += range(max(day, ceil(first, step)), min(day + DAY, until + 1), step)
        return steps

    def _settle(self, edge: int) -> None:
        history = self.history
        state = self.state
        history.state.settled = edge
        if measure_completeness(history, (), self._wall):
            self._set_scene()
        self._judge("settled", edge)
        if not edge % DAY:
            record_trend(state.trend, history, edge, history.leads)
            for incident in state.lifecycle.firing:  # what they say of segments and cause is kept up to date
                finding = self._findings.get(incident.name, {}).get(incident.scope, UNKNOWN)
                if incident.part_of is None and finding.status == Status.BAD:
                    explain(incident, finding, self.rules[incident.name])
        learning = state.learning
        if not learning.frozen and learning.advance(history, edge, self._troubled(), self.watched, state.rolled_back):
            self._set_scene()

    def _serve(self, clock: int) -> None:
        """A step of the prediction clock."""
        self.state.provisional = clock
        self._follow_rollbacks(clock)
        self._judge("provisional", clock)
        if not clock % DAY:
            self.state.output.learn(self.history, clock, self._troubled(), self.state.rolled_back)

    def judge_streams(
        self, outcome_hours: Mapping[int, tuple[int, int]], live: Live | None, ended: Collection[str] = ()
    ) -> None:
        """Call after every read, since silence moves no clock. A replay has read the `ended` streams to the end."""
        self.scene.outcome_hours = outcome_hours
        self.scene.live = live
        self.scene.ended = ended
        time = max(*self.history.state.clocks.values(), 0)
        if live and (live.caught_up or live.stalled or not time):  # event time stands still in a silence
            time = max(time, live.wall)
        for rule in self.rules.values():
            for episode in rule.episodes():
                self.lifecycle.record(rule, episode)
            if rule.pace == "streams" and (findings := rule.judge(time)) is not None:
                self._findings[rule.name] = findings
                self.lifecycle.update(rule, findings, time, time)
        if live and (live.caught_up or live.stalled):
            self.lifecycle.announce(live.wall)

    def _troubled(self) -> list[Period]:
        """Prediction times under a model-wide critical alert, which nothing should be learned from."""
        periods = []
        for incident in self.state.lifecycle.incidents:
            model_wide = incident.severity == "critical" and incident.scope.segment is None and incident.onset
            if not model_wide or incident.ending in ("reference changed", "rolled back"):
                continue
            if incident.ended is None:
                periods.append(Period(incident.since, FOREVER))
            else:
                labelled = incident.name not in self.rules or self.rules[incident.name].subject == "quality"
                delay = min(self.history.settle, incident.ended - incident.since) if labelled else 0
                periods.append(Period(incident.since, incident.ended - delay))
        return periods

    def _judge(self, pace: RulePace, clock: int) -> None:
        for rule in self.rules.values():
            if rule.pace == pace and (findings := rule.judge(clock)) is not None:
                self._findings[rule.name] = findings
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
            if scope == WHOLE or finding.status != Status.BAD or not is_retired(history, scope, time)
        }
        clock = history.state.settled if rule.pace == "settled" else self.state.provisional
        for incident in self.lifecycle.update(rule, findings, time, clock):
            explain(incident, findings[incident.scope], rule)

    def _update_timers(self) -> None:
        lifecycle = self.state.lifecycle
        waiting = {name for name, _, _ in lifecycle.pending}
        waiting |= {i.name for i in lifecycle.firing if i.clear_since is not None or i.scope != WHOLE}
        for name, rule in self.rules.items():
            if name in waiting and name in self._findings and rule.pace != "streams":
                self._update(rule)

    def _follow_rollbacks(self, clock: int) -> None:
        """A version that was rolled back leaves the pool that rules judge, and so its alerts end."""
        state = self.state
        gone = follow_rollouts(self.history, state.rollouts, Period(clock - self.history.state.steps[0].finest, clock))
        if gone == state.rolled_back:
            return
        new = gone - state.rolled_back
        state.rolled_back = gone
        suspects = [
            incident
            for incident in state.lifecycle.firing
            if self.rules[incident.name].subject == "quality"
            and incident.scope.version in (None, *new)
            and new.intersection(incident.versions)
        ]
        self._start_over(suspects, "rolled back")

    def _start_over(self, suspects: list[Incident], ending: str) -> None:
        """Judge every window again, and end those of the suspects that no longer look bad."""
        self._set_scene()
        self.scene.forget_readings()
        windowed = [rule for rule in self.rules.values() if isinstance(rule, WindowRule)]
        for rule in windowed:
            clock = self.history.state.settled if rule.pace == "settled" else self.state.provisional
            self._findings[rule.name] = rule.judge(clock) or {}
        for incident in suspects:
            if self.rules[incident.name] not in windowed:
                self._findings.pop(incident.name, None)
            if self._findings.get(incident.name, {}).get(incident.scope, UNKNOWN).status <= Status.GOOD:
                self.lifecycle.end(incident, self.state.time, ending)
        for rule in windowed:
            self._update(rule)

    def rule_states(self) -> dict[str, str]:
        """A rule that cannot be judged says so, and never passes for healthy."""
        pending = {name for name, _, _ in self.state.lifecycle.pending}
        states = {}
        for name in self.rules:
            if self.lifecycle.firing(name):
                states[name] = "firing"
            elif name in pending:
                states[name] = "pending"
            elif any(finding.status != Status.UNKNOWN for finding in self._findings.get(name, {}).values()):
                states[name] = "ok"
            else:
                states[name] = "too little data"
        return states
