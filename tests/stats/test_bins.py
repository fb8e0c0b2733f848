from collections import Counter

import numpy as np

from scorewatch.stats.bins import Entries, Layout, combine


def test_bins_are_the_finest_that_fit_however_they_are_merged():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        size, reach = int(rng.choice([5, 300, 3000])), int(rng.choice([40, 2000, 2**62]))
        keys = np.where(rng.random(size) < rng.random(), rng.integers(-reach, reach, size), rng.integers(0, 99, size))
        entries = Entries(keys, rng.integers(1, 9, size).astype(np.float32), rng.integers(0, 3, size, np.uint8))
        layout = Layout(3, int(rng.choice([8, 64])), int(rng.choice([3, 63])))
        shift = next((s for s in range(layout.max_shift) if len(set(keys >> s)) <= layout.limit), layout.max_shift)
        expected = Counter()
        for key, weight, row in zip(keys >> shift, entries.weights, entries.rows, strict=True):
            expected[key, row] += weight
        first, *others = (entries.take(places) for places in np.array_split(np.arange(size), 3))
        for found in combine([entries], layout), combine([*others, combine([first], layout)], layout):
            assert (found.shift, found.keys.tolist()) == (shift, sorted(set(keys >> shift))), seed
            cells = zip(*found.values.nonzero(), strict=True)
            assert {(found.keys[place], row): found.values[row, place] for row, place in cells} == expected, seed
