"""Keeps the profiles of features, and the sample of labelled rows, in panes of their own for each day and version."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from scorewatch.columns import Array, Ragged, Table, constant, distinct_rows
from scorewatch.events.feature_paths import asked_for
from scorewatch.features import sample, tables
from scorewatch.features.codes import NUMBERS, QUOTED, TEXTS
from scorewatch.features.profile import Profile
from scorewatch.features.sample import Rows
from scorewatch.features.tables import SLOT, Cells, cells_of
from scorewatch.time import DAY
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import FEATURES, SAMPLE, PaneKey, Scope


def take_features(history: History, predictions: Table) -> tuple[Table, dict[str, Cells]]:
    """Predictions with codes in place of their features and with their `row`; and the features as they came."""
    known = history.state.features
    raw = [column for column in predictions if column.startswith((NUMBERS, TEXTS, QUOTED))]
    known.meet(name for name in history.config.features if "*" not in name)
    known.meet(
        column.removeprefix(prefix) for column in raw for prefix in (NUMBERS, TEXTS) if column.startswith(prefix)
    )
    watched = set(watched_features(history))
    cells = {
        name: cells_of(predictions, name, feature.many) for name, feature in known.features.items() if name in watched
    }
    codes = np.zeros((len(known.features), predictions.size), np.uint16)
    for row, name in zip(codes, known.features, strict=True):
        if name in cells:
            row[:] = cells[name].codes
    coded = Table({name: predictions[name] for name in predictions.keys() - raw})
    coded["features"] = Ragged(np.arange(predictions.size + 1) * len(codes), codes.T.ravel())
    coded["row"] = np.arange(predictions.size)
    return coded, cells


def add_features(history: History, predictions: Table, cells: Mapping[str, Cells], new: Array) -> None:
    """Only the `new` rows count, the others being repeats."""
    if not len(new) or not cells:
        return
    ts = predictions["ts"]
    kinds, (days, versions) = distinct_rows([ts[new] // DAY, predictions["version"][new]])
    named = history.state.versions.by_code()
    keys = zip(days.tolist(), versions.tolist(), strict=True)
    panes = [history.panes.change(PaneKey(day * DAY, DAY, named[version], FEATURES)) for day, version in keys]
    pane_of = np.full(predictions.size, -1)
    pane_of[new] = kinds
    tables.add(cells, panes, pane_of, ts % DAY // SLOT)
    for name, each in cells.items():
        if each.texts is not None:
            history.state.features.count_texts(name, each.texts[new], ts[new])


def clear_features(history: History, day: int) -> None:
    """Before a day is read again. The ledger holds only codes, so these panes cannot be made anew from it."""
    for key in list(history.panes.keys(day, day + DAY)):
        if key.segment == FEATURES and history.config.features:
            history.panes.remove(key)


def add_to_sample(history: History, rows: Table) -> None:
    widths = rows["features"].lengths if "features" in rows else constant(0, rows.size)
    kinds, columns = distinct_rows([rows["ts"] // DAY, rows["version"], widths])
    named = history.state.versions.by_code()
    orders = {width: history.state.features.order(width) for width in set(columns[2].tolist())}
    panes = [
        history.panes.change(PaneKey(day * DAY, DAY, named[version], SAMPLE, orders[width]))
        for day, version, width in zip(*(column.tolist() for column in columns), strict=True)
    ]
    sample.add(history.config.task, rows, panes, kinds)


def watched_features(history: History) -> list[str]:
    """Those of the known features that the config still asks for."""
    return list(asked_for(tuple(history.state.features.features), tuple(history.config.features)))


def profile_of(
    history: History, days: Iterable[int], version: str | None = None, without: Collection[str] = ()
) -> Profile:
    scope = Scope(version, FEATURES, "")
    panes = [pane for day in days for pane in history.select(scope, Period(day, day + DAY), without=without)]
    return Profile(panes, history.state.features)


def sample_of(history: History, days: Iterable[int], version: str | None = None, without: Collection[str] = ()) -> Rows:
    """From those of the days that are complete."""
    orders = history.state.features.orders
    panes = [
        (day, orders[part.value or ""], pane)
        for day in days
        if history.trusted(day, day + DAY, DAY) == [Period(day, day + DAY)]
        for part in history.panes.parts(day, SAMPLE)
        for pane in history.select(part._replace(version=version), Period(day, day + DAY), without=without)
    ]
    return sample.read(panes, watched_features(history))
