"""One alert from start to end, as it is stored, shown and delivered."""

import msgspec

from scorewatch.config.values import Severity
from scorewatch.time import FOREVER
from scorewatch.windows.history import Period
from scorewatch.windows.panes import FEATURES, Scope


class Incident(msgspec.Struct):
    """Its labels never change while it fires, so Alertmanager sees one alert."""

    number: int
    name: str
    severity: Severity
    scope: Scope
    metric: str | None
    started: int  # in event time, as are all times here but `announced` and `withdrawn`
    summary: str
    since: int  # when the trouble seems to have begun
    paged_as: Scope  # its scope at the start, which its labels keep
    fired_on: str = ""  # the summary at its start. `summary` follows the current numbers
    details: list[str] = []
    onset: str | None = None
    versions: list[str] = []
    labels: dict[str, str] = {}
    runbook: str | None = None
    part_of: int | None = None  # the incident that has already paged for this
    ended: int | None = None
    ending: str | None = None
    clear_since: int | None = None
    announced: int | None = None  # on the wall clock, when it was first due for delivery
    withdrawn: int | None = None  # likewise, its end
    noticed_to: int = 0  # the end of the predictions that it fired on
    until: int | None = None  # when the trouble seems to have passed
    feature: str | None = None  # that it names
    cause: str | None = None  # the likely one, in words
    blamed_version: str | None = None  # whose deploy it began with

    @property
    def explanation(self) -> list[str]:
        return [*self.details, *([f"Likely cause: {self.cause}"] if self.cause else [])]

    @property
    def is_model_wide(self) -> bool:
        return self.scope.segment in (None, FEATURES)

    @property
    def covered(self) -> Period:
        """The predictions that it is about."""
        return Period(self.since, FOREVER if self.ended is None else max(self.until or self.ended, self.since))

    @property
    def delivered_severity(self) -> Severity:
        return "info" if self.part_of is not None else self.severity


class LifecycleState(msgspec.Struct):
    """Incidents, and the rules that are bad but still waiting out their `for`."""

    firing: list[Incident] = []
    ended: list[Incident] = []
    pending: list[tuple[str, Scope, int]] = []
    next_number: int = 1
    revision: int = 0  # counts the changes that must be saved before they are delivered

    @property
    def incidents(self) -> list[Incident]:
        return sorted(self.firing + self.ended, key=lambda incident: (incident.started, incident.number))
