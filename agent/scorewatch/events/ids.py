"""One spelling for each id, however its producer writes it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array
from scorewatch.config.labels import WRITTEN_NUMBER, whole_number
from scorewatch.events import values as raw

_UUID = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_LEAST_HEX_DIGITS = 32
# What programs print for a null. Taken as ids, they would join rows that have nothing to do with each other.
_PLACEHOLDERS = ("None", "null", "NULL", "nan", "\\N", "<NA>")
_PLACEHOLDER_KEYS = raw.hashes(pa.array(_PLACEHOLDERS))


def respelled(strings: Any) -> Any:
    """Without padding, with whole numbers in plain digits and UUIDs in lower case. The same array if none changes.

    >>> respelled(pa.array([" a ", "1.0E7", "+1", "042", "12e3", "{6AF613B6-569C-5C22-9C37-2ED93F31D3AF}"])).to_pylist()
    ['a', '10000000', '1', '042', '12e3', '6af613b6-569c-5c22-9c37-2ed93f31d3af']
    """
    # Searching all the bytes for one letter is far quicker than matching each id.
    letters = bytes(strings.buffers()[2] or b"")
    result = strings
    if b"\0" in letters:
        result = pc.utf8_trim(result, "\0")
    if not letters.isascii() or any(space in letters for space in b" \t\r\n"):
        result = pc.utf8_trim_whitespace(result)
    if any(mark in letters for mark in b".+E"):
        result = _with_plain_numbers(result)
    if any(letter in letters for letter in b"ABCDEF{") and raw.sizes(strings).max(initial=0) >= _LEAST_HEX_DIGITS:
        if b"{" in letters:
            result = pc.replace_substring_regex(result, rf"^\{{({_UUID})\}}$", r"\1")
        is_hex = pc.match_substring_regex(result, f"{_UUID}|^[0-9a-fA-F]{{{_LEAST_HEX_DIGITS},}}$")
        result = pc.if_else(is_hex, pc.ascii_lower(result), result)
    return strings if result.equals(strings) else result


def _with_plain_numbers(strings: Any) -> Any:
    written = pc.match_substring_regex(strings, f"^(?:{WRITTEN_NUMBER})$").fill_null(False)
    plain = [whole_number(text) for text in strings.filter(written).to_pylist()]
    return pc.replace_with_mask(strings, written, pa.array(plain, pa.string())) if plain else strings


def are_placeholders(keys: Array, lengths: Array) -> Array:
    if lengths.min(initial=0) > max(map(len, _PLACEHOLDERS)):
        return np.zeros(len(keys), bool)
    return np.logical_or.reduce([keys == key for key in _PLACEHOLDER_KEYS])  # type: ignore[no-any-return]
