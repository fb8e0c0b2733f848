"""Versions in a review: the last change, one that an alert blames, and each challenger against the champion."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scorewatch.formatting import mid_sentence, number, percent, sentences, signed
from scorewatch.review.document import Cell, Chapter, DataTable, Decision, Figure
from scorewatch.review.evidence import SURE, Evidence
from scorewatch.stats.change import Change
from scorewatch.stats.intervals import Estimate, Z, normal
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, HOUR, date_text, floor, minute_text
from scorewatch.windows.feature_panes import sample_of
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.versions import Deploy, deploys, is_retired

_PREDECESSOR_DAYS = 7
_FIRST_WEEK = 8 * DAY  # with the day of the deploy
_SAME_ROWS = 0.02  # by which two versions' rows may differ on a day
_LEAST_PAIRS = 100


class LastChange(NamedTuple):
    version: str
    predecessor: str
    at: int
    reading: Reading
    earlier: Reading
    worse: Change | None
    better: Change | None
    from_the_start: bool  # whether it was already worse in its first week, and has not merely decayed since


class Contest(NamedTuple):
    challenger: str
    champion: str
    gain: Estimate  # the challenger's lead metric less the champion's
    wins: bool
    basis: str


class Versions:
    """What the evidence says of versions."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._history = evidence.history
        self._serving = self._history.serving(evidence.period, evidence.without)

    def read(self, version: str, period: Period | None = None) -> Reading:
        return self._evidence.read(self._evidence.scope._replace(version=version), period)

    def _runs(self, version: str) -> bool:
        now = max(self._history.state.clocks.values())
        until = now if self._evidence.latest else min(now, self._evidence.period.end)
        return not is_retired(self._history, Scope(version), until)

    def _figure(self, version: str, at: int) -> Figure | None:
        """The version's own value, over all its settled rows so far."""
        evidence = self._evidence
        lead = evidence.lead
        edge = self._history.state.settled if evidence.latest else evidence.period.end
        own = self._history.read(evidence.scope._replace(version=version), Period(floor(at, DAY), edge), Trust.COMPLETE)
        estimate = lead.of(own) if own.evidence >= own.enough else None
        rows = f"version {version} since {minute_text(at)}"
        return estimate and Figure(lead.key, lead.title, estimate, evidence.usual(lead.key), rows=rows)

    def blamed(self) -> Iterator[Decision]:
        """A version that a critical alert began with, while it still serves."""
        evidence = self._evidence
        deployed = {deploy.version: deploy.at for deploy in deploys(self._history)}
        for incident in evidence.standing:
            version = incident.blamed_version or incident.paged_as.version
            if incident.severity != "critical" or version is None or version not in deployed:
                continue
            if incident.since > deployed[version] + _FIRST_WEEK or version in evidence.without:
                continue
            if not self._runs(version):
                continue
            figure = self._figure(version, deployed[version])
            says_it_all = figure and incident.metric == figure.key and incident.scope.segment is None
            reason = sentences(f"It began with version {version}.", None if says_it_all else incident.summary, figure)
            yield Decision("roll back", reason, incident, figure)

    @cached_property
    def successor(self) -> Deploy | None:
        """The one version that has come since the latest period began, if it has replaced all that served in it."""
        evidence = self._evidence
        new = [each for each in deploys(self._history) if each.at > evidence.period.start]
        new = [each for each in new if each.version not in evidence.without]
        if not evidence.latest or evidence.scope.version is not None or len(new) != 1:
            return None
        replaced = [version for version in self._serving if version != new[0].version]
        return new[0] if replaced and not any(map(self._runs, replaced)) else None

    @cached_property
    def last_change(self) -> LastChange | None:
        """The newest version that serves, against the last week of the one before it."""
        evidence = self._evidence
        entries = self._history.state.versions.entries
        left_out = {*evidence.config.shadow, *evidence.without}
        known = sorted((e.first, v) for v, e in entries.items() if v not in left_out and e.first < evidence.period.end)
        if len(known) < 2 or known[-1][1] not in self._serving or known[-1][0] - known[-2][0] < HOUR:
            return None
        (_, predecessor), (at, version) = known[-2:]
        if evidence.scope.version not in (None, version):
            return None
        end = floor(min(entries[predecessor].last, evidence.period.end - 1), DAY) + DAY
        earlier = self.read(predecessor, Period(end - (_PREDECESSOR_DAYS + 1) * DAY, end))
        reading = self.read(version)
        margin = evidence.config.material
        first_week = Period(floor(at, DAY), min(floor(at, DAY) + _FIRST_WEEK, evidence.period.end))
        at_first = evidence.worse_than(self.read(version, first_week), earlier, margin)
        from_the_start = at >= evidence.period.end - _FIRST_WEEK or bool(at_first and at_first.beyond(2.0, 0.5))
        worse = evidence.worse_than(reading, earlier, margin)
        better = evidence.worse_than(earlier, reading, margin)
        return LastChange(version, predecessor, at, reading, earlier, worse, better, from_the_start)

    def describe_last_change(self) -> list[str]:
        change = self.last_change
        if change is None:
            return []
        lead = self._evidence.lead
        text = f"The last version change, from {change.predecessor} to {change.version} on {date_text(change.at)},"
        if change.worse is None or change.better is None:
            return [f"{text} has too few labels on one side to judge."]
        effect = "hurt" if change.worse.z > SURE else "helped" if change.better.z > SURE else "made no clear difference"
        if effect == "hurt" and not change.from_the_start:
            effect = "did no harm at first, but the model has got worse since"
        return [
            f"{text} {effect}: {mid_sentence(lead.title)} changed by "
            f"{_signed(_difference(change.reading, change.earlier, lead))}."
        ]

    @cached_property
    def contests(self) -> list[Contest]:
        """Versions that still run beside the one that serves most, each compared on the days that both had traffic."""
        evidence = self._evidence
        history = self._history
        serving = list(filter(self._runs, self._serving))
        others = [v for v in history.panes.versions(*evidence.period) if self._runs(v) and v not in evidence.without]
        if not serving or len(others) < 2 or evidence.scope.version is not None:
            return []
        champion = max(serving, key=lambda version: self.read(version).predictions)
        found = []
        for version in others:
            days = history.panes.days(*evidence.period)
            days = [day for day in days if {version, champion} <= set(history.panes.versions(day, day + DAY))]
            if version != champion and len(days) > 1 and (contest := self._contest(version, champion, days)):
                found.append(contest)
        return found

    def _contest(self, challenger: str, champion: str, days: list[int]) -> Contest | None:
        evidence = self._evidence
        lead = evidence.lead

        def both(chosen: list[int]) -> tuple[Reading, Reading]:
            theirs, ours = (
                self._history.over(evidence.scope._replace(version=v), chosen) for v in (challenger, champion)
            )
            return theirs, ours

        theirs, ours = both(days)
        lag = evidence.worse_than(ours, theirs, evidence.config.review.promote)
        gain = _difference(theirs, ours, lead)
        if lag is None or gain is None:
            return None
        if challenger not in evidence.config.shadow:
            return Contest(challenger, champion, gain, lag.beyond(SURE), "on the days that both ran")
        same = all(
            abs(a.predictions - b.predictions) <= _SAME_ROWS * b.predictions for a, b in (both([d]) for d in days)
        )
        if not same or len(days) < 5:
            return self._contest_by_sample(challenger, champion, days, gain)
        # Leaving out a day at a time cancels all that the two have in common: the rows, and their labels.
        rests = [_difference(*both([day for day in days if day != out]), lead) for out in days]
        variance = (len(days) - 1) * float(np.var([rest.value for rest in rests if rest]))
        paired = normal(gain.value, variance, 5 * (len(days) - 1))
        sure = abs(paired.value) > _paired_reach(paired)
        return Contest(challenger, champion, paired, sure and lag.shift >= lag.material, "on the same rows")

    def _contest_by_sample(self, challenger: str, champion: str, days: list[int], unpaired: Estimate) -> Contest:
        """Where a shadow scores only some of the rows, the loss on a sample of those that both scored decides."""
        theirs, ours = (sample_of(self._history, days, version) for version in (challenger, champion))
        _, first, second = np.intersect1d(theirs.hashes, ours.hashes, return_indices=True)
        weights = np.maximum(theirs.weights[first], ours.weights[second])
        usual = float(weights @ ours.losses[second])
        if len(first) < _LEAST_PAIRS or not usual or self._evidence.scope != WHOLE:
            return Contest(challenger, champion, unpaired, False, "on other rows, too few of which both scored")
        saved = weights * (ours.losses[second] - theirs.losses[first]) / usual
        share = normal(
            float(saved.sum()), float(((saved - weights / weights.sum() * saved.sum()) ** 2).sum()), len(saved)
        )
        wins = share.value > max(self._evidence.config.review.promote, _paired_reach(share))
        basis = f"on all that each scored; on the rows that both did, its loss is {percent(abs(share.value))}"
        return Contest(challenger, champion, unpaired, wins, f"{basis} {'lower' if share.value > 0 else 'higher'}")

    def worse_than_the_last(self) -> Iterator[Decision]:
        """The newest version, if it has been worse from its start than both its predecessor and the reference."""
        evidence = self._evidence
        lead = evidence.lead
        change = self.last_change
        if change is None or not change.from_the_start or not self._runs(change.version):
            return
        if change.worse is None or not change.worse.beyond(SURE):
            return
        if evidence.levels and not evidence.fell(lead, change.reading):
            return
        gap = _signed(_difference(change.reading, change.earlier, lead))
        title = mid_sentence(lead.title)
        found = f"Version {change.version} is worse than {change.predecessor} was: {title} changed by {gap}."
        figure = self._figure(change.version, change.at)
        yield Decision("roll back", sentences(found, figure), figure=figure)

    def winners(self) -> Iterator[Decision]:
        """The clearest first."""
        for contest in sorted(self.contests, key=lambda contest: -abs(contest.gain.value)):
            if contest.wins:
                gap = f"{mid_sentence(self._evidence.lead.title)} differs by {_signed(contest.gain)} {contest.basis}"
                yield Decision("promote", f"Version {contest.challenger} beats {contest.champion}: {gap}.")

    def section(self) -> Chapter | None:
        evidence = self._evidence
        versions = self._history.panes.versions(*evidence.period)
        lead = evidence.lead
        if len(versions) < 2:
            return None
        gaps = {contest.challenger: contest.gain for contest in self.contests}
        rows: list[list[Cell]] = []
        for version in versions:
            reading = self.read(version)
            role = "shadow" if version in evidence.config.shadow else "serving"
            role = "champion" if any(contest.champion == version for contest in self.contests) else role
            role = role if self._runs(version) else "replaced"
            role = "rolled back" if version in evidence.without else role
            rows.append([version or "(none)", role, reading.samples, lead.of(reading), gaps.get(version)])
        notes = [f"{contest.challenger} is compared {contest.basis}." for contest in self.contests]
        columns = ["Version", "Role", "Samples", lead.title, "Against the champion"]
        return Chapter("Versions", tables=[DataTable("Versions", columns, rows, " ".join(notes))])


def _paired_reach(estimate: Estimate) -> float:
    """As far beyond its 95% interval as `SURE` is."""
    return (estimate.value - (estimate.lower or 0.0)) * SURE / Z


def _difference(a: Reading, b: Reading, metric: Metric) -> Estimate | None:
    """With an interval that takes the two to be independent."""
    first = metric.of(a)
    second = metric.of(b)
    if first is None or second is None:
        return None
    return normal(first.value - second.value, (first.variance or 0.0) + (second.variance or 0.0), math.inf)


def _signed(gap: Estimate | None) -> str:
    if gap is None:
        return "an unknown amount"
    return f"{signed(gap.value)} (95% interval {number(gap.lower or 0.0)} to {number(gap.upper or 0.0)})"
