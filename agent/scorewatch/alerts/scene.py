"""All that rules may look at."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from scorewatch.alerts.incident import Incident
from scorewatch.reference.outputs import UsualOutput
from scorewatch.reference.reference import Reference
from scorewatch.stats.reading import Reading
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import Scope


class Live(NamedTuple):
    """What only a running agent knows."""

    wall: int
    caught_up: bool
    stalled: Mapping[str, str]  # for each stream that has long been unreadable, why


class Scene:
    """The engine keeps this current. Readings are shared among the rules that are judged at one step."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.reference: Reference | None = None
        self.output = UsualOutput()
        self.rolled_back: frozenset[str] = frozenset()
        self.firing: list[Incident] = []
        # For each family and scope that has recovered: the time before which its windows no longer look.
        self.fresh_from: dict[tuple[str, Scope], int] = {}
        self.live: Live | None = None
        self.ended: Collection[str] = ()  # the streams that a replay has read to their end
        self.outcome_hours: Mapping[int, tuple[int, int]] = {}  # outcomes, and those without a prediction
        self._readings: dict[tuple[Scope, Period, Trust], Reading] = {}

    def read(self, scope: Scope, period: Period, trust: Trust = Trust.COMPLETE) -> Reading:
        """Without the versions that were rolled back."""
        if (scope, period, trust) not in self._readings:
            self._readings[scope, period, trust] = self.history.read(scope, period, trust, self.rolled_back)
        return self._readings[scope, period, trust]

    def forget_readings(self) -> None:
        self._readings = {}

    def serving(self, period: Period) -> list[str]:
        left_out = {*self.history.config.shadow, *self.rolled_back}
        return [version for version in self.history.panes.versions(*period) if version not in left_out]

    def firing_scopes(self, rule: str) -> list[Scope]:
        return [incident.scope for incident in self.firing if incident.name == rule]
