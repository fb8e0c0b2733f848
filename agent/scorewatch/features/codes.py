"""The two bytes that stand for a feature's value in the ledger. They need no dictionary, so all shards agree.

A number keeps its sign and size to 0.2%, and its code rises with it. Text keeps 15 bits of a hash.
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
_DROPPED_BITS = 15  # of a 32-bit float
_SMALLEST = (127 - 22) * STEPS_A_DOUBLING  # 2^-22, so the largest is nearly 2^42
_LARGEST_SIZE = ZERO - 4

# The columns of a batch that hold a feature, before each name. One that is absent is blank.
NUMBERS = "numbers of "  # NaN where the value is none
TEXTS = "texts of "  # empty where the value is none
QUOTED = "quoted "  # 1 where a number came as text


def sizes(numbers: Array) -> Array:
    """How far each code lies from that of 0, which goes with the logarithm of the number's size."""
    with np.errstate(over="ignore"):
        bits = np.abs(numbers, dtype=np.float64).astype(np.float32).view(np.int32)
    size: Array = (bits + ((1 << (_DROPPED_BITS - 1)) - (_SMALLEST << _DROPPED_BITS))) >> _DROPPED_BITS
    np.clip(size, 1, _LARGEST_SIZE, out=size)
    size *= numbers != 0
    return size


def number_codes(numbers: Array) -> Array:
    size = sizes(numbers)
    codes = np.where(numbers < 0, ZERO - size, ZERO + size).astype(np.uint16)
    codes[np.isnan(numbers)] = MISSING
    return codes


def numbers_of(codes: Array) -> Array:
    """NaN for the codes of text and of no value."""
    offsets = codes.astype(np.int32) - ZERO
    size = ((np.abs(offsets).clip(max=ZERO) + _SMALLEST) << _DROPPED_BITS).view(np.float32).astype(np.float64)
    return np.where((codes > MANY) & (codes < FIRST_TEXT), size * np.sign(offsets), np.nan)


def text_hash(text: str) -> int:
    """31 bits, and never 0."""
    return zlib.crc32(text.encode(errors="replace")) >> 1 or 1


def text_code(hashed: Any) -> Any:
    return FIRST_TEXT | hashed & (FIRST_TEXT - 1)
