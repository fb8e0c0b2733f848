"""The records of Kafka's batches, a column at a time. The layout is that of message format 2."""

import numpy as np
from kafka.errors import CorruptRecordError
from kafka.record.util import decode_varint

from scorewatch.columns import Array
from scorewatch.sources.kafka.batches import APPENDED
from scorewatch.sources.kafka.messages import Messages
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Envelope

# What a length's first byte adds to the place: its share of the length, and the one or two bytes that state it.
_SHORT = [(low & 127) // 2 + 1 + low // 128 for low in range(256)]


def messages_of(headers: Array, data: bytes, batch_ends: Array, first: int) -> Messages:
    """From the `first` offset on, since a fetch starts with the whole batch that holds it."""
    sizes = headers["records"].astype(np.int64)
    appended = (headers["flags"] & APPENDED).repeat(sizes)
    offsets = headers["offset"].astype(np.int64).repeat(sizes)
    times = np.where(headers["flags"] & APPENDED, headers["last_time"], headers["first_time"]).repeat(sizes)
    try:
        if len(offsets) == len(batch_ends):
            bounds = np.append(0, batch_ends)
        else:
            bounds = np.fromiter(_record_bounds(data, len(offsets)), np.int64)
        octets = np.frombuffer(data, np.uint8)
        lengths, attributes = _varints(octets, bounds[:-1])
        places = attributes + 1
        time_steps, places = _varints(octets, places)
        offset_steps, places = _varints(octets, places)
        key_sizes, keys = _varints(octets, places)
        value_sizes, values = _varints(octets, keys + np.maximum(key_sizes, 0))
        rests = values + np.maximum(value_sizes, 0)
        fitting = (rests < bounds[1:]) & (attributes + lengths == bounds[1:])
        whole = fitting.all() and (bounds[sizes.cumsum()] == batch_ends).all()
    except (IndexError, ValueError):
        whole = False
    if not whole:
        raise CorruptRecordError(f"the records from offset {first} on do not fill their batches")
    offsets += offset_steps
    rows = slice(int(offsets.searchsorted(first)), None)
    return Messages(
        Packed.cut(data, values[rows], value_sizes[rows]),
        lambda index: int(offsets[rows][index]),
        lambda: (times + time_steps * (appended == 0))[rows].tolist(),
        lambda: [
            Envelope(key, _headers(data, place))
            for key, place in zip(Packed.cut(data, keys[rows], key_sizes[rows]), rests[rows].tolist(), strict=True)
        ],
    )


def _record_bounds(data: bytes, count: int) -> list[int]:
    """Each record starts with its length, so this alone must go one by one."""
    place = 0
    bounds = [0]
    for _ in range(count):
        if (low := data[place]) < 128:
            place += _SHORT[low]
        elif (high := data[place + 1]) < 128:
            place += _SHORT[low] + 64 * high
        else:
            place = sum(decode_varint(data, place))
        bounds.append(place)
    return bounds


def _varints(octets: Array, places: Array) -> tuple[Array, Array]:
    """The zigzag numbers at these places, and the place after each."""
    digits = octets.take(places)
    numbers = (digits & 127).astype(np.uint64)
    places = places + 1
    more = digits > 127
    for shift in range(7, 70, 7):
        if not more.any():
            break
        digits = octets.take(places, mode="clip") * more
        numbers |= (digits & 127).astype(np.uint64) << np.uint64(shift)
        places += more
        more = digits > 127
    return (numbers >> np.uint64(1)).view(np.int64) ^ -(numbers & np.uint64(1)).view(np.int64), places


def _headers(data: bytes, place: int) -> list[tuple[str, bytes | None]]:
    count, place = decode_varint(data, place)
    parts = []
    for _ in range(2 * count):
        size, place = decode_varint(data, place)
        parts.append(data[place : place + size] if size >= 0 else None)
        place += max(size, 0)
    return [
        ((name or b"").decode(errors="replace"), value) for name, value in zip(parts[::2], parts[1::2], strict=True)
    ]
