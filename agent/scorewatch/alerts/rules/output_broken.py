"""The model's output is plainly broken. This needs no labels."""

import math

import msgspec

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.formatting import number
from scorewatch.reference.outputs import LEAST_ROWS
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, duration_text, floor
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope

_DAYS_BEFORE_JUDGING = 2
_SURE = 6.0  # standard errors
_WORDS = {"output_mean": "mean output", "served_flag_rate": "flag rate"}


class Seen(msgspec.Struct, array_like=True):
    """The range that a statistic of the output has had, in spans of one length."""

    low: float
    high: float
    since: int


class OutputRanges(msgspec.Struct):
    """What the output has looked like while it was not broken."""

    ranges: dict[str, Seen] = {}
    varied: dict[int, int] = {}  # for each span's length, since when the output has never been constant
    short_break: int = NEVER  # when a short span was last broken
    broken_day: str = ""  # what was wrong with the last day, where no short span showed it


class OutputBroken(Rule):
    """The last hour shows a break, or its fix, soonest. The last day shows those that an hour is too thin for."""

    name = "OutputBroken"
    severity = "critical"
    default_margin = 3.0
    subject = "output"
    pace = "provisional"
    family = "model"
    onset = "sudden"
    memory_type = OutputRanges
    memory: OutputRanges
    runbook = Runbook(
        fires=(
            "The model gives one output for every row, or its mean output or flag rate is far outside every hour "
            "seen so far (every day, where an hour has under 200 predictions). Needs no labels, and two days of "
            "history for the ranges."
        ),
        margin="3, the factor beyond the range seen; doubled in the first week",
        steps=(
            "Check for a deploy at the alert's start, and roll it back.",
            "Check the model's inputs: a feature that is now missing, constant or in another unit.",
            "If the change is meant, accept it with `scorewatch reference learn`.",
        ),
    )

    def judge(self, clock: int) -> Findings | None:
        memory = self.memory
        short = max(self.history.state.steps[0].finest, min(self.config.all_windows[0], HOUR))
        findings = {WHOLE: UNKNOWN}
        if short < DAY and not clock % short:
            findings = self._judge_span(Period(clock - short, clock))
            if any(finding.status == Status.BAD for finding in findings.values()):
                memory.short_break = clock
        if not clock % DAY and memory.short_break <= clock - DAY:
            daily = self._judge_span(Period(clock - DAY, clock))
            if daily[WHOLE].status != Status.UNKNOWN:
                memory.broken_day = daily[WHOLE].text
            if findings[WHOLE].status == Status.UNKNOWN:
                findings = daily
        if findings[WHOLE].status == Status.UNKNOWN:
            return None
        if findings[WHOLE].status != Status.GOOD:
            return findings
        if memory.broken_day:
            return {
                WHOLE: Finding(Status.BAD, memory.broken_day, "output_mean", Period(floor(clock, DAY) - DAY, clock))
            }
        # A version that is no longer in the span is no longer broken.
        return dict.fromkeys(self.scene.firing_scopes(self.name), GOOD) | findings

    def _judge_span(self, period: Period) -> Findings:
        """Compares a span with all before it, and learns from it unless it is broken."""
        history = self.history
        span = period.end - period.start
        whole = history.read(WHOLE, period)
        findings = {WHOLE: self._judge_output(period, whole)}
        if whole.predictions < LEAST_ROWS:
            return findings
        versions = [version for version in history.panes.versions(*period) if version not in self.config.shadow]
        if len(versions) > 1:
            findings |= {
                scope: self._judge_output(period, history.read(scope, period)) for scope in map(Scope, versions)
            }
        if all(finding.status != Status.BAD for finding in findings.values()):
            for key, estimate in whole.output_statistics().items():
                if estimate:
                    seen = self.memory.ranges.setdefault(
                        f"{_WORDS[key]} {span}", Seen(estimate.value, estimate.value, period.end)
                    )
                    seen.low = min(seen.low, estimate.value)
                    seen.high = max(seen.high, estimate.value)
            self.memory.varied[span] = FOREVER if whole.constant_output else self.memory.varied.get(span, period.end)
        return findings

    def _should_vary(self, period: Period, reading: Reading) -> bool:
        """One output for every row may be right: a dominant class, or a solar forecast at night."""
        span = period.end - period.start
        if span not in self.memory.varied:  # with no history, only one number for a whole day is surely wrong
            return span == DAY and self.config.task.numeric_output
        profile = self.scene.output.profile
        shown = profile and (self.config.task.numeric_output or reading.outputs_are_classes)
        commonest = max(profile.shares) if profile and shown else 0.5
        return bool(period.end - self.memory.varied[span] >= DAY and commonest**reading.predictions < 1e-9)

    def _judge_output(self, period: Period, reading: Reading) -> Finding:
        if reading.predictions < LEAST_ROWS:
            return UNKNOWN
        span = period.end - period.start
        when = f"in the last {duration_text(span)}"
        if reading.constant_output and self._should_vary(period, reading):
            text = f"The model gave the same output for all {reading.predictions:,} predictions {when}."
            return Finding(Status.BAD, text, "output_mean", period)
        judged = False
        for key, estimate in reading.output_statistics().items():
            seen = self.memory.ranges.get(f"{_WORDS[key]} {span}")
            if estimate is None or seen is None or period.end - seen.since < _DAYS_BEFORE_JUDGING * DAY:
                continue
            judged = True
            # Until a whole week has been seen, a weekend may well lie outside the range.
            factor = self.margin * (1.0 if period.end - seen.since >= 7 * DAY else 2.0)
            width = seen.high - seen.low
            noise = _SURE * math.sqrt(estimate.variance or 0.0)
            high = seen.high + factor * width
            low = seen.low - factor * width
            if seen.low > 0:
                high = max(high, seen.high * factor)
                low = seen.low / factor
            if key == "served_flag_rate":  # which cannot triple from a half
                high = min(high, seen.high * factor / (1 + seen.high * (factor - 1)) + width)
            if estimate.value - noise > high or estimate.value + noise < low:
                usual = f"{number(seen.low)} to {number(seen.high)}"
                text = f"The {_WORDS[key]} was {number(estimate.value)} {when}. Until now it has stayed within {usual}."
                return Finding(Status.BAD, text, key, period)
        return GOOD if judged or self.config.task.numeric_output else UNKNOWN
