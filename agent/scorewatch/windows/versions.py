"""What the traffic says of versions and segment values: which have gone, and which came when."""

from typing import NamedTuple

from scorewatch.time import DAY, HOUR
from scorewatch.windows.history import History
from scorewatch.windows.names import OVERFLOW
from scorewatch.windows.panes import Scope


class Deploy(NamedTuple):
    version: str
    at: int


def is_retired(history: History, scope: Scope, time: int) -> bool:
    """Whether this version or segment value gets no traffic any more, while the monitor still does."""
    state = history.state
    parts = []
    if scope.version is not None:
        parts.append((state.versions.entries.get(scope.version), DAY))
    if scope.segment is not None:
        names = state.segments.get(scope.segment)
        parts.append((names.entries.get(scope.value or "") if names else None, 7 * DAY))
    latest = min(time, max((entry.last for entry in state.versions.entries.values()), default=time))
    return any(entry is None or entry.quiet_from(least) < latest for entry, least in parts)


def deploys(history: History) -> list[Deploy]:
    """When each version began to serve, in order. Those that were there from the start have no deploy."""
    entries = history.state.versions.entries
    starts = sorted((entry.first, name) for name, entry in entries.items() if name not in history.config.shadow)
    return [Deploy(name, at) for at, name in starts if at > starts[0][0] + HOUR and name != OVERFLOW]


def last_change(history: History, before: int) -> Deploy | None:
    return next((deploy for deploy in reversed(deploys(history)) if deploy.at < before), None)
