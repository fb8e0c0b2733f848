"""What a format gives, and how documents become columns."""

from collections.abc import Collection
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


def column(whole: list[Any], nested: list[Any], path: str) -> Values:
    """A path's values. A key that is spelled like the whole path, dots and all, goes before a nested one."""
    if len(steps(path)) > 1 and whole.count(None) == len(whole):
        return pack(follow(nested, steps(path)[1:]))
    if len(steps(path)) > 1:
        return pack([b if a is None else a for a, b in zip(whole, follow(nested, steps(path)[1:]), strict=True)])
    return pack(whole)


def columns_of(documents: list[dict[str, Any]], paths: Collection[str]) -> dict[str, Values]:
    def values(key: str) -> list[Any]:
        return [document.get(key) for document in documents]

    return {
        path: column(values(path), values(str(steps(path)[0])) if len(steps(path)) > 1 else [], path) for path in paths
    }
