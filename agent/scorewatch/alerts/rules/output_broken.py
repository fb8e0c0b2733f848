"""The model's output is plainly broken. This needs no labels."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.alerts.output_spans import WHOLE_DAY, Spans, spans_by_day
from scorewatch.alerts.rule import GOOD, Finding, Findings, Rule, Runbook, Status
from scorewatch.alerts.scene import Scene
from scorewatch.columns import Array
from scorewatch.config.rules import RuleOptions
from scorewatch.formatting import number
from scorewatch.reference.outputs import LEAST_ROWS
from scorewatch.time import DAY, FOREVER, NEVER, duration_text, floor
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope

_DAYS_BEFORE_JUDGING = 2
_SURE = 6.0  # standard errors

_GROSS = 30.0  # times the usual value
_NEARLY = 1.2

_WORDS = {"output_mean": "mean output", "served_flag_rate": "flag rate"}


class Seen(msgspec.Struct, array_like=True, frozen=True):
    """The range that a statistic of the output has had, in spans of one size."""

    low: float
    high: float
    since: int

    def widened(self, factor: float, share: bool = False) -> tuple[float, float]:
        width = self.high - self.low
        low = self.low / factor if self.low > 0 else self.low - factor * width
        high = max(self.high + factor * width, self.high * factor if self.low > 0 else self.high)
        if share:  # which cannot triple from a half
            high = min(high, self.high * factor / (1 + self.high * (factor - 1)) + width)
        return low, high


class Break(NamedTuple):
    """What showed a break: a statistic or the constant output, in spans of this size."""

    size: int
    key: str | None
    value: float
    finding: Finding


class OutputRanges(msgspec.Struct):
    """What the output has looked like while it was not broken."""

    ranges: dict[str, Seen] = {}
    yesterday: dict[str, Seen] = {}  # not yet taken in, since a break may have begun late in the day
    varied: dict[int, int] = {}  # for each size of span, since when the output has never been constant
    breaks: dict[Scope, Break] = {}
    mended: int = NEVER


class OutputBroken(Rule):
    """A few rows show a gross break, or its fix, soonest. More rows, up to a whole day's, show a finer one."""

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
            "The model gives one output for every row, or its mean output or flag rate is far outside all that it has "
            "been: over the last 10 predictions, the last 200, or a day, in whole hours. Needs no labels, and two days "
            "of history for the ranges."
        ),
        margin="3, the factor beyond the range seen; doubled in the first week, and again for under 200 predictions",
        steps=(
            "Check for a deploy at the alert's start, and roll it back.",
            "Check the model's inputs: a feature that is now missing, constant or in another unit.",
            "If the change is meant, `scorewatch reference learn {monitor} -c {config}` accepts it.",
        ),
    )

    def __init__(self, scene: Scene, options: RuleOptions) -> None:
        super().__init__(scene, options)
        self._spans_of = lru_cache(8)(partial(spans_by_day, self.config.catalogue.reading_type))

    def _scopes(self, day: int) -> list[Scope]:
        versions = self.history.serving(Period(day, day + DAY))
        return [WHOLE, *map(Scope, versions)] if len(versions) > 1 else [WHOLE]

    def _spans(self, scope: Scope, day: int) -> list[Spans]:
        return self._spans_of(self.scene.timeline(scope, day, self.pace), self.memory.mended).get(day, [])

    def _outside(self, spans: Spans, key: str) -> Array | None:
        """Which spans are surely far outside the range. None where none can be."""
        seen = self.memory.ranges.get(f"{key} {spans.size}")
        if seen is None or (age := int(spans.ends[-1]) - seen.since) < _DAYS_BEFORE_JUDGING * DAY:
            return None
        # Until a whole week has been seen, a weekend may well lie outside the range.
        factor = self.margin * (1.0 if age >= 7 * DAY else 2.0)
        low, high = seen.widened(factor, key == "served_flag_rate")
        lowest, highest = spans.extremes[key]
        if low <= lowest and highest <= high:
            return None
        means, variances = spans.statistics[key]
        noise = _SURE * np.sqrt(variances)
        outside = (means - noise > high) | (means + noise < low)
        low, high = seen.widened(2 * factor)
        outside &= (spans.rows >= LEAST_ROWS) | (means - noise > high) | (means + noise < low)
        return np.asarray(outside)

    def next_look(self, after: int) -> int:
        day = floor(after, DAY)
        if self.memory.breaks:
            return floor(after, self.scene.slot) + self.scene.slot
        looks = [FOREVER]
        for scope in self._scopes(day):
            for spans in self._spans(scope, day):
                signs = [self._outside(spans, key) for key in spans.statistics]
                if spans.any_constant and self.memory.varied.get(spans.size) != FOREVER:
                    signs.append(spans.constant & (spans.rows >= LEAST_ROWS))
                for odd in signs:
                    if odd is not None:
                        looks += spans.ends[odd & (spans.ends > after)][:1].tolist()
        return min(looks)

    def judge(self, clock: int) -> Findings | None:
        memory = self.memory
        day = floor(clock - 1, DAY)
        scopes = self._scopes(day)
        findings = {scope: self._judge_scope(scope, day, clock) for scope in scopes}
        broken = [scope for scope in memory.breaks if scope.version is not None]
        latest = self.history.serving(Period(clock - self.scene.slot, clock)) if broken else []
        for scope in broken if latest else ():
            if scope.version not in latest and not self._serves_lately(scope, clock):
                del memory.breaks[scope]
                findings[scope] = GOOD
            elif scope not in findings:  # it now serves alone
                del memory.breaks[scope]
        if not clock % DAY:
            self._learn(day)
        return findings

    def _serves_lately(self, scope: Scope, clock: int) -> bool:
        entry = self.history.state.versions.entries.get(scope.version or "")
        return entry is not None and entry.quiet_from(self.scene.slot) > clock

    def _judge_scope(self, scope: Scope, day: int, clock: int) -> Finding:
        memory = self.memory
        status = Status.UNKNOWN
        for spans in self._spans(scope, day):
            at = (spans.ends == clock).nonzero()[0].tolist()
            known = memory.breaks.get(scope)
            if at and (found := self._break_in(scope, spans, at[0])):
                if known is None or known.size == spans.size or known.size == WHOLE_DAY != spans.size:
                    memory.breaks[scope] = found
                return found.finding._replace(anew=known is None)
            if at and known and spans.size in (known.size, WHOLE_DAY) and self._is_mended(known, spans, at[0]):
                del memory.breaks[scope]
                memory.mended = int(spans.starts[at[0]])
                return GOOD
            if at and (self.config.task.numeric_output or memory.ranges):
                status = Status.GOOD
        return Finding(Status.DOUBTFUL) if scope in memory.breaks else Finding(status)

    def _break_in(self, scope: Scope, spans: Spans, at: int) -> Break | None:
        period = Period(int(spans.starts[at]), int(spans.ends[at]))
        when = f"in the last {duration_text(period.end - period.start)}"
        rows = round(float(spans.rows[at]))
        if spans.constant[at] and rows >= LEAST_ROWS and self._should_vary(scope, spans.size, period):
            text = f"The model gave the same output for all {rows:,} predictions {when}."
            return Break(spans.size, None, 0.0, Finding(Status.BAD, text, "output_mean", period))
        for key, (means, _) in spans.statistics.items():
            outside = self._outside(spans, key)
            if outside is not None and outside[at]:
                seen = self.memory.ranges[f"{key} {spans.size}"]
                usual = f"{number(seen.low)} to {number(seen.high)}"
                text = f"The {_WORDS[key]} was {number(means[at])} {when}. Until now it has stayed within {usual}."
                return Break(spans.size, key, float(means[at]), Finding(Status.BAD, text, key, period))
        return None

    def _is_mended(self, known: Break, spans: Spans, at: int) -> bool:
        """Less broken is not enough. It must be about back in its range."""
        if known.key is None:
            return not spans.constant[at]
        ranges = self.memory.ranges
        value = float(spans.statistics[known.key][0][at])
        own = ranges.get(f"{known.key} {spans.size}") or ranges[f"{known.key} {known.size}"]
        low, high = own.widened(math.sqrt(self.margin))
        daily = ranges.get(f"{known.key} {WHOLE_DAY}")
        if daily and spans.size != WHOLE_DAY and daily.low / _GROSS < known.value < daily.high * _GROSS:
            low, high = daily.widened(_NEARLY)  # one lucky hour of a mild break can pass for a usual one
        return low <= value <= high

    def _should_vary(self, scope: Scope, size: int, period: Period) -> bool:
        """One output for every row may be right: a dominant class, or a solar forecast at night."""
        reading = self.history.read(scope, period)
        if not reading.constant_output:
            return False
        if size not in self.memory.varied:  # with no history, only one number for a whole day is surely wrong
            return size == WHOLE_DAY and self.config.task.numeric_output
        profile = self.scene.output.profile
        shown = profile and (self.config.task.numeric_output or reading.outputs_are_classes)
        commonest = max(profile.shares) if profile and shown else 0.5
        return bool(period.end - self.memory.varied[size] >= DAY and commonest**reading.predictions < 1e-9)

    def _learn(self, day: int) -> None:
        """From yesterday, unless it or today was broken. A range grows only so fast, and so follows no break."""
        memory = self.memory
        if memory.breaks or memory.mended > day:
            memory.yesterday = {}
            return
        for name, new in memory.yesterday.items():
            old = memory.ranges.get(name, new)
            low, high = old.widened(math.sqrt(self.margin)) if day - old.since > 7 * DAY else (-math.inf, math.inf)
            memory.ranges[name] = Seen(min(old.low, max(new.low, low)), max(old.high, min(new.high, high)), old.since)
        memory.yesterday = {}
        for spans in self._spans(WHOLE, day):
            for key, (lowest, highest) in spans.extremes.items():
                if not math.isnan(lowest):
                    memory.yesterday[f"{key} {spans.size}"] = Seen(lowest, highest, day)
            if spans.any_constant:
                memory.varied[spans.size] = FOREVER
            memory.varied.setdefault(spans.size, day)
