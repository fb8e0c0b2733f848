"""Which paths of a record are watched as features: those that are named, and those that wildcards find."""

import re
from collections.abc import Collection, Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from scorewatch.config.monitor import MAX_FEATURES
from scorewatch.events.paths import Route, heading, is_within, overlap, path_of, top_headings, unquoted, unwrap

_MAX_KEYS = 10 * MAX_FEATURES  # a map whose keys are ids would otherwise be remembered without end
_MAX_DEPTH = 16


class Kind(Enum):
    """What a key that wildcards reach has held so far."""

    EMPTY = auto()  # nothing, so it may yet become any of the others
    SETTLED = auto()  # a feature, or what never will be one
    OBJECT = auto()  # more keys, among which wildcards look
    PACKED = auto()  # the same, but in a list or inside a string


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    choices = (".*".join(map(re.escape, re.split(r"\*+", pattern))) for pattern in patterns)
    return re.compile("|".join(choices) or "(?!)", re.DOTALL)


@lru_cache(64)
def asked_for(paths: tuple[str, ...], patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the paths found earlier that these patterns name or match."""
    wildcards = _any_of(heading(pattern) for pattern in patterns if "*" in pattern)
    return tuple(path for path in paths if path in patterns or wildcards.fullmatch(heading(unquoted(path))))


def opened(value: Any) -> Any:
    """The JSON inside a string, or else the value as it is."""
    if isinstance(value, str) and value.startswith(("{", "[")) and (inner := unwrap(value)) is not None:
        return inner
    return value


class FeaturePaths:
    """`paths` only grows: the named ones first, then each that a wildcard matches, in the order of their first values.

    A `*` stands for any text, dots included. It enters a list only where it is written so, as in `inputs[*]`.
    Like a table's headers, paths match whatever their case.
    """

    def __init__(self, patterns: Collection[str], reserved: Collection[str]) -> None:
        """No wildcard matches a `reserved` path, or one inside it."""
        self.named = [pattern for pattern in dict.fromkeys(patterns) if "*" not in pattern]
        self.paths = list(self.named)
        self.met: dict[Route, dict[str | int, Kind]] = {}  # for each object that wildcards look into, its keys
        self.revision = 0  # rises whenever `met` changes
        wildcards = [heading(pattern) for pattern in patterns if "*" in pattern]
        self._wildcards = _any_of(wildcards)
        self._lists = _any_of(each[: bracket.start()] for each in wildcards for bracket in re.finditer(r"\[", each))
        self._starts = [pattern.partition("*")[0] for pattern in wildcards]
        self._reserved = [heading(path) for path in reserved]
        self._known = set(map(heading, self.named))
        self._settled: dict[Route, set[str | int]] = {}
        self._key_count = 0

    @property
    def searching(self) -> bool:
        """Whether further paths may be found."""
        return bool(self._starts) and len(self.paths) < MAX_FEATURES and self._key_count < _MAX_KEYS

    def may_find(self, route: Route) -> bool:
        """Whether a value here could add a path."""
        if not self.searching or route[-1] in self._settled.get(route[:-1], ()):
            return False
        path = self._spelling(route)
        return path is not None and bool(self._wildcards.fullmatch(path) or self._enters(path) or self._is_list(path))

    def may_need(self, route: Route, is_list: bool) -> bool:
        """Whether a table's column holds a feature, or ever may."""
        path = heading(".".join(map(str, route)))
        if self._is_list(path) or any(overlap(path, heading(named)) for named in self.named):
            return True
        return not is_list and bool(self._wildcards.fullmatch(path) or self._enters(path))

    def columns_among(self, names: Iterable[str]) -> set[str]:
        """Those of a table's columns that hold features, or may."""
        headings = top_headings(self.paths)
        return {name for name in names if heading(name) in headings or self.may_find((name,))}

    def survey(self, objects: Iterable[Any], above: Route = ()) -> None:
        """Look for new paths in the objects, or lists, that records have at a route."""
        settled = self._settled.setdefault(above, set())
        self.met.setdefault(above, {})
        for each in objects:
            if not self.searching:
                return
            if isinstance(each, dict) and each.keys() <= settled:
                continue
            for key, value in each.items() if isinstance(each, dict) else enumerate(each):
                if key not in settled and self.searching:
                    self._meet(above, key, value)

    def _meet(self, above: Route, key: str | int, value: Any) -> None:
        before = self.met[above].get(key)
        kind = self._kind((*above, key), value, before)
        if kind is not before:
            self.met[above][key] = kind
            self.revision += 1
        if before is None:
            self._key_count += 1
        if kind is Kind.SETTLED:
            self._settled[above].add(key)

    def _kind(self, route: Route, value: Any, before: Kind | None) -> Kind:
        path = self._spelling(route)
        if path is None:
            return Kind.SETTLED
        inner = opened(value)
        if (isinstance(inner, dict) and self._enters(path)) or (isinstance(inner, list) and self._is_list(path)):
            self.survey([inner], route)
            return Kind.OBJECT if isinstance(value, dict) and before is not Kind.PACKED else Kind.PACKED
        if before in (Kind.OBJECT, Kind.PACKED):
            return before
        if value is None or value in ("", []):
            return Kind.EMPTY
        if not isinstance(inner, dict | list) and self._wildcards.fullmatch(path):
            self._add(route, path)
        elif self._is_list(path):
            return Kind.PACKED
        elif self._enters(path) and not isinstance(inner, list):  # a word such as "unknown" in place of an object
            self.survey([], route)
            return Kind.OBJECT
        return Kind.SETTLED

    def _spelling(self, route: Route) -> str | None:
        """As wildcards see it. None for a route that is reserved, or that no path can name."""
        if len(route) > _MAX_DEPTH or path_of(route) is None:
            return None
        path = heading("".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in route)[1:])
        return None if any(is_within(path, reserved) for reserved in self._reserved) else path

    def _enters(self, path: str) -> bool:
        return any(start.startswith(f"{path}.") or f"{path}.".startswith(start) for start in self._starts)

    def _is_list(self, path: str) -> bool:
        return bool(self._lists.fullmatch(path))

    def _add(self, route: Route, spelling: str) -> None:
        path = path_of(route)
        holds_reserved = any(is_within(reserved, spelling) for reserved in self._reserved)  # such as a row of CSV
        if path and spelling not in self._known and not holds_reserved:
            self._known.add(spelling)
            self.paths.append(path)
