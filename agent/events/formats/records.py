"""What a format gives, and how documents become columns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from agent.events.faults import Fault
from agent.events.paths import follow, steps
from agent.events.values import Values, pack


@dataclass
class Records:
    """One entry for every record of the chunk, the faulty ones too."""

    count: int
    columns: dict[str, Values] = field(default_factory=dict)
    documents: list[dict[str, Any]] | None = None  # in place of columns, when no paths were named
    faults: list[Fault] = field(default_factory=list)
    decimal_comma: bool = False


def column(under: Callable[[str], list[Any]], path: str) -> list[Any]:
    """A path's values, given those `under` a top-level key. A key spelled like the whole path goes first."""
    whole, (first, *rest) = under(path), steps(path)
    if not rest:
        return whole
    nested = follow(under(str(first)), tuple(rest))
    if whole.count(None) == len(whole):
        return nested
    return [inner if value is None else value for value, inner in zip(whole, nested, strict=True)]


def columns_of(documents: list[dict[str, Any]], paths: Collection[str]) -> dict[str, Values]:
    return {path: pack(column(lambda key: [each.get(key) for each in documents], path)) for path in paths}
