"""Settled days in blocks that each hold enough labels to judge, and the watched metrics of each block.

A busy model has a block for every day, and a thin one for every few. Rules judge these series, so that a day's cost
is one reading however long their windows are.
"""

import math
from collections.abc import Collection, Iterable

import msgspec
import numpy as np

from scorewatch.columns import Array
from scorewatch.stats.change import scaled
from scorewatch.stats.metric import Metric
from scorewatch.stats.series import Series
from scorewatch.time import DAY, FOREVER, NEVER
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import WHOLE, Scope

_KEPT = 400  # blocks of the whole model or a version
_KEPT_OF_SEGMENT = 70
_LONGEST_BLOCK = 180 * DAY


class Track(msgspec.Struct, array_like=True):
    """The blocks of one part of the traffic, and the one that is still filling."""

    start: int  # of the one that is filling
    tally: tuple[int, ...] = ()
    # In 32-bit floats, for each block: its first day, the day after its last, and each metric's value and variance.
    rows: bytes = b""


class BlocksState(msgspec.Struct):
    """It all follows from the panes. It is saved so that a restart need not read a year of them."""

    keys: list[str] = []
    lead_keys: list[str] = []  # versions and segments have only these
    until: int = NEVER
    tracks: dict[Scope, Track] = {}


class Blocks:
    """Cuts blocks as days settle, and cuts them again from any day that changes."""

    def __init__(self, history: History, state: BlocksState) -> None:
        self._history = history
        self.state = state

    def watch(self, metrics: Iterable[Metric], leads: Iterable[Metric]) -> None:
        keys = list(dict.fromkeys(metric.key for metric in metrics))
        lead_keys = [metric.key for metric in leads]
        if (keys, lead_keys) != (self.state.keys, self.state.lead_keys):
            self.state.keys = keys
            self.state.lead_keys = lead_keys
            self.state.tracks = {}
            self.state.until = NEVER

    def _keys(self, scope: Scope) -> list[str]:
        return self.state.keys if scope == WHOLE else self.state.lead_keys

    def _table(self, scope: Scope) -> Array:
        track = self.state.tracks.get(scope)
        return np.frombuffer(track.rows if track else b"", "<f4").reshape(-1, 2 + 2 * len(self._keys(scope)))

    def series(self, scope: Scope, key: str) -> Series:
        """Of the blocks on which the metric is defined."""
        table = self._table(scope)
        if key not in self._keys(scope):
            return Series(*table[:0, [0] * 4].T)
        column = 2 + 2 * self._keys(scope).index(key)
        series = Series(table[:, 0], table[:, 1], table[:, column], table[:, column + 1])
        undefined = np.isnan(series.values)
        return series.where(~undefined) if undefined.any() else series

    def cut(self, until: int, without: Collection[str]) -> None:
        """Take in the days that end by then."""
        history = self._history
        state = self.state
        for day in history.panes.days(max(state.until, history.kept_from), until):
            versions = history.serving(Period(day, day + DAY), without)
            beside_others = [Scope(version) for version in versions if len(versions) > 1]
            segments = history.tracked_segments(Period(day, day + DAY))
            tallies = history.tallies(segments, day, without) if segments else {}
            for scope in WHOLE, *beside_others:
                self._extend(scope, day, history.day(scope, day, trust=Trust.COMPLETE, without=without).tally, without)
            for scope in segments:
                self._extend(scope, day, tallies.get(scope, ()), without)
        state.until = max(state.until, until)

    def _extend(self, scope: Scope, day: int, tally: tuple[int, ...], without: Collection[str]) -> None:
        history = self._history
        track = self.state.tracks.setdefault(scope, Track(day))
        if day < track.start or not any(tally):
            return
        if not track.tally or day - track.start > _LONGEST_BLOCK:
            track.start = day
            track.tally = tally
        else:
            track.tally = tuple(map(sum, zip(track.tally, tally, strict=True)))
        if min(track.tally) < history.catalogue.reading_type.enough:
            return
        reading = history.over(scope, history.panes.days(track.start, day + DAY), without)
        row = [track.start / DAY, day / DAY + 1]
        for key in self._keys(scope):
            metric = history.catalogue[key]
            estimate = metric.of(reading)
            value, slope = scaled(metric, estimate.value) if estimate else (math.nan, 0.0)
            row += [value, (estimate.variance or 0.0) * slope**2 if estimate else 0.0]
        added = np.array(row).clip(-1e30, 1e30).astype("<f4").tobytes()
        track.rows = (track.rows + added)[-len(added) * (_KEPT_OF_SEGMENT if scope.segment else _KEPT) :]
        track.start = day + DAY
        track.tally = ()

    def reopen(self, day: int) -> None:
        """This day has changed, so the blocks from it on will be cut again."""
        if day >= self.state.until:
            return
        for scope, track in self.state.tracks.items():
            table = self._table(scope)
            stale = table[:, 1] > day // DAY
            track.start = min(day, int(table[stale][0, 0]) * DAY if stale.any() else track.start)
            track.rows = table[~stale].tobytes()
            track.tally = ()
        self.state.until = min(day, *(track.start for track in self.state.tracks.values()), FOREVER)

    def drop(self, scopes: Iterable[Scope]) -> None:
        for scope in list(scopes):
            del self.state.tracks[scope]
