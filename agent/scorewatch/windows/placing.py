"""Adds a batch's rows to the panes of their time, version and segment values."""

from collections.abc import Sequence
from itertools import pairwise

from scorewatch.columns import Array, Table, distinct_rows, run_starts
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.addition import Addition, grouped
from scorewatch.stats.grouped import Grouped
from scorewatch.time import DAY, floor
from scorewatch.windows.delays import STEPS
from scorewatch.windows.history import History
from scorewatch.windows.panes import DELAY, PaneKey

_BACKLOG = 3 * DAY  # a batch that spans more has days whose hours may never be needed


def add_rows(history: History, additions: Sequence[Addition]) -> None:
    columns = {segment.name: f"segment {segment.name}" for segment in history.config.segments}
    wanted = {"ts", "version", *columns.values()}
    rows = Table.stack([Table({name: each.rows[name] for name in wanted & each.rows.keys()}) for each in additions])
    segments = {name: rows[column] for name, column in columns.items() if column in rows}

    # Rows of one kind share their time, version and segment values, and so all their panes.
    tick = min(steps.finest for steps in history.state.steps)
    kinds, (ticks, versions, *codes_of) = distinct_rows([rows["ts"] // tick, rows["version"], *segments.values()])
    whole_starts, segment_starts = (steps.place(ticks * tick)[0] for steps in history.state.steps)
    groups, (_, whole_versions, whole_ticks) = distinct_rows([whole_starts // DAY, versions, whole_starts // tick])
    by_segment = [distinct_rows([segment_starts // tick, versions, codes]) for codes in codes_of]

    tables = grouped(additions, kinds, [groups, *(own_groups for own_groups, _ in by_segment)])
    _add_to_whole(history, next(tables), whole_ticks * tick, whole_versions)
    for segment, (_, (own_ticks, own_versions, codes)) in zip(segments, by_segment, strict=True):
        _add_to_segment(history, segment, next(tables), own_ticks * tick, own_versions, codes)


def _add_to_whole(history: History, tables: dict[str, Grouped], starts: Array, versions: Array) -> None:
    """Each group is a pane. Those of one day and version follow each other."""
    steps = history.state.steps[0].place(starts)[1]
    slots = list(zip(starts.tolist(), steps.tolist(), strict=True))
    named = history.state.versions.by_code()
    is_backlog = slots[-1][0] - slots[0][0] > _BACKLOG
    firsts = run_starts(starts // DAY, versions).nonzero()[0].tolist()
    for first, end in pairwise([*firsts, len(slots)]):
        version = named[int(versions[first])]
        if is_backlog and end - first > 1:
            rows = history.panes.undivided(floor(slots[first][0], DAY), version)
            rows.pane.recipes |= history.recipes.present
            rows.add(tables, first, slots[first:end])
        else:
            for group in range(first, end):
                _pane(history, PaneKey(*slots[group], version)).add_group(tables, group)


def _add_to_segment(
    history: History, segment: str, tables: dict[str, Grouped], starts: Array, versions: Array, codes: Array
) -> None:
    steps = history.state.steps[1].place(starts)[1]
    named = history.state.versions.by_code()
    values = history.state.segments[segment].by_code()
    places = zip(starts.tolist(), steps.tolist(), versions.tolist(), codes.tolist(), strict=True)
    for group, (start, step, version, code) in enumerate(places):
        if code in values:  # others are from before the segment was tracked
            _pane(history, PaneKey(start, step, named[version], segment, values[code])).add_group(tables, group)


def add_by_delay(history: History, addition: Addition) -> None:
    """Each row has its `step` of the ladder of delays."""
    rows = addition.rows
    kinds, columns = distinct_rows([rows["ts"] // DAY, rows["version"], rows["step"]])
    named = history.state.versions.by_code()
    panes = [
        _pane(history, PaneKey(day * DAY, DAY, named[version], DELAY, str(STEPS[step])))
        for day, version, step in zip(*(column.tolist() for column in columns), strict=True)
    ]
    addition.into(panes, kinds)


def _pane(history: History, key: PaneKey) -> Accumulator:
    pane = history.panes.change(key)
    pane.recipes |= history.recipes.present
    return pane
