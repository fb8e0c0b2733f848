"""Decoders that take from a JSON record only what some paths lead to, and skip the rest unread."""

from collections.abc import Callable, Collection
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple, cast

import msgspec

from scorewatch.events.feature_paths import FeaturePaths, Kind
from scorewatch.events.paths import UNNAMEABLE, Route, Walk, routes

_NO_OBJECT = str | list[Any] | int | float | bool | None
_EMPTY = Literal[""] | tuple[()] | None
_FEW_FIELDS = 32  # up to so many, spare fields cost more than they save
_MOST_SPARE_FIELDS = 5000


_Getter = Callable[[list[Any]], list[Any]]


@cache
def _getter(number: int) -> _Getter:
    """Of one field of each struct. Python reads an attribute that the code names twice as fast as `attrgetter` does."""
    return cast(_Getter, eval(f"lambda structs: [struct.f{number:d} for struct in structs]"))


class _Slot(NamedTuple):
    """One key of a struct. The names are numbered, as keys may be any text."""

    name: str
    inner: "dict[str, _Slot] | None"  # where paths only pass through it


class Shape:
    """`decoder` takes any record. `expecting` is quicker, but refuses a record that has something new to learn from.

    That is a value under a key that has never had one, or a key in which a wildcard may find a feature.
    """

    def __init__(self, paths: Collection[str], features: FeaturePaths | None = None, example: Any = None) -> None:
        """Records that have their keys in the order of the `example` are the quickest to decode."""
        self._getters: dict[Route, _Getter] = {}
        self._met = features.met if features and features.searching else {}
        self._slots = self._slots_for([route for path in paths for route in routes(path)], ())
        self._fields = _fields(self._slots, example)
        struct = _struct(self._fields)
        self.decoder = msgspec.json.Decoder(struct)
        self.tolerant = msgspec.json.Decoder(struct, float_hook=float)  # to which 1e999 is infinite
        self.empty = struct()
        self.unseen = frozenset(self._slots)
        self._expect()

    def _slots_for(self, below: list[Route], above: Route) -> dict[str, _Slot]:
        rests: dict[str, list[Route]] = {}
        for route in filter(_fits, below):
            rests.setdefault(str(route[0]), []).append(route[1:])
        slots = {}
        for number, (key, further) in enumerate(rests.items()):
            self._getters[*above, key] = _getter(number)
            inner = self._slots_for(further, (*above, key)) if all(map(_fits, further)) else None
            slots[key] = _Slot(f"f{number}", inner)
        return slots

    def _expect(self) -> None:
        fields = self._searching_fields(self._slots, ()) if self._met else self._fields
        absent = {key: (self._slots[key].name, None, None) for key in self.unseen if key not in self._met.get((), ())}
        self.expecting = msgspec.json.Decoder(_struct(fields | absent, closed=bool(self._met)))

    def _searching_fields(self, slots: dict[str, _Slot], above: Route) -> dict[str, tuple[str, Any, Any]]:
        """For an object that wildcards look into: every key that it has had, with the kind of value that it had."""
        usual = _fields(slots)
        fields = {}
        for number, (key, kind) in enumerate(self._met[above].items()):
            if not isinstance(key, str) or UNNAMEABLE.search(key):
                continue
            name, annotation, default = usual.get(key, (f"other{number}", msgspec.Raw, None))
            inner = slots[key].inner if key in slots else {}
            if kind is Kind.OBJECT and inner is not None:
                annotation = _struct(self._searching_fields(inner, (*above, key)), closed=True) | _NO_OBJECT
            elif kind is not Kind.SETTLED:
                annotation = _EMPTY if kind is Kind.EMPTY else None
            fields[key] = name, annotation, default
        return fields | {key: (name, None, default) for key, (name, _, default) in usual.items() if key not in fields}

    def learn(self, records: list[Any]) -> None:
        """Call with all that `decoder` has given."""
        seen = self.unseen.intersection(self._met.get((), ()))
        for key in self.unseen - seen:
            default = self._fields[key][2]
            if any(value is not default for value in self._getters[key,](records)):
                seen |= {key}
        if seen:
            self.unseen -= seen
            self._expect()

    def piece(self, records: list[Any]) -> "Piece":
        return Piece(records, self._getters, self.unseen)


class Piece:
    """Some decoded records, and the objects inside them that have been taken out so far."""

    def __init__(self, records: list[Any], getters: dict[Route, _Getter], unseen: frozenset[str]) -> None:
        self._getters = getters
        self._unseen = unseen
        self._objects: dict[Route, list[Any]] = {(): records}
        self._walks: dict[Route, Walk] = {}

    def at(self, route: Route) -> list[Any] | None:
        """None where no record can have a value."""
        if route[0] in self._unseen or route[:1] not in self._getters:
            return None
        known = next(route[:end] for end in range(len(route), 0, -1) if route[:end] in self._getters)
        try:
            return self._below(known, route)
        except AttributeError:  # something else stands where an object should, such as a string that holds one
            return self._below(route[:1], route)

    def _below(self, slot: Route, route: Route) -> list[Any]:
        if slot == route:
            return self._in_slot(slot)
        if slot not in self._walks:
            self._walks[slot] = Walk(self._in_slot(slot))
        return self._walks[slot].at(route[len(slot) :])

    def _in_slot(self, slot: Route) -> list[Any]:
        above = slot[:-1]
        if above not in self._objects:
            self._objects[above] = self._in_slot(above)
        return self._getters[slot](self._objects[above])


def _fits(route: Route) -> bool:
    return bool(route) and isinstance(route[0], str) and not UNNAMEABLE.search(route[0])


def _fields(slots: dict[str, _Slot], example: Any = None) -> dict[str, tuple[str, Any, Any]]:
    """For each key a name, a type and a default.

    A struct finds a key at once only if it is the next of its own, and otherwise searches them all. So the fields
    follow the example's order, and a wide struct has spare ones for the keys that no path leads to.
    """
    example = example if isinstance(example, dict) else {}
    fields: dict[str, tuple[str, Any, Any]] = {}
    for number, key in enumerate(islice(example, _MOST_SPARE_FIELDS)):
        if key in slots or (len(slots) > _FEW_FIELDS and _fits((key,))):
            fields[key] = f"spare{number}", msgspec.Raw, None
    for key, (name, inner) in slots.items():
        if inner is None:
            fields[key] = name, Any, None
        else:
            struct = _struct(_fields(inner, example.get(key)))
            fields[key] = name, struct | _NO_OBJECT, struct()
    return fields


def _struct(fields: dict[str, tuple[str, Any, Any]], closed: bool = False) -> Any:
    names = {field[0]: key for key, field in fields.items()}
    return msgspec.defstruct(
        "Record", list(fields.values()), rename=names, gc=False, frozen=True, forbid_unknown_fields=closed
    )
