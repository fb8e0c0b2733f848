"""Typed columns from raw fields. A value that does not fit rejects its row, with a reason a user can act on."""

import re
from collections.abc import Callable
from functools import reduce
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array, Coded, Ragged, constant
from scorewatch.config.labels import is_gap, name_of
from scorewatch.config.stream import FieldSource
from scorewatch.events import values as raw
from scorewatch.events.faults import shown
from scorewatch.events.ids import are_placeholders, respelled
from scorewatch.events.mapping import Fields
from scorewatch.events.paths import unwrap
from scorewatch.events.signs import Signs, Suspicion
from scorewatch.events.values import Values

MAX_TEXT_BYTES = 1024
MAX_NAME_LENGTH = 200
MAX_LIST_LENGTH = 10_000
MAX_NUMBER = 1e30
# What a rejected label must look like to be counted by its text. Any other may be personal, or is of no class.
_UNDECIDED = "unknown|pending|missing|unlabell?ed|maybe|unsure|uncertain|undecided|inconclusive|tbd|error|invalid|-+"
_LABEL_LIKE = re.compile(rf"(?!({_UNDECIDED})$)[\w +.-]{{1,24}}", re.IGNORECASE)
_SIZE_EDGES = np.array([0, 1, 10, 100, 1e3, 1e4, 1e5, 1e6])
_SIZES = ["below 0", *(f"from {low:,.0f} to {high:,.0f}" for low, high in pairwise(_SIZE_EDGES)), "from 1,000,000"]
_BAD_ID = f"expected text of at most {MAX_TEXT_BYTES} bytes, or a number that is not rounded"


class Typed:
    """One chunk's fields. A row is rejected once, for the first fault found."""

    def __init__(self, fields: Fields, sources: dict[str, FieldSource], classes: list[str]) -> None:
        self.classes = classes
        self.values = fields.values
        self.faults = fields.faults
        self.withdrawn = fields.withdrawn
        self.size = len(self.withdrawn)
        self._decimal_comma = fields.decimal_comma
        self.sources = sources
        self._former_ids = fields.former_ids
        self._signs = Signs()
        self._groups: Coded | None = None
        self._numbers: dict[str, Array] = {}
        self._coded: dict[str, Coded] = {}
        self._absent: dict[str, Array] = {}

    def absent(self, field: str) -> Array:
        if field not in self._absent:
            values = self.values[field]
            parts = values.values() if isinstance(values, dict) else [values]
            self._absent[field] = reduce(np.logical_and, map(raw.absent, parts))
        return self._absent[field]

    def require(self, *fields: str) -> None:
        """Each row needs one of these."""
        missing = reduce(np.logical_and, map(self.absent, fields))
        paths = " or ".join(f"`{self.sources[field].path or field}`" for field in fields)
        detail = f"the record has no {paths}. If it goes by another name, map `{fields[0]}` under `fields`"
        if fields == ("ts",):
            detail += "; `$timestamp` is the time of a Kafka record"
        self.faults.add(
            missing if fields == ("id",) else missing & ~self.withdrawn, f"missing_{fields[0]}", lambda _: detail
        )

    def reject(self, field: str, bad: Array, advice: str | Callable[[Any], str]) -> None:
        """Reject rows that have this field, but in a bad form."""

        def detail(row: int) -> str:
            values = self.values[field]
            if isinstance(values, dict):
                value = {name: raw.listed(part[row : row + 1])[0] for name, part in values.items()}
            else:
                value = raw.listed(values[row : row + 1])[0]
            return f"`{field}` is {shown(value)}: {advice if isinstance(advice, str) else advice(value)}"

        if bad.any():
            self.faults.add(bad & ~self.absent(field), f"bad_{field}", detail)

    def numbers(self, values: Values) -> Array:
        return raw.numbers(values, self._decimal_comma)

    def number(self, field: str) -> Array:
        """NaN where absent."""
        if self.absent(field).all():
            return constant(np.nan, self.size)
        numbers = self.numbers(self.values[field])
        advice = "expected a number below 1e30, with no thousands separators or units"
        if self._decimal_comma:
            advice += ". This file seems to have decimal commas, so 1.234 is ambiguous"
        self.reject(field, ~(np.abs(numbers) <= MAX_NUMBER), advice)
        self._numbers[field] = numbers
        return numbers

    def hashes(self, values: Values) -> tuple[Array, Array]:
        """Hashes of ids, and which are unusable."""
        return _hashes(respelled(raw.identifiers(values)))

    def key(self, field: str) -> Array:
        keys, bad = self.hashes(self.values[field])
        self.reject(field, bad, _BAD_ID)
        return keys

    def written_key(self, field: str) -> Array:
        """Of a value that need only equal itself, as it is written."""
        keys, bad = _hashes(raw.identifiers(self.values[field]))
        self.reject(field, bad, _BAD_ID)
        return keys

    def id_columns(self) -> dict[str, Array]:
        """Version 0.1 hashed an id as it was written. Where that makes a difference, its key is the `former_key`."""
        written = raw.identifiers(self.values["id"])
        strings = respelled(written)
        keys, bad = _hashes(strings)
        self.reject("id", bad, _BAD_ID)
        self.reject("id", are_placeholders(keys, raw.sizes(strings)), "this is how a missing value is printed")
        if self._former_ids is None and strings is written:
            return {"key": keys}
        former, _ = _hashes(written if self._former_ids is None else raw.identifiers(self._former_ids))
        return {"key": keys, "former_key": np.where(former == keys, 0, former)}

    def coded(self, field: str) -> Coded:
        if field not in self._coded:
            self._coded[field] = raw.coded(self.values[field])
        return self._coded[field]

    def text(self, field: str) -> Coded:
        """Empty where absent."""
        text = self.coded(field)
        bad = np.array([not name or len(name) > MAX_NAME_LENGTH for name in text.names])
        if bad.any():
            self.reject(field, bad[text.codes], f"expected a number, or text of at most {MAX_NAME_LENGTH} characters")
        return text

    def choice(self, field: str, meaning: Callable[[str], int | None], advice: str) -> Array:
        """A small number for each text; -1 where absent."""
        if self.absent(field).all():
            return constant(np.int8(-1), self.size)
        text = self.coded(field)
        meanings = [meaning(name) if name else None for name in text.names]
        chosen: Array = np.array([-1 if number is None else number for number in meanings], np.int8).take(text.codes)
        self.reject(field, chosen < 0, advice)
        return chosen

    def nested(self, field: str) -> tuple[Ragged, Values | None, Array]:
        """A list or a map in each row: its values, its keys (None at a list's places), and which rows are lists."""
        values = self.values[field]
        if not isinstance(values, list | dict) and pa.types.is_struct(values.type):
            values = dict(zip(values.type.names, values.flatten(), strict=True))
        if isinstance(values, dict):
            rows = np.arange(self.size * len(values)).reshape(len(values), self.size).T.ravel()
            items = raw.take(raw.chain(list(values.values())), rows)
            used = (~raw.absent(items)).nonzero()[0]
            keys = pa.array(list(values), pa.string()).take(used % len(values))
            lengths = np.bincount(used // len(values), minlength=self.size)
            return Ragged.of(lengths, raw.take(items, used)), keys, np.zeros(self.size, bool)
        if not isinstance(values, list) and pa.types.is_list(values.type):
            lengths = values.value_lengths().fill_null(0).to_numpy()
            nested = Ragged.of(lengths, values.flatten())
            keys = None
            is_list = ~self.absent(field)
        elif not isinstance(values, list) and pa.types.is_map(values.type):
            offsets = values.offsets.to_numpy()
            entries = slice(offsets[0], offsets[-1])
            nested = Ragged.of(np.diff(offsets), values.items[entries])
            keys = values.keys[entries]
            is_list = np.zeros(self.size, bool)
        else:
            nested, keys, is_list = self._flatten(field, raw.listed(values))
        self.reject(field, nested.lengths > MAX_LIST_LENGTH, f"more than {MAX_LIST_LENGTH:,} entries")
        return nested, keys, is_list

    def _flatten(self, field: str, rows: list[Any]) -> tuple[Ragged, Values | None, Array]:
        kinds = set(map(type, rows))
        if len(kinds) > 1 or not kinds <= {dict, list}:
            rows = list(map(unwrap, rows))
            self.reject(field, np.array([not isinstance(row, dict | list) for row in rows]), "expected a list or a map")
            rows = [row if isinstance(row, dict | list) else {} for row in rows]
            kinds = set(map(type, rows))
        if len(kinds) > 1:
            is_list = np.array([isinstance(row, list) for row in rows])
            keys = raw.pack([key for row in rows for key in (row if isinstance(row, dict) else [None] * len(row))])
            items = [item for row in rows for item in (row.values() if isinstance(row, dict) else row)]
        else:
            is_list = np.full(len(rows), list in kinds)
            keys = None if list in kinds else raw.pack(list(chain.from_iterable(rows)))
            items = list(chain.from_iterable(rows if list in kinds else map(dict.values, rows)))
        return Ragged.of(np.fromiter(map(len, rows), np.int64, len(rows)), raw.pack(items)), keys, is_list

    def reject_entries(self, field: str, nested: Ragged, bad: Array, advice: str) -> None:
        if bad.any():
            self.reject(field, np.bincount(nested.owners, bad, self.size) > 0, advice)

    # Signs that the stream is misread as a whole

    def suspect(self, suspicion: Suspicion, supporting: int, refuted: bool) -> None:
        if refuted:
            self._signs.refuted.add(suspicion)
        elif supporting:
            self._signs.supporting[suspicion] = supporting

    def count_classes(self, codes: Array) -> None:
        """Of good rows, by the monitor's own codes."""
        counts = np.bincount(codes)
        for code in counts[1:].nonzero()[0].tolist():
            name = self.classes[code]
            self._signs.classes[name] = self._signs.classes.get(name, 0) + int(counts[code + 1])

    def group(self, groups: Coded) -> None:
        """Say which class or range each row is in, with an empty name where that is not known."""
        self._groups = groups

    def group_by_text(self, field: str) -> None:
        text = self.coded(field)
        names = [name_of(name) if _LABEL_LIKE.fullmatch(name) and not is_gap(name) else "" for name in text.names]
        self.group(Coded(text.codes, [name and f"whose `{field}` is `{name}`" for name in names]))

    def _group_by_size(self, field: str) -> None:
        """A number that was rejected for its separators or its unit still shows how large it is."""
        numbers = self._numbers[field]
        unread = (np.isnan(numbers) & ~self.absent(field)).nonzero()[0]
        if len(unread):
            texts = pc.replace_substring_regex(raw.texts(raw.take(self.values[field], unread)), r"^\s*[(−]", "-")
            numbers = numbers.copy()
            numbers[unread] = raw.numbers(
                pc.replace_substring_regex(texts, r"[^-\d]" if self._decimal_comma else r"[^-\d.]", "")
            )
        names = [f"with `{field}` {size}" for size in _SIZES]
        self.group(
            Coded(np.where(np.isfinite(numbers), _SIZE_EDGES.searchsorted(numbers, "right"), len(names)), [*names, ""])
        )

    def signs(self, main_field: str) -> Signs:
        """Call once every row has been judged. Unless a task has grouped the rows, this field's size does."""
        if self._groups is None and main_field in self._numbers:
            self._group_by_size(main_field)
        if self._groups is not None:
            good = self.faults.good
            for counts, rows in (self._signs.kept, good), (self._signs.rejected, ~good & ~self.faults.ignored):
                found = np.bincount(self._groups.codes if rows.all() else self._groups.codes[rows])
                for code in found.nonzero()[0].tolist():
                    if name := self._groups.names[code]:
                        counts[name] = counts.get(name, 0) + int(found[code])
        return self._signs


def _hashes(strings: Any) -> tuple[Array, Array]:
    lengths = raw.sizes(strings)
    if lengths.max(initial=0) > MAX_TEXT_BYTES:
        strings = pc.if_else(lengths > MAX_TEXT_BYTES, "", strings)
    return raw.hashes(strings), (lengths == 0) | (lengths > MAX_TEXT_BYTES)
