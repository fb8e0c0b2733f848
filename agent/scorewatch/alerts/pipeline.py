"""Rules about the streams themselves: silence, rejects, outcomes that match nothing, and lost records."""

from collections.abc import Collection, Mapping
from statistics import median
from typing import NamedTuple

import msgspec

from scorewatch.alerts.defaults import margin_of
from scorewatch.alerts.lifecycle import Lifecycle
from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, State
from scorewatch.columns import Array
from scorewatch.formatting import percent
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, duration_words
from scorewatch.windows.history import History
from scorewatch.windows.names import OVERFLOW
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.rhythm import NIGHTLY, Rhythm

_SILENCE_RULES = {"predictions": "PredictionsSilent", "outcomes": "OutcomesSilent"}
_BLOCK_RECORDS = 500
_BLOCKS = 4
_NOTICE_FOR = DAY


class PipelineState(msgspec.Struct):
    rhythms: dict[str, Rhythm] = msgspec.field(default_factory=lambda: {name: Rhythm() for name in _SILENCE_RULES})
    # Rejects are judged in blocks of records, not in time: if every record is rejected, no clock moves.
    blocks: dict[str, list[tuple[int, int]]] = {}
    usual_rejects: dict[str, tuple[int, int]] = {}
    last_reject: dict[str, str] = {}
    notices: dict[str, tuple[int, str]] = {}  # for each rule, the time and text of the last thing it noticed
    usual_unmatched: list[float] = []
    unmatched_judged: int = NEVER


class Live(NamedTuple):
    """What only a running agent knows."""

    wall: int
    caught_up: bool
    stalled: Mapping[str, str]  # for each stream that has long been unreadable, why


def _silent(stream: str, length: int) -> Finding:
    return Finding(State.BAD, f"No {stream} have come for {duration_words(length)}, longer than they usually pause.")


class PipelineWatch:
    def __init__(self, history: History, state: PipelineState, lifecycle: Lifecycle) -> None:
        self._history = history
        self._state = state
        self._lifecycle = lifecycle
        self._config = history.config
        self.findings: dict[str, Finding] = {}

    def observe(self, stream: str, times: Array, live: Live | None) -> None:
        """Take in the rising times of a stream's events. Silences that are already over are recorded here."""
        name = _SILENCE_RULES[stream]
        rhythm = self._state.rhythms[stream]
        silences = rhythm.observe(times, margin_of(self._config, name))
        if (rule := self._lifecycle.rules.get(name)) and not (live and rhythm.arrived > NEVER):
            for start, noticed, end in silences:
                if stream == "outcomes" and start > self._state.rhythms["predictions"].last:
                    continue  # labels thin out once predictions have stopped
                self._report(name, _silent(stream, end - start), noticed)
                self._report(name, _silent(stream, end - start), min(noticed + rule.options.hold, end))
                self._report(name, GOOD, end)
        if live:
            rhythm.arrive(live.wall, live.caught_up)

    def count(self, stream: str, records: int, rejects: int, reason: str) -> None:
        state = self._state
        blocks = self._state.blocks.setdefault(stream, [(0, 0)])
        state.last_reject[stream] = reason or state.last_reject.get(stream, "")
        if blocks[-1][0] >= _BLOCK_RECORDS:
            blocks.append((0, 0))
        blocks[-1] = blocks[-1][0] + records, blocks[-1][1] + rejects
        if len(blocks) > _BLOCKS:
            (total, bad) = blocks.pop(0)
            (all_total, all_bad) = state.usual_rejects.get(stream, (0, 0))
            if not self._too_many(stream, total, bad):
                state.usual_rejects[stream] = all_total + total, all_bad + bad

    def notice(self, rule: str, text: str) -> None:
        """Fire a rule for a day."""
        self._state.notices[rule] = NEVER, text

    def date_notices(self, live: Live | None) -> int:
        """Give new notices the time that these rules go by, and return it."""
        time = max(self._history.state.clocks.values())
        if live and (live.caught_up or live.stalled or time == NEVER):  # event time stands still in a silence
            time = max(time, live.wall)
        notices = self._state.notices
        notices |= {rule: (time, text) for rule, (noticed, text) in notices.items() if noticed == NEVER}
        return time

    def judge(self, hours: Mapping[int, tuple[int, int]], live: Live | None, ended: Collection[str] = ()) -> None:
        """`hours` are the ledger's tallies of outcomes. `ended` streams have been read to the end in a replay."""
        time = self.date_notices(live)
        findings = {name: self._silence(stream, live) for stream, name in _SILENCE_RULES.items()}
        if "predictions" in ended:  # the last labels always trail the last predictions
            findings["PredictionsSilent"] = GOOD
        findings |= {
            "SettlingHeldUp": self._held_up(live),
            "OutcomesUnmatched": self._unmatched(hours),
            "RejectsRising": self._rejects(),
            "RecordsLost": self._noticed("RecordsLost", time),
            "ConflictingRepeats": self._noticed("ConflictingRepeats", time),
            "TooManyValues": self._overflow(),
        }
        for name, finding in findings.items():
            self._report(name, finding, max(time, 0))
        if live and (live.caught_up or live.stalled):
            self._lifecycle.announce(live.wall)

    def _report(self, name: str, finding: Finding, time: int) -> None:
        lifecycle = self._lifecycle
        self.findings[name] = finding
        if name in lifecycle.rules and lifecycle.stirred_by([finding]):
            lifecycle.update(lifecycle.rules[name], {WHOLE: finding}, time, time)

    def _silence(self, stream: str, live: Live | None) -> Finding:
        rhythm = self._state.rhythms[stream]
        margin = margin_of(self._config, _SILENCE_RULES[stream])
        if live and live.caught_up:
            rhythm.watched_from = min(rhythm.watched_from, live.wall)
            silent = live.wall - max(rhythm.arrived, rhythm.watched_from)
            # Labels often come in batches whose times are spread out, so only their arrivals show their rhythm.
            limit = rhythm.limit(live.wall - rhythm.watched_from if stream == "outcomes" else rhythm.age, margin)
            if rhythm.last == NEVER and stream == "outcomes":
                limit = max(limit, self._config.horizon or 0)
        elif rhythm.last > NEVER and not live:
            silent = max(r.last for r in self._state.rhythms.values()) - rhythm.last
            limit = rhythm.limit(rhythm.age, margin)
        else:
            return UNKNOWN
        return _silent(stream, silent) if silent > limit else GOOD

    def _held_up(self, live: Live | None) -> Finding:
        for stream, cause in live.stalled.items() if live else ():
            return Finding(State.BAD, f"Nothing settles, because the {stream} cannot be read. {cause}")
        state = self._history.state
        if state.clocks["predictions"] == NEVER:
            return UNKNOWN
        behind = min(state.clocks, key=state.clocks.__getitem__)
        rhythm = self._state.rhythms[behind]
        clock = state.clocks[behind]
        lag = max(state.clocks.values()) - (clock if clock > NEVER else state.first + (self._config.horizon or FOREVER))
        # The clock is a median of the last few events, so it trails a sparse stream by some of its pauses.
        if lag <= max(2 * rhythm.limit(rhythm.age, margin_of(self._config, "SettlingHeldUp")), 1.5 * NIGHTLY):
            return GOOD
        text = f"Nothing settles, because the {behind} are {duration_words(lag)} behind."
        return Finding(State.BAD, text + " Quality alerts are blind meanwhile.")

    def _unmatched(self, hours: Mapping[int, tuple[int, int]]) -> Finding:
        """Over the last day of outcomes whose predictions should have been read by now."""
        history = self._history
        state = self._state
        end = min(history.state.clocks.values()) // HOUR
        tallies = [hours[hour] for hour in range(end - 24, end) if hour in hours]
        total, unmatched = (sum(tally[side] for tally in tallies) for side in (0, 1))
        if total < 50:
            return UNKNOWN
        share = unmatched / total
        usual = median(state.usual_unmatched or [1.0])
        # At first, most outcomes are for predictions from before the start.
        young = end * HOUR < history.state.first + min(history.settle, 45 * DAY) + DAY
        if share > min(usual + margin_of(self._config, "OutcomesUnmatched"), 1.0 if young else 0.999):
            text = f"{percent(share)} of the last day's {total:,} outcomes match no prediction"
            text += f", where {percent(usual)} is usual." if state.usual_unmatched else "."
            return Finding(State.BAD, text + " `scorewatch check --sample` compares the ids.")
        if end // 24 > state.unmatched_judged and (share < 0.5 or not young):
            state.unmatched_judged = end // 24
            state.usual_unmatched = [*state.usual_unmatched[-27:], share]
        return GOOD

    def _too_many(self, stream: str, total: int, bad: int) -> bool:
        all_total, all_bad = self._state.usual_rejects.get(stream, (0, 0))
        usual = all_bad / max(all_total, 1)
        return bad >= 10 and bad > total * max(margin_of(self._config, "RejectsRising"), min(3 * usual, 0.1))

    def _rejects(self) -> Finding:
        for stream, blocks in self._state.blocks.items():
            total, bad = map(sum, zip(*blocks, strict=True))
            if self._too_many(stream, total, bad):
                text = f"{percent(bad / total)} of the last {total:,} {stream} were rejected, lately as "
                return Finding(State.BAD, f"{text}{self._state.last_reject[stream]}. `scorewatch rejects` lists them.")
        return GOOD if self._state.blocks else UNKNOWN

    def _noticed(self, rule: str, time: int) -> Finding:
        noticed, text = self._state.notices.get(rule, (NEVER, ""))
        return Finding(State.BAD, text) if text and time - noticed < _NOTICE_FOR else GOOD

    def _overflow(self) -> Finding:
        state = self._history.state
        entries = {name: n.entries.get(OVERFLOW) for name, n in {"version": state.versions, **state.segments}.items()}
        full = [
            name for name, entry in entries.items() if entry and entry.last > state.clocks["predictions"] - _NOTICE_FOR
        ]
        text = f"There are too many values of {' and '.join(full)}, so new ones pool as `{OVERFLOW}`."
        return Finding(State.BAD, text + " For a segment, raise `max_segment_values`.") if full else GOOD
