"""Puts a review together. The verdict, the card's figure and every section come from one `Evidence`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy, deepcopy

import numpy as np
from msgspec.structs import replace

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.young_days import YoungDays
from scorewatch.features.sample import Rows
from scorewatch.formatting import counted
from scorewatch.review.document import Figure, Gain, Review
from scorewatch.review.evidence import Evidence
from scorewatch.review.features import features_section
from scorewatch.review.gain import FIT_ROWS, TEST_ROWS, Fitting, gain_of
from scorewatch.review.headlines import Trends, figures, headline_section, labels_section
from scorewatch.review.segments import segments_section
from scorewatch.review.verdict import is_too_wide, rulings
from scorewatch.review.versions import Versions
from scorewatch.stats.sums import MissingSum
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, SECOND, ceil, date_text, duration_words, floor
from scorewatch.windows.feature_panes import sample_of, watched_features
from scorewatch.windows.history import History, HistoryState, Period
from scorewatch.windows.panes import WHOLE, Scope

WEEK = 7 * DAY
_LENGTHS = (WEEK, 2 * WEEK, 4 * WEEK, 8 * WEEK, 13 * WEEK)
_MOST_SAMPLE_DAYS = 400
# Gives the gain for a key that stands for these rows. It may give an earlier one while it works on this.
Gains = Callable[[object, Callable[[], Fitting | None]], Gain | None]


def gain_at_once(key: object, problem: Callable[[], Fitting | None]) -> Gain | None:
    found = problem()
    return found and gain_of(found)


def last_settled_week(state: HistoryState) -> Period:
    """Where nothing has been predicted for a while, the last week in which something was."""
    end = min(floor(state.settled, DAY), ceil(state.newest + 1, DAY))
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
    ) -> None:
        self._name = name
        self._engine = engine
        self._rejected = rejected
        state = engine.history.state
        engine.scene.panes_changed()
        week = last_settled_week(state)
        self._asked = asked or week
        # Unsettled days would make a healthy model look better or worse than it is, so no verdict rests on them.
        end = max(min(self._asked.end, floor(state.settled, DAY)), self._asked.start)
        self.evidence = Evidence(engine, Period(self._asked.start, end), scope, latest=self._asked.end >= week.end)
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
        gain = None
        if self._has_days and evidence.config.features and evidence.scope.segment is None:
            revisions = sum(self._engine.state.revisions.values())
            gain = gains(
                (evidence.period.end, self._engine.state.learning.since, revisions, evidence.without), self._problem
            )
        verdict, reason = next(rulings(evidence, self._versions, gain))
        made = max(history.state.clocks.values())
        alerts = list(map(copy, evidence.alerts))
        review = Review(
            self._name, evidence.config.task.name, verdict, reason, made, scope=evidence.scope, alerts=alerts
        )
        if not self._has_days:
            wait = f" A day settles {duration_words(history.settle)} after it ends." if history.settle < FOREVER else ""
            reason = f"No day of this period has settled yet.{wait}" if verdict == "too early to tell" else reason
            return replace(review, reason=reason, figure=self._figure([]))
        metrics = figures(evidence)
        facts = self._facts() + self._versions.describe_last_change()
        return replace(
            review, evidence=facts, period=evidence.period, figure=self._figure(metrics), metrics=metrics, gain=gain
        )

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

    def _figure(self, metrics: list[Figure]) -> Figure | None:
        """The value that the verdict turns on: a blamed version's, that of young days which alert, or the period's."""
        evidence = self.evidence
        if self._versions.blamed and self._versions.blamed.figure:
            return self._versions.blamed.figure
        lead = evidence.lead
        scene = self._engine.scene
        for incident in evidence.standing if evidence.latest and scene.young.matters else ():
            if (
                incident.severity == "critical"
                and incident.metric == lead.key
                and incident.since >= evidence.period.start
            ):
                young = YoungDays(scene, incident.scope, lead, evidence.config.material, NEVER)
                if incident.scope.segment is None and (looks := young.looks(incident.since)):
                    rows = f"projected since {date_text(looks[-1].period.start)}"
                    return Figure(
                        lead.key, lead.title, looks[-1].change.estimate, looks[-1].change.reference, rows=rows
                    )
        return next((figure for figure in metrics if figure.key == lead.key), None)

    def _problem(self) -> Fitting | None:
        """The latest sampled rows of the versions that still serve."""
        evidence = self.evidence
        history = evidence.history
        end = evidence.period.end
        serving = history.serving(Period(end - 2 * DAY, end), evidence.without)
        without = set(history.state.versions.entries) - set(serving) if serving else evidence.without
        days = history.panes.days(end - _MOST_SAMPLE_DAYS * DAY, end)
        parts: list[Rows] = []
        while days and sum(part.size for part in parts) < FIT_ROWS + 2 * TEST_ROWS:
            parts.insert(0, sample_of(history, days[-7:], evidence.scope.version, without))
            del days[-7:]
        if not parts or evidence.now.hidden:
            return None
        rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
        residuals = evidence.config.task.residuals(rows.own) if rows.size else None
        return residuals and Fitting(rows, residuals, watched_features(history), deepcopy(history.state.features))

    def _facts(self) -> list[str]:
        """How much evidence there is, how old it is, and what it covers and leaves out."""
        evidence = self.evidence
        history = evidence.history
        period = evidence.period
        age = max(history.state.clocks.values()) - period.end
        dates = f"from {date_text(period.start)} to {date_text(period.end - 1)}"
        basis = f"The evidence is {evidence.now.samples:,} labelled predictions made {dates}"
        facts = [basis + (f", the newest {duration_words(age)} before the latest event." if age > 0 else ".")]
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
) -> Review:
    reviewer = Reviewer(name, engine, rejected, period, scope)
    return reviewer.with_sections(reviewer.verdict())


def period_between(state: HistoryState, first: int | None, until: int | None) -> Period | None:
    """From the dates that a user gave, either of which may be missing."""
    if first is None and until is None:
        return None
    end = until or max(last_settled_week(state).end, (first or 0) + DAY)
    return Period(end - WEEK if first is None else first, end)
