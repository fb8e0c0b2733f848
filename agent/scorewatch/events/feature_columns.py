"""Raw feature values as typed columns. No value is ever refused: what is no number is text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array, Coded, constant
from scorewatch.events import values as raw
from scorewatch.events.values import Values
from scorewatch.features.codes import NUMBERS, QUOTED, TEXTS

# Not "NA" or "none", which are categories too.
_NO_VALUE = {"", "nan", "null", "n/a", "<na>", "\\n", "inf", "-inf", "infinity", "-infinity"}
_LARGEST = 1e100  # a square of more might overflow
_NOT_SCALAR = "(a list or an object)"
_PROBED_VALUES = 64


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
    usable = np.abs(numbers) < _LARGEST
    return numbers if usable.all() else np.where(usable, numbers, np.nan)


def _from_texts(values: Values, decimal_comma: bool) -> tuple[Array | None, Coded | None]:
    if values.type == pa.string() and not decimal_comma and (numbers := _all_numbers(values)) is not None:
        return _finite(numbers), None
    coded = raw.coded(values)
    numbers, texts = _read_names(coded.names, decimal_comma)
    number_column = None if np.isnan(numbers).all() else numbers.take(coded.codes)
    return number_column, Coded(coded.codes, texts) if any(texts) else None


def _all_numbers(strings: Values) -> Array | None:
    """As from CSV, where all is text. Arrow is slow to refuse a column of words, so a few values are tried first."""
    try:
        for part in strings[:_PROBED_VALUES], strings:
            numbers = pc.if_else(pc.equal(part, ""), None, part).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _read_names(names: list[str], decimal_comma: bool) -> tuple[Array, list[str]]:
    """For each distinct value its number or NaN, and its text or an empty one."""
    stripped = [name.strip() for name in names]
    numbers = raw.numbers(pa.array(stripped, pa.string()), decimal_comma)
    texts = [
        _one_spelling(name) if no_number and name.lower() not in _NO_VALUE else ""
        for name, no_number in zip(stripped, np.isnan(numbers).tolist(), strict=True)
    ]
    return _finite(numbers), texts


def _one_spelling(text: str) -> str:
    return text.lower() if text.lower() in ("true", "false") else text
