"""Puts a review together. The verdict, the card's figure and every section come from one `Evidence`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy

from msgspec.structs import replace

from scorewatch.alerts.engine import Engine
from scorewatch.formatting import counted
from scorewatch.review.document import Decision, Gain, Review
from scorewatch.review.evidence import Evidence
from scorewatch.review.features import features_section
from scorewatch.review.gain import gain_of
from scorewatch.review.gain_rows import Fitting, rows_to_fit
from scorewatch.review.headlines import Trends, figures, headline_section, labels_section
from scorewatch.review.segments import segments_section
from scorewatch.review.verdict import decide, is_too_wide
from scorewatch.review.versions import Versions
from scorewatch.stats.sums import MissingSum
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, SECOND, ceil, date_text, duration_words, floor
from scorewatch.windows.history import History, HistoryState, Period
from scorewatch.windows.panes import WHOLE, Scope

WEEK = 7 * DAY
_LENGTHS = (WEEK, 2 * WEEK, 4 * WEEK, 8 * WEEK, 13 * WEEK)
# Gives the gain for a key that stands for these rows. It may give an earlier one while it works on this.
Gains = Callable[[object, Callable[[], Fitting | None]], Gain | None]


def gain_at_once(key: object, problem: Callable[[], Fitting | None]) -> Gain | None:
    found = problem()
    return found and gain_of(found)


def last_settled_week(state: HistoryState) -> Period:
    """Where nothing has been predicted for a while, the last week in which something was."""
    settled = max(state.settled, min(state.first, state.newest))  # before the first label there is no such time
    end = min(floor(settled, DAY), ceil(state.newest + 1, DAY))
    return Period(end - WEEK, end)


def settle_at_the_end(history: History) -> None:
    """When files have been read to their end, days settle as far as their outcomes reach, and no further."""
    state = history.state
    newest = min(max(state.clocks["predictions"], state.first), state.newest)
    settle = history.settle
    if history.config.settle is None and state.learned_settle is None:  # too few days to have learned it
        slowest = (history.read(WHOLE, Period(NEVER, FOREVER)).label_delay(0.98) or 0.0) * SECOND
        settle = round(slowest) if slowest < max((newest - state.first) / 4, HOUR) else settle
    reach = max(state.rhythms["outcomes"].last, state.clocks["outcomes"]) - settle
    # The last few hours' labels may be missing. Against a week of them that is nothing.
    state.settled = max(state.settled, ceil(newest + 1, DAY) if reach > newest - 3 * HOUR else reach)


class Reviewer:
    """Reviews one period of one part of a monitor's traffic. By default that is the last settled week, or longer."""

    def __init__(
        self,
        name: str,
        engine: Engine,
        rejected: Mapping[str, Mapping[str, int]],
        asked: Period | None = None,
        scope: Scope = WHOLE,
        wall: int | None = None,
    ) -> None:
        """A replay has no `wall`, the time on the wall clock."""
        self._wall = wall if asked is None and scope == WHOLE else None
        self._name = name
        self._engine = engine
        self._rejected = rejected
        state = engine.history.state
        engine.scene.panes_changed()
        week = last_settled_week(state)
        self._asked = asked or week
        # Unsettled days would make a healthy model look better or worse than it is, so no verdict rests on them.
        end = max(min(self._asked.end, floor(state.settled, DAY)), self._asked.start)
        latest = self._asked.end >= week.end and self._asked.start <= max(*state.clocks.values(), state.newest)
        self.evidence = Evidence(engine, Period(self._asked.start, end), scope, latest)
        self._has_days = end > max(state.first, self._asked.start) and state.newest > NEVER
        for length in _LENGTHS[1:] if asked is None and self._has_days else ():
            if not is_too_wide(self.evidence) or self.evidence.period.start <= state.first:
                break
            self.evidence = Evidence(engine, Period(end - length, end), scope, latest=True)
        self._versions = Versions(self.evidence)

    def verdict(self, gains: Gains = gain_at_once) -> Review:
        """All but the sections, which take far longer."""
        evidence = self.evidence
        history = evidence.history
        gain = self._gain(gains)
        decision = decide(evidence, self._versions, gain, self._wall)
        review = Review(
            monitor=self._name,
            task=evidence.config.task.name,
            verdict=decision.verdict,
            reason=decision.reason,
            made=max(history.state.clocks.values()),
            scope=evidence.scope,
            follows=decision.alert.name if decision.alert else None,
            figure=decision.figure,
            alerts=list(map(copy, evidence.alerts)),
        )
        if self._has_days:
            metrics = figures(evidence)
            lead = next((figure for figure in metrics if figure.key == evidence.lead.key), None)
            facts = self._facts(decision) + self._versions.describe_last_change()
            figure = decision.figure or lead
            return replace(review, evidence=facts, period=evidence.period, figure=figure, metrics=metrics, gain=gain)
        if decision.verdict != "too early to tell":
            return review
        if self._asked.end <= history.state.first <= history.state.settled:
            return replace(
                review, reason=f"The first prediction is from {date_text(history.state.first)}, after this period."
            )
        wait = f" A day settles {duration_words(history.settle)} after it ends." if history.settle < FOREVER else ""
        return replace(review, reason=f"No day of this period has settled yet.{wait}")

    def with_sections(self, review: Review) -> Review:
        evidence = self.evidence
        if evidence.history.state.newest == NEVER:
            return review
        trends = Trends(evidence)
        sections = [headline_section(evidence, trends)]
        details = []
        if evidence.now.samples and not evidence.now.hidden:
            with suppress(MissingSum):  # some days were summed under other settings
                details = evidence.config.task.chapters(evidence)
        found = [*sections, features_section(evidence), *details]
        if self._has_days:
            found += [segments_section(evidence), self._versions.section(), labels_section(evidence, trends)]
        shown = [section for section in found if section and (section.findings or section.charts or section.tables)]
        return replace(review, sections=shown, calibration_map=evidence.calibration_map if details else None)

    def _gain(self, gains: Gains) -> Gain | None:
        evidence = self.evidence
        if not self._has_days or not evidence.config.features or evidence.scope.segment is not None:
            return None
        state = self._engine.state
        key = evidence.period.end, state.learning.since, sum(state.revisions.values()), evidence.without
        return gains(key, lambda: rows_to_fit(evidence))

    def _facts(self, decision: Decision) -> list[str]:
        """How much evidence there is, how old it is, and what it covers and leaves out."""
        evidence = self.evidence
        history = evidence.history
        period = evidence.period
        age = max(history.state.clocks.values()) - period.end
        basis = f"{evidence.now.samples:,} labelled predictions made from {evidence.dates}"
        if age > 0:
            basis += f", the newest {duration_words(age)} before the latest event"
        if decision.alert:
            facts = [f"The verdict follows the alert {decision.alert.name}. The tables rest on {basis}."]
        else:
            facts = [f"The evidence is {basis}."]
        if period.start < self._asked.start:
            facts.append(
                f"A week has too few labels, so the period is {(period.end - period.start) // WEEK} weeks long."
            )
        if self._asked.end > period.end:
            facts.append("Later days have not settled, and are left out.")
        days = history.panes.days(*period)
        if left_out := [day for day in days if history.trusted(day, day + DAY, DAY) != [Period(day, day + DAY)]]:
            listed = ", ".join(map(date_text, left_out[:5])) + (" and more" if len(left_out) > 5 else "")
            facts.append(f"Left out, as excluded or for want of labels: {counted(len(left_out), 'day')} ({listed}).")
        for stream, reasons in self._rejected.items():
            if rows := sum(reasons.values()):
                mostly = max(reasons, key=reasons.__getitem__)
                facts.append(f"In all, {rows:,} {stream} have been rejected and are in no metric, mostly as {mostly}.")
        if evidence.now.hidden:
            facts.append("The model blocks what it flags, so only the rows that it lets through can be judged.")
        facts += self._versions_covered()
        return facts + ([f"The reference is {evidence.reference}."] if evidence.reference else [])

    def _versions_covered(self) -> list[str]:
        evidence = self.evidence
        if evidence.scope.version is not None:
            return []
        facts = []
        if versions := [version for version in evidence.history.serving(evidence.period, evidence.without) if version]:
            listed = ", ".join(versions) if len(versions) <= 8 else f"{versions[0]} and {len(versions) - 1} others"
            facts.append(f"It covers {'versions' if len(versions) > 1 else 'version'} {listed}.")
        if gone := sorted(evidence.without.intersection(evidence.history.panes.versions(*evidence.period))):
            facts.append(f"Version {', '.join(gone)} was rolled back, and is left out. The gauges still include it.")
        return facts


def review(
    name: str,
    engine: Engine,
    rejected: Mapping[str, Mapping[str, int]],
    period: Period | None = None,
    scope: Scope = WHOLE,
    wall: int | None = None,
) -> Review:
    reviewer = Reviewer(name, engine, rejected, period, scope, wall)
    return reviewer.with_sections(reviewer.verdict())


def period_between(state: HistoryState, first: int | None, until: int | None) -> Period | None:
    """From the dates that a user gave, either of which may be missing."""
    if first is None and until is None:
        return None
    end = until or max(last_settled_week(state).end, (first or 0) + DAY)
    return Period(end - WEEK if first is None else first, end)
