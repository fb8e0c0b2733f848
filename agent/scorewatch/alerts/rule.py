"""What a rule is: one declaration, what it is given, and what it answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import msgspec

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.rules import RuleOptions
from scorewatch.config.values import Severity
from scorewatch.events.signs import Signs
from scorewatch.time import FOREVER
from scorewatch.windows.history import Period
from scorewatch.windows.panes import Scope
from scorewatch.windows.rhythm import Pause

if TYPE_CHECKING:
    from scorewatch.alerts.scene import Scene

# The settled edge, the prediction clock, the slower of both clocks, or every batch whether or not it moves a clock.
RulePace = Literal["settled", "provisional", "projected", "streams"]
# What an alert is about: the model's quality, its output, the labels on which verdicts rest, or the traffic.
Subject = Literal["quality", "output", "labels", "traffic"]


class Status(IntEnum):
    """Of several windows, the highest stands."""

    UNKNOWN = 0  # too little data: neither starts nor ends an alert
    GOOD = 1
    DOUBTFUL = 2  # not enough to start an alert, but too much to end one
    BAD = 3


class Finding(NamedTuple):
    status: Status
    text: str = ""
    metric: str | None = None
    period: Period | None = None
    onset: str | None = None  # given where the period begins with the trouble, or for a good one with its end
    version: str | None = None  # whose deploy it began with
    feature: str | None = None
    severity: Severity | None = None  # where that is not the rule's
    anew: bool = False  # whether it is a break on top of one that has its alert


UNKNOWN = Finding(Status.UNKNOWN)
GOOD = Finding(Status.GOOD)
Findings = dict[Scope, Finding]


class Episode(NamedTuple):
    """Trouble that was already over when a backlog showed it."""

    start: int
    end: int
    finding: Finding


class StreamReport(NamedTuple):
    """What one batch showed of one stream."""

    stream: str
    records: int
    rejected: Counter[str]  # by reason
    counts: Counter[str]  # of the join, for both streams
    lost: list[int | None]  # records in each gap; None where a topic was replaced
    pauses: list[Pause]
    signs: Signs


class Runbook(NamedTuple):
    fires: str
    steps: tuple[str, ...]
    margin: str = ""


class NoMemory(msgspec.Struct):
    """For a rule whose findings follow from the panes alone."""

    pass


class Rule:
    """A subclass is a rule's whole declaration. An instance is that rule at work on one monitor.

    All that it must still know after a restart goes in `memory`, which is saved with every checkpoint.
    """

    name: str
    severity: Severity = "warning"
    default_margin: ClassVar[float | None] = None  # None stands for the monitor's `material`
    runbook: ClassVar[Runbook]
    subject: ClassVar[Subject]
    pace: RulePace  # it is judged at each midnight of that clock, and when `next_look` asks
    reads_young_days: ClassVar[bool] = False  # and where labels are slow, at each midnight of the slower clock too
    reads_days: ClassVar[bool] = False  # with the pace of the streams, whether also at each midnight within a batch
    is_a_cause: ClassVar[bool] = False  # whether its alerts explain those of its family, so no warning hides them
    stops_verdicts: ClassVar[bool] = False  # whether the model cannot be vouched for while it fires
    outlives_traffic: ClassVar[bool] = False  # whether it speaks of versions that no longer serve
    # Rules of one family describe one incident, and only the first to fire pages.
    family: ClassVar[str | None] = None
    onset: ClassVar[str | None] = None  # where it is the same for all its alerts
    memory_type: ClassVar[type[msgspec.Struct]] = NoMemory
    memory: Any

    def __init__(self, scene: Scene, options: RuleOptions) -> None:
        self.scene = scene
        self.history = scene.history
        self.config = scene.history.config
        self.options = options
        self.severity = options.severity or self.severity
        self.margin = options.margin or (self.config.material if self.default_margin is None else self.default_margin)
        self.memory = self.memory_type()

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return True

    @property
    def keep_firing_for(self) -> int:
        return self.options.keep_firing_for or 0

    def covers(self, scope: Scope) -> bool:
        """Whether an alert for this part of the traffic may go on under the present config."""
        return True

    def observe(self, report: StreamReport) -> None:
        """Take in a batch. In a cluster this runs in each shard, and `merge` brings the results together."""

    def merge(self, shards: Sequence[Any]) -> None:
        """Take over what each shard's memory holds."""

    def next_look(self, after: int) -> int:
        """The next time within the day at which its finding may change. Hours that cannot matter cost nothing."""
        return FOREVER

    def judge(self, clock: int) -> Findings | None:
        """None where there is nothing new to judge. A scope without a finding has too little data."""
        raise NotImplementedError

    def refusal(self, events: Mapping[str, int]) -> str | None:
        """Why no result can be right, once all events have been read and counted."""
        return None

    def episodes(self) -> list[Episode]:
        """Each is given once."""
        return []

    def start_over(self) -> None:
        """What it judges by has changed, so judge everything again at the next call."""
