import numpy as np
import pytest

from scorewatch.columns import Ragged, distinct_rows, in_order
from scorewatch.sources.packed import line_ends

RNG = np.random.default_rng(0)
KEYS = {
    "hashes": RNG.integers(0, 2**64, 3000, np.uint64),
    "repeats": RNG.integers(-20, 20, 3000),
    "one value": np.full(3000, 7),
    "far apart, and close together": RNG.choice([-(2**63), 2**63 - 200], 3000) + RNG.integers(0, 199, 3000),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_in_order_is_a_stable_sort(keys):
    order, ordered = in_order(keys)
    assert order.tolist() == keys.argsort(kind="stable").tolist()
    assert ordered.tolist() == sorted(keys.tolist())


@pytest.mark.parametrize("shortest", [0, 6, 7, 8])
def test_line_ends_finds_every_newline(shortest):
    sizes = RNG.integers(shortest, 20, 500)
    text, ends = b"".join(b"x" * size + b"\n" for size in sizes) + b"rest", (sizes + 1).cumsum().tolist()
    assert (line_ends(text).tolist(), line_ends(text, 30).tolist()) == (ends, ends[:30])


def test_distinct_rows_tells_rows_apart_however_wide_their_ranges():
    columns = [RNG.choice([0, 1, 2**31 - 1], 500).astype(kind) for kind in (np.int64, *[np.uint32] * 4)]
    numbers, distinct = distinct_rows(columns)
    assert len(distinct[0]) == len(set(zip(*columns, strict=True)))
    assert all((each[numbers] == column).all() for each, column in zip(distinct, columns, strict=True))


@pytest.mark.parametrize("lengths", [[3] * 6, [0] * 6, [2, 0, 4, 1, 3, 2]])
def test_ragged_rows_are_taken_whole(lengths):
    ragged = Ragged.of(np.array(lengths), np.arange(sum(lengths)))
    for rows in [5, 0, 0, 2], [1], []:
        found, whole = ragged[np.array(rows, int)], np.split(ragged.values, ragged.offsets[1:-1])
        assert found.lengths.tolist() == [lengths[row] for row in rows]
        assert found.values.tolist() == [value for row in rows for value in whole[row]]
