"""What a series of healthy blocks shows of its noise."""

import numpy as np
import pytest

from scorewatch.stats.noise import Noise


def test_independent_blocks_have_little_memory():
    noise = Noise.of(np.random.default_rng(0).normal(size=300), sampling=1.0, days=1.0)
    assert noise.white == pytest.approx(1.0, abs=0.15) and noise.long < 0.1
    assert noise.with_least_memory().long == pytest.approx(0.1)


def test_memory_is_seen_even_where_all_the_variance_could_be_sampling():
    spells = np.repeat([0.6, -0.6] * 10, 15)
    deviations = spells + 0.8 * np.random.default_rng(0).normal(size=300)
    assert Noise.of(deviations, sampling=1.0, days=1.0).long > 0.4
