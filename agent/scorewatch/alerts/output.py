"""Rules that need no labels: an output that is plainly broken, one that drifts, and the quality it implies."""

import math
from collections.abc import Collection, Iterator

import msgspec

from scorewatch.alerts.defaults import margin_of
from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, State
from scorewatch.formatting import number
from scorewatch.reference.learning import overlaps
from scorewatch.reference.reference import Reference
from scorewatch.stats import change as fall
from scorewatch.stats.drift import OutputProfile, estimated
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.reading import Reading
from scorewatch.tasks.binary.reading import Binary
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, duration_text, floor
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope

_ROWS = 200
_DAYS_BEFORE_JUDGING = 2
_SURE = 6.0  # standard errors


class Seen(msgspec.Struct, array_like=True):
    """The range that a statistic of the output has had, in spans of one length."""

    low: float
    high: float
    since: int


class OutputState(msgspec.Struct):
    ranges: dict[str, Seen] = {}
    varied: dict[int, int] = {}  # for each span's length, since when the output has never been constant
    short_break: int = NEVER  # when a short span was last broken
    broken_day: str = ""  # what was wrong with the last day, where no short span showed it
    profile: OutputProfile | None = None
    profile_from: int | None = None
    profile_frozen: bool = False


class OutputWatch:
    def __init__(self, history: History, state: OutputState) -> None:
        self._history = history
        self._state = state
        self._config = history.config
        self._short = max(history.state.steps[0].finest, min(self._config.all_windows[0], HOUR))

    def judge(
        self, clock: int, reference: Reference | None, without: Collection[str]
    ) -> Iterator[tuple[str, dict[Scope, Finding]]]:
        """The findings that are due at this step of the prediction clock."""
        history = self._history
        config = self._config
        if findings := self._judge_broken(clock):
            yield "OutputBroken", findings
        if clock % DAY:
            return
        day = Period(clock - DAY, clock)
        week = Period(clock - min(7 * DAY, max(config.all_windows[-1], DAY)), clock)
        yield (
            "OutputDrifted",
            {WHOLE: _drift(self._state, history.read(WHOLE, day), day, margin_of(config, "OutputDrifted"))},
        )
        recent = history.read(WHOLE, week, False, without)
        margin = margin_of(config, "EstimatedQualityFell")
        yield "EstimatedQualityFell", {WHOLE: _estimate(history, reference, recent, week, margin)}

    def _judge_broken(self, clock: int) -> dict[Scope, Finding]:
        """The last hour shows a break, or its fix, soonest. The last day shows those that an hour is too thin for."""
        state = self._state
        findings = {WHOLE: UNKNOWN}
        if self._short < DAY and not clock % self._short:
            findings = self._broken(Period(clock - self._short, clock))
            if any(finding.state == State.BAD for finding in findings.values()):
                state.short_break = clock
        if not clock % DAY and state.short_break <= clock - DAY:
            daily = self._broken(Period(clock - DAY, clock))
            state.broken_day = daily[WHOLE].text if daily[WHOLE].state != State.UNKNOWN else state.broken_day
            findings = daily if findings[WHOLE].state == State.UNKNOWN else findings
        if state.broken_day and findings[WHOLE].state == State.GOOD:
            return {WHOLE: Finding(State.BAD, state.broken_day, "output_mean", Period(floor(clock, DAY) - DAY, clock))}
        return {} if findings[WHOLE].state == State.UNKNOWN else findings

    def _broken(self, period: Period) -> dict[Scope, Finding]:
        """Compares a span with all before it, and learns from it unless it is broken."""
        history = self._history
        state = self._state
        span = period.end - period.start
        whole = history.read(WHOLE, period)
        margin = margin_of(self._config, "OutputBroken")
        findings = {WHOLE: _judge_output(state, period, whole, margin)}
        if whole.predictions < _ROWS:
            return findings
        versions = [version for version in history.panes.versions(*period) if version not in self._config.shadow]
        for scope in map(Scope, versions if len(versions) > 1 else ()):
            findings[scope] = _judge_output(state, period, history.read(scope, period), margin)
        if all(finding.state != State.BAD for finding in findings.values()):
            for name, estimate in _statistics(whole).items():
                seen = state.ranges.setdefault(f"{name} {span}", Seen(estimate.value, estimate.value, period.end))
                seen.low = min(seen.low, estimate.value)
                seen.high = max(seen.high, estimate.value)
            state.varied[span] = FOREVER if whole.constant_output else state.varied.get(span, period.end)
        return findings

    def learn_profile(self, clock: int, troubled: list[Period], without: Collection[str]) -> None:
        """From the first days of predictions, which need not wait for labels."""
        history = self._history
        state = self._state
        if state.profile_frozen:
            return
        state.profile_from = max(state.profile_from or floor(history.state.first, DAY), clock - self._config.history)
        days = [day for day in history.panes.days(state.profile_from, clock) if not overlaps(day, troubled)]
        reading = history.catalogue.read(
            [p for day in days for p in history.select(WHOLE, Period(day, day + DAY), False, without)]
        )
        if reading.predictions >= _ROWS:
            state.profile = OutputProfile.of(reading)
            state.profile_frozen = len(days) >= self._config.reference_days


def _statistics(reading: Reading) -> dict[str, Estimate]:
    found = {"mean output": reading.output_mean()}
    found["flag rate"] = reading.served_flag_rate() if isinstance(reading, Binary) else None
    return {name: estimate for name, estimate in found.items() if estimate}


def _should_vary(state: OutputState, period: Period, reading: Reading) -> bool:
    """One output for every row may be right: a dominant class, or a solar forecast at night."""
    span = period.end - period.start
    task = reading.settings.task
    if span not in state.varied:  # with no history, only one number for a whole day is surely wrong
        return span == DAY and task in ("binary", "regression")
    commonest = max(state.profile.shares) if state.profile and task != "ranking" else 0.5
    return period.end - state.varied[span] >= DAY and commonest**reading.predictions < 1e-9


def _judge_output(state: OutputState, period: Period, reading: Reading, margin: float) -> Finding:
    if reading.predictions < _ROWS:
        return UNKNOWN
    span = period.end - period.start
    when = f"in the last {duration_text(span)}"
    if reading.constant_output and _should_vary(state, period, reading):
        text = f"The model gave the same output for all {reading.predictions:,} predictions {when}."
        return Finding(State.BAD, text, "output_mean", period)
    judged = False
    for name, estimate in _statistics(reading).items():
        seen = state.ranges.get(f"{name} {span}")
        if seen is None or period.end - seen.since < _DAYS_BEFORE_JUDGING * DAY:
            continue
        judged = True
        value = estimate.value
        # Until a whole week has been seen, a weekend may well lie outside the range.
        factor = margin * (1.0 if period.end - seen.since >= 7 * DAY else 2.0)
        width = seen.high - seen.low
        noise = _SURE * math.sqrt(estimate.variance or 0.0)
        high = seen.high + factor * width
        low = seen.low - factor * width
        if seen.low > 0:
            high = max(high, seen.high * factor)
            low = seen.low / factor
        if name == "flag rate":  # which cannot triple from a half
            high = min(high, seen.high * factor / (1 + seen.high * (factor - 1)) + width)
        if value - noise > high or value + noise < low:
            usual = f"{number(seen.low)} to {number(seen.high)}"
            text = f"The {name} was {number(value)} {when}. Until now it has stayed within {usual}."
            return Finding(State.BAD, text, "served_flag_rate" if name == "flag rate" else "output_mean", period)
    return GOOD if judged or reading.settings.task in ("binary", "regression") else UNKNOWN


def _drift(state: OutputState, reading: Reading, period: Period, limit: float) -> Finding:
    settled_in = state.profile_frozen or period.end - (state.profile_from or period.end) > 7 * DAY
    drift = state.profile.drift(reading) if state.profile and settled_in and reading.predictions >= _ROWS else None
    if drift is None:
        return UNKNOWN
    text = f"The distribution of the model's output has moved: PSI is {number(drift.psi)}, where under 0.1 is stable."
    excess = drift.psi - 4 * drift.noise
    return Finding(
        State.BAD if excess > limit else State.DOUBTFUL if excess > limit / 2 else State.GOOD, text, None, period
    )


def _estimate(
    history: History, reference: Reference | None, reading: Reading, period: Period, margin: float
) -> Finding:
    if not (reference and reference.calibration and isinstance(reading, Binary) and "pr_auc" in reference.estimated):
        return UNKNOWN
    values = estimated(reading, reference.calibration)
    positives = round(values.get("prevalence", 0.0) * reading.predictions)
    if positives < reading.enough:
        return UNKNOWN
    levels = {"pr_auc": msgspec.structs.replace(reference.levels["pr_auc"], value=reference.estimated["pr_auc"])}
    change = fall.compare(history.catalogue["pr_auc"], Estimate(values["pr_auc"]), positives, levels, margin)
    assert change
    text = (
        f"Judging by the scores alone, PR-AUC is estimated at {number(values['pr_auc'])}, against "
        f"{number(change.reference)} for the reference. This is an estimate; no labels confirm it yet."
    )
    state = State.BAD if change.beyond(3.0) else State.DOUBTFUL if change.beyond(1.5, 0.5) else State.GOOD
    return Finding(state, text, "pr_auc", period)
