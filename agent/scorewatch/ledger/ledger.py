"""Joins predictions with outcomes, whichever comes first, and remembers each id until it can no longer change.

Rows are only ever added. For every id that a batch touches, its label is worked out before and after the batch; the
old one is taken back and the new one added. That one rule covers corrections, default labels, clicks and withdrawals.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.columns import Array, ColumnType, Table, dense_codes, in_order, run_numbers, run_starts
from scorewatch.ledger import labels
from scorewatch.ledger.index import RunIndex
from scorewatch.ledger.labels import TIMELESS, Pairs
from scorewatch.ledger.repeats import Repeats, deduplicate_outcomes, deduplicate_predictions
from scorewatch.time import FOREVER, HOUR, NEVER

MAX_WAITING_OUTCOMES = 20_000_000
_MAX_PAIRS = 2_000_000  # at a time, however many ids have many predictions and many outcomes


class JoinTerms(NamedTuple):
    horizon: int
    lateness: int
    default: float | None = None
    rank: Callable[[Array], Array] = np.asarray  # the order of outcome values, for ties
    judgements: Mapping[str, ColumnType] = {}
    max_waiting: int = MAX_WAITING_OUTCOMES


class LedgerState(msgspec.Struct):
    """What a checkpoint holds of the ledger: the names of its files, and its tallies."""

    predictions: list[str] = []
    outcomes: list[str] = []
    cutoff: int = NEVER
    # For each hour of outcome time still in the ledger: its outcomes, and those of them that have no prediction.
    hours: dict[int, tuple[int, int]] = {}

    @property
    def files(self) -> list[str]:
        return [*self.predictions, *self.outcomes]


class Joined(NamedTuple):
    served: Table  # new predictions
    labelled: Table  # labels to add and, with `sign` -1, to take back
    counts: Counter[str]


class Ledger:
    """Every distinct prediction and outcome that is still kept, by the hash of its id."""

    def __init__(self, folder: Path, terms: JoinTerms, state: LedgerState) -> None:
        self.folder = folder
        self.terms = terms
        self.state = state
        self.predictions = RunIndex(folder, state.predictions)
        self.outcomes = RunIndex(folder, state.outcomes)

    def join(self, predictions: Table, outcomes: Table) -> Joined:
        counts: Counter[str] = Counter()
        if outcomes.size and outcomes["ts"].min() == NEVER:
            outcomes = Table(outcomes, ts=np.where(outcomes["ts"] == NEVER, TIMELESS, outcomes["ts"]))
        batch = [
            table.where(table["ts"] >= self.state.cutoff) if table.size else table for table in (predictions, outcomes)
        ]
        counts["late predictions"] = predictions.size - batch[0].size
        counts["late outcomes"] = outcomes.size - batch[1].size
        if not any(table.size for table in batch):
            return Joined(Table(), Table(), counts)
        keys, (predictions, outcomes) = _number_ids(batch)
        old_predictions = self.predictions.find(keys)
        old_outcomes = self.outcomes.find(keys)
        known = old_predictions.size
        stored_outcomes = old_outcomes.size
        predictions = Table.stack([old_predictions, predictions])
        outcomes = Table.stack([old_outcomes, outcomes])
        if len(keys) > 1 and labels.exceeds(predictions, outcomes, len(keys), _MAX_PAIRS):
            return self._join_in_halves(batch, keys[len(keys) // 2], counts)
        if predictions.size:
            repeats = deduplicate_predictions(predictions, known, len(keys), self.terms.horizon + self.terms.lateness)
            predictions = _apply(repeats, predictions, counts, "predictions", "conflicts")
        if outcomes.size:
            outcomes = _apply(
                deduplicate_outcomes(outcomes, stored_outcomes, len(keys)), outcomes, counts, "outcomes", "corrections"
            )

        pairs = labels.pair(predictions, outcomes, len(keys), self.terms.horizon)
        if known:
            pairs = pairs.where(predictions["ts"][pairs.prediction] >= self.state.cutoff)
        old = (pairs.prediction < known) & (pairs.outcome < stored_outcomes)
        touched = np.arange(predictions.size) >= known
        touched[pairs.prediction[~old]] = True
        changes = []
        for sign, wanted, among in (
            (-1.0, touched & (np.arange(predictions.size) < known), pairs.where(old)),
            (1.0, touched, pairs),
        ):
            if wanted.any():
                rows = labels.labelled(
                    predictions,
                    wanted,
                    outcomes,
                    labels.standing(among, outcomes, self.terms.rank),
                    self.terms.default,
                    self.terms.judgements,
                )
                changes.append(Table(rows, sign=np.full(rows.size, sign)))
                counts["joined"] += int(sign * np.count_nonzero(rows.get("delay", np.empty(0)) >= 0))

        served = predictions.take(slice(known, None))
        fresh = outcomes.take(slice(stored_outcomes, None))
        counts["distinct"] = served.size
        counts["distinct outcomes"] = fresh.size
        if outcomes.size:
            fresh = fresh.where(self._count_unmatched(outcomes, stored_outcomes, pairs, old, counts))
        for runs, table, cutoff in (
            (self.predictions, served, self.state.cutoff),
            (self.outcomes, fresh, self._outcome_cutoff),
        ):
            runs.add(Table({name: column for name, column in table.items() if name != "id"}), cutoff)
        return Joined(served, Table.stack(changes), counts)

    def _join_in_halves(self, batch: list[Table], middle: int, counts: Counter[str]) -> Joined:
        halves = [
            self.join(*(table.where((table["key"] < middle) == low) if table.size else table for table in batch))
            for low in (True, False)
        ]
        for half in halves:
            counts.update(half.counts)
        return Joined(Table.stack([h.served for h in halves]), Table.stack([h.labelled for h in halves]), counts)

    def _count_unmatched(
        self, outcomes: Table, stored_outcomes: int, pairs: Pairs, old: Array, counts: Counter[str]
    ) -> Array:
        """Count the outcomes that wait for a prediction, and say which of the new ones there is room for."""
        before = np.arange(outcomes.size) < stored_outcomes
        after = np.ones(outcomes.size, bool)
        new = np.arange(outcomes.size) >= stored_outcomes
        before[pairs.outcome[old]] = after[pairs.outcome] = False
        change = after.astype(np.int8) - before
        counts["unmatched"] = int(change.sum())
        hours = self.state.hours
        keep = np.ones(outcomes.size - stored_outcomes, bool)
        if after[stored_outcomes:].any() and self.outcomes.size + outcomes.size > self.terms.max_waiting:
            keep = ~after[stored_outcomes:] | (
                after[stored_outcomes:].cumsum() <= self.terms.max_waiting - self.waiting
            )
        counts["dropped"] = int(np.count_nonzero(~keep))
        distinct, codes = dense_codes(outcomes["ts"] // HOUR)
        for hour, added, waiting in zip(
            distinct.tolist(), *(np.bincount(codes, c).tolist() for c in (new, change)), strict=True
        ):
            total, unmatched = hours.get(hour, (0, 0))
            hours[hour] = total + int(added), unmatched + int(waiting)
        return keep

    @property
    def size(self) -> int:
        return self.predictions.size + self.outcomes.size

    @property
    def bytes(self) -> int:
        return sum(run.bytes for index in (self.predictions, self.outcomes) for run in index.runs)

    @property
    def waiting(self) -> int:
        return sum(unmatched for _, unmatched in self.state.hours.values())

    @property
    def _outcome_cutoff(self) -> int:
        """An outcome may come a whole horizon before its prediction, and must be there for as long as that is."""
        return max(self.state.cutoff - self.terms.horizon, -FOREVER)

    def expire(self, cutoff: int) -> None:
        """From now on, events before the cutoff are late."""
        if cutoff > self.state.cutoff:
            passed_hour = cutoff // HOUR > self.state.cutoff // HOUR
            self.state.cutoff = cutoff
            if passed_hour:
                self.predictions.expire(cutoff)
                self.outcomes.expire(self._outcome_cutoff)
                first = self._outcome_cutoff // HOUR
                self.state.hours = {hour: tally for hour, tally in self.state.hours.items() if hour >= first}

    def tidy(self) -> None:
        """Delete the files that no run uses. With a store, call this only once a checkpoint names none of them."""
        used = {*self.predictions.files, *self.outcomes.files}
        for path in self.folder.glob("*.arrow"):
            if path.name not in used:
                path.unlink()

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


def _apply(repeats: Repeats, table: Table, counts: Counter[str], stream: str, changed: str) -> Table:
    counts[changed] = repeats.changed
    counts.update({f"duplicates {stream}": repeats.duplicates, f"crowded {stream}": repeats.crowded})
    return table.where(repeats.keep)
