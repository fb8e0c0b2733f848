"""Finds the slice of rows that accounts for a rise in the loss, on half the rows, and checks it on the others."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.features.codes import FIRST_TEXT, MANY, MISSING, numbers_of, text_code
from scorewatch.features.known import Known
from scorewatch.features.profile import SHOWN_SHARE
from scorewatch.features.sample import Rows
from scorewatch.formatting import number, percent, roughly

_BANDS = 10
_SHOWN_VALUES = 10
_BINS = _BANDS + _SHOWN_VALUES + 2  # and one for other texts, and one for no value
_OTHER = _BINS - 2
_MISSING = _BINS - 1
_LEAST_ROWS = 20  # in a slice and outside it, in each half of each period
_TRIED = 3  # of the best single conditions, as the first of two
_BETTER_FOR_TWO = 1.12
_SURE = 3.0  # standard errors, on the rows that it was not found on
_ACCOUNTS_FOR = 0.4  # of the rise

Cause = Literal["mix", "relation"]  # more of the rows are hard ones, or some rows have become harder


class Condition(NamedTuple):
    """A test of one feature, such as "`amount` over 500"."""

    column: int
    bins: Array  # which of them it takes
    text: str


class Slice(NamedTuple):
    """Its shares of the rows and its mean losses, before and now."""

    cause: Cause
    text: str
    shares: tuple[float, float]
    losses: tuple[float, float]
    accounts_for: float

    def __str__(self) -> str:
        part = f"That is {percent(min(self.accounts_for, 1.0))} of the rise in the loss."
        if self.cause == "mix":
            shares = f"{percent(self.shares[0])} to {percent(self.shares[1])}"
            return f"The mix has changed: rows with {self.text}, which were always harder, went from {shares}. {part}"
        growth = f"{roughly(self.losses[1] / self.losses[0])} times what it was"
        where = f"{self.text}, {percent(self.shares[1])} of rows"
        return f"The relation has changed for {where}: their loss is {growth}. {part}"


def binned(rows: Rows, names: Sequence[str], known: Known) -> tuple[Array, list[list[Condition]]]:
    """A row of bins for each feature, and the conditions that can be put on each."""
    bins = np.empty((len(names), rows.size), np.uint8)
    conditions = []
    for column, (name, codes) in enumerate(zip(names, np.ascontiguousarray(rows.codes.T), strict=True)):
        numbers = np.sort(codes[(codes > MANY) & (codes < FIRST_TEXT)])
        edges = np.unique(numbers[np.arange(1, _BANDS) * len(numbers) // _BANDS]) if len(numbers) else numbers
        bin_of = np.full(1 << 16, _OTHER, np.uint8)
        bin_of[MANY + 1 : FIRST_TEXT] = np.repeat(
            np.arange(len(edges) + 1), np.diff([MANY, *edges.tolist(), FIRST_TEXT - 1])
        )
        bin_of[MISSING] = _MISSING
        places = np.arange(_BINS)
        own = [Condition(column, places == _MISSING, f"`{name}` missing")]
        for place, edge in enumerate(numbers_of(edges).tolist()):
            own.append(Condition(column, places <= place, f"`{name}` up to {number(edge)}"))
            own.append(Condition(column, (places > place) & (places < _BANDS), f"`{name}` over {number(edge)}"))
        texts = {text_code(hashed): text for hashed, text in known.texts(name).items()}
        shares = np.bincount(codes, rows.weights, 1 << 16) / rows.weights.sum() if texts else np.empty(0)
        common = sorted((code for code in texts if shares[code] >= SHOWN_SHARE), key=lambda code: -shares[code])
        for place, code in enumerate(common[:_SHOWN_VALUES], _BANDS):
            bin_of[code] = place
            own.append(Condition(column, places == place, f"`{name}` = {texts[code]}"))
        bins[column] = bin_of.take(codes)
        conditions.append(own)
    return bins, conditions


class _Half:
    """Some rows of both periods, with the terms whose sums give a mean loss and its variance."""

    def __init__(self, rows: Rows, bins: Array, later: Array, chosen: Array) -> None:
        self.bins = bins[:, chosen]
        self.later = later[chosen]
        weights = rows.weights[chosen]
        losses = rows.losses[chosen]
        squares = weights * weights
        self.terms = np.array(
            [np.ones(len(weights)), weights, weights * losses, squares, squares * losses, squares * losses**2]
        )
        self.total = self.sums(np.ones(len(weights), bool))

    def sums(self, inside: Array) -> Array:
        """By term and period."""
        return np.stack([self.terms[:, inside & (self.later == later)].sum(axis=1) for later in (False, True)], axis=1)

    def inside(self, conditions: Sequence[Condition]) -> Array:
        inside = np.ones(len(self.later), bool)
        for condition in conditions:
            inside &= condition.bins[self.bins[condition.column]]
        return inside

    def score(self, conditions: Sequence[Condition], score: "_Score") -> float:
        inside = self.sums(self.inside(conditions))
        return float(score(inside, self.total - inside))

    def best(
        self, given: Sequence[Condition], conditions: list[list[Condition]], score: "_Score"
    ) -> list[tuple[float, Condition]]:
        """For each feature, the condition that scores highest together with those given."""
        rows = np.flatnonzero(self.inside(given))
        terms = self.terms[:, rows]
        offsets = self.later[rows] * _BINS
        found = []
        for column, own in enumerate(conditions):
            cells = self.bins[column, rows] + offsets
            by_bin = np.array([np.bincount(cells, term, 2 * _BINS) for term in terms]).reshape(len(terms), 2, _BINS)
            inside = by_bin @ np.array([condition.bins for condition in own]).T
            scores = score(inside, self.total[:, :, None] - inside)
            found.append((float(scores.max()), own[int(scores.argmax())]))
        return sorted(found, key=lambda each: -each[0])


_Score = Callable[[Array, Array], Array]  # in standard errors, from the sums inside slices and outside them


def _log_loss(sums: Array, total: Array) -> tuple[Array, Array]:
    """For each period, the logarithm of the mean loss and its variance.

    One typical error is added. Where errors are rare, a slice that had none by luck would seem surely free of them.
    """
    _, weight, loss, squares, once, twice = sums
    typical_error = total[5] / total[2]
    mean = loss / weight
    variance = twice - 2 * mean * once + mean * mean * squares + typical_error**2
    return np.log((loss + typical_error) / weight), variance / (loss + typical_error) ** 2


def _usable(scores: Array, inside: Array, outside: Array) -> Array:
    enough = (np.minimum(inside[0], outside[0]) >= _LEAST_ROWS).all(axis=0)
    return np.where(enough & np.isfinite(scores), scores, 0.0)


def _relation(inside: Array, outside: Array) -> Array:
    """The loss has grown by a larger factor inside than outside. So a fall that is the same all over has no slice."""
    with np.errstate(all="ignore"):
        own, own_variance = _log_loss(inside, inside + outside)
        rest, rest_variance = _log_loss(outside, inside + outside)
        gap = own[1] - own[0] - (rest[1] - rest[0])
        return _usable(gap / np.sqrt(own_variance.sum(axis=0) + rest_variance.sum(axis=0)), inside, outside)


def _mix(inside: Array, outside: Array) -> Array:
    """The slice has grown, and was harder than the rest. The less sure of the two counts."""
    with np.errstate(all="ignore"):
        own, own_variance = _log_loss(inside, inside + outside)
        rest, rest_variance = _log_loss(outside, inside + outside)
        harder = (own[0] - rest[0]) / np.sqrt(own_variance[0] + rest_variance[0])
        odds = np.log(inside[1] / outside[1])
        variance = (inside[3] / inside[1] ** 2 + outside[3] / outside[1] ** 2).sum(axis=0)
        return _usable(np.minimum(harder, (odds[1] - odds[0]) / np.sqrt(variance)), inside, outside)


def find_slice(before: Rows, now: Rows, names: Sequence[str], known: Known) -> Slice | None:
    """None unless the loss has risen, and one slice surely accounts for much of that."""
    if not names or min(before.size, now.size) < 4 * _LEAST_ROWS:
        return None
    rows = Rows(*map(np.concatenate, zip(before, now, strict=True)))
    later = np.arange(rows.size) >= before.size
    bins, conditions = binned(rows, names, known)
    search, check = (_Half(rows, bins, later, rows.hashes % 2 == half) for half in (0, 1))
    mix = _checked("mix", [search.best([], conditions, _mix)[0][1]], check)
    # A new mix also raises the loss unevenly along other features, which would pass for a new relation.
    if mix and mix.accounts_for > 0.5:
        return mix
    relation = _checked("relation", _worst_relation(search, check, conditions), check)
    return max(filter(None, (relation, mix)), key=lambda each: each.accounts_for, default=None)


def _worst_relation(search: _Half, check: _Half, conditions: list[list[Condition]]) -> list[Condition]:
    """One condition, or two where they score clearly better, and do so on the other rows too."""
    singles = search.best([], conditions, _relation)
    single = [singles[0][1]]
    chosen = single
    to_beat = singles[0][0] * _BETTER_FOR_TWO
    for _, first in singles[:_TRIED]:
        score, second = search.best([first], conditions, _relation)[0]
        if score > to_beat:
            to_beat = score
            chosen = [first, second]
    return chosen if check.score(chosen, _relation) > check.score(single, _relation) else single


def _checked(cause: Cause, conditions: list[Condition], check: _Half) -> Slice | None:
    """The slice, if it holds on rows that it was not found on."""
    if check.score(conditions, _mix if cause == "mix" else _relation) <= _SURE:
        return None
    found = _measured(cause, conditions, check.sums(check.inside(conditions)), check.total)
    # Most of the rows, with no more than their part of the rise, are no place to look.
    least = max(_ACCOUNTS_FOR, found.shares[1]) if cause == "relation" else _ACCOUNTS_FOR
    return found if found.accounts_for >= least else None


def _measured(cause: Cause, conditions: list[Condition], inside: Array, total: Array) -> Slice:
    shares = inside[1] / total[1]
    losses = inside[2] / inside[1]
    rest = (total[2] - inside[2]) / (total[1] - inside[1])
    rise = float(np.diff(total[2] / total[1])[0])
    if cause == "mix":
        part = (shares[1] - shares[0]) * (losses[0] - rest[0])
    else:  # beyond what it would have risen by along with the rest
        part = shares[1] * (losses[1] - losses[0] * max(rest[1] / rest[0], 1.0))
    text = " and ".join(condition.text for condition in conditions)
    return Slice(cause, text, (shares[0], shares[1]), (losses[0], losses[1]), float(part) / rise if rise > 0 else 0.0)


def bearing(rows: Rows, names: Sequence[str], known: Known, values: Array) -> Array:
    """For each feature, the share of these values' variance that its bins account for, beyond chance."""
    weights = rows.weights / rows.weights.sum()
    centred = values - weights @ values
    variance = float(weights @ centred**2) or 1.0
    shares = []
    for bins in binned(rows, names, known)[0]:
        in_bin = np.bincount(bins, weights)
        between = np.bincount(bins, weights * centred)[in_bin > 0] ** 2 / in_bin[in_bin > 0]
        shares.append(max(float(between.sum()) / variance - (len(between) - 1) / rows.size, 0.0))
    return np.array(shares)
