"""What each path of some sample records seems to hold."""

import re
from collections import Counter
from datetime import UTC
from functools import cached_property
from typing import Any

import numpy as np

from scorewatch.columns import Array
from scorewatch.config.labels import is_gap, name_of
from scorewatch.events import values as raw
from scorewatch.events.ids import respelled
from scorewatch.events.paths import follow, heading, path_of, steps, unwrap
from scorewatch.events.printed import may_be_printed
from scorewatch.events.times import DAY_AND_MONTH, instants
from scorewatch.time import DAY, parse_instant, wall_clock

_SHAPES_FROM = 200  # records
_MAX_DEPTH = 4
_MAX_KEYS = 1100
_MAX_CLASSES = 2000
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
        self.example: Any = (unwrap(first) or first) if isinstance(first, str) and may_be_printed(first) else first
        self.scalar = not isinstance(self.example, dict | list)
        self.name = heading(path.rpartition(".")[2] or path)
        self.paired: Array = np.empty(0, np.intp)  # rows of it, in step with those of the other stream's columns
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)", " ", path)
        self._words = set(re.split(r"[^a-z0-9]+", words.lower()))
        self._parts: dict[str | int, Column] = {}

    def part(self, step: str | int) -> "Column":
        """Of a column of lists or maps."""
        if step not in self._parts:
            path = path_of((*steps(self.path), step)) or self.path
            self._parts[step] = Column(path, follow(self.values, (step,)), self._decimal_comma, self._time_format)
        self._parts[step].paired = self.paired
        return self._parts[step]

    def named(self, hints: str) -> int:
        """How well the path fits some words, of which the first fits best. A whole name beats a part of one."""
        worth = {hint: rank for rank, hint in enumerate(reversed(hints.split()), 1)}
        if self.name in worth:
            return len(worth) + worth[self.name]
        return max((worth.get(word, 0) for word in self._words), default=0)

    @cached_property
    def texts(self) -> list[str | None]:
        return list(respelled(raw.identifiers(raw.pack(self.values))).to_pylist())

    @cached_property
    def names(self) -> list[str]:
        """Each value as a label, and empty where there is none."""
        spellings = {text: name_of(text or "") for text in set(self.texts)}
        return [spellings[text] for text in self.texts]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.names))

    @cached_property
    def classes(self) -> list[str]:
        """Its distinct values, without the words for a gap."""
        if self.fractional or len(self.counts) > _MAX_CLASSES:
            return list(self.counts)
        return [name for name in self.counts if not is_gap(name)] or list(self.counts)

    @property
    def categorical(self) -> bool:
        few = len(self.counts) <= min(_MAX_CLASSES, max(len(self.present) / 2, 10))
        return self.scalar and not self.fractional and few

    @property
    def paired_values(self) -> list[Any]:
        return [unwrap(self.values[row]) for row in self.paired.tolist()]

    @property
    def paired_names(self) -> list[str]:
        return [self.names[row] for row in self.paired.tolist()]

    @property
    def paired_numbers(self) -> Array:
        return self.floats.take(self.paired)

    def paired_truths(self, positive: str) -> Array:
        """1 for this class, 0 for the others, and NaN for a gap."""
        truths = dict.fromkeys(self.classes, 0.0) | {positive: 1.0}
        return np.array([truths.get(name, np.nan) for name in self.paired_names])

    def says_the_same(self, other: "Column") -> bool:
        """As `survived` and `alive` do, in other words."""
        if len(self.counts) != len(other.counts):
            return False
        pairs = {pair for pair in zip(self.paired_names, other.paired_names, strict=True) if all(pair)}
        one_to_one = len(pairs) == len({own for own, _ in pairs}) == len({others for _, others in pairs})
        return one_to_one and (self.categorical or all(own == others for own, others in pairs))

    @cached_property
    def uniqueness(self) -> float:
        """The share of the first records that bring a new value."""
        return len(set(self.texts[:2000])) / len(self.texts[:2000])

    @cached_property
    def floats(self) -> Array:
        """NaN where there is no number."""
        return raw.numbers(raw.pack([None if value == "" else value for value in self.values]), self._decimal_comma)

    @cached_property
    def numbers(self) -> Array | None:
        """If nearly every value is a number, or a word for a gap."""
        examples = self.present[:: len(self.present) // 20 + 1]
        if not self.scalar or np.isnan(raw.numbers(raw.pack(examples), self._decimal_comma)).all():
            return None
        numbers = self.floats[np.isfinite(self.floats)]
        gaps = self.present.count("NA") + self.present.count("NaN") + self.present.count("nan")
        return numbers if len(numbers) > 0.9 * (len(self.present) - gaps) else None

    @property
    def numeric(self) -> bool:
        return self.numbers is not None

    @cached_property
    def fractional(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1).any())

    @cached_property
    def probabilities(self) -> bool:
        return self.numbers is not None and bool((np.abs(raw.within_rounding(self.numbers) - 0.5) <= 0.5).mean() > 0.99)

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it is a row's number, as an export's first column often is."""
        if self.numbers is None or self.fractional:
            return False
        nameless = self.name in ("", "index", "rownames", "row", "row_number", "rowid") or self.name.startswith(
            ("unnamed", "__index")
        )
        return nameless or (len(self.numbers) > 10 and bool((np.diff(self.numbers) == 1).mean() > 0.9))

    @cached_property
    def distribution(self) -> bool:
        """Whether it is a list or a map of probabilities that add up to about 1, or is named as one."""
        if self.scalar:
            return False
        shares = raw.numbers(list(self.example.values() if isinstance(self.example, dict) else self.example))
        adds_up = 0.5 < shares.sum() < 1.1 or self.named("probabilities probability probs proba")
        return len(shares) > 1 and bool(((shares >= 0) & (shares <= 1.001)).all() and adds_up)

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

    def descend(above: tuple[str, ...], parents: list[Any]) -> None:
        for key in _keys(parents):
            path = path_of((*above, key))
            if path is None and not (key.startswith("$") and not above):
                continue
            column = Column(path or key, follow(parents, (key,)), decimal_comma, time_format)
            if column.present:
                found.append(column)
            holds_items = column.named("relevance grades judgements")  # their keys are ids, not fields
            if isinstance(column.example, dict) and len(above) < _MAX_DEPTH and not holds_items:
                descend((*above, key), list(map(unwrap, column.values)))

    descend((), documents)
    return found


def _keys(parents: list[Any]) -> list[str]:
    sample = parents[:: max(len(parents) // _SHAPES_FROM, 1)]
    keys = [key for parent in sample if isinstance(parent, dict) for key in parent if key and isinstance(key, str)]
    # A table's column is offered under two spellings, of which the file's own comes last.
    return list({heading(key): key for key in dict.fromkeys(keys)}.values())[:_MAX_KEYS]
