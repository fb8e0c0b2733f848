"""The columns that a ranking model's predictions and outcomes add to those that all events have."""

from typing import Any

import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Ragged, Table
from scorewatch.events import values as raw
from scorewatch.events.typed import Typed
from scorewatch.tasks.ranking import signs
from scorewatch.tasks.ranking.reading import item_keys
from scorewatch.tasks.ranking.settings import RankingSettings

_MAX_GRADE = 100


def prediction_columns(settings: RankingSettings, typed: Typed) -> dict[str, Any]:
    typed.require("items")
    nested, _, is_list = typed.nested("items")
    typed.reject("items", ~is_list, "expected a list, in the order served")
    hashes, bad = typed.hashes(nested.values)
    typed.reject_entries("items", nested, bad, "expected a list of ids. For a list of objects, use an `expr`")
    items = Ragged(nested.offsets, hashes)
    keys = np.sort(item_keys(items))
    if (keys[1:] == keys[:-1]).any():  # a repeated item counts once, at its first place
        first = np.sort(np.unique(item_keys(items), return_index=True)[1])
        items = Ragged.of(np.bincount(items.owners[first], minlength=typed.size), hashes[first])
    signs.note_predictions(typed, nested.lengths)
    return {"items": items}


def outcome_columns(settings: RankingSettings, typed: Typed) -> dict[str, Any]:
    """A whole judgement is slot 0, and its value a digest that tells it from others. A click has its item's slot."""
    typed.require("relevance", "item")
    nested, keys, is_list = typed.nested("relevance")
    if is_list.any():  # a list names the relevant items
        signs.note_relevant_items(typed, nested, is_list)
        listed = np.repeat(is_list, nested.lengths).tolist()
        entries = list(zip(listed, raw.listed(keys or pa.nulls(len(listed))), raw.listed(nested.values), strict=True))
        keys = raw.pack([value if in_list else key for in_list, key, value in entries])
        nested = Ragged(nested.offsets, raw.pack([1 if in_list else value for in_list, _, value in entries]))
    items, bad = typed.hashes(pa.nulls(0) if keys is None else keys)
    grades = typed.numbers(nested.values)
    advice = f"expected an item's id and its grade, at most {_MAX_GRADE}"
    typed.reject_entries("relevance", nested, bad | ~(np.abs(grades) <= _MAX_GRADE), advice)
    judged = (grades > 0).nonzero()[0]  # no other grade changes any metric
    owners = nested.owners[judged]
    items = items[judged]
    grades = grades[judged]
    digests = raw.mix(items ^ raw.mix(grades.view(np.uint64).copy())) >> np.uint64(28)
    lengths = np.bincount(owners, minlength=typed.size)
    whole = Table(value=np.bincount(owners, digests, typed.size).astype(np.float64))
    whole |= {"slot": np.zeros(typed.size, np.uint64), "judged": Ragged.of(lengths, items)}
    whole["grades"] = Ragged.of(lengths, grades)
    is_click: Array = typed.absent("relevance") & ~typed.absent("item")
    item = typed.key("item")
    grade = np.where(typed.absent("grade"), 1.0, typed.number("grade"))
    typed.reject("grade", grade > _MAX_GRADE, advice)
    if not is_click.any():
        return whole
    single = np.arange(typed.size + 1)
    grade = np.maximum(grade, 0.0)
    clicks = Table(value=grade, slot=item | np.uint64(1), judged=Ragged(single, item), grades=Ragged(single, grade))
    return Table.stack([whole, clicks]).take(single[:-1] + typed.size * is_click)
