"""The two bytes that stand for a feature's value in the ledger. They need no dictionary, so all shards agree.

A number keeps its sign and size to 0.2%, and its code rises with it. Text keeps 15 bits of a hash. A number's code is
its place on a wider scale, held to the range that two bytes cover.
"""

import zlib
from typing import Any

import numpy as np

from scorewatch.columns import Array

MISSING = 0
MANY = 1  # text of a feature that has too many values to tell apart
ZERO = 1 << 14
FIRST_TEXT = 1 << 15
STEPS_A_DOUBLING = 256
LARGEST_NUMBER = 3e38  # on the scale
_DROPPED_BITS = 15  # of a 32-bit float
_BELOW_CODES = (127 - 22) * STEPS_A_DOUBLING  # the place of 2^-22, so the largest code is for nearly 2^42
_LARGEST_SIZE = ZERO - 4

# The columns of a batch that hold a feature, before each name. One that is absent is blank.
NUMBERS = "numbers of "  # NaN where the value is none
TEXTS = "texts of "  # empty where the value is none
QUOTED = "quoted "  # 1 where a number came as text


def places_of(numbers: Array) -> Array:
    """They go with the logarithm of a number's size, and have its sign. 0 has place 0, and so has NaN."""
    bits = np.abs(numbers).astype(np.float32).view(np.int32)
    places: Array = (bits + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS
    places[np.isnan(numbers)] = 0
    return np.negative(places, out=places, where=numbers < 0)


def numbers_at(places: Array) -> Array:
    sizes = (np.abs(places).astype(np.int32) << _DROPPED_BITS).view(np.float32)
    return np.asarray(np.minimum(sizes.astype(np.float64), LARGEST_NUMBER) * np.sign(places))


def sizes_at(places: Array) -> Array:
    """Without the sign, and 1 for all that are tiny, lest a few near 0 outweigh the others in a mean of logarithms."""
    return np.asarray(np.maximum(np.abs(places) - _BELOW_CODES, places != 0))


def number_codes(numbers: Array, places: Array) -> Array:
    codes: Array = (ZERO + np.minimum(sizes_at(places), _LARGEST_SIZE) * np.sign(places)).astype(np.uint16)
    codes[np.isnan(numbers)] = MISSING
    return codes


def numbers_of(codes: Array) -> Array:
    """NaN for the codes of text and of no value."""
    offsets = (codes.astype(np.int32) - ZERO).clip(max=ZERO)
    numbers = numbers_at(offsets + _BELOW_CODES * np.sign(offsets))
    return np.where((codes > MANY) & (codes < FIRST_TEXT), numbers, np.nan)


def text_hash(text: str) -> int:
    """31 bits, and never 0."""
    return zlib.crc32(text.encode(errors="replace")) >> 1 or 1


def text_code(hashed: Any) -> Any:
    return FIRST_TEXT | hashed & (FIRST_TEXT - 1)
