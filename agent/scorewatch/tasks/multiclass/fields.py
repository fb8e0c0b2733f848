"""The columns that a multiclass model's predictions and outcomes add to those that all events have."""

from typing import Any

import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Coded, Ragged
from scorewatch.config.labels import name_of
from scorewatch.events import values as raw
from scorewatch.events.typed import MAX_NAME_LENGTH, Typed
from scorewatch.tasks.multiclass.settings import MAX_CLASSES, MulticlassSettings

_GAPS = {"nan", "NaN", "null", "NULL", "\\N", "<NA>", "#N/A"}
_ROUNDED_TOTAL = 1.1  # up to which probabilities are taken as they are


def _class_names(text: Coded) -> Coded:
    return Coded(text.codes, [name_of(name) for name in text.names])


def _class_codes(settings: MulticlassSettings, typed: Typed, field: str, text: Coded, owners: Array) -> Array:
    """Number the classes from 1 in the monitor's own list, which grows by those of good rows."""
    known = {name: code for code, name in enumerate(typed.classes, 1)}
    if not known.keys() >= set(text.names) - {""}:  # version 0.1 may have stored one as +1
        known = {name_of(name): code for name, code in known.items()} | known
    good = typed.faults.good & ~typed.withdrawn
    if not settings.classes and not known.keys() >= set(text.names):
        for name in dict.fromkeys(text.names[code] for code in np.unique(text.codes[good[owners]]).tolist()):
            if name and name not in known and len(typed.classes) < MAX_CLASSES:
                typed.classes.append(name)
                known[name] = len(typed.classes)
    codes: Array = np.array([known.get(name, 0) for name in text.names], np.uint16).take(text.codes)
    if not codes.all():
        advice = (
            "this is not among `classes`" if settings.classes else f"the limit of {MAX_CLASSES:,} classes is reached"
        )
        typed.reject(field, good & (np.bincount(owners, codes == 0, typed.size) > 0), advice)
    return codes


def prediction_columns(settings: MulticlassSettings, typed: Typed) -> dict[str, Any]:
    typed.require("probabilities", "prediction")
    nested, keys, is_list = typed.nested("probabilities")
    lengths = nested.lengths
    owners = nested.owners
    scores = raw.within_rounding(typed.numbers(nested.values))
    classes = raw.coded(pa.nulls(len(scores)) if keys is None else keys)
    if is_list.any():  # a list follows `classes`, or else numbers its classes from 0
        places = np.arange(len(scores)) - nested.offsets[owners]
        listed = settings.classes or [str(place) for place in range(int(lengths.max()))]
        wrong = is_list & (lengths != len(listed)) & bool(settings.classes)
        typed.reject("probabilities", wrong, f"expected one for each of the {len(listed)} `classes`")
        codes = np.where(is_list[owners], np.minimum(places, len(listed) - 1) + len(classes.names), classes.codes)
        classes = Coded(codes, classes.names + listed)
    classes = _class_names(classes)
    unnamed = np.array([not name or len(name) > MAX_NAME_LENGTH for name in classes.names], bool)[classes.codes]
    bad = unnamed | ~((scores >= 0) & (scores <= 1))
    typed.reject_entries("probabilities", nested, bad, "expected a number between 0 and 1 for each class")
    scores = np.where(bad, 0.0, scores) if bad.any() else scores
    total = np.bincount(owners, scores, typed.size)
    typed.reject("probabilities", total == 0, "they must add up to more than 0")
    if (total > _ROUNDED_TOTAL).any():  # each is its class's against the rest
        scores = scores / np.where(total > _ROUNDED_TOTAL, total, 1.0)[owners]

    typed.reject("probabilities", lengths > MAX_CLASSES, f"more than {MAX_CLASSES:,} classes")
    if len(set(classes.names)) < len(classes.names):  # such as 1 and 1.0
        same = np.unique(np.array(classes.names, object), return_inverse=True)[1][classes.codes]
        pairs = np.unique(owners * len(classes.names) + same)
        distinct = np.bincount(pairs // len(classes.names), minlength=typed.size)
        typed.reject("probabilities", distinct < lengths, "a class is named twice")
    decided = _class_names(typed.text("prediction"))

    codes = _class_codes(settings, typed, "probabilities", classes, owners)
    # Of classes that tie for the top, the first by name wins, whatever order they were written in.
    by_name = np.argsort(np.array(["", *typed.classes], object)).astype(np.uint16)
    confidence = np.zeros(typed.size)
    first = np.full(typed.size, len(by_name) - 1)
    np.maximum.at(confidence, owners, scores)
    tops = (scores == confidence[owners]).nonzero()[0]
    np.minimum.at(first, owners[tops], by_name.argsort()[codes[tops]])
    top = by_name[first] * (lengths > 0)
    stated = _class_codes(settings, typed, "prediction", decided, np.arange(typed.size))
    predicted = np.where(typed.absent("prediction"), top, stated)
    good = typed.faults.good
    typed.count_classes(codes if good.all() else codes[good[owners]])
    typed.count_classes(stated[good])
    typed.group(Coded(predicted, ["", *(f"of the class `{name:.30}`" for name in typed.classes)]))
    return {
        "prediction": predicted,
        "top": top,
        "confidence": confidence,
        "classes": Ragged(nested.offsets, codes),
        "probabilities": Ragged(nested.offsets, scores),
    }


def outcome_columns(settings: MulticlassSettings, typed: Typed) -> dict[str, Any]:
    typed.require("label")
    labels = _class_names(typed.text("label"))
    gaps = np.array([name in _GAPS and name not in settings.classes for name in labels.names])
    typed.reject(
        "label", gaps[labels.codes], "this is how a missing value is printed. If it is a class, list the `classes`"
    )
    codes = _class_codes(settings, typed, "label", labels, np.arange(typed.size))
    typed.count_classes(codes[typed.faults.good & ~typed.withdrawn])
    typed.group_by_text("label")
    return {"value": codes.astype(np.float64)}
