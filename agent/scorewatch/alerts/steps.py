"""The times at which rules are judged, in the order in which a live agent would have come to them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scorewatch.alerts.rule import Rule, RulePace
from scorewatch.alerts.scene import Scene
from scorewatch.time import DAY, FOREVER, ceil, floor
from scorewatch.windows.history import Period
from scorewatch.windows.versions import last_change


class Step(NamedTuple):
    time: int  # the event time at which it happens
    clock: int  # the reading of its pace's clock
    pace: RulePace
    rules: list[Rule]


def steps_of(pace: RulePace, rules: Mapping[str, Rule], period: Period, delay: int, scene: Scene) -> Iterator[Step]:
    """Each midnight, and the times in between that a rule or a timer asks for. Each is chosen once the last is done."""
    own = {name: rule for name, rule in rules.items() if rule.pace == pace}
    clock = period.start
    while True:
        midnight = floor(clock, DAY) + DAY
        looks = [rule.next_look(clock) for rule in own.values()]
        clock = min(midnight, _next_timer(pace, own, scene, clock), *looks)
        if clock > period.end:
            return
        due = [rule for rule, look in zip(own.values(), looks, strict=True) if clock in (look, midnight)]
        yield Step(clock + delay, clock, pace, due)


def _next_timer(pace: RulePace, rules: Mapping[str, Rule], scene: Scene, after: int) -> int:
    """When a wait of these rules runs out, or a rollback would have to be seen."""
    alerts = scene.alerts
    state = scene.history.state
    if not alerts.pending and not alerts.firing:
        return FOREVER
    due = [since + rules[name].options.hold for name, _, since in alerts.pending if name in rules]
    for incident in alerts.firing:
        if incident.clear_since is not None and incident.name in rules:
            due.append(incident.clear_since + rules[incident.name].keep_firing_for)
    paging = any(incident.severity == "critical" for incident in alerts.firing)
    deploy = last_change(scene.history, after) if paging and pace == "provisional" else None
    if deploy and after < state.versions.entries[deploy.version].last + DAY:
        due.append(after + 1)
    return min((ceil(time, state.steps[0].finest) for time in due if time > after), default=FOREVER)
