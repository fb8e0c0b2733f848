"""Steps event time forward, and at each step has the rules that are due judged.

A backlog is stepped through just as live traffic is, so a replay raises what the live agent would have.
"""

from collections.abc import Collection, Sequence
from heapq import merge

import msgspec

from scorewatch.alerts.deploys import WATCHED_FOR
from scorewatch.alerts.engine_state import EngineState
from scorewatch.alerts.explanation import blame, explain
from scorewatch.alerts.incident import Incident
from scorewatch.alerts.lifecycle import Lifecycle
from scorewatch.alerts.registry import rules_for
from scorewatch.alerts.revisions import Revisions
from scorewatch.alerts.rule import UNKNOWN, Rule, RulePace, Status, StreamReport
from scorewatch.alerts.scene import Live, Scene
from scorewatch.alerts.steps import Step, steps_of
from scorewatch.features.tables import SLOT
from scorewatch.reference.features import UsualFeatures
from scorewatch.reference.learning import Lesson
from scorewatch.reference.outputs import UsualOutput
from scorewatch.reference.reference import Reference
from scorewatch.stats.drift import OutputProfile
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY, FOREVER, NEVER, floor
from scorewatch.windows.blocking import follow_blocking
from scorewatch.windows.blocks import Blocks
from scorewatch.windows.clocks import settled_edge
from scorewatch.windows.completeness import Completeness
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import FEATURES, WHOLE
from scorewatch.windows.rollbacks import follow_rollouts
from scorewatch.windows.versions import is_retired


class Engine:
    """Runs every rule of one monitor, whatever it looks at, and hands their findings to one lifecycle."""

    def __init__(self, history: History, state: EngineState) -> None:
        self.history = history
        self.config = history.config
        self.adopt(state)

    def adopt(self, state: EngineState) -> None:
        """Go on from this state, under the present config."""
        self.state = state
        self.blocks = Blocks(self.history, state.blocks)
        self.scene = Scene(self.history, self.blocks, state.lifecycle)
        self.scene.as_of = floor(state.projected, DAY) if state.projected > NEVER else NEVER
        self._completeness = Completeness(self.history)
        self._revisions = Revisions(self.history, state, self.blocks, self._completeness)
        self.rules = rules_for(self.scene)
        for rule in self.rules.values():
            rule.memory = self._memory_of(rule, state)
        self._findings = {name: found for name, found in state.findings.items() if name in self.rules}
        self.lifecycle = Lifecycle(self.config, state.lifecycle, self.rules)
        self.lifecycle.drop_removed(state.time)
        self._set_scene()
        self._restarted = True
        self._wall = FOREVER

    @staticmethod
    def _memory_of(rule: Rule, state: EngineState) -> msgspec.Struct:
        saved = state.memories.get(rule.name)
        return msgspec.msgpack.decode(saved, type=rule.memory_type) if saved else rule.memory_type()

    def _set_scene(self) -> None:
        scene = self.scene
        scene.reference = self.reference
        scene.output = self.state.output
        scene.restarts = self.state.learning.restarts
        scene.rolled_back = scene.young.without = self.state.rolled_back
        for rule in self.rules.values():
            rule.start_over()

    def save(self) -> None:
        """Bring the state up to date for a checkpoint."""
        self.state.memories |= {name: msgspec.msgpack.encode(rule.memory) for name, rule in self.rules.items()}
        self.state.findings = {}
        for name, findings in self._findings.items():
            wanted = {WHOLE, *self.lifecycle.firing(name)}
            self.state.findings[name] = {
                scope: finding for scope, finding in findings.items() if scope in wanted or finding.status == Status.BAD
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
        """The metrics whose day-to-day variation is learned."""
        task = self.config.task
        own = [rule.metric for rule in self.config.alerts if rule.worsens_by]
        others = self.config.catalogue.named(*own, *task.watched_metrics, "label_coverage")
        return list({m.key: m for m in (*self.history.leads, *self.config.catalogue.headlines, *others)}.values())

    def set_reference(self, reference: Reference | None) -> None:
        """None learns one anew, from the days that settle next. Alerts that the new one clears end at once."""
        state = self.state
        learning = state.learning
        about_the_model = [i for i in state.lifecycle.firing if self.rules[i.name].subject in ("quality", "output")]
        if reference and reference.source == "values":  # they stand above the rest
            learning.stated |= {key: level.value for key, level in reference.levels.items()}
        else:
            learning.given = reference
            learning.stated = {}
        if reference is None or about_the_model:
            learning.restarts = sorted({*learning.restarts, *(floor(i.since, DAY) for i in about_the_model)})
            learning.restart(floor(max(self.history.state.settled, 0), DAY))
        profile = reference.outputs if reference else None
        if profile or reference is None:
            self._forget_outputs(profile)
        self._start_over(about_the_model, "reference changed")
        state.lifecycle.revision += 1

    def _forget_outputs(self, profile: OutputProfile | None) -> None:
        today = floor(max(self.history.state.clocks["predictions"], 0), DAY)
        self.state.output = UsualOutput(profile, since=today or None, frozen=bool(profile))
        self.state.features = UsualFeatures(since=today)
        for rule in self.rules.values():
            if rule.subject == "output":
                rule.memory = rule.memory_type()

    def advance(self, live: Live | None = None) -> None:
        """Step up to where the clocks are."""
        history = self.history
        state = self.state
        clocks = history.state.clocks
        if clocks["predictions"] == NEVER:
            return
        self.scene.panes_changed()
        self._completeness.forget()
        self._wall = live.wall if live else FOREVER
        if self._restarted and state.provisional > NEVER:
            self._follow_settings()
            self._start_over([], "")
        self._restarted = False
        state.provisional = min(state.provisional, clocks["predictions"])  # a clock may have stepped back
        state.projected = min(state.projected, *clocks.values())
        state.time = min(state.time, max(clocks.values()))
        if history.state.settled < self.blocks.state.until:
            self.blocks.reopen(floor(history.state.settled, DAY))
        if live is None or live.caught_up:
            self._follow_revisions()
        edge = settled_edge(history)
        now = max(clocks.values())
        finest = min(history.state.steps[0].finest, SLOT if self.config.features else DAY)
        paces: list[tuple[RulePace, int, int, int]] = [
            ("settled", history.state.settled, edge, history.settle),
            ("provisional", state.provisional, clocks["predictions"], 0),
            ("projected", state.projected, min(clocks.values()), 0),
        ]
        self.scene.until = {pace: until for pace, _, until, _ in paces}
        steps = [
            steps_of(pace, self.rules, Period(max(last, history.state.first), until), delay, self.scene)
            for pace, last, until, delay in paces
            if floor(until, finest) > max(last, history.state.first)
        ]
        for step in merge(*steps, key=lambda step: step.time):
            state.time = max(state.time, min(step.time, now))
            self.scene.up_to_date = step.time >= now - 2 * DAY
            self._take(step)
        self.scene.up_to_date = True
        history.state.settled = edge
        state.time = max(state.time, now)
        self._serve(max(state.provisional, floor(clocks["predictions"], finest)))
        state.projected = max(state.projected, floor(min(clocks.values()), finest), NEVER)
        self._update_timers()

    def _take(self, step: Step) -> None:
        rules = step.rules
        if step.pace == "settled":
            self._settle(step.clock)
        elif step.pace == "provisional":
            self._serve(step.clock)
        else:
            self.state.projected = step.clock
            self.scene.as_of = floor(step.clock, DAY)
            if not step.clock % DAY and step.clock + DAY <= self.scene.until["projected"]:
                for rule in self.rules.values():
                    if rule.reads_days:
                        self._judge_stream(rule, step.clock)
            if self.scene.young.matters and not step.clock % DAY:
                self.history.state.settled = max(self.history.state.settled, step.clock - self.history.settle)
                rules = [*(rule for rule in self.rules.values() if rule.reads_young_days), *rules]
        for rule in rules:
            if (findings := rule.judge(self._clock(rule))) is not None:
                self._findings[rule.name] = findings
                self._update(rule)
        self._update_timers()
        if step.pace == "settled" and not step.clock % DAY:
            self._learn()
        if step.pace == "provisional" and not step.clock % DAY:
            troubled = self.scene.troubled(WHOLE)
            self.state.output.learn(self.history, step.clock, troubled, self.state.rolled_back)
            if self.config.features:
                broken = [i.covered for i in self.state.lifecycle.incidents if i.scope.segment == FEATURES]
                self.state.features.learn(self.history, step.clock, [*troubled, *broken])

    def _clock(self, rule: Rule) -> int:
        state = self.state
        return {"settled": self.history.state.settled, "provisional": state.provisional}.get(rule.pace, state.projected)

    def _follow_settings(self) -> None:
        """What was learned under other settings is learned again from the days that have been made anew."""
        history = self.history
        state = self.state
        if state.recipe == history.state.recipe or history.state.stale:
            return
        changed = state.recipe in history.state.recipes and history.recipes.changes_since(state.recipe)
        learned = state.learning.reference
        if changed or (learned and history.leads[0].key not in learned.levels):
            state.learning.forget()
            self._forget_outputs(None)
            self.blocks.reopen(NEVER)
        state.recipe = history.state.recipe

    def _follow_revisions(self) -> None:
        """Judge again when late events have changed settled days, and withdraw the alerts that rested on those."""
        if self.history.state.stale:
            return
        self._follow_settings()
        if not self._revisions.take_in(self._wall):
            return
        self.scene.young.forget()
        suspects = [
            incident
            for incident in self.state.lifecycle.firing
            if self.rules[incident.name].subject == "quality" and self._status_of(incident) > Status.GOOD
        ]
        self._start_over(suspects, "withdrawn")

    def _status_of(self, incident: Incident) -> Status:
        return self._findings.get(incident.name, {}).get(incident.scope, UNKNOWN).status

    def _settle(self, edge: int) -> None:
        self.history.state.settled = max(self.history.state.settled, edge)
        if not edge % DAY:
            self.blocks.reopen(min(self._completeness.measure((), self._wall), default=FOREVER))
            self._cut_blocks()

    def _cut_blocks(self) -> None:
        history = self.history
        self.blocks.watch(self.watched, history.leads)
        self.blocks.cut(floor(history.state.settled, DAY), self.state.rolled_back)
        if not history.state.settled // DAY % 7:
            gone = history.state.settled - history.config.history
            tracks = self.blocks.state.tracks
            over = {scope: history.state.settled - WATCHED_FOR if scope.version else gone for scope in tracks}
            self.blocks.drop(s for s in tracks if s != WHOLE and is_retired(history, s, over[s]))

    def _learn(self) -> None:
        lesson = Lesson(self.history, self.blocks, self.watched, self.scene.troubled, self.state.rolled_back)
        if self.state.learning.advance(lesson, floor(self.history.state.settled, DAY)):
            self._set_scene()

    def _serve(self, clock: int) -> None:
        """A step of the prediction clock."""
        state = self.state
        finest = self.history.state.steps[0].finest
        start = max(state.provisional, floor(self.history.state.first, DAY))
        period = Period(floor(start, finest), floor(clock, finest))
        state.provisional = clock
        if period.start < period.end:
            self._follow_rollbacks(period)
            follow_blocking(self.history, period)

    def judge_streams(self, live: Live | None, ended: Collection[str] = ()) -> None:
        """Call after every read, since silence moves no clock. A replay has read the `ended` streams to the end."""

        self.scene.live = live
        self.scene.ended = ended
        time = max(*self.history.state.clocks.values(), 0)
        if live and (live.caught_up or live.stalled or not time):  # event time stands still in a silence
            time = max(time, live.wall)
        for rule in self.rules.values():
            for episode in rule.episodes():
                self.lifecycle.record(rule, episode)
            if rule.pace == "streams":
                self._judge_stream(rule, time)
        if live and (live.caught_up or live.stalled):
            self.lifecycle.announce(live.wall)

    def _judge_stream(self, rule: Rule, time: int) -> None:
        if (findings := rule.judge(time)) is not None:
            self._findings[rule.name] = findings
            self.lifecycle.update(rule, findings, time, time)

    def _update(self, rule: Rule) -> None:
        history = self.history
        time = self.state.time
        findings = self._findings[rule.name]
        if not rule.outlives_traffic:
            for scope, incident in self.lifecycle.firing(rule.name).items():
                if scope != WHOLE and is_retired(history, scope, time):
                    self.lifecycle.end(incident, time, "retired")
            findings = {
                scope: finding
                for scope, finding in findings.items()
                if scope == WHOLE or finding.status != Status.BAD or not is_retired(history, scope, time)
            }
        for incident in self.lifecycle.update(rule, findings, time, self._clock(rule)):
            explain(incident, findings[incident.scope], rule)
            if rule.is_a_cause:
                blame(incident, self.state.lifecycle.firing)
            learning = self.state.learning
            if incident.covered in self.scene.troubled(WHOLE) and learning.rests_on(incident.covered):
                learning.forget()
                self._learn()
                self._set_scene()

    def _update_timers(self) -> None:
        lifecycle = self.state.lifecycle
        waiting = {name for name, _, _ in lifecycle.pending}
        waiting |= {i.name for i in lifecycle.firing if i.clear_since is not None or i.scope != WHOLE}
        for name, rule in self.rules.items():
            if name in waiting and name in self._findings and rule.pace != "streams":
                self._update(rule)

    def _follow_rollbacks(self, period: Period) -> None:
        """A version that was rolled back leaves the pool that rules judge, and so its alerts end."""
        state = self.state
        gone = follow_rollouts(self.history, state.rollouts, period)
        if gone == state.rolled_back:
            return
        new = gone - state.rolled_back
        changed = (gone ^ state.rolled_back) & state.rollouts.keys()
        state.rolled_back = gone
        self.blocks.reopen(min((floor(state.rollouts[version].first, DAY) for version in changed), default=FOREVER))
        self.scene.young.forget()
        state.trend = {end: point for end, point in state.trend.items() if end <= self.blocks.state.until}
        suspects = [i for i in state.lifecycle.firing if self.rules[i.name].subject == "quality"]
        for incident in [i for i in suspects if i.paged_as.version in new]:
            self.lifecycle.end(incident, state.time, "rolled back")
        suspects = [i for i in suspects if i.ended is None and not i.scope.version and new.intersection(i.versions)]
        self._start_over(suspects, "rolled back")

    def _start_over(self, suspects: list[Incident], ending: str) -> None:
        """Judge the model's quality again, and end those of the suspects that no longer look bad."""
        self._set_scene()
        self.scene.panes_changed()
        if self.history.state.settled > NEVER:
            self._cut_blocks()
            self._learn()
        again = [rule for rule in self.rules.values() if rule.subject == "quality" and self._clock(rule) > NEVER]
        for rule in again:
            self._findings[rule.name] = rule.judge(self._clock(rule)) or {}
        for incident in suspects:
            if self.rules[incident.name] not in again:
                self._findings.pop(incident.name, None)
            if self._status_of(incident) <= Status.GOOD:
                self.lifecycle.end(incident, self.state.time, ending)
        for rule in again:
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
