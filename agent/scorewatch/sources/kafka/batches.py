"""The batches of a fetch, with their headers as columns. Serving code often sends each record in a batch of its own."""

import struct
from typing import NamedTuple

import numpy as np
from crc32c import crc32c
from kafka import codec
from kafka.errors import CorruptRecordError
from numpy.lib.stride_tricks import sliding_window_view

from scorewatch.columns import Array
from scorewatch.sources.packed import joined_parts

FORMAT = 2
FORMAT_AT = 16
# Among a batch's flags:
_CODEC = 7
APPENDED = 8  # its time is the broker's, and stands for all its records
TRANSACTION = 16
MARKER = 32

_HEADER = np.dtype(
    [
        ("offset", ">i8"),
        ("length", ">i4"),
        ("leader_epoch", ">i4"),
        ("format", "i1"),
        ("checksum", ">u4"),
        ("flags", ">i2"),
        ("last_step", ">i4"),
        ("first_time", ">i8"),
        ("last_time", ">i8"),
        ("producer", ">i8"),
        ("sequence", "V6"),
        ("records", ">i4"),
    ]
)
_read_length = struct.Struct(">8xI").unpack_from
_LENGTH_FROM = 12
_CHECKED_FROM = 21
_CODECS = {1: codec.gzip_decode, 2: codec.snappy_decode, 3: codec.lz4_decode, 4: codec.zstd_decode}
_MAX_BYTES = 32 << 20
_RECORD_BYTES = 200  # decompressed, and more for each record; what lies beyond is fetched again


class Batches(NamedTuple):
    headers: Array
    starts: Array
    ends: Array


def whole_batches(data: bytes) -> Batches:
    """Those before the first that is cut off, damaged, or of another format. The next fetch starts with that one."""
    places = [0]
    place = 0
    last_start = len(data) - _HEADER.itemsize
    while place <= last_start:
        place += _LENGTH_FROM + _read_length(data, place)[0]
        places.append(place)
    bounds = np.fromiter(places, np.int64)
    starts = bounds[:-1]
    ends = bounds[1:]
    headers = sliding_window_view(np.frombuffer(data, np.uint8), _HEADER.itemsize)[starts].view(_HEADER).ravel()
    checked = map(data.__getitem__, map(slice, (starts + _CHECKED_FROM).tolist(), places[1:]))
    checksums = np.fromiter(map(crc32c, checked), np.uint32, len(starts))
    complete = (ends <= len(data)) & (headers["format"] == FORMAT)
    intact = (ends - starts >= _HEADER.itemsize) & (headers["checksum"] == checksums)
    if complete[0] and not intact[0]:
        raise CorruptRecordError(f"the batch at offset {headers['offset'][0]} does not match its checksum")
    count = np.logical_and.accumulate(complete & intact).sum()
    return Batches(headers[:count], starts[:count], ends[:count])


def bodies_of(data: bytes, batches: Batches) -> tuple[bytes, Array]:
    """Their records, decompressed and end to end, and where each batch ends. Of as many as fit into memory together."""
    headers, starts, ends = batches
    starts = starts + _HEADER.itemsize
    overheads = _RECORD_BYTES * headers["records"].astype(np.int64)
    codecs = headers["flags"] & _CODEC
    if not codecs.any() and len(data) + overheads.sum() <= _MAX_BYTES:
        joined, bounds = joined_parts(data, starts, ends)
        return bytes(joined), bounds[1:]
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    bodies = []
    room = _MAX_BYTES
    for (start, end), number, overhead in zip(spans, codecs.tolist(), overheads.tolist(), strict=True):
        body = _CODECS[number](data[start:end]) if number else data[start:end]
        bodies.append(body)
        room -= len(body) + overhead
        if room <= 0:
            break
    return b"".join(bodies), np.fromiter(map(len, bodies), np.int64).cumsum()
