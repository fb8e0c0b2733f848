import numpy as np
import pyarrow as pa
import pytest

from scorewatch.events.feature_columns import feature_columns
from scorewatch.features.codes import NUMBERS, TEXTS

READINGS = {
    "12.5": 12.5,
    "-3e2": -300.0,
    " 7 ": 7.0,
    "+.5": 0.5,
    "5%": 0.05,
    "1e300": None,
    "": None,
    "NULL": None,
    "nan": None,
    "-Infinity": None,
    "NA": "NA",
    "TRUE": "true",
    "12 EUR": "12 EUR",
}


def read_last(cells):
    """The last cell as a number, as text, or None for no value."""
    columns = feature_columns({"x": pa.array(cells)}, decimal_comma=False)
    found = []
    if NUMBERS + "x" in columns and not np.isnan(number := columns[NUMBERS + "x"][-1]):
        found.append(number)
    if (texts := columns.get(TEXTS + "x")) and (text := texts.names[texts.codes[-1]]):
        found.append(text)
    assert len(found) <= 1
    return found[0] if found else None


@pytest.mark.parametrize("neighbours", [[], ["1"], ["card"], ["1", "card", None]])
def test_a_cell_is_read_alike_whatever_its_neighbours(neighbours):
    assert {cell: read_last([*neighbours * 70, cell]) for cell in READINGS} == READINGS
