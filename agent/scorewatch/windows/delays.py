"""Labels by how late they came, so that any day can be read as it looked at an earlier age.

For each day and version there is a pane for each step of a ladder of delays. It holds what those labels added to the
day: their rows, less the rows with the default label that they replaced.
"""

from bisect import bisect_right
from collections.abc import Collection
from typing import NamedTuple, cast

import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.timeline import Timeline, sums_of
from scorewatch.time import DAY, FOREVER
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import DELAY, Scope
from scorewatch.windows.recipes import BY_DELAY

# The most calendar days between a prediction and its label. Step 0 is for labels that took under 24 hours.
STEPS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 25, 30, 36, 46, 61, 91, 130, 200, 400, 1 << 20)
SLOW = 3 * DAY  # where days take longer than this to settle, young ones are judged too


def late_rows(config: MonitorConfig, rows: Table, default: float | None) -> Table:
    """The labelled rows that go into these panes, each with its `step` of the ladder.

    Without a default label step 0 needs no pane, being what the others leave of the day.
    """
    keeps_first_step = default is not None and (config.horizon or FOREVER) > SLOW
    late = rows["delay"] >= (0 if keeps_first_step else DAY)
    if not late.any():
        return Table()
    rows = rows.where(late)
    days = (rows["ts"] + rows["delay"]) // DAY - rows["ts"] // DAY
    rows = Table(rows, step=np.searchsorted(STEPS[:-1], np.where(rows["delay"] < DAY, 0, days)))
    if default is None:
        return rows
    before = Table(rows.where(rows["censored"] == 0))
    before |= {"value": np.full(before.size, default), "delay": np.full(before.size, -1), "sign": -before["sign"]}
    before |= {name: column.filled(before.size) for name, column in config.task.judgement_columns.items()}
    return Table.stack([rows, before])


class AgedDay(NamedTuple):
    """One day, split by the delays of its labels."""

    start: int
    predictions: int
    rest: Accumulator  # the day without the panes of `steps`
    steps: dict[int, Accumulator]
    labels: Array  # in each step of the ladder

    def steps_seen(self, as_of: int, settle: int) -> int:
        """How many steps of the ladder are wholly in by then."""
        if self.start + DAY + settle <= as_of:
            return len(STEPS)
        age = (as_of - self.start) // DAY - 1
        return bisect_right(STEPS, age) if age > 0 else 0


def aged_day(history: History, scope: Scope, day: int, without: Collection[str]) -> AgedDay | None:
    """None for a day that is not wholly there, or that an earlier release made."""
    whole = history.day(scope, day, without=without)
    period = Period(day, day + DAY)
    if BY_DELAY in whole.lacking or not whole.predictions or history.trusted(*period, DAY) != [period]:
        return None
    notes = history.panes.notes(day)
    known = notes.get((BY_DELAY, scope))
    if known is None or known[0] is not whole:
        layouts = history.catalogue.reading_type.layouts(segment=True)
        steps = {}
        for part in history.panes.parts(day, DELAY):
            if panes := history.select(part._replace(version=scope.version), period, without=without):
                steps[STEPS.index(int(part.value or 0))] = panes[0] if len(panes) == 1 else Accumulator(layouts, panes)
        by_step = Timeline([part for step, pane in steps.items() for part in sums_of(pane, (step, 1))])
        labels = np.zeros(len(STEPS))
        labels[by_step.starts] = by_step.total("joined")
        labels[0] += whole.joined - labels.sum()
        rest = Accumulator(layouts, [whole.accumulator, *steps.values()], [1.0] + [-1.0] * len(steps))
        aged = AgedDay(day, whole.predictions, rest, steps, labels)
        known = notes[BY_DELAY, scope] = whole, aged
    return cast(AgedDay, known[1])
