"""The columns that each task's predictions and outcomes add to those that all events have."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Coded, Ragged, Table
from scorewatch.config import MonitorConfig
from scorewatch.config.labels import LABEL_ADVICE, name_of, truth_of
from scorewatch.events import values as raw
from scorewatch.events.typed import MAX_NAME_LENGTH, Typed
from scorewatch.tasks.multiclass.reading import MAX_CLASSES
from scorewatch.tasks.ranking.reading import item_keys

_MAX_GRADE = 100


def _truths(config: MonitorConfig, typed: Typed, field: str, advice: str = "") -> Array:
    expected = f"expected `{config.positive_label}` or another label" if config.positive_label else LABEL_ADVICE
    return typed.choice(field, lambda text: truth_of(text, config.positive_label), expected + advice)


def name_classes(config: MonitorConfig, classes: list[str]) -> None:
    """Add the classes that the config names to the monitor's list."""
    named = [*config.classes, *filter(None, [config.default_label])] if config.task == "multiclass" else []
    classes += [name for name in dict.fromkeys(map(name_of, named)) if name not in classes]


def default_value(config: MonitorConfig, classes: list[str]) -> float | None:
    """What a prediction without an outcome is taken to have."""
    text = config.default_label
    if text is None or config.task == "multiclass":
        return None if text is None else classes.index(name_of(text)) + 1.0
    return float(truth_of(text, config.positive_label) or 0) if config.task == "binary" else float(text)


def _class_names(text: Coded) -> Coded:
    return Coded(text.codes, [name_of(name) for name in text.names])


def _class_codes(config: MonitorConfig, typed: Typed, field: str, text: Coded, owners: Array) -> Array:
    """Number the classes from 1 in the monitor's own list, which grows by those of good rows."""
    known = {name: code for code, name in enumerate(typed.classes, 1)}
    good = typed.faults.good & ~typed.withdrawn
    if not config.classes and not known.keys() >= set(text.names):
        for name in dict.fromkeys(text.names[code] for code in np.unique(text.codes[good[owners]]).tolist()):
            if name and name not in known and len(known) < MAX_CLASSES:
                typed.classes.append(name)
                known[name] = len(typed.classes)
    codes: Array = np.array([known.get(name, 0) for name in text.names], np.uint16).take(text.codes)
    if not codes.all():
        advice = "this is not among `classes`" if config.classes else f"the limit of {MAX_CLASSES:,} classes is reached"
        typed.reject(field, good & (np.bincount(owners, codes == 0, typed.size) > 0), advice)
    return codes


def _binary_prediction(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
    typed.require("score", "prediction")
    score = typed.number("score")
    if config.score_scale == "probability":
        advice = "a probability lies between 0 and 1. For logits or other scores, set `score_scale`"
        typed.reject("score", (score < 0) | (score > 1), advice)
    advice = ". This field is the decision taken; a score is mapped as `score`"
    return {"score": score, "decision": _truths(config, typed, "prediction", advice)}


def _binary_outcome(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
    typed.require("label")
    return {"value": _truths(config, typed, "label").astype(np.float64)}


def _regression_prediction(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
    typed.require("prediction")
    return {"prediction": typed.number("prediction")}


def _regression_outcome(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
    typed.require("actual")
    return {"value": typed.number("actual") + 0.0}


def _multiclass_prediction(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
    typed.require("probabilities", "prediction")
    nested, keys, is_list = typed.nested("probabilities")
    lengths = nested.lengths
    owners = nested.owners
    scores = typed.numbers(nested.values)
    classes = raw.coded(pa.nulls(len(scores)) if keys is None else keys)
    if is_list.any():  # a list follows `classes`, or else numbers its classes from 0
        places = np.arange(len(scores)) - nested.offsets[owners]
        listed = config.classes or [str(place) for place in range(int(lengths.max()))]
        wrong = is_list & (lengths != len(listed)) & bool(config.classes)
        typed.reject("probabilities", wrong, f"expected one for each of the {len(listed)} `classes`")
        codes = np.where(is_list[owners], np.minimum(places, len(listed) - 1) + len(classes.names), classes.codes)
        classes = Coded(codes, classes.names + listed)
    classes = _class_names(classes)
    unnamed = np.array([not name or len(name) > MAX_NAME_LENGTH for name in classes.names], bool)[classes.codes]
    bad = unnamed | ~((scores >= 0) & (scores <= 1))
    typed.reject_entries("probabilities", nested, bad, "expected a number between 0 and 1 for each class")
    scores = np.where(bad, 0.0, scores) if bad.any() else scores
    total = np.bincount(owners, scores, typed.size)
    typed.reject("probabilities", (total > 1.1) | (total == 0), "they must add up to at most 1, and to more than 0")

    typed.reject("probabilities", lengths > MAX_CLASSES, f"more than {MAX_CLASSES:,} classes")
    if len(set(classes.names)) < len(classes.names):  # such as 1 and 1.0
        same = np.unique(np.array(classes.names, object), return_inverse=True)[1][classes.codes]
        pairs = np.unique(owners * len(classes.names) + same)
        distinct = np.bincount(pairs // len(classes.names), minlength=typed.size)
        typed.reject("probabilities", distinct < lengths, "a class is named twice")
    decided = _class_names(typed.text("prediction"))

    codes = _class_codes(config, typed, "probabilities", classes, owners)
    # Of classes that tie for the top, the first by name wins, whatever order they were written in.
    by_name = np.argsort(np.array(["", *typed.classes], object)).astype(np.uint16)
    confidence = np.zeros(typed.size)
    first = np.full(typed.size, len(by_name) - 1)
    np.maximum.at(confidence, owners, scores)
    tops = (scores == confidence[owners]).nonzero()[0]
    np.minimum.at(first, owners[tops], by_name.argsort()[codes[tops]])
    top = by_name[first] * (lengths > 0)
    stated = _class_codes(config, typed, "prediction", decided, np.arange(typed.size))
    return {
        "prediction": np.where(typed.absent("prediction"), top, stated),
        "top": top,
        "confidence": confidence,
        "classes": Ragged(nested.offsets, codes),
        "probabilities": Ragged(nested.offsets, scores),
    }


def _multiclass_outcome(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
    typed.require("label")
    labels = _class_names(typed.text("label"))
    return {"value": _class_codes(config, typed, "label", labels, np.arange(typed.size)).astype(np.float64)}


def _ranking_prediction(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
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
    return {"items": items}


def _ranking_outcome(config: MonitorConfig, typed: Typed) -> dict[str, Any]:
    """A whole judgement is slot 0, and its value a digest that tells it from others. A click has its item's slot."""
    typed.require("relevance", "item")
    nested, keys, is_list = typed.nested("relevance")
    if is_list.any():  # a list names the relevant items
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


Columns = Callable[[MonitorConfig, Typed], dict[str, Any]]
TASK_COLUMNS: dict[str, dict[str, Columns]] = {
    "binary": {"predictions": _binary_prediction, "outcomes": _binary_outcome},
    "multiclass": {"predictions": _multiclass_prediction, "outcomes": _multiclass_outcome},
    "regression": {"predictions": _regression_prediction, "outcomes": _regression_outcome},
    "ranking": {"predictions": _ranking_prediction, "outcomes": _ranking_outcome},
}
