"""The two tables of a day's feature pane: each feature's sums for every half hour, and its histogram."""

import zlib
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, Coded, Table, dense_codes, run_numbers, run_starts
from scorewatch.features.codes import (
    MANY,
    MISSING,
    NUMBERS,
    QUOTED,
    TEXTS,
    number_codes,
    places_of,
    sizes_at,
    text_code,
    text_hash,
)
from scorewatch.features.known import MAX_VALUES
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.bins import Bins, Entries, Layout
from scorewatch.stats.grouped import Grouped
from scorewatch.time import DAY, MINUTE

SLOT = 30 * MINUTE
SLOTS = DAY // SLOT
SLOT_BITS = 6
# In `histogram`, a key is a feature's id and 32 more bits: a number's place with how coarse it is, or a text's hash.
VALUE_BITS = 32
TEXT = 1 << 31  # with no hash, it stands for the texts of a feature that has too many
LEVEL_BITS = 4
PLACE_OF_ZERO = 1 << 16  # there, so that no place is negative
_PLACE_BITS = 17
_MAX_BINS = 256  # for one feature's numbers


class Sums(NamedTuple):
    """The rows of the table `sums`, or arrays of any shape that add up from them."""

    rows: Array
    present: Array
    numbers: Array
    quoted: Array
    nonzero: Array
    sizes: Array  # see `codes.sizes_at`
    total: Array
    squares: Array


def feature_id(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) >> 1


def _coarsened(table: Bins) -> Bins:
    """Each feature's numbers lose as few bits of their places as leave them within the limit. So merging is exact."""
    keys = table.keys.astype(np.int64)
    starts = run_starts(keys >> VALUE_BITS)
    feature = run_numbers(starts)
    count = int(feature[-1]) + 1
    text = keys & TEXT > 0
    places = (keys & (TEXT - 1)) >> LEVEL_BITS
    levels = np.maximum.reduceat(np.where(text, 0, keys & ((1 << LEVEL_BITS) - 1)), starts.nonzero()[0])
    # Neighbours stay apart for as long as the highest bit in which they differ is kept.
    beside = np.flatnonzero(~starts[1:] & ~text[1:]) + 1
    bits = np.frexp(places[beside] ^ places[beside - 1])[1]
    width = _PLACE_BITS + 1
    parted = np.bincount(feature[beside] * width + bits, minlength=count * width).reshape(count, width)
    apart = parted[:, :0:-1].cumsum(axis=1)[:, ::-1]
    level = np.maximum(levels, (apart < _MAX_BINS).argmax(axis=1))[feature]
    many = np.bincount(feature, text, count) > MAX_VALUES
    many[feature[keys & ((1 << VALUE_BITS) - 1) == TEXT]] = True
    values = np.where(
        text,
        np.where(many[feature], TEXT, keys & ((1 << VALUE_BITS) - 1)),
        places >> level << level << LEVEL_BITS | level,
    )
    keys = keys >> VALUE_BITS << VALUE_BITS | values
    first = run_starts(keys).nonzero()[0]
    return Bins(keys[first], np.add.reduceat(table.values, first, axis=1, dtype=np.float64))


LAYOUTS = {"by slot": Layout(len(Sums._fields)), "histogram": Layout(reduce=_coarsened)}


class Cells(NamedTuple):
    """One feature in a batch."""

    numbers: Array | None
    texts: Coded | None
    quoted: Array | None
    places: Array | None  # of its numbers
    codes: Array
    many: bool


def add(features: Mapping[str, Cells], panes: list[Accumulator], pane_of: Array, slots: Array) -> None:
    """For each row: its pane, and its half hour of the day. A row whose pane is -1 is a repeat, and left out."""
    used, kinds = dense_codes((pane_of + 1) * SLOTS + slots)
    rows = np.bincount(kinds).astype(np.float64)
    names = sorted(features, key=feature_id)
    ids = np.array([feature_id(name) for name in names])
    sums = np.array([_sums(features[name], kinds, rows) for name in names]).transpose(1, 0, 2)
    bounds = used.searchsorted(np.arange(1, len(panes) + 2) * SLOTS).tolist()
    for pane, (start, end) in zip(panes, pairwise(bounds), strict=True):
        keys = ids[:, None] << SLOT_BITS | used[start:end] % SLOTS
        pane.add("by slot", Bins(keys.ravel(), sums[:, :, start:end].reshape(len(sums), -1)))
    counted = [part for name in names for part in _histogram(feature_id(name), features[name], pane_of + 1)]
    if counted:
        grouped = Grouped.of([(owners, Entries(keys, counts)) for owners, keys, counts in counted], len(panes) + 1)
        for number, pane in enumerate(panes, 1):
            pane.add("histogram", grouped.part(number, number + 1))


def _sums(cells: Cells, kinds: Array, rows: Array) -> Sums:
    def total(values: Array) -> Array:
        return np.bincount(kinds, values, len(rows))

    none = np.zeros(len(rows))
    present = rows if cells.codes.all() else total(cells.codes != MISSING)
    if cells.numbers is None or cells.places is None:
        return Sums(rows, present, none, none, none, none, none, none)
    numbers = cells.numbers
    size = sizes_at(cells.places)
    count = rows
    if (gaps := np.isnan(numbers)).any():
        count = total(~gaps)
        numbers = np.where(gaps, 0.0, numbers)
    quoted = none if cells.quoted is None else total(cells.quoted * ~gaps)
    nonzero = rows if size.all() else total(size > 0)
    return Sums(rows, present, count, quoted, nonzero, total(size), total(numbers), total(numbers * numbers))


def _histogram(feature: int, cells: Cells, owners: Array) -> Iterator[tuple[Array, Array, Array]]:
    """The owner, key and count of each bin."""
    if cells.numbers is not None and cells.places is not None:
        pairs, bins = dense_codes(owners << _PLACE_BITS | cells.places + PLACE_OF_ZERO)
        counts = np.bincount(bins, ~np.isnan(cells.numbers))
        pairs = pairs[counts > 0]
        places = pairs & ((1 << _PLACE_BITS) - 1)
        yield pairs >> _PLACE_BITS, feature << VALUE_BITS | places << LEVEL_BITS, counts[counts > 0]
    if cells.texts is not None:
        pairs, bins = dense_codes(owners * len(cells.texts.names) + cells.texts.codes)
        owner, index = np.divmod(pairs, len(cells.texts.names))
        hashes = text_hashes(cells.texts, cells.many)[index]
        kept = hashes >= 0
        yield owner[kept], feature << VALUE_BITS | TEXT | hashes[kept], np.bincount(bins)[kept]


def text_hashes(texts: Coded, many: bool) -> Array:
    """For each of its names. It is -1 for no text, and 0 for any text of a feature with too many."""
    return np.array([(0 if many else text_hash(text)) if text else -1 for text in texts.names], np.int64)


def cells_of(predictions: Table, name: str, many: bool) -> Cells:
    numbers = predictions.get(NUMBERS + name)
    texts = predictions.get(TEXTS + name)
    places = None
    codes = np.zeros(predictions.size, np.uint16)
    if numbers is not None:
        places = places_of(numbers)
        codes = number_codes(numbers, places)
    if texts is not None:
        hashes = text_hashes(texts, many)
        by_name = np.where(hashes > 0, text_code(hashes), np.where(hashes < 0, MISSING, MANY)).astype(np.uint16)
        codes |= by_name.take(texts.codes)
    return Cells(numbers, texts, predictions.get(QUOTED + name), places, codes, many)
