"""Raw feature values as typed columns. No value is ever refused: what is no number is text."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array, Coded, constant
from scorewatch.events import values as raw
from scorewatch.events.values import Values
from scorewatch.features.codes import LARGEST_NUMBER, NUMBERS, QUOTED, TEXTS

# Not "NA" or "none", which are categories too.
_NO_VALUE = {"", "nan", "null", "n/a", "<na>", "\\n", "inf", "-inf", "infinity", "-infinity"}
_NOT_SCALAR = "(a list or an object)"
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d{1,2})?$"
_PROBED_VALUES = 64  # to tell a column of words, which Arrow is slow to refuse as numbers


def feature_columns(features: Mapping[str, Values], decimal_comma: bool) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, values in features.items():
        numbers, texts, quoted = _typed(values, decimal_comma)
        found = {NUMBERS: numbers, TEXTS: texts, QUOTED: quoted}
        columns |= {prefix + name: column for prefix, column in found.items() if column is not None}
    return columns


def _typed(values: Values, decimal_comma: bool) -> tuple[Array | None, Coded | None, Array | None]:
    if isinstance(values, list) or pa.types.is_nested(values.type):
        values = raw.listed(values)
        quoted = np.array([isinstance(value, str) for value in values], np.uint8)
        return *_from_texts(pa.array(map(_spelled, values), pa.string()), decimal_comma), quoted
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return _finite(raw.numbers(values)), None, None
    return *_from_texts(values, decimal_comma), constant(np.uint8(1), len(values))


def _spelled(value: Any) -> str | None:
    if isinstance(value, dict | list | tuple):
        return _NOT_SCALAR
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value) if isinstance(value, float) else raw.text_of(value)


def _finite(numbers: Array) -> Array:
    """NaN and infinity are what a missing value becomes in arithmetic."""
    usable = np.abs(numbers) < LARGEST_NUMBER
    return numbers if usable.all() else np.where(usable, numbers, np.nan)


def _from_texts(values: Values, decimal_comma: bool) -> tuple[Array | None, Coded | None]:
    """Arrow reads the plain numbers, of which CSV is full. Only the other distinct values are read one by one."""
    plain = None
    if values.type == pa.string() and not decimal_comma and pc.any(_is_plain(values[:_PROBED_VALUES])).as_py():
        with suppress(pa.ArrowInvalid):
            return _finite(_cast(values, pc.not_equal(values, ""))), None
        is_plain = _is_plain(values)
        plain = _cast(values, is_plain)
        values = pc.if_else(is_plain, None, values)
    coded = raw.coded(values)
    by_name, texts = _read_names(coded.names, decimal_comma)
    numbers = plain
    if not np.isnan(by_name).all():
        others = by_name.take(coded.codes)
        numbers = others if plain is None else np.fmax(plain, others)  # at most one of the two is not NaN
    return None if numbers is None else _finite(numbers), Coded(coded.codes, texts) if any(texts) else None


def _is_plain(strings: Values) -> Values:
    return pc.match_substring_regex(strings, _PLAIN_NUMBER)


def _cast(strings: Values, chosen: Values) -> Array:
    """NaN for those that are not chosen."""
    return np.asarray(pc.if_else(chosen, strings, None).cast(pa.float64()).to_numpy(zero_copy_only=False))


def _read_names(names: list[str], decimal_comma: bool) -> tuple[Array, list[str]]:
    """For each distinct value its number or NaN, and its text or an empty one."""
    stripped = [name.strip() for name in names]
    numbers = raw.numbers(pa.array(stripped, pa.string()), decimal_comma)
    texts = [
        _one_spelling(name) if no_number and name.lower() not in _NO_VALUE else ""
        for name, no_number in zip(stripped, np.isnan(numbers).tolist(), strict=True)
    ]
    return numbers, texts


def _one_spelling(text: str) -> str:
    return text.lower() if text.lower() in ("true", "false") else text
