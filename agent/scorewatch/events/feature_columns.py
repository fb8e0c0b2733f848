"""Raw feature values as typed columns. No value is ever refused: what is no number is text."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array, Coded, constant
from scorewatch.events import values as raw
from scorewatch.events.values import Values
from scorewatch.features.codes import NUMBERS, QUOTED, TEXTS

_NO_VALUE = {"", "nan", "null", "n/a", "<na>", "\\n"}  # not "NA" or "none", which are categories too
_LARGEST = 1e100  # a square of more might overflow
_NOT_SCALAR = "(a list or an object)"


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
    return (
        numbers if np.abs(numbers).max(initial=0) < _LARGEST else np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)
    )


def _from_texts(values: Values, decimal_comma: bool) -> tuple[Array | None, Coded | None]:
    if values.type == pa.string() and not decimal_comma:
        with suppress(pa.ArrowInvalid):  # as from CSV, where all is text
            filled = pc.if_else(pc.equal(values, ""), None, values)
            return _finite(filled.cast(pa.float64()).to_numpy(zero_copy_only=False)), None
    coded = raw.coded(values)
    names = [name.strip() for name in coded.names]
    numbers = _finite(raw.numbers(pa.array(names, pa.string()), decimal_comma))
    is_text = [
        math.isnan(number) and name.lower() not in _NO_VALUE
        for name, number in zip(names, numbers.tolist(), strict=True)
    ]
    texts = [_one_spelling(name) if text else "" for name, text in zip(names, is_text, strict=True)]
    some_numbers = not np.isnan(numbers).all()
    return numbers.take(coded.codes) if some_numbers else None, Coded(coded.codes, texts) if any(is_text) else None


def _one_spelling(text: str) -> str:
    return text.lower() if text.lower() in ("true", "false") else text
