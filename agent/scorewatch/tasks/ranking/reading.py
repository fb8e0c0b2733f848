"""Rankers: items in the order served against graded judgements. Items are hashes here."""

from collections.abc import Iterator

import numpy as np

from scorewatch.columns import Array, Ragged, Table, run_leaders, run_starts
from scorewatch.stats import intervals
from scorewatch.stats.addition import Addition
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.reading import Reading
from scorewatch.stats.timeline import Timeline
from scorewatch.tasks.ranking.settings import RankingSettings

_FIRST_ITEM_CELLS = 16
_ITEM_BITS = 42


def item_keys(items: Ragged) -> Array:
    """A key for each pair of row and item. Keys rise with the row, which makes sorting and searching them cheap."""
    rows = np.arange(len(items), dtype=np.uint64) << np.uint64(_ITEM_BITS)
    keys: Array = (items.values & np.uint64((1 << _ITEM_BITS) - 1)) | rows.repeat(items.lengths)
    return keys


def _places(owners: Array) -> Array:
    """The place of each value, from 1, among those of its row."""
    places: Array = np.arange(1, len(owners) + 1) - run_leaders(run_starts(owners))
    return places


def query_scores(settings: RankingSettings, rows: Table) -> Iterator[tuple[str, Array]]:
    """Each query's value of each metric."""
    served: Ragged = rows["items"]
    keys = item_keys(rows["judged"])
    grades = rows["grades"].values
    owners = rows["judged"].owners
    # An item judged twice keeps its highest grade. What remains is in ideal order within each query.
    ideal = np.lexsort((-grades, owners))
    keys, first = np.unique(keys[ideal], return_index=True)
    gains = grades[ideal] if settings.gain == "linear" else np.exp2(grades[ideal]) - 1
    grades = grades[ideal]
    best = np.sort(first)
    best_owners = owners[best]
    best_places = _places(best_owners)
    best_gains = gains[best] / np.log2(best_places + 1)
    relevant = np.bincount(best_owners, grades[best] >= 1, rows.size)

    served_keys = item_keys(served)
    # Most served items are not judged, which a table of their keys' last bits shows without a search.
    marked = np.zeros(1 << (8 * len(keys)).bit_length(), bool)
    marked[keys.view(np.int64) & (len(marked) - 1)] = True
    found = marked.take(served_keys.view(np.int64) & (len(marked) - 1)).nonzero()[0]
    at = keys.searchsorted(served_keys[found]).clip(max=len(keys) - 1)
    judged = keys[at] == served_keys[found]
    found = found[judged]
    judgement = first[at[judged]]
    query = served.owners[found]
    place = found - served.offsets[query] + 1
    discounted = gains[judgement] / np.log2(place + 1)
    hit = grades[judgement] >= 1
    hit_query = query[hit]
    hit_place = place[hit]
    order = _places(hit_query)

    for k in settings.cutoffs:
        hits = np.bincount(hit_query, hit_place <= k, rows.size)
        attainable = np.bincount(best_owners, best_gains * (best_places <= k), rows.size)
        yield f"precision {k}", hits / k
        yield f"recall {k}", hits / np.maximum(relevant, 1)
        yield f"hit_rate {k}", np.minimum(hits, 1.0)
        yield f"ndcg {k}", np.bincount(query, discounted * (place <= k), rows.size) / np.maximum(attainable, 1e-300)
    yield "mrr", np.bincount(hit_query, (order == 1) / hit_place, rows.size)
    yield "map", np.bincount(hit_query, order / hit_place, rows.size) / np.maximum(relevant, 1)
    yield "nothing relevant", (relevant == 0).astype(np.float64)


class RankingReading(Reading):
    """The formulas of a ranker."""

    evidence_unit = "queries"

    @classmethod
    def served(cls, settings: RankingSettings, rows: Table) -> Addition:
        addition = super().served(settings, rows)
        items: Ragged = rows["items"]
        lengths = items.lengths
        addition.mean("output", lengths.astype(np.float64))
        addition.sums.add("lengths", addition.weight, lengths)
        first = np.zeros(rows.size, np.int64)
        first[lengths > 0] = items.values[items.offsets[:-1][lengths > 0]] % _FIRST_ITEM_CELLS
        addition.sums.add("first items", addition.sign, first)
        return addition

    @classmethod
    def labelled(cls, settings: RankingSettings, rows: Table) -> Addition:
        addition = super().labelled(settings, rows)
        for name, values in query_scores(settings, rows):
            addition.mean(name, values, unitless=True)
        return addition

    def outputs(self) -> tuple[Array, Array]:
        return self.sums.cells("lengths")

    @classmethod
    def output_statistics(cls, spans: Timeline) -> tuple[dict[str, tuple[Array, Array]], Array]:
        return super().output_statistics(spans)[0], spans.has_one_cell("first items")

    @property
    def constant_output(self) -> bool:
        return len(self.sums.cells("first items")[0]) == 1

    def score(self, name: str) -> Estimate | None:
        mean = self.mean(name)
        if mean is None or mean.rows < 2 or name.startswith(("hit_rate", "nothing")):
            return mean and intervals.wilson(mean.value, mean.rows)
        return intervals.on_logit_scale(mean.value, mean.variance, mean.rows)
