"""What shows that a ranker's events are misread."""

import math

import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Ragged
from scorewatch.events import values as raw
from scorewatch.events.signs import Suspicion
from scorewatch.events.typed import Typed

_ONE_ITEM = "Every ranked list has one item"
_UNSPLIT = Suspicion(
    f"{_ONE_ITEM}, as `items` is text with no commas. If spaces or the like part the items, map it as "
    "`items: {expr: \"split(items, ' ')\"}`. If each item has a row of its own, gather each query's into one list"
)
_SINGLE = Suspicion(f"{_ONE_ITEM}, so no order can be judged. Log all of a query's items as one list", least=20)


_GRADES_BY_PLACE = Suspicion(
    "`relevance` seems to list a grade for each place, but a list there names the relevant items. Give those, or a "
    "map from each item to its grade",
    least=20,
)


def note_relevant_items(typed: Typed, lists: Ragged, is_list: Array) -> None:
    """Lists of grades are all longer than there are grades. Most lists of items have no repeats."""
    lengths = lists.lengths[is_list & (lists.lengths > 0)]
    kind = getattr(lists.values, "type", pa.null())
    grades = math.inf
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        grades = np.abs(raw.numbers(lists.values)).max(initial=0) + 1
    typed.suspect(_GRADES_BY_PLACE, len(lengths), refuted=not (lengths > grades).all())


def note_predictions(typed: Typed, lengths: Array) -> None:
    refuted = bool((lengths[typed.faults.good] > 1).any())
    single = typed.faults.good & (lengths == 1)
    unsplit = 0
    if not refuted:
        texts = raw.listed(raw.take(typed.values["items"], single.nonzero()[0]))
        unsplit = sum(isinstance(text, str) and (not text.startswith(("[", "{")) or " " in text) for text in texts)
    typed.suspect(_UNSPLIT, unsplit, refuted)
    typed.suspect(_SINGLE, int(np.count_nonzero(single)), refuted)
