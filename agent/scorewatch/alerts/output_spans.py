"""Statistics of the model's output over its latest few rows, its latest many, and each whole day."""

from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, run_starts
from scorewatch.reference.outputs import LEAST_ROWS
from scorewatch.stats.reading import Reading
from scorewatch.stats.timeline import Timeline
from scorewatch.time import DAY

FEW_ROWS = 10
WHOLE_DAY = 0  # in place of a span's least rows


class Spans(NamedTuple):
    """For each slot of a day, the latest slots that hold `size` rows."""

    size: int
    starts: Array
    ends: Array
    rows: Array
    statistics: dict[str, tuple[Array, Array]]  # means and their variances
    constant: Array  # whether many rows may all have one output
    extremes: dict[str, tuple[float, float]]  # of the means. NaN without any
    any_constant: bool


def spans_by_day(reading_type: type[Reading], timeline: Timeline, since: int) -> dict[int, list[Spans]]:
    """No span is longer than a day, or reaches back before `since`."""
    through = np.append(0, timeline.total("predictions").cumsum())
    slots = np.arange(len(timeline.ends))
    earliest = timeline.starts.searchsorted(np.maximum(timeline.ends - DAY, since))
    bounds = {}
    for size in FEW_ROWS, LEAST_ROWS:
        first = through.searchsorted(through[1:] - size, "right") - 1
        bounds[size] = first[first >= earliest], slots[first >= earliest]
    bounds[WHOLE_DAY] = _whole_days(timeline, through, since)
    found: dict[int, list[Spans]] = {}
    for size, (first, last) in bounds.items():
        if len(first):
            rows = through[last + 1] - through[first]
            for day, spans in _split_by_day(reading_type, timeline.spans(first, last), size, rows).items():
                found.setdefault(day, []).append(spans)
    return found


def _whole_days(timeline: Timeline, through: Array, since: int) -> tuple[Array, Array]:
    """The first and last slot of each day that has most of its rows after `since`."""
    opening = np.flatnonzero(run_starts(timeline.starts // DAY))
    closing = np.append(opening, len(timeline.starts))[1:]
    first = np.maximum(opening, timeline.starts.searchsorted(since))
    enough = through[closing] - through[first] >= np.maximum((through[closing] - through[opening]) / 2, FEW_ROWS)
    return first[enough], closing[enough] - 1


def _split_by_day(reading_type: type[Reading], spans: Timeline, size: int, rows: Array) -> dict[int, Spans]:
    days = (spans.ends - 1) // DAY * DAY
    ends = days + DAY if size == WHOLE_DAY else spans.ends
    statistics, constant = reading_type.output_statistics(spans)
    opening = np.flatnonzero(run_starts(days))
    closing = np.append(opening[1:], len(days))
    any_constant = np.logical_or.reduceat(constant & (rows >= LEAST_ROWS), opening).tolist()
    lowest = {key: np.fmin.reduceat(means, opening).tolist() for key, (means, _) in statistics.items()}
    highest = {key: np.fmax.reduceat(means, opening).tolist() for key, (means, _) in statistics.items()}
    found = {}
    for index, part in enumerate(map(slice, opening.tolist(), closing.tolist())):
        found[int(days[part.start])] = Spans(
            size=size,
            starts=spans.starts[part],
            ends=ends[part],
            rows=rows[part],
            statistics={key: (means[part], variances[part]) for key, (means, variances) in statistics.items()},
            constant=constant[part],
            extremes={key: (lowest[key][index], highest[key][index]) for key in statistics},
            any_constant=any_constant[index],
        )
    return found
