"""What each path of some sample records seems to hold."""

import re
from collections import Counter
from datetime import UTC
from functools import cached_property
from typing import Any

import numpy as np

from scorewatch.columns import Array
from scorewatch.config.labels import name_of
from scorewatch.events import values as raw
from scorewatch.events.paths import follow, heading, unwrap
from scorewatch.events.times import DAY_AND_MONTH, instants
from scorewatch.time import DAY, parse_instant, wall_clock

_SHAPES_FROM = 200  # records
_MAX_DEPTH = 4
_MAX_KEYS = 400
_EARLIEST = parse_instant("1995-01-01")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_PLAIN_DATES = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y%m%d")


class Column:
    """One path's values in the sample. Each property is worked out when first asked for."""

    def __init__(self, path: str, values: list[Any], decimal_comma: bool, time_format: str | None) -> None:
        self.path = path
        self.values = values
        self._decimal_comma = decimal_comma
        self._time_format = time_format
        self.present = [value for value in values if value is not None and value != ""]
        first = self.present[0] if self.present else None
        self.example: Any = (
            (unwrap(first) or first) if isinstance(first, str) and first.startswith(("[", "{")) else first
        )
        self.scalar = not isinstance(self.example, dict | list)
        self.name = heading(path.rpartition(".")[2])
        self._words = set(re.split(r"[^a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path).lower()))

    def named(self, hints: str) -> int:
        """How well the path fits some words, of which the first fits best. A whole name beats a part of one."""
        worth = {hint: rank for rank, hint in enumerate(reversed(hints.split()), 1)}
        if self.name in worth:
            return len(worth) + worth[self.name]
        return max((worth.get(word, 0) for word in self._words), default=0)

    @cached_property
    def texts(self) -> list[str | None]:
        return list(raw.identifiers(raw.pack(self.values)).to_pylist())

    @cached_property
    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for text, count in Counter(filter(None, self.texts)).items():
            counts[name_of(text)] += count
        return counts

    @cached_property
    def uniqueness(self) -> float:
        """The share of the first records that bring a new value."""
        return len(set(self.texts[:2000])) / len(self.texts[:2000])

    @cached_property
    def numbers(self) -> Array | None:
        """If nearly every value is a number."""
        if not self.scalar or np.isnan(raw.numbers(raw.pack(self.present[:20]), self._decimal_comma)).all():
            return None
        numbers = raw.numbers(raw.pack(self.present), self._decimal_comma)
        return numbers[np.isfinite(numbers)] if np.isfinite(numbers).mean() > 0.9 else None

    @property
    def numeric(self) -> bool:
        return self.numbers is not None

    @property
    def fractional(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1).any())

    @property
    def probabilities(self) -> bool:
        return self.numbers is not None and bool(((self.numbers >= 0) & (self.numbers <= 1)).mean() > 0.99)

    @property
    def distribution(self) -> bool:
        """Whether it is a list or a map of probabilities that add up to about 1."""
        if self.scalar:
            return False
        shares = raw.numbers(list(self.example.values() if isinstance(self.example, dict) else self.example))
        return len(shares) > 1 and bool(((shares >= 0) & (shares <= 1)).all() and 0.5 < shares.sum() < 1.1)

    @cached_property
    def time_formats(self) -> list[str | None]:
        """The formats under which the values are times. None stands for those that need no format."""
        if not self.scalar:
            return []
        sample = raw.pack(self.present[:: max(len(self.present) // 300, 1)])
        latest = wall_clock() + DAY

        def fits(pattern: str | None) -> bool:
            if pattern and instants(sample[:1], pattern, UTC)[0] < 0:
                return False
            times = instants(sample, pattern, UTC)
            return bool(((times > _EARLIEST) & (times < latest)).mean() > (0.999 if pattern else 0.9))

        for patterns in ([self._time_format], [None], self._likely_formats()):
            if found := list(filter(fits, patterns)):
                return found
        return []

    def _likely_formats(self) -> list[str | None]:
        if found := DAY_AND_MONTH.match(str(self.example)):
            mark = re.sub(r"[\d\s]", "", found[0])[0]
            dates = [mark.join((*order, year)) for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")]
        else:  # May fits both the short and the long name of a month, so only the first fit counts
            dates = [date for date in _PLAIN_DATES if self._starts_like(date)][:1]
        return [date + clock for date in dates for clock in _CLOCKS]

    def _starts_like(self, date: str) -> bool:
        return any(instants([self.example], date + clock, UTC)[0] > 0 for clock in _CLOCKS)

    def times(self) -> Array:
        return instants(raw.pack(self.values), self.time_formats[0], UTC)


def columns(documents: list[dict[str, Any]], decimal_comma: bool, time_format: str | None) -> list[Column]:
    found: list[Column] = []

    def descend(prefix: str, parents: list[Any], depth: int) -> None:
        for key in _keys(parents):
            column = Column(f"{prefix}{key}", follow(parents, (key,)), decimal_comma, time_format)
            if column.present:
                found.append(column)
            holds_items = column.named("relevance grades judgements")  # their keys are ids, not fields
            if isinstance(column.example, dict) and depth < _MAX_DEPTH and not holds_items:
                descend(f"{column.path}.", list(map(unwrap, column.values)), depth + 1)

    descend("", documents, 0)
    return found


def _keys(parents: list[Any]) -> list[str]:
    sample = parents[:: max(len(parents) // _SHAPES_FROM, 1)]
    keys = [key for parent in sample if isinstance(parent, dict) for key in parent if key and isinstance(key, str)]
    # A table's column is offered under two spellings, of which the file's own comes last.
    return list({heading(key): key for key in dict.fromkeys(keys)}.values())[:_MAX_KEYS]
