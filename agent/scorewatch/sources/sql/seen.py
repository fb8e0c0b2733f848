"""The rows that were handed on lately. Polls overlap, and without this each would repeat the last."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.sources.sql.database import Rows

_MAX_ROWS = 5_000_000  # past this the oldest are handed on again, and the join takes them for the repeats they are


class _Part(NamedTuple):
    hashes: Array
    last_cursor: Any  # None if a row has no value, since every query from the floor gives that row again


class Seen:
    """Hashes of whole rows, so a row that has changed is new. They are not saved: a restart repeats some rows."""

    def __init__(self) -> None:
        self._parts: deque[_Part] = deque()
        self.count = 0
        self._known = np.empty(0, np.int64)

    def begin(self, floor: Any) -> None:
        """Call before each query, with the value below which none will look again."""
        if floor is not None:
            self._parts = deque(part for part in self._parts if part.last_cursor is None or part.last_cursor >= floor)
        self._known = np.sort(np.concatenate([self._known[:0], *(part.hashes for part in self._parts)]))
        self.count = len(self._known)

    def new(self, rows: Rows) -> list[bytes]:
        """Those lines that no earlier query gave."""
        hashes = np.fromiter(map(hash, rows.lines), np.int64, len(rows.lines))
        is_new = np.ones(len(hashes), bool)
        if len(self._known):
            is_new = self._known.take(self._known.searchsorted(hashes), mode="clip") != hashes
        places = is_new.nonzero()[0].tolist()
        if places:
            cursors = [rows.cursors[place] for place in places]
            self._parts.append(_Part(hashes[is_new], None if None in cursors else cursors[-1]))
            self.count += len(places)
        while self.count > _MAX_ROWS:
            self.count -= len(self._parts.popleft().hashes)
        return [rows.lines[place] for place in places]
