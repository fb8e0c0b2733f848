"""The values of a version or segment field: their codes in the ledger, their traffic, and the cap on their number."""

from collections.abc import Sequence

import msgspec
import numpy as np

from scorewatch.columns import Array, Coded
from scorewatch.time import DAY, FOREVER, NEVER

OVERFLOW = "(other)"


class Entry(msgspec.Struct, array_like=True):
    """One value's code, the times of its first and last prediction, and their number."""

    code: int
    first: int = FOREVER
    last: int = NEVER
    rows: int = 0

    def quiet_from(self, least: int) -> int:
        """When a pause has grown too long to be chance, given this value's usual traffic."""
        return self.last + max(least, 20 * (self.last - self.first) // max(self.rows, 1))


class Names(msgspec.Struct):
    """The values of one field that have been seen."""

    entries: dict[str, Entry] = {}
    # A code is never used twice, and 0 marks ledger rows from before the field was tracked.
    next_code: int = 1

    def codes(self, text: Coded, ts: Array, limit: int, active_from: int, days_on: Array) -> Array:
        """Values not seen since `active_from` have left every window, and do not count towards the limit.

        `days_on` says for each row by how many days a long batch will have moved that time when it comes to the row.
        """
        if len(self.entries) + len(text.names) <= limit or not days_on.any():
            return self._codes(text, ts, limit, active_from)
        codes = np.zeros(len(ts), np.uint32)
        for days in np.unique(days_on).tolist():
            rows = np.flatnonzero(days_on == days)
            codes[rows] = self._codes(Coded(text.codes[rows], text.names), ts[rows], limit, active_from + days * DAY)
        return codes.astype(np.min_scalar_type(self.next_code))

    def _codes(self, text: Coded, ts: Array, limit: int, active_from: int) -> Array:
        rows = np.bincount(text.codes, minlength=len(text.names))
        first = np.full(len(rows), FOREVER)
        last = np.full(len(rows), NEVER)
        np.minimum.at(first, text.codes, ts)
        np.maximum.at(last, text.codes, ts)
        codes = np.zeros(len(rows), np.uint32)
        active = None
        used = rows.nonzero()[0]
        used = used[first[used].argsort(kind="stable")]
        for index, start, end, count in zip(
            *(c.tolist() for c in (used, first[used], last[used], rows[used])), strict=True
        ):
            name = text.names[index]
            entry = self.entries.get(name)
            if entry is None or entry.last < active_from:
                if active is None:
                    active = {n for n, e in self.entries.items() if e.last >= active_from} - {OVERFLOW}
                if name in active or len(active) < limit:
                    active.add(name)
                else:
                    name = OVERFLOW
                entry = self.entries.get(name) or self._new(name)
            entry.first = min(entry.first, start)
            entry.last = max(entry.last, end)
            entry.rows = entry.rows + count
            codes[index] = entry.code
        return codes.astype(np.min_scalar_type(self.next_code)).take(text.codes)

    def _new(self, name: str) -> Entry:
        self.entries[name] = Entry(self.next_code)
        self.next_code += 1
        return self.entries[name]

    def by_code(self) -> dict[int, str]:
        return {entry.code: name for name, entry in self.entries.items()}

    def forget(self, before: int) -> None:
        self.entries = {name: entry for name, entry in self.entries.items() if entry.last >= before}


def merge_names(shards: Sequence[Names], limit: int, active_from: int) -> tuple[Names, set[str]]:
    """The values of a whole cluster, and those that it pools. Codes mean nothing outside their shard.

    As in one agent, the first values up to the limit are kept. So that none shows only part of its rows, a value is
    also pooled if a shard that is full may have pooled some of them.
    """
    entries: dict[str, Entry] = {}
    for shard in shards:
        for name, entry in shard.entries.items():
            known = entries.get(name, Entry(0))
            entries[name] = Entry(
                0, min(known.first, entry.first), max(known.last, entry.last), known.rows + entry.rows
            )
    full = [shard for shard in shards if OVERFLOW in shard.entries and shard.entries[OVERFLOW].last >= active_from]
    active = [name for name, entry in entries.items() if entry.last >= active_from and name != OVERFLOW]
    whole = [name for name in active if all(name in shard.entries for shard in full)]
    whole.sort(key=lambda name: (entries[name].first, name))
    pooled = set(active) - set(whole[:limit])
    for name in pooled:
        entry = entries.pop(name)
        other = entries.get(OVERFLOW, Entry(0))
        entries[OVERFLOW] = Entry(
            0, min(other.first, entry.first), max(other.last, entry.last), other.rows + entry.rows
        )
    return Names(entries), pooled
