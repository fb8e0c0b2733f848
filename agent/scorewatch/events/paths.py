"""Plain paths into a record, such as `outputs[0].data`. They lead on through JSON or CSV inside a string."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec

from scorewatch.events.printed import may_be_printed, parse_printed

UNREADABLE = (ValueError, RecursionError, OverflowError)  # msgspec's and Unicode's errors are ValueErrors
Route = tuple[str | int, ...]
_STEP = re.compile(r'\[(-?\d{1,9})\]|\["([^"]+)"\]|([^.\[]+)')
UNNAMEABLE = re.compile(r'["\\\0-\x1f]')  # in a key


def heading(name: str) -> str:
    """Headers match whatever their case and padding, and a space is an underscore."""
    return "_".join(name.replace("\ufeff", "").casefold().split())


@cache
def steps(path: str) -> Route:
    return tuple(int(index) if index else quoted or name for index, quoted, name in _STEP.findall(path)) or (path,)


def is_within(path: str, outer: str) -> bool:
    return path == outer or path.startswith((f"{outer}.", f"{outer}["))


def unquoted(path: str) -> str:
    """
    >>> unquoted('a["b.c"]')
    'a.b.c'
    """
    return re.sub(r'\["([^"]+)"\]', r".\1", path)


def overlap(path: str, other: str) -> bool:
    """Whether one leads into the other, however their keys are quoted."""
    path = unquoted(path)
    other = unquoted(other)
    return is_within(path, other) or is_within(other, path)


def top_headings(paths: Iterable[str]) -> frozenset[str]:
    """The headings of the columns in which a table may have these paths."""
    return frozenset(heading(str(route[0])) for path in paths for route in routes(path))


def path_of(route: Route) -> str | None:
    """None where no path leads.

    >>> path_of(("a", 0, "b", "c.d"))
    'a[0].b["c.d"]'
    """
    first = str(route[0])
    if any(not step or UNNAMEABLE.search(step) for step in route if isinstance(step, str)):
        return None
    if first.startswith("$") and first != "$row":
        return None
    if len(route) == 1:
        return first
    parts = (f"[{s}]" if isinstance(s, int) else f'["{s}"]' if "." in s or "[" in s else f".{s}" for s in route)
    return "".join(parts).removeprefix(".")


@cache
def routes(path: str) -> list[Route]:
    """Where to look, in order. A key spelled like the whole path goes first."""
    first, *rest = steps(path)
    return [(path,), (str(first), *rest)] if rest else [(path,)]


def unwrap(value: Any) -> Any:
    """What a string holds: JSON, a list or map as a program prints it, or else one row of CSV."""
    if not isinstance(value, str | bytes):
        return value
    with suppress(*UNREADABLE, csv.Error):
        text = (value if isinstance(value, str) else value.decode()).strip()
        if text.startswith(("[", "{")):
            with suppress(ValueError):  # data frames write their lists and maps with single quotes
                return msgspec.json.decode(text if '"' in text else text.replace("'", '"'))
        if may_be_printed(text):
            return parse_printed(text)
        return [cell.strip() for cell in next(csv.reader([text], skipinitialspace=True))]
    return None


def _step(value: Any, step: str | int) -> Any:
    value = unwrap(value)
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, dict):
        return value.get(step if isinstance(step, str) else str(step))
    if isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
        return value[step]
    return None


def follow(values: list[Any], path: Route) -> list[Any]:
    for step in path:
        try:
            # Indexing a string would give a character, so positions always go the careful way.
            values = [value[step] if isinstance(step, str) else _step(value, step) for value in values]
        except (KeyError, TypeError):
            values = [_step(value, step) for value in values]
    return values


class Walk:
    """Follows many routes through the same values. What they pass through is unwrapped once."""

    def __init__(self, values: list[Any]) -> None:
        self._values = values
        self._unwrapped: dict[Route, list[Any]] = {}

    def at(self, route: Route) -> list[Any]:
        if not route:
            return self._values
        above = route[:-1]
        if above not in self._unwrapped:
            self._unwrapped[above] = list(map(unwrap, self.at(above)))
        return follow(self._unwrapped[above], route[-1:])
