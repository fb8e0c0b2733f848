"""The times at which rules are judged, in the order in which a live agent would have come to them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from scorewatch.alerts.rule import Rule, RulePace
from scorewatch.time import DAY, floor
from scorewatch.windows.history import Period


class Step(NamedTuple):
    time: int  # the event time at which it happens
    clock: int  # the reading of its pace's clock
    pace: RulePace
    rules: list[Rule]


def steps_of(
    pace: RulePace, rules: list[Rule], period: Period, delay: int, next_timer: Callable[[RulePace, int], int]
) -> Iterator[Step]:
    """Each midnight, and the times in between that a rule or a timer asks for. Each is chosen once the last is done."""
    clock = period.start
    while True:
        midnight = floor(clock, DAY) + DAY
        looks = [rule.next_look(clock) for rule in rules]
        clock = min(midnight, next_timer(pace, clock), *looks)
        if clock > period.end:
            return
        due = [rule for rule, look in zip(rules, looks, strict=True) if clock in (look, midnight)]
        yield Step(clock + delay, clock, pace, due)
