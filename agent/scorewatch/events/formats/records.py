"""What a format gives, and how documents become columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from scorewatch.events.faults import Fault
from scorewatch.events.paths import Route, follow, routes
from scorewatch.events.values import Values


@dataclass
class Records:
    """One entry for every record of the chunk, the faulty ones too."""

    count: int
    columns: dict[str, Values] = field(default_factory=dict)
    documents: list[dict[str, Any]] | None = None  # in place of columns, when no paths were named
    faults: list[Fault] = field(default_factory=list)
    decimal_comma: bool = False


def column(at: Callable[[Route], list[Any] | None], path: str) -> list[Any] | None:
    """A path's values, given those `at` each of its routes. None stands for no values at all."""
    whole, nested, *_ = (*map(at, routes(path)), None)
    if whole is None or nested is None:
        return whole or nested
    if whole.count(None) == len(whole):
        return nested
    return [inner if value is None else value for value, inner in zip(whole, nested, strict=True)]


def column_of(documents: Callable[[], Iterable[dict[str, Any]]], path: str) -> list[Any]:
    return column(lambda route: follow([each.get(str(route[0])) for each in documents()], route[1:]), path) or []
