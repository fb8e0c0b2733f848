"""What the reference leads us to expect of these very rows, where they are harder than its own."""

from collections.abc import Callable

from scorewatch.reference.reference import Reference
from scorewatch.stats.change import Change, scaled
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope


def harder_rows_explain(
    history: History,
    reference: Reference,
    metric: Metric,
    change: Change,
    read: Callable[[Scope], Reading],
    period: Period,
) -> str | None:
    """Says what has changed in the traffic, if that leaves no material fall and accounts for most of this one."""
    expected = {"the model's outputs": _by_output(history, reference, metric, read(WHOLE))}
    scopes = history.tracked_segments(period)
    for segment in {scope.segment for scope in scopes}:
        values = [scope for scope in scopes if scope.segment == segment]
        expected[f"the mix of {segment}"] = _by_mix(reference, metric, values, read)
    for cause, values_expected in expected.items():
        if values_expected:
            then, now = (scaled(metric, value)[0] for value in values_expected)
            if change.shift - (now - then) < min(change.material, change.shift / 2):
                return cause
    return None


def _by_output(history: History, reference: Reference, metric: Metric, reading: Reading) -> tuple[float, float] | None:
    """Only for a task whose outputs say how hard a row is, whatever the state of the model."""
    if metric.key not in history.config.task.expected_from_outputs or metric.key not in reference.estimated:
        return None
    now = reading.estimated(reference.calibration).get(metric.key) if reference.calibration else None
    return None if now is None else (reference.estimated[metric.key], now)


def _by_mix(
    reference: Reference, metric: Metric, values: list[Scope], read: Callable[[Scope], Reading]
) -> tuple[float, float] | None:
    """The mean of each value's reference, by its share of the rows then and now."""
    known = [(level, read(scope).evidence) for scope in values if (level := reference.of(scope).get(metric.key))]
    then = sum(level.evidence / max(level.days, 1) for level, _ in known)
    now = sum(evidence for _, evidence in known)
    if not then or now < 0.9 * read(WHOLE).evidence:
        return None
    return (
        sum(level.value * level.evidence / max(level.days, 1) for level, _ in known) / then,
        sum(level.value * evidence for level, evidence in known) / now,
    )
