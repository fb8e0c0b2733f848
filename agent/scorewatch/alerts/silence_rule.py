"""Rules about a stream that has paused for much longer than it usually does."""

from pathlib import PurePath
from typing import ClassVar

from scorewatch.alerts.rule import GOOD, UNKNOWN, Episode, Finding, Findings, Rule, RulePace, Status, StreamReport
from scorewatch.alerts.scene import Scene
from scorewatch.config.rules import RuleOptions
from scorewatch.time import DAY, NEVER, duration_words
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.rhythm import NIGHTLY, Rhythm

_TO_LEARN_EXPORTS = 3 * DAY


class SilenceRule(Rule):
    """A running agent judges by the wall clock, and a replay by the other stream's events."""

    stream: ClassVar[str]
    pace: RulePace = "streams"
    family = "silence"
    default_margin = 3.0

    def __init__(self, scene: Scene, options: RuleOptions) -> None:
        super().__init__(scene, options)
        self._episodes: list[Episode] = []

    @property
    def rhythm(self) -> Rhythm:
        return self.history.state.rhythms[self.stream]

    @property
    def _may_be_exported(self) -> bool:
        """The times of its events do not show that a stream comes as a file a night. Only watching it does."""
        paths = [path for source in self.config.sources(self.stream) for path in source.files]
        return any("*" in str(path) or not PurePath(path).suffix for path in paths)

    def expected(self, start: int, length: int) -> bool:
        """Whether such a silence is no surprise."""
        return False

    def live_limit(self, wall: int) -> int:
        return self.rhythm.limit(self.rhythm.age, self.margin)

    def observe(self, report: StreamReport) -> None:
        if report.stream != self.stream or self.rhythm.arrived > NEVER:  # it was watched as it happened
            return
        for start, end, usual, known_for in report.pauses:
            limit = self.rhythm.limit_at(usual, known_for, self.margin)
            if end - start > limit and not self.expected(start, end - start):
                self._episodes.append(Episode(start + limit, end, self._silent(end - start)))

    def episodes(self) -> list[Episode]:
        episodes = self._episodes
        self._episodes = []
        return episodes

    def judge(self, clock: int) -> Findings:
        live = self.scene.live
        rhythm = self.rhythm
        if live and live.caught_up:
            rhythm.watched_from = min(rhythm.watched_from, live.wall)
            # A stream that was silent before the agent started has been so since its last event.
            unwatched = min(rhythm.watched_from, rhythm.last) if rhythm.last > NEVER else rhythm.watched_from
            silent = live.wall - (rhythm.arrived if rhythm.arrived > NEVER else unwatched)
            limit = self.live_limit(live.wall)
            if live.wall - rhythm.watched_from < _TO_LEARN_EXPORTS and self._may_be_exported:
                limit = max(limit, NIGHTLY)
        elif rhythm.last > NEVER and not live:
            silent = max(each.last for each in self.history.state.rhythms.values()) - rhythm.last
            limit = rhythm.limit(rhythm.age, self.margin)
        else:
            return {WHOLE: UNKNOWN}
        return {WHOLE: self._silent(silent) if silent > limit else GOOD}

    def _silent(self, length: int) -> Finding:
        text = f"No {self.stream} have come for {duration_words(length)}, longer than they usually pause."
        return Finding(Status.BAD, text)
