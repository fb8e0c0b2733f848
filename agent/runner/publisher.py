"""Makes a monitor's snapshots, each part as often as its cost allows."""

import logging
from copy import copy
from dataclasses import replace

from agent.alerts.incident import Incident
from agent.alerts.watcher import Watcher
from agent.monitor import MonitorState
from agent.review.review import last_settled_week, review
from agent.runner.pace import Pace
from agent.snapshot import Health, Results, Snapshot
from agent.time import FOREVER, minute_text

log = logging.getLogger("scorewatch")
_SEGMENT_SECONDS = 0.1


class Publisher:
    def __init__(self, name: str, watcher: Watcher, state: MonitorState, monitors: int) -> None:
        """`monitors` share the process, and so the time."""
        self._watcher, self._state, self._results = watcher, state, Results(watcher)
        self._whole = Pace(0.5, 60, 0.1 / monitors if monitors < 10 else 0.04 / monitors)
        self._segments, self._review = Pace(2, 120, 0.04 / monitors), Pace(2, 600, 0.02 / monitors)
        self._stale = {self._whole, self._segments}
        self._revision, self._was_caught_up = -1, False
        self._reviewed: object = None
        self.snapshot = Snapshot(name, watcher.config, incidents=tuple(map(copy, state.watcher.lifecycle.incidents)))

    def touch(self) -> None:
        """Call when panes or clocks have changed."""
        self._stale |= {self._whole, self._segments}

    def publish(self, health: Health) -> None:
        watcher, state, history = self._watcher, self._state, self._watcher.history
        snapshot, revision = self.snapshot, state.watcher.lifecycle.revision
        if health.caught_up and not self._was_caught_up:  # the end of a backlog shows at once
            self._was_caught_up = True
            self._whole.next = self._segments.next = self._review.next = 0.0
        if revision != self._revision or (self._whole in self._stale and self._whole.due):
            with self._whole.timed():
                self._results.refresh_whole()
            self._stale.discard(self._whole)
            self._revision, incidents = revision, tuple(map(copy, state.watcher.lifecycle.incidents))
            _log_changes(snapshot.name, snapshot.incidents, incidents)
            rejected = {stream: dict(reasons) for stream, reasons in state.rejected.items()}
            snapshot = replace(
                snapshot, results=self._results.values, events=state.events, rejected=rejected, incidents=incidents
            )
            snapshot = replace(snapshot, reference=watcher.reference, lead=watcher.leads[0].key)
        if self._segments in self._stale and self._segments.due and watcher.config.segments:
            with self._segments.timed():
                done = self._results.refresh_segments(_SEGMENT_SECONDS)
            if done:
                self._stale.discard(self._segments)
                snapshot = replace(snapshot, results=self._results.values)
            else:
                self._segments.next = min(self._segments.next, self._segments.last + 2 * _SEGMENT_SECONDS)
        basis = (
            last_settled_week(history.state).end if history.state.settled > 0 else 0,
            revision,
            state.watcher.learning.next_day,
        )
        if basis != self._reviewed and self._review.due:
            with self._review.timed():
                snapshot, self._reviewed = replace(snapshot, review=review(snapshot.name, watcher)), basis
        settle = None if history.settle >= FOREVER else history.settle
        health = replace(health, clocks=dict(history.state.clocks), settled=history.state.settled, settle=settle)
        self.snapshot = replace(snapshot, health=health, rules=watcher.rule_states())


def _log_changes(name: str, before: tuple[Incident, ...], after: tuple[Incident, ...]) -> None:
    known = {incident.number: incident for incident in before}
    for incident in after:
        old = known.get(incident.number)
        if old is None:
            level = logging.WARNING if incident.part_of is None and incident.ended is None else logging.INFO
            started = minute_text(incident.started)
            log.log(
                level, "%s: %s alert %s since %s. %s", name, incident.severity, incident.name, started, incident.summary
            )
        if incident.ended is not None and (old is None or old.ended is None):
            log.info(
                "%s: alert %s ended at %s (%s).", name, incident.name, minute_text(incident.ended), incident.ending
            )
