"""Raw columns, and their conversion to text and numbers.

A raw column is an Arrow array where its values are alike, and a list otherwise. Both give the same results.
"""

import functools
import math
import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array, Coded
from scorewatch.config.labels import WHOLE_NUMBER

Values = Any
_ARROW_TYPES = {bool: pa.bool_(), str: pa.string()}
_WHOLE_NUMBERS = list[int | None]
_NUMBERS = list[float | None]
_ARROW_REFUSALS = (pa.ArrowException, OverflowError, UnicodeError)
_LARGEST_WHOLE_FLOAT = 2**53
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_WRAPPED_NUMBER = re.compile(r"(?:np\.\w++|tensor)\(([^,()]++)\)|\[([^][]++)\]")  # as numpy and PyTorch print one
_ROUNDING_ERROR = 1e-3  # of a probability, in 16 bits


def pack(values: list[Any]) -> Values:
    kind = next((type(value) for value in values if value is not None), None)
    if kind is None:
        return pa.nulls(len(values))
    try:
        if kind in (list, dict):
            return _pack_nested(values)
        if kind in (int, float):
            return _pack_numbers(values, kind)
        return pa.array(values, _ARROW_TYPES[kind])
    except (KeyError, msgspec.ValidationError, *_ARROW_REFUSALS):
        return values


def _pack_numbers(values: list[Any], first_kind: type) -> Values:
    """Arrow would read true as a number, so msgspec checks them first."""
    if first_kind is int:
        with suppress(msgspec.ValidationError):
            return pa.array(msgspec.convert(values, _WHOLE_NUMBERS), pa.int64())
    floats = pa.array(msgspec.convert(values, _NUMBERS), pa.float64())
    are_large = (np.abs(floats.to_numpy(zero_copy_only=False)) >= _LARGEST_WHOLE_FLOAT).any()
    return values if are_large and int in map(type, values) else floats


def _pack_nested(rows: list[Any]) -> Values:
    """Lists of text and maps to numbers, as items and probabilities are, while their objects are still in the cache."""
    if len(set(map(type, rows))) > 1:
        return rows
    offsets = np.zeros(len(rows) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, rows), np.int32, len(rows)), out=offsets[1:])
    texts = pa.array(functools.reduce(operator.iadd, rows, []), pa.string())
    if isinstance(rows[0], list):
        return pa.ListArray.from_arrays(offsets, texts)
    items = pack(functools.reduce(operator.iadd, map(dict.values, rows), []))
    return (
        rows
        if isinstance(items, list) or not pa.types.is_primitive(items.type)
        else pa.MapArray.from_arrays(offsets, texts, items)
    )


def listed(values: Values) -> list[Any]:
    if isinstance(values, list):
        return values
    try:
        return list(values.to_pylist(maps_as_pydicts="lossy"))
    except (ValueError, OverflowError):  # such as a date that Python cannot hold, which must not spoil the others
        return [{}] if len(values) == 1 else [listed(values[row : row + 1])[0] for row in range(len(values))]


def chain(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    types = {list if isinstance(part, list) else part.type for part in parts} - {pa.null()}
    if len(types) > 1 or list in types:
        return [value for part in parts for value in listed(part)]
    kind = types.pop() if types else pa.null()
    return pa.concat_arrays([part if part.type == kind else part.cast(kind) for part in parts] or [pa.nulls(0)])


def take(values: Values, rows: Array) -> Values:
    return [values[row] for row in rows.tolist()] if isinstance(values, list) else values.take(rows)


def absent(values: Values) -> Array:
    """Null and empty text both mean that there is no value."""
    if isinstance(values, list):
        return np.array([value is None or value in ("", b"") for value in values], bool)
    if values.type == pa.string():
        return np.asarray(sizes(values) == 0)
    if values.null_count in (0, len(values)):
        return np.full(len(values), values.null_count > 0)
    return _mask(values.is_null())


def _mask(flags: Any) -> Array:
    mask: Array = flags.to_numpy(zero_copy_only=False)
    return mask


def _offsets(strings: Any) -> Array:
    return np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)


def sizes(strings: Any) -> Array:
    """In bytes."""
    offsets = _offsets(strings)
    return np.asarray(offsets[1:] - offsets[:-1])


def text_of(value: Any) -> str | None:
    """42, 42.0 and "42" are one text, and true is 1. None for what has no faithful text."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        if not math.isfinite(value) or abs(value) >= _LARGEST_WHOLE_FLOAT:
            return None
        return str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, int):
        return str(int(value)) if value.bit_length() < 4096 else None
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return None
    return None if value is None or isinstance(value, dict | list | tuple) else str(value)


def texts(values: Values) -> Any:
    """An Arrow array of strings, null where there is no text."""
    if not isinstance(values, list):
        if values.type == pa.string():
            return values
        if pa.types.is_integer(values.type) or pa.types.is_null(values.type):
            return values.cast(pa.string())
    return pa.array([text_of(value) for value in listed(values)], pa.string())


def identifiers(values: Values) -> Any:
    """Texts in which "42.0" is 42 too, as exports write whole numbers once their column has a gap."""
    strings = texts(values)
    if b"." in bytes(strings.buffers()[2] or b""):
        return pc.replace_substring_regex(strings, WHOLE_NUMBER, r"\1")
    return strings


def coded(values: Values) -> Coded:
    """Text as codes, with true and false in words. Where there is no text, the name is empty."""
    if isinstance(values, list) or pa.types.is_nested(values.type):
        values = pa.array(map(_words, listed(values)), pa.string())
    if values.null_count == len(values):
        return Coded(np.zeros(len(values), np.int32), [""])
    encoded = values.dictionary_encode(null_encoding="encode")
    return Coded(encoded.indices.to_numpy(), [_words(value) or "" for value in listed(encoded.dictionary)])


def _words(value: Any) -> str | None:
    return str(value).lower() if isinstance(value, bool) else text_of(value)


def numbers(values: Values, decimal_comma: bool = False) -> Array:
    """Floats, NaN where there is no number."""
    if not isinstance(values, list) and not pa.types.is_temporal(values.type):
        if decimal_comma and values.type == pa.string():
            # Beside decimal commas a point may group thousands, so such a value is read only if a comma settles it.
            values = pc.replace_substring_regex(values, r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$", "ambiguous")
            grouped = pc.match_substring_regex(values, r"^\s*[-+]?\d{1,3}(\.\d{3})+(,\d*)?\s*$")
            grouped = pc.and_(grouped, pc.invert(pc.match_substring_regex(values, r"^\s*[-+]?0\.")))
            values = pc.replace_substring(pc.if_else(grouped, pc.replace_substring(values, ".", ""), values), ",", ".")
        try:
            floats: Array = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return floats
        except _ARROW_REFUSALS:
            pass
    return np.array([_number_of(value) for value in listed(values)], np.float64)


def _number_of(value: Any) -> float:
    if isinstance(value, str | bytes):
        text = (text_of(value) or "").strip().replace("−", "-")
        if wrapped := _WRAPPED_NUMBER.fullmatch(text):
            text = (wrapped[1] or wrapped[2]).strip()
        if _NUMBER.fullmatch(text.removesuffix("%").rstrip()):
            return _float(text[:-1].rstrip() + "e-2" if text.endswith("%") else text)
    return _float(value) if isinstance(value, int | float | Decimal) else math.nan


def within_rounding(probabilities: Array) -> Array:
    """With those that are a rounding error below 0 or above 1 put at that bound."""
    if not ((probabilities < 0) | (probabilities > 1)).any():
        return probabilities
    bounded = probabilities.clip(0, 1)
    return np.where(np.abs(probabilities - bounded) <= _ROUNDING_ERROR, bounded, probabilities)


def widened(single: float) -> float:
    """A 32-bit float by its shortest spelling, so that a score of 0.7 meets a threshold of 0.7."""
    return float(str(np.float32(single)))


def _float(value: Any) -> float:
    try:
        return float(value)
    except (OverflowError, ValueError):
        return math.nan


def hashes(strings: Any) -> Array:
    """A 64-bit hash of each string, the same on every machine. It is part of the stored state's format.

    Hashing the whole column word by word takes a third of the time of calling a hash library for each string.
    """
    offsets = _offsets(strings)
    lengths = sizes(strings)
    data = np.empty(offsets[-1] - offsets[0] + 8, np.uint8)  # what lies past a string is shifted out
    data[:-8] = np.frombuffer(strings.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    state = (lengths.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    shortest = int(lengths.min(initial=1 << 30))
    longest = int(lengths.max(initial=0))
    words = np.ndarray(len(data) - 7, "<u8", data, strides=1)
    rows: Any = slice(None)
    starts = (offsets[:-1] - offsets[0]).astype(np.intp)
    for place in range(0, longest, 8):
        if place >= shortest:
            rows = (lengths > place).nonzero()[0] if isinstance(rows, slice) else rows[lengths[rows] > place]
        word = words[place::longest][: len(lengths)] if shortest == longest else words[starts[rows] + place]
        if place + 8 > shortest:
            word = word << (8 * np.maximum(place + 8 - lengths[rows], 0)).astype(np.uint64)
        state[rows] = mix(state[rows] ^ word)
    return state


def mix(state: Array) -> Array:
    """The SplitMix64 finaliser, in place: every bit of the input moves every bit of the result."""
    state ^= state >> np.uint64(30)
    state *= np.uint64(0xBF58476D1CE4E5B9)
    state ^= state >> np.uint64(27)
    state *= np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return state
