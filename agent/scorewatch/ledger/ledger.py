"""The record of a monitor's events, and the join of predictions with outcomes in whatever order they come.

Rows are only ever added. For every id that a batch touches, its label is worked out before and after the batch; the
old one is taken back and the new one added. That one rule covers corrections, default labels, clicks and withdrawals.
"""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.columns import Array, ColumnType, Table, constant, dense_codes, in_order, run_numbers, run_starts
from scorewatch.ledger import labels
from scorewatch.ledger.former_keys import with_stored_keys
from scorewatch.ledger.index import RunIndex, Wanted
from scorewatch.ledger.labels import Pairs
from scorewatch.ledger.repeats import Repeats, deduplicate_outcomes, deduplicate_predictions
from scorewatch.ledger.run import RunLabel
from scorewatch.time import DAY, FOREVER, HOUR, NEVER, floor

_MAX_PAIRS = 2_000_000  # at a time, however many ids have many predictions and many outcomes
_RECOUNT_ROWS = 200_000  # at a time
_KEYS = 1 << 64
_TALLIED_HOURS = 24 * 7


class JoinTerms(NamedTuple):
    horizon: int
    lateness: int
    default: float | None = None
    rank: Callable[[Array], Array] = np.asarray  # the order of outcome values, for ties
    judgements: Mapping[str, ColumnType] = {}
    live: bool = True

    @property
    def reach(self) -> int:
        """An event bears on the predictions within a horizon of it, and their labels on the events as far again."""
        return self.horizon + max(self.horizon, self.lateness)


class Recount(msgspec.Struct):
    """A day whose rows are being handed out again. Those with keys from `key` up have yet to be."""

    day: int
    key: int = 0
    outcomes: bool = True  # not so near the cutoff, where the predictions of some are gone


class LedgerState(msgspec.Struct):
    """What a checkpoint holds of the ledger: its runs, how far back it reaches, and its tallies."""

    predictions: list[RunLabel] = []
    outcomes: list[RunLabel] = []
    cutoff: int = NEVER  # earlier events are late
    hours: dict[int, tuple[int, int]] = {}  # for the latest hours: their outcomes, and those that have no prediction
    unmatched: dict[int, int] = {}  # the latter for every day in the ledger that has any
    recount: Recount | None = None

    @property
    def files(self) -> list[str]:
        return [label.file for label in (*self.predictions, *self.outcomes)]


class Joined(NamedTuple):
    served: Table  # new predictions
    labelled: Table  # labels to add and, with `sign` -1, to take back
    counts: Counter[str]
    new_rows: Array = np.empty(0, np.intp)  # the `row` of each new prediction, where they have that column


class Ledger:
    """Every distinct prediction and outcome since the cutoff, by the hash of its id."""

    def __init__(
        self, folder: Path, terms: JoinTerms, state: LedgerState, fetch: Callable[[str], Path] | None = None
    ) -> None:
        """New files go in `folder`. `fetch` gives the path of a stored one, by default in that folder too."""
        self.folder = folder
        self.terms = terms
        self.state = state
        self.predictions = RunIndex(folder, state.predictions, fetch or folder.joinpath)
        self.outcomes = RunIndex(folder, state.outcomes, fetch or folder.joinpath)

    def join(self, predictions: Table, outcomes: Table) -> Joined:
        """No event may be from before the cutoff."""
        counts: Counter[str] = Counter()
        if not predictions.size and not outcomes.size:
            return Joined(Table(), Table(), counts)
        horizon = self.terms.horizon
        indexes = [self.predictions, self.outcomes]
        predictions, outcomes = with_stored_keys([predictions, outcomes], indexes, self.terms.reach)
        keys, batch = _number_ids([predictions, outcomes])
        stored_predictions, stored_outcomes = self._neighbours(keys, *batch)
        known = stored_predictions.size
        answered = stored_outcomes.size
        predictions = Table.stack([stored_predictions, batch[0]])
        outcomes = Table.stack([stored_outcomes, batch[1]])
        if len(keys) > 1 and labels.exceeds(predictions, outcomes, len(keys), _MAX_PAIRS):
            return self._join_in_halves(batch, keys[len(keys) // 2])
        if predictions.size:
            repeats = deduplicate_predictions(predictions, known, len(keys), horizon, self.terms.lateness)
            predictions = _without(repeats, predictions, counts, "predictions", "conflicts")
        if outcomes.size:
            repeats = deduplicate_outcomes(outcomes, answered, len(keys), horizon, predictions)
            outcomes = _without(repeats, outcomes, counts, "outcomes", "corrections")

        after = self._pair(predictions, outcomes, len(keys))
        before = after.where((after.prediction < known) & (after.outcome < answered))
        touched = np.arange(predictions.size) >= known
        touched[after.prediction[after.outcome >= answered]] = True
        if "origin" in stored_outcomes:  # one without a time may leave its prediction for a later one
            before = self._pair(stored_predictions, stored_outcomes, len(keys))
            touched[before.prediction[stored_outcomes["origin"][before.outcome] > 0]] = True
        changes = [
            self._labelled(predictions, touched & (np.arange(predictions.size) < known), outcomes, before, -1.0),
            self._labelled(predictions, touched, outcomes, after, 1.0),
        ]
        served = predictions.take(slice(known, None))
        fresh = outcomes.take(slice(answered, None))
        counts["distinct outcomes"] = fresh.size
        if outcomes.size:
            counts["unmatched"] = self._tally(outcomes, answered, before, after)
        self.predictions.add(_stored(served), self.state.cutoff)
        self.outcomes.add(_stored(fresh), self._outcome_cutoff(self.state.cutoff))
        return Joined(
            self._counted(served), self._counted(Table.stack(changes)), counts, served.get("row", np.empty(0, np.intp))
        )

    def _neighbours(self, keys: Array, predictions: Table, outcomes: Table) -> tuple[Table, Table]:
        """The stored predictions and outcomes that these events may bear on."""
        wanted = _near(keys, [predictions, outcomes], self.terms.reach)
        stored = self.predictions.find(wanted), self.outcomes.find(wanted)
        # An outcome without a time, and no prediction near its stand-in for one, looks through the whole ledger.
        far = np.zeros(len(keys), bool)
        for table in outcomes, stored[1]:
            if "origin" in table:
                latest = labels.latest_prediction(stored[0], table["id"], table["ts"] + self.terms.horizon)
                lost = (table["origin"] > 0) & (latest < table["ts"] - self.terms.horizon)
                far[table["id"][lost | (table["ts"] > wanted.latest[table["id"]])]] = True
        if not far.any():
            return stored
        wanted = Wanted(keys, np.where(far, NEVER, wanted.earliest), np.where(far, FOREVER, wanted.latest))
        return self.predictions.find(wanted), self.outcomes.find(wanted)

    def _pair(self, predictions: Table, outcomes: Table, ids: int) -> Pairs:
        pairs = labels.pair(predictions, outcomes, ids, self.terms.horizon, self.terms.live)
        return pairs.where(predictions["ts"][pairs.prediction] >= self.state.cutoff) if len(pairs.outcome) else pairs

    def _labelled(self, predictions: Table, wanted: Array, outcomes: Table, pairs: Pairs, sign: float) -> Table:
        if not wanted.any():
            return Table()
        standing = labels.standing(pairs, outcomes, self.terms.rank)
        rows = labels.labelled(predictions, wanted, outcomes, standing, self.terms.default, self.terms.judgements)
        return Table(rows, sign=np.full(rows.size, sign))

    def _join_in_halves(self, batch: list[Table], middle: int) -> Joined:
        counts: Counter[str] = Counter()
        halves = []
        for low in (True, False):
            halves.append(self.join(*(t.where((t["key"] < middle) == low) if t.size else t for t in batch)))
            counts.update(halves[-1].counts)
        served, labelled, _, new_rows = zip(*halves, strict=True)
        return Joined(Table.stack(served), Table.stack(labelled), counts, np.concatenate(new_rows))

    def _tally(self, outcomes: Table, answered: int, before: Pairs, after: Pairs) -> int:
        """Count new outcomes by hour, and return by how many those that wait for a prediction have grown."""
        new = np.arange(outcomes.size) >= answered
        waited = ~new
        waited[before.outcome] = False
        waits = np.ones(outcomes.size, bool)
        waits[after.outcome] = False
        change = waits.astype(np.int8) - waited
        if self.state.recount and self.state.recount.outcomes:
            change *= ~self._awaits_recount(outcomes)
        state = self.state
        if len(state.hours) > 2 * _TALLIED_HOURS:  # only before adding, since rules go through all hours of a batch
            state.hours = dict(sorted(state.hours.items())[-_TALLIED_HOURS:])
        hours, codes = dense_codes(outcomes["ts"] // HOUR)
        tallies = zip(
            hours.tolist(), np.bincount(codes, new).tolist(), np.bincount(codes, change).tolist(), strict=True
        )
        for hour, added, waiting in tallies:
            if added or (waiting and hour in state.hours):
                total, unmatched = state.hours.get(hour, (0, 0))
                state.hours[hour] = total + int(added), unmatched + int(waiting)
            if waiting:
                day = floor(hour * HOUR, DAY)
                state.unmatched[day] = state.unmatched.get(day, 0) + int(waiting)

        return int(change.sum())

    # Handing a day's rows out again, so that its panes can be made anew while events keep coming.

    def _awaits_recount(self, table: Table) -> Array:
        recount = self.state.recount
        assert recount
        return np.asarray((table["ts"] // DAY == recount.day // DAY) & (table["key"] >= np.uint64(recount.key)))

    def _counted(self, table: Table) -> Table:
        """Without the rows that the recount will hand out as they then are."""
        return table.where(~self._awaits_recount(table)) if table.size and self.state.recount else table

    def start_recount(self, day: int) -> int:
        """Returns how many of its outcomes were unmatched, which the recount counts again."""
        self.state.recount = Recount(day, outcomes=day - self.terms.horizon >= self.state.cutoff)
        return self.state.unmatched.pop(day, 0) if self.state.recount.outcomes else 0

    def recount(self) -> Joined:
        """The next share of the day's rows, as if they had just come. After the last, `state.recount` is None."""
        assert self.state.recount
        day = self.state.recount.day
        low = self.state.recount.key
        with_outcomes = self.state.recount.outcomes
        runs = [run.label for index in (self.predictions, self.outcomes) for run in index.overlapping(day, day + DAY)]
        rows = sum(label.rows * DAY // max(label.newest - label.oldest, DAY) for label in runs)
        high = min(low + _KEYS // (1 + rows // _RECOUNT_ROWS), _KEYS)
        self.state.recount = Recount(day, high, with_outcomes) if high < _KEYS else None
        own = [index.between(day, day + DAY, low, high - 1) for index in (self.predictions, self.outcomes)]
        if not any(table.size for table in own):
            return Joined(Table(), Table(), Counter())
        keys, own = _number_ids(own)
        predictions, outcomes = self._neighbours(keys, *own)
        pairs = self._pair(predictions, outcomes, len(keys))
        unmatched = 0
        if outcomes.size and with_outcomes:
            waits = outcomes["ts"] // DAY == day // DAY
            waits[pairs.outcome] = False
            unmatched = int(waits.sum())
            self.state.unmatched[day] = self.state.unmatched.get(day, 0) + unmatched
        of_day = predictions["ts"] // DAY == day // DAY if predictions.size else np.zeros(0, bool)
        return Joined(own[0], self._labelled(predictions, of_day, outcomes, pairs, 1.0), Counter(unmatched=unmatched))

    def replace(self, start: int, end: int, other: "Ledger") -> None:
        """Take the predictions of a period, and the outcomes of their ids, from another ledger."""
        reach = self.terms.horizon

        def belongs(outcomes: Table) -> Array:
            keys, codes = np.unique(outcomes["key"], return_inverse=True)
            found = other.predictions.find(Wanted(keys, constant(NEVER, len(keys)), constant(FOREVER, len(keys))))
            near = (outcomes["ts"] >= start - reach) & (outcomes["ts"] < end + reach)
            return np.asarray(np.isin(codes, found.get("id", [])) & (near | (outcomes.get("origin", 0) > 0)))

        self.predictions.remove(
            self.predictions.overlapping(start, end), lambda t: (t["ts"] >= start) & (t["ts"] < end)
        )
        near = self.outcomes.overlapping(start - reach, end + reach)
        self.outcomes.remove([run for run in self.outcomes.runs if run in near or run.label.untimed], belongs)
        for run in other.predictions.runs:
            self.predictions.add(run.table.where(run.table["ts"] >= self.state.cutoff), self.state.cutoff)
        for run in other.outcomes.runs:
            self.outcomes.add(run.table.where(belongs(run.table)), self._outcome_cutoff(self.state.cutoff))

    # Size and reach

    @property
    def size(self) -> int:
        return self.predictions.size + self.outcomes.size

    @property
    def bytes(self) -> int:
        return sum(run.label.bytes for index in (self.predictions, self.outcomes) for run in index.runs)

    def _outcome_cutoff(self, cutoff: int) -> int:
        """An outcome may come a whole horizon before its prediction, and must be there for as long as that is."""
        return max(cutoff - self.terms.horizon, -FOREVER)

    def expire(self, cutoff: int) -> None:
        """From now on, events before the cutoff are late."""
        if cutoff > self.state.cutoff:
            self.state.cutoff = cutoff
            self.predictions.expire(cutoff)
            self.outcomes.expire(self._outcome_cutoff(cutoff))
            self.state.unmatched = {day: rows for day, rows in self.state.unmatched.items() if day >= cutoff and rows}

    def cutoff_for(self, size: int) -> int:
        """The earliest cutoff that leaves about this many bytes."""
        times = {time + 1 for run in self.predictions.runs for time in (run.label.middle, run.label.newest)}
        times |= {
            time + 1 + self.terms.horizon for run in self.outcomes.runs for time in (run.label.middle, run.label.newest)
        }
        for cutoff in sorted(times):
            if self.predictions.bytes_from(cutoff) + self.outcomes.bytes_from(self._outcome_cutoff(cutoff)) <= size:
                return cutoff
        return FOREVER

    def tidy(self) -> None:
        """Delete the files that no run uses. With a store, call this only once a checkpoint names none of them."""
        used = {run.label.file for index in (self.predictions, self.outcomes) for run in index.runs}
        for name in os.listdir(self.folder):
            if name.endswith(".arrow") and name not in used:
                (self.folder / name).unlink()

    def save(self) -> None:
        self.state.predictions = self.predictions.save()
        self.state.outcomes = self.outcomes.save()


def _number_ids(tables: list[Table]) -> tuple[Array, list[Table]]:
    """The distinct keys in order, and the tables sorted by key with that key's index as `id`."""
    order, keys = in_order(np.concatenate([table["key"] for table in tables if table.size]))
    starts = run_starts(keys)  # the order is stable, so of a repeated prediction the first read comes first
    ids = run_numbers(starts)
    first = tables[0].size
    places = (order < first).nonzero()[0], (order >= first).nonzero()[0]
    sorted_tables = [
        Table(table.take(order.take(own) - start), id=ids.take(own)) if table.size else Table()
        for table, own, start in zip(tables, places, (0, first), strict=True)
    ]
    return keys.compress(starts), sorted_tables


def _near(keys: Array, tables: list[Table], reach: int) -> Wanted:
    """Each key with the times within reach of its events. A batch that is in order gives all keys the same."""
    tables = [table for table in tables if table.size]
    first = min(int(table["ts"].min()) for table in tables)
    last = max(int(table["ts"].max()) for table in tables)
    if last - first <= reach:
        return Wanted(keys, constant(first - reach, len(keys)), constant(last + reach, len(keys)))
    earliest = np.full(len(keys), FOREVER)
    latest = np.full(len(keys), NEVER)
    for table in tables:
        np.minimum.at(earliest, table["id"], table["ts"])
        np.maximum.at(latest, table["id"], table["ts"])
    return Wanted(keys, earliest - reach, latest + reach)


def _without(repeats: Repeats, table: Table, counts: Counter[str], stream: str, changed: str) -> Table:
    counts[changed] = repeats.changed
    counts.update({f"duplicates {stream}": repeats.duplicates, f"crowded {stream}": repeats.crowded})
    return table.where(repeats.keep)


def _stored(table: Table) -> Table:
    return Table({name: column for name, column in table.items() if name not in ("id", "row")})
