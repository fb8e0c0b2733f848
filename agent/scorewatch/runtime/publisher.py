"""Makes a monitor's snapshots, each part as often as its cost allows."""

import logging
import time
from copy import copy
from dataclasses import replace
from typing import Any

import msgspec

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.incident import Incident
from scorewatch.monitor import MonitorState
from scorewatch.review.features import feature_states
from scorewatch.review.review import Reviewer, last_settled_week
from scorewatch.runtime.gains import BackgroundGains
from scorewatch.runtime.pace import Pace
from scorewatch.snapshot import Health, Snapshot, WindowResults
from scorewatch.time import DAY, FOREVER, HOUR, MINUTE, floor, minute_text, wall_clock
from scorewatch.windows.feature_panes import profile_of

log = logging.getLogger("scorewatch")
_SEGMENT_SECONDS = 0.1
_BACKLOG_SECONDS = 30


class Publisher:
    """`snapshot` is replaced whole, so other threads may read it at any time."""

    def __init__(self, name: str, engine: Engine, state: MonitorState, monitors: int) -> None:
        """`monitors` share the process, and so the time."""
        self._engine = engine
        self._state = state
        self._results = WindowResults(engine)
        self._whole = Pace(0.5, 60, 0.1 / monitors if monitors < 10 else 0.04 / monitors)
        self._segments = Pace(2, 120, 0.04 / monitors if monitors < 10 else 0.02 / monitors)
        self._projected = Pace(1, 300, 0.02 / monitors)
        self._features = Pace(2, 300, 0.02 / monitors)
        self._verdict = Pace(1, 60, 0.02 / monitors)
        self._review = Pace(2, 600, 0.02 / monitors)
        self._stale = {self._whole, self._segments, self._projected, self._features}
        self._revision = -1
        self._was_caught_up = False
        self._gains = BackgroundGains()
        self._judged: object = None
        self._reviewed: object = None
        self._backlog_shown = time.monotonic()
        self.snapshot = Snapshot(name, engine.config, incidents=tuple(map(copy, state.engine.lifecycle.incidents)))

    def touch(self) -> None:
        """Call when panes or clocks have changed."""
        self._stale |= {self._whole, self._segments, self._projected, self._features}

    def publish(self, health: Health) -> None:
        history = self._engine.history
        if health.caught_up and not self._was_caught_up:  # the end of a backlog shows at once
            self._was_caught_up = True
            for pace in self._whole, self._segments, self._projected, self._features, self._verdict, self._review:
                pace.next = 0.0
        # Values from the middle of a backlog interest nobody, so working it off goes first.
        if health.caught_up or time.monotonic() >= self._backlog_shown + _BACKLOG_SECONDS:
            self._backlog_shown = time.monotonic()
            self._refresh_results()
        shows_all = self._whole not in self._stale
        if health.caught_up:
            self._refresh_review()
        self._refresh_alerts()
        health = replace(
            health,
            clocks=dict(history.state.clocks),
            first=history.state.first,
            settled=history.state.settled,
            settle=None if history.settle >= FOREVER else history.settle,
            stale_days=len(history.state.stale),
            waiting_days=tuple(sorted(day for day in history.state.waiting if day >= history.active_from)),
        )
        self._update(health=health, rules=self._engine.rule_states())
        if not health.caught_up or shows_all:  # counts never run ahead of the values shown
            rejected = {stream: dict(reasons) for stream, reasons in self._state.rejected.items()}
            self._update(events=self._state.events, rejected=rejected)

    def _update(self, **parts: Any) -> None:
        self.snapshot = replace(self.snapshot, **parts)

    def _refresh_results(self) -> None:
        if self._features in self._stale and self._features.due and self._engine.config.features:
            with self._features.timed():
                self._refresh_features()
            self._stale.discard(self._features)
        if self._projected in self._stale and self._projected.due:
            with self._projected.timed():
                self._results.refresh_projected()
            self._stale.discard(self._projected)
            self._update(results=self._results.values)
        if self._whole in self._stale and self._whole.due:
            with self._whole.timed():
                self._results.refresh_whole()
            self._stale.discard(self._whole)
            entries = self._engine.history.state.versions.entries
            self._update(versions=tuple(sorted(entries, key=lambda name: -entries[name].first)))
            self._update(
                results=self._results.values, reference=self._engine.reference, lead=self._engine.history.leads[0].key
            )
        if self._segments in self._stale and self._segments.due and self._engine.config.segments:
            with self._segments.timed():
                done = self._results.refresh_segments(_SEGMENT_SECONDS)
            if done:
                self._stale.discard(self._segments)
                self._update(results=self._results.values)
            else:
                self._segments.next = min(self._segments.next, self._segments.last + 2 * _SEGMENT_SECONDS)

    def _refresh_features(self) -> None:
        history = self._engine.history
        clock = max(history.state.clocks["predictions"], history.state.first)
        today = floor(min(history.state.newest, clock), DAY)
        profile = profile_of(history, history.panes.days(today - DAY, today + DAY))
        self._update(features=tuple(feature_states(self._engine, profile)))

    def _refresh_review(self) -> None:
        """The verdict follows an alert at once, so that the two never disagree. Its sections may take a while."""
        history = self._engine.history.state
        state = self._engine.state
        alerts_changed = state.lifecycle.revision != self._revision
        week = last_settled_week(history).end if history.settled > 0 else 0
        basis = (
            week,
            state.lifecycle.revision,
            state.learning.next_day,
            sum(state.revisions.values()),
            state.projected // DAY,
        )
        texts = [incident.summary for incident in state.lifecycle.firing]
        paging = any(incident.severity == "critical" for incident in state.lifecycle.firing)
        # Under a page, the value that the verdict gives follows the labels as they settle.
        judged = basis, texts, wall_clock() // HOUR, history.settled // (5 * MINUTE) if paging else 0
        old = self.snapshot.review
        new_verdict = alerts_changed or self._gains.has_news or (judged != self._judged and self._verdict.due)
        new_sections = basis != self._reviewed and self._review.due
        if not new_verdict and not new_sections:
            return
        with self._verdict.timed():
            reviewer = Reviewer(self.snapshot.name, self._engine, self._state.rejected, wall=wall_clock())
            review = reviewer.verdict(self._gains)
        self._judged = judged
        if self._gains.first_is_pending and review.verdict == "keep":  # which the gain may overturn
            return
        if new_sections or old is None or old.period != review.period:
            with self._review.timed():
                review = reviewer.with_sections(review)
            self._reviewed = basis
        else:
            review = msgspec.structs.replace(review, sections=old.sections, calibration_map=old.calibration_map)
        self._update(review=review)

    def _refresh_alerts(self) -> None:
        lifecycle = self._engine.state.lifecycle
        if lifecycle.revision != self._revision:
            self._revision = lifecycle.revision
            incidents = tuple(map(copy, lifecycle.incidents))
            _log_changes(self.snapshot.name, self.snapshot.incidents, incidents)
            self._update(incidents=incidents, reference=self._engine.reference, lead=self._engine.history.leads[0].key)
            self.touch()
        elif any(incident not in self.snapshot.firing for incident in lifecycle.firing):  # their texts have moved on
            self._update(incidents=tuple(map(copy, lifecycle.incidents)))


def _log_changes(name: str, before: tuple[Incident, ...], after: tuple[Incident, ...]) -> None:
    known = {incident.number: incident for incident in before}
    for incident in after:
        old = known.get(incident.number)
        if old is None:
            level = logging.WARNING if incident.part_of is None and incident.ended is None else logging.INFO
            started = minute_text(incident.started)
            text = incident.fired_on or incident.summary
            log.log(level, "%s: %s alert %s since %s. %s", name, incident.severity, incident.name, started, text)
        if incident.ended is not None and (old is None or old.ended is None):
            log.info(
                "%s: alert %s ended at %s (%s).", name, incident.name, minute_text(incident.ended), incident.ending
            )
