"""What a rule is given, and what it answers."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from scorewatch.config.rules import RuleOptions, View
from scorewatch.config.values import Severity
from scorewatch.reference.reference import Reference
from scorewatch.stats.change import Change
from scorewatch.stats.reading import Reading
from scorewatch.windows.history import Period
from scorewatch.windows.panes import Scope


class State(IntEnum):
    """Of several windows, the highest state stands."""

    UNKNOWN = 0  # too little data: neither starts nor ends an alert
    GOOD = 1
    DOUBTFUL = 2  # not enough to start an alert, but too much to end one
    BAD = 3


class Finding(NamedTuple):
    state: State
    text: str = ""
    metric: str | None = None
    period: Period | None = None
    change: Change | None = None


UNKNOWN = Finding(State.UNKNOWN)
GOOD = Finding(State.GOOD)


class Window(NamedTuple):
    scope: Scope
    length: int
    period: Period
    reading: Reading
    reference: Reference | None
    peers: int  # how many scopes of this kind are tested, this one included


@dataclass(eq=False)
class Rule:
    name: str
    options: RuleOptions
    severity: Severity
    view: View | None = None  # None for rules that judge no windows
    windows: list[int] = field(default_factory=list)
    # Default rules of one family describe one incident, and only the first to fire pages.
    family: str | None = None

    def covers(self, scope: Scope) -> bool:
        return scope == Scope()

    def judge(self, window: Window) -> Finding:
        return UNKNOWN
