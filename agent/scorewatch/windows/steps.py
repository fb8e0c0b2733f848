"""How finely time is cut. Each row goes into the finest pane that a window may still need at its time."""

from collections.abc import Iterable

import msgspec
import numpy as np

from scorewatch.columns import Array
from scorewatch.config.monitor import window_step
from scorewatch.time import DAY, HOUR, MINUTE, NEVER, ceil, floor

_LADDER = (DAY, HOUR, 15 * MINUTE, 5 * MINUTE, MINUTE)


def step_of(window: int, segment: bool) -> int:
    """Segments move by the coarsest step that fits, since there can be thousands of them."""
    return next(step for step in _LADDER if not window % step) if segment else window_step(window)


class Steps(msgspec.Struct):
    """Floors only ever rise, so the pane of a row never gets finer."""

    floors: dict[int, int] = {}  # for each step under a day, the time from which panes that fine exist

    def start(self, steps: Iterable[int], newest: int) -> None:
        """Begin new steps after every row seen so far, so that a row is always taken back from the pane it is in."""
        fine = {step for step in steps if step < DAY}
        for step in fine | ({HOUR} if fine else set()):
            self.floors.setdefault(step, NEVER if newest == NEVER else ceil(newest + 1, DAY if step == HOUR else HOUR))
        for step in fine:
            self.floors[step] = max(self.floors[step], self.floors[HOUR])

    def place(self, ts: Array) -> tuple[Array, Array]:
        """The start and the step of the pane for each time."""
        steps = np.full(len(ts), DAY)
        for step in sorted(self.floors, reverse=True):
            steps[ts >= self.floors[step]] = step
        return ts - ts % steps, steps

    def raise_floors(self, needed: dict[int, int], otherwise: int) -> tuple[int, int] | None:
        """Give up panes from before each step is needed. Returns the period whose panes must be placed anew."""
        moved = []
        for step, old in self.floors.items():
            since = min(
                (time for each, time in needed.items() if each == step or each < step == HOUR), default=otherwise
            )
            self.floors[step] = max(old, floor(since, DAY if step == HOUR else HOUR))
            moved += [old, self.floors[step]] if self.floors[step] > old else []
        return (min(moved), max(moved)) if moved else None

    @property
    def finest(self) -> int:
        return min(self.floors, default=DAY)
