"""What each path of some sample records seems to hold."""

import re
from collections import Counter
from datetime import UTC
from functools import cached_property
from typing import Any

import numpy as np

from agent.columns import Array
from agent.events import values as raw
from agent.events.paths import follow, unwrap
from agent.events.times import DAY_AND_MONTH, instants
from agent.time import DAY, parse_instant, wall_clock

_SHAPES_FROM = 200  # records
_MAX_DEPTH = 4
_EARLIEST = parse_instant("1995-01-01")


class Column:
    def __init__(self, path: str, values: list[Any], decimal_comma: bool, time_format: str | None) -> None:
        self.path, self.values, self._decimal_comma, self._time_format = path, values, decimal_comma, time_format
        self.present = [value for value in values if value is not None and value != ""]
        first = self.present[0] if self.present else None
        self.example = unwrap(first) if isinstance(first, str) and first.startswith(("[", "{")) else first
        self.words = set(re.split(r"[^a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path).lower()))

    def named(self, words: str) -> int:
        """How well the path fits a list of words, of which the first fits best."""
        hints = words.split()
        last = self.path.rpartition(".")[2].lower().replace(" ", "_")
        return max(
            (len(hints) - n + 100 * (hint == last) for n, hint in enumerate(hints) if hint in self.words | {last}),
            default=0,
        )

    @property
    def scalar(self) -> bool:
        return not isinstance(self.example, dict | list)

    @cached_property
    def texts(self) -> list[str | None]:
        return list(raw.identifiers(raw.pack(self.values)).to_pylist())

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(raw.name_of(text) for text in self.texts if text)

    @cached_property
    def numbers(self) -> Array | None:
        """If nearly every value is a number."""
        if not self.scalar or np.isnan(raw.numbers(raw.pack(self.present[:20]), self._decimal_comma)).all():
            return None
        numbers = raw.numbers(raw.pack(self.present), self._decimal_comma)
        return numbers[~np.isnan(numbers)] if np.isnan(numbers).mean() < 0.1 else None

    @property
    def probabilities(self) -> bool:
        return self.numbers is not None and bool(((self.numbers >= 0) & (self.numbers <= 1)).mean() > 0.99)

    @cached_property
    def time_formats(self) -> list[str | None]:
        """The formats under which the values are times. None stands for those that need no format."""
        sample, patterns = self.present[:: max(len(self.present) // 300, 1)], list[str | None]((None,))
        if isinstance(self.example, str) and (found := DAY_AND_MONTH.match(self.example)):
            mark = re.sub(r"[\d\s]", "", found[0])[0]
            dates = [mark.join((*order, year)) for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")]
            patterns = [d + t for d in dates for t in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")]
        if self._time_format and instants(sample[:1], self._time_format, UTC).max(initial=0) > 0:
            patterns = [self._time_format]
        latest = wall_clock() + DAY
        fits = ((p, instants(raw.pack(sample), p, UTC)) for p in patterns if self.scalar and sample)
        return [
            p for p, times in fits if ((times > _EARLIEST) & (times < latest)).mean() > (0.9 if p is None else 0.999)
        ]

    def times(self) -> Array:
        return instants(raw.pack(self.values), self.time_formats[0], UTC)


def columns(documents: list[dict[str, Any]], decimal_comma: bool, time_format: str | None) -> list[Column]:
    found: list[Column] = []

    def descend(prefix: str, parents: list[Any], depth: int) -> None:
        sample = parents[:: max(len(parents) // _SHAPES_FROM, 1)]
        keys = list(dict.fromkeys(key for parent in sample if isinstance(parent, dict) for key in parent))
        # A CSV header is offered under two spellings, of which the file's own comes last.
        for key in {"_".join(str(key).casefold().split()): key for key in keys}.values() if len(keys) <= 400 else ():
            column = Column(f"{prefix}{key}", follow(parents, (key,)), decimal_comma, time_format)
            if column.present and key:
                found.append(column)
                numeric = isinstance(column.example, dict) and all(
                    isinstance(v, int | float) for v in column.example.values()
                )
                if (
                    isinstance(column.example, dict)
                    and depth < _MAX_DEPTH
                    and not (numeric and column.named("relevance grades judgements"))
                ):
                    descend(f"{prefix}{key}.", list(map(unwrap, column.values)), depth + 1)

    descend("", documents, 0)
    return found
