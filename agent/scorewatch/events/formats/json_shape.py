"""Decoders that take from a JSON record only what some paths lead to, and skip the rest unread."""

import re
from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any

import msgspec

from scorewatch.events.paths import Route, follow, routes

_NO_STRUCT_KEY = re.compile(r'["\\\0-\x1f]')
_NO_OBJECT = str | list[Any] | int | float | bool | None


class Shape:
    """`decoder` takes any record. `expecting` is quicker, but refuses a value under a key that has never had one."""

    def __init__(self, paths: Collection[str]) -> None:
        self._routes = [route for path in paths for route in routes(path)]
        self._getters: dict[Route, Callable[[Any], Any]] = {}
        self._fields = self._fields_under((), "")
        struct = _struct(self._fields)
        self.decoder = msgspec.json.Decoder(struct)
        self.empty = struct()
        self.unseen = frozenset(self._fields)
        self._expect()

    def _fields_under(self, above: Route, prefix: str) -> dict[str, tuple[str, Any, Any]]:
        """For each key a name, a type and a default. The names are numbered, as keys may be any text."""
        below = [route[len(above) :] for route in self._routes if route[: len(above)] == above]
        fields = {}
        for number, key in enumerate(dict.fromkeys(route[0] for route in below if _fits(route))):
            name = f"f{number}"
            route = (*above, key)
            self._getters[route] = attrgetter(prefix + name)
            fields[str(key)] = name, Any, None
            if all(_fits(rest[1:]) for rest in below if rest[0] == key):
                inner = _struct(self._fields_under(route, f"{prefix}{name}."))
                fields[str(key)] = name, inner | _NO_OBJECT, inner()
        return fields

    def _expect(self) -> None:
        absent = {key: (self._fields[key][0], None, None) for key in self.unseen}
        self.expecting = msgspec.json.Decoder(_struct(self._fields | absent))

    def learn(self, records: list[Any]) -> None:
        """Call with all that `decoder` has given."""
        seen = set()
        for key in self.unseen:
            default = self._fields[key][2]
            if any(value is not default for value in self._column(records, (key,))):
                seen.add(key)
        if seen:
            self.unseen -= seen
            self._expect()

    def values(self, records: list[Any], route: Route) -> list[Any] | None:
        """None where no record can have one."""
        if route[0] in self.unseen or route[:1] not in self._getters:
            return None
        known = next(route[:end] for end in range(len(route), 0, -1) if route[:end] in self._getters)
        try:
            return follow(self._column(records, known), route[len(known) :])
        except AttributeError:  # something else stands where an object should, such as a string that holds one
            return follow(self._column(records, route[:1]), route[1:])

    def _column(self, records: list[Any], route: Route) -> list[Any]:
        return list(map(self._getters[route], records))


def _fits(route: Route) -> bool:
    return bool(route) and isinstance(route[0], str) and not _NO_STRUCT_KEY.search(route[0])


def _struct(fields: dict[str, tuple[str, Any, Any]]) -> Any:
    names = {field[0]: key for key, field in fields.items()}
    return msgspec.defstruct("Record", list(fields.values()), rename=names, gc=False, frozen=True)
