from collections import Counter

import numpy as np

from scorewatch.stats.accumulator import SUMS, Accumulator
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


def test_merges_that_follow_their_sources_equal_fresh_ones(monkeypatch):
    monkeypatch.setattr("scorewatch.stats.accumulator._MAX_LOOSE_PARTS", 2)
    layouts = {SUMS: Layout(), "scores": Layout(1, 256)}
    for seed in range(30):
        rng = np.random.default_rng(seed)
        panes, added = [Accumulator(layouts) for _ in range(3)], {name: [] for name in layouts}
        block = Accumulator.following(layouts, panes)
        for _ in range(60):
            name = rng.choice(list(layouts))
            added[name].append(Entries(rng.integers(0, 5000, 30), np.ones(30)))
            panes[rng.integers(3)].add(name, added[name][-1])
            if rng.random() < 0.1:
                panes[rng.integers(3)].tables()
            for merge in block, block.rough():
                if rng.random() < 0.15:
                    found, expected = merge.table(name), combine(added[name], merge.layouts[name])
                    assert all(map(np.array_equal, found, expected)), seed
