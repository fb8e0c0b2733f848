"""What the traffic says of versions and segment values: which have gone, and which came last."""

from scorewatch.time import DAY
from scorewatch.windows.history import History
from scorewatch.windows.panes import Scope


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


def last_change(history: History, before: int) -> tuple[str, int] | None:
    """The newest serving version that is not the first, and when it began."""
    entries = history.state.versions.entries
    starts = sorted(
        (e.first, name) for name, e in entries.items() if e.first < before and name not in history.config.shadow
    )
    return (starts[-1][1], starts[-1][0]) if len(starts) > 1 else None
