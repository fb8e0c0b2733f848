"""Findings in, incidents out: `for`, `keep_firing_for`, and one page for one incident.

no incident  --bad for `for`-------------------------->  firing
firing       --good for `keep_firing_for`------------->  ended as resolved
firing       --its version or segment has no traffic-->  ended as retired
firing       --a new break on top of it--------------->  ended as worsened, and a new one firing
firing       --it proves more severe------------------>  ended as escalated, and a new one firing
firing       --too little data------------------------>  firing
"""

from scorewatch.alerts.incident import Incident, LifecycleState
from scorewatch.alerts.rule import GOOD, Episode, Finding, Rule, Status
from scorewatch.config.monitor import MonitorConfig
from scorewatch.time import DAY
from scorewatch.windows.panes import FEATURES, WHOLE, Scope

MAX_ENDED = 1000
# A break that begins this long after another alert has paged is news, and so is another part of the traffic going bad.
_SAME_INCIDENT = 2 * DAY
_RANKS = {"info": 0, "warning": 1, "critical": 2}


class Lifecycle:
    """The only place where an incident starts or ends."""

    def __init__(self, config: MonitorConfig, state: LifecycleState, rules: dict[str, Rule]) -> None:
        self.config = config
        self.state = state
        self.rules = rules

    def firing(self, name: str) -> dict[Scope, Incident]:
        return {incident.scope: incident for incident in self.state.firing if incident.name == name}

    def record(self, rule: Rule, episode: Episode) -> None:
        """Go through trouble that is already over, as if it had been watched."""
        held = min(episode.start + rule.options.hold, episode.end)
        for finding, time in ((episode.finding, episode.start), (episode.finding, held), (GOOD, episode.end)):
            self.update(rule, {WHOLE: finding}, time, time)

    def update(self, rule: Rule, findings: dict[Scope, Finding], time: int, clock: int) -> list[Incident]:
        """Returns the incidents that start. A scope that has no finding counts as having too little data.

        `time` dates what happens. Waits run on `clock`, the end of the data that the rule has seen.
        """
        started: list[Incident] = []
        if not (self.state.firing or self.state.pending) and all(f.status != Status.BAD for f in findings.values()):
            return started
        firing = self.firing(rule.name)
        if rule.family and WHOLE not in firing and WHOLE in findings and findings[WHOLE].status == Status.BAD:
            # A bad version that has come to weigh on the whole model is still the same incident.
            for scope in [scope for scope in firing if scope.segment is None][:1]:
                firing[WHOLE] = firing.pop(scope)
                firing[WHOLE].scope = WHOLE
                self.state.revision += 1
        for scope, incident in list(firing.items()):
            finding = findings.get(scope, Finding(Status.UNKNOWN))
            if finding.status == Status.BAD and finding.anew and _began_after(finding, incident):
                self.end(firing.pop(scope), time, "worsened")
                continue
            if finding.status == Status.BAD and _RANKS[finding.severity or "info"] > _RANKS[incident.severity]:
                self.end(firing.pop(scope), time, "escalated")
                continue
            if finding.status > Status.GOOD and finding.text:
                incident.summary = _summary(scope, finding)
            if finding.status == Status.BAD and incident.part_of is not None:
                self._promote_orphan(incident, finding)
            if finding.status != Status.GOOD:
                incident.clear_since = None
            elif incident.clear_since is None:
                incident.clear_since = clock
                incident.until = finding.period.start if finding.period and finding.onset else clock
            if incident.clear_since is not None and clock - incident.clear_since >= rule.keep_firing_for:
                self.end(incident, time, "resolved")
        waiting = {scope: since for name, scope, since in self.state.pending if name == rule.name}
        self.state.pending = [entry for entry in self.state.pending if entry[0] != rule.name]
        bad = [scope for scope, finding in findings.items() if finding.status == Status.BAD and scope not in firing]
        for scope in sorted(bad, key=lambda scope: (scope != WHOLE, scope.segment is not None)):
            if clock - waiting.get(scope, clock) < rule.options.hold:
                self.state.pending.append((rule.name, scope, waiting.get(scope, clock)))
            elif not self._is_told_of(rule, scope, findings[scope]):
                started.append(self._start(rule, scope, findings[scope], time))
        return started

    def _is_told_of(self, rule: Rule, scope: Scope, finding: Finding) -> bool:
        """A version that has only fallen with the whole model starts nothing."""
        whole = self.firing(rule.name).get(WHOLE) if rule.family and scope.version is not None else None
        return whole is not None and not (finding.anew and _began_after(finding, whole))

    def _start(self, rule: Rule, scope: Scope, finding: Finding, time: int) -> Incident:
        summary = _summary(scope, finding)
        traffic = WHOLE if scope.segment == FEATURES else scope
        incident = Incident(
            number=self.state.next_number,
            name=rule.name,
            severity="info" if scope.version in self.config.shadow else finding.severity or rule.severity,
            scope=scope,
            metric=finding.metric,
            started=time,
            summary=summary,
            since=finding.period.start if finding.period else time,
            paged_as=traffic._replace(version=finding.version or scope.version),
            fired_on=summary,
            onset=finding.onset or rule.onset,
            labels=self.config.labels | rule.options.labels,
            runbook=rule.options.runbook,
            feature=finding.feature,
            noticed_to=finding.period.end if finding.period else time,
        )
        incident.part_of = self._parent(incident, finding.anew)
        self.state.next_number += 1
        self.state.firing.append(incident)
        self.state.revision += 1
        return incident

    def _parent(self, incident: Incident, anew: bool = False) -> int | None:
        family = self.rules[incident.name].family
        is_a_cause = self.rules[incident.name].is_a_cause
        for other in self.state.firing if family else ():
            if other is incident or other.part_of is not None or self.rules[other.name].family != family:
                continue
            if is_a_cause and other.name != incident.name and other.severity != "critical":
                continue
            model_wide = other.is_model_wide
            related = model_wide or other.scope == incident.scope or incident.started - other.started <= _SAME_INCIDENT
            if (
                anew
                and (is_a_cause or incident.severity == "critical")
                and incident.since - other.started > _SAME_INCIDENT
            ):
                continue
            if related and _RANKS[other.severity] >= _RANKS[incident.severity]:
                return other.number
        return None

    def end(self, incident: Incident, time: int, ending: str) -> None:
        incident.summary = incident.fired_on or incident.summary
        incident.ended = max(time, incident.started)
        incident.ending = ending
        self.state.firing.remove(incident)
        self.state.ended = [*self.state.ended, incident][-MAX_ENDED:]
        self.state.revision += 1

    def _promote_orphan(self, incident: Incident, finding: Finding) -> None:
        """An incident pages after all if it is still bad on data from after the end of the one that paged for it."""
        if all(other.number != incident.part_of for other in self.state.firing):
            ended = next((other.ended for other in self.state.ended if other.number == incident.part_of), None)
            if finding.period is None or finding.period.start >= (ended or 0):
                incident.part_of = self._parent(incident)
                self.state.revision += 1

    def drop_removed(self, time: int) -> None:
        """End what belongs to a rule that is gone, or that now looks at another part of the traffic."""

        def kept(name: str, scope: Scope) -> bool:
            return name in self.rules and self.rules[name].covers(scope)

        for incident in [incident for incident in self.state.firing if not kept(incident.name, incident.scope)]:
            self.end(incident, time, "rule removed")
        self.state.pending = [(name, scope, since) for name, scope, since in self.state.pending if kept(name, scope)]

    def announce(self, wall: int) -> None:
        """Call when caught up. An incident that began and ended in the backlog is thus recorded, never delivered."""
        for incident in self.state.firing:
            if incident.announced is None:
                incident.announced = wall
                self.state.revision += 1
        for incident in self.state.ended:
            if incident.announced is not None and incident.withdrawn is None:
                incident.withdrawn = wall
                self.state.revision += 1


def _began_after(finding: Finding, incident: Incident) -> bool:
    return finding.period is not None and finding.period.start >= max(incident.since + 1, incident.noticed_to)


def _summary(scope: Scope, finding: Finding) -> str:
    return finding.text if scope == WHOLE or scope.segment == FEATURES else f"For {scope}: {finding.text}"
