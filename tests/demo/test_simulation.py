from itertools import pairwise

import pytest

from scorewatch.demo.models import MODELS
from scorewatch.demo.simulation import Simulation
from scorewatch.time import DAY, HOUR, parse_instant

NOW = parse_instant("2026-03-02T10:00:00Z")


@pytest.mark.parametrize("stream", ["predictions", "outcomes"])
@pytest.mark.parametrize("name", MODELS)
def test_events_do_not_depend_on_how_time_is_cut(name, stream):
    whole, pieces = Simulation(name, NOW, 0.05), Simulation(name, NOW, 0.05)
    cuts = range(whole.start, whole.start + 15 * DAY + 1, 9 * HOUR)

    expected = whole.between(stream, cuts[0], cuts[-1])

    assert expected.values
    assert list(expected.times) == sorted(expected.times)
    assert [value for cut in pairwise(cuts) for value in pieces.between(stream, *cut).values] == expected.values
