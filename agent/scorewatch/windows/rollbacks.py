"""Tells a version that was rolled back from one that was replaced, or that only pauses."""

from collections.abc import Sequence

import msgspec

from scorewatch.stats.timeline import Slot
from scorewatch.time import DAY, HOUR
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import Scope

_LOOKED_FOR = 3 * DAY  # after a version's last traffic
_COMEBACK_SHARE = 0.05  # less than this is a straggler


class Rollout(msgspec.Struct, array_like=True):
    """When one version has served."""

    first: int
    last: int  # the end of the last step in which it served
    pause: int = 0  # its longest so far
    rolled_back: bool = False


def follow_rollouts(history: History, rollouts: dict[str, Rollout], period: Period) -> frozenset[str]:
    """Take in a stretch of the prediction clock, and return the versions that now count as rolled back."""
    serving: dict[Slot, list[str]] = {}
    for version, slots in sorted(history.panes.slots(*period).items()):
        for slot in () if version in history.config.shadow else slots:
            serving.setdefault(slot, []).append(version)
    for (start, length), versions in sorted(serving.items()):
        _follow_step(history, rollouts, Period(start, start + length), versions)
    for version in rollouts.keys() - history.state.versions.entries.keys():
        del rollouts[version]
    return frozenset(version for version, own in rollouts.items() if own.rolled_back)


def _follow_step(history: History, rollouts: dict[str, Rollout], step: Period, serving: list[str]) -> None:
    for version in serving:
        own = rollouts.get(version) or rollouts.setdefault(version, Rollout(step.start, step.start))
        if not own.rolled_back or _rate(history, [version], step) > _COMEBACK_SHARE * _rate(history, [None], step):
            own.pause = max(own.pause, step.start - own.last)
            own.last = step.end
            own.rolled_back = False
    least = min(HOUR, history.config.all_windows[0])
    for version, own in rollouts.items():
        quiet = step.end - own.last
        if own.rolled_back or not least <= quiet < _LOOKED_FOR or quiet < 2 * own.pause:
            continue
        if older := sorted({other for other in serving if rollouts[other].first < own.first}):
            # Its traffic must have gone to older versions, judging by as long a stretch before it stopped.
            before = Period(max(own.last - quiet, own.first), own.last)
            after = Period(own.last, step.end)
            gained = _rate(history, older, after) - _rate(history, older, before)
            own.rolled_back = gained > _rate(history, [version], before) / 2 > 0


def _rate(history: History, versions: Sequence[str | None], period: Period) -> float:
    return sum(history.read(Scope(version), period).predictions for version in versions) / (period.end - period.start)
