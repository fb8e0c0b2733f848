"""All that rules may look at."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from scorewatch.alerts.incident import Incident, LifecycleState
from scorewatch.reference.outputs import UsualOutput
from scorewatch.reference.reference import Reference
from scorewatch.stats.change import Levels
from scorewatch.stats.reading import Reading
from scorewatch.stats.timeline import Timeline
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, floor
from scorewatch.windows.blocks import Blocks
from scorewatch.windows.history import LONGEST_BATCH, History, Period, Trust
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.versions import Deploy, deploys
from scorewatch.windows.young import Young

_NOT_TROUBLE = ("reference changed", "rolled back", "withdrawn")  # endings


class Live(NamedTuple):
    """What only a running agent knows."""

    wall: int
    caught_up: bool
    stalled: Mapping[str, str]  # for each stream that has long been unreadable, why


class Scene:
    """The engine keeps this current. What is worked out here is shared among the rules."""

    def __init__(self, history: History, blocks: Blocks, alerts: LifecycleState) -> None:
        self.history = history
        self.blocks = blocks
        self.alerts = alerts
        self.young = Young(history, self.troubled)
        self.reference: Reference | None = None
        self.restarts: list[int] = []  # of the reference
        self.output = UsualOutput()
        self.rolled_back: frozenset[str] = frozenset()
        self.as_of = NEVER  # the last midnight that both clocks have passed
        self.until: Mapping[str, int] = {}  # how far the clock of each pace is being stepped
        self.up_to_date = True  # false at the steps of a backlog, whose texts nobody would read
        self.live: Live | None = None
        self.ended: Collection[str] = ()  # the streams that a replay has read to their end
        self.outcome_hours: Mapping[int, tuple[int, int]] = {}  # outcomes, and those without a prediction
        self._trouble: tuple[int, list[tuple[Scope, Period]]] = -1, []
        self.panes_changed()

    def panes_changed(self) -> None:
        self._timelines: dict[tuple[Scope, str], tuple[Period, Timeline]] = {}
        self.read = lru_cache(16)(self._read)
        self.projection = lru_cache(16)(self.young.projection)
        self._deploys = deploys(self.history)
        self.notes: dict[object, Any] = {}  # for a rule to keep what it has read

    def _read(self, scope: Scope, period: Period, trust: Trust = Trust.COMPLETE) -> Reading:
        """Without the versions that were rolled back."""
        if period.start % DAY or period.end % DAY:
            return self.history.read(scope, period, trust, self.rolled_back)
        return self.history.over(scope, self.history.panes.days(*period), self.rolled_back, trust)

    def timeline(self, scope: Scope, day: int, pace: str) -> Timeline:
        """Of this day and the one before, and in a backlog of the next days that this pace will come to."""
        period, timeline = self._timelines.get((scope, pace), (Period(0, 0), None))
        if timeline is None or not period.start < day < period.end:
            last_day = min(max(floor(self.until.get(pace, day), DAY), day), day + LONGEST_BATCH)
            period = Period(day - DAY, last_day + DAY)
            timeline = self.history.timeline(scope, period, self.slot)
            self._timelines[scope, pace] = period, timeline
        return timeline

    @property
    def slot(self) -> int:
        """The shortest time that default rules judge."""
        return max(self.history.state.steps[0].finest, min(self.history.config.all_windows[0], HOUR))

    def deploys_between(self, start: int, end: int) -> list[Deploy]:
        first, last = (bisect_left(self._deploys, time, key=lambda deploy: deploy.at) for time in (start, end))
        return self._deploys[first:last]

    def levels(self, scope: Scope = WHOLE) -> Levels:
        return self.reference.of(scope) if self.reference else {}

    def serving(self, period: Period) -> list[str]:
        return self.history.serving(period, self.rolled_back)

    def firing(self, rule: str) -> dict[Scope, Incident]:
        return {incident.scope: incident for incident in self.alerts.firing if incident.name == rule}

    def troubled(self, scope: Scope) -> list[Period]:
        """Prediction times under a critical alert for the whole model or this part. Nothing is learned from them."""
        if self._trouble[0] != self.alerts.revision:
            critical = [i for i in self.alerts.incidents if i.severity == "critical" and i.onset]
            found = [
                (WHOLE if i.is_model_wide else i.scope, i.covered) for i in critical if i.ending not in _NOT_TROUBLE
            ]
            self._trouble = self.alerts.revision, found
        return [period for own, period in self._trouble[1] if own.segment is None or own == scope]

    def told_until(self, rule: str, scope: Scope) -> int:
        """Trouble before then has had its alert and is over, so no window need reach back into it."""
        own = [i.covered for i in self.alerts.ended if (i.name, i.scope, i.ending) == (rule, scope, "resolved")]
        return max((period.end for period in (*own, *self.troubled(scope)) if period.end < FOREVER), default=NEVER)
