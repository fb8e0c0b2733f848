"""Guesses a monitor from the columns of sample predictions and outcomes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from agent.errors import UserError
from agent.events.values import truth_of
from agent.onboarding.profile import Column
from agent.time import DAY, HOUR, duration_text, duration_words

_ID = "id uuid key transaction txn request inference"
_TIME = "ts timestamp time scored predicted at date created"
_LABEL = "label y_true actual target truth outcome true relevance fraud churned converted y class result"
_SCORE = "score probability proba prob p y_score confidence y_pred prediction pred"
_PREDICTION = "prediction y_pred predicted pred forecast estimate yhat decision output score"
_MAX_SEGMENTS = 3


@dataclass
class Proposal:
    fields: dict[str, dict[str, Any]] = field(default_factory=lambda: {"predictions": {}, "outcomes": {}})
    time_formats: dict[str, str] = field(default_factory=dict)
    settings: dict[str, tuple[Any, str]] = field(default_factory=dict)  # each with the reason for it
    task: str = ""


class _Pool:
    """Columns that have no role yet."""

    def __init__(
        self, stream: str, columns: list[Column], taken: set[tuple[str, str]], proposal: Proposal, side: str
    ) -> None:
        self.stream, self._columns, self._taken, self._proposal, self._side = stream, columns, taken, proposal, side

    def free(self, fits: Callable[[Column], object]) -> list[Column]:
        return [column for column in self._columns if (self._side, column.path) not in self._taken and fits(column)]

    def best(self, hints: str, fits: Callable[[Column], object], by_name_only: bool = False) -> Column | None:
        found = self.free(lambda column: (column.named(hints) or not by_name_only) and fits(column))
        return max(found, key=lambda column: column.named(hints), default=None)

    def use(self, role: str, column: Column | None) -> Column | None:
        if column:
            self._taken.add((self._side, column.path))
            if column.path != role:
                self._proposal.fields[self.stream][role] = column.path
        return column

    def missing(self, what: str) -> UserError:
        found = ", ".join(column.path for column in self._columns[:30])
        return UserError(
            f"Cannot tell which field of the {self.stream} is {what}. "
            f"They have: {found}. Start from an example in config/."
        )


def propose(predictions: list[Column], outcomes: list[Column], side_by_side: bool, task: str | None) -> Proposal:
    proposal, taken = Proposal(), set[tuple[str, str]]()
    served = _Pool("predictions", predictions, taken, proposal, "predictions")
    heard = _Pool("outcomes", outcomes, taken, proposal, "predictions" if side_by_side else "outcomes")
    ids = _ids(served, heard, side_by_side)
    times = [_time(pool, proposal) for pool in (served, heard)]
    if not times[0] and not side_by_side:
        raise served.missing("the time")
    if side_by_side and ids[0] and ids[0].path != "id":
        proposal.fields["outcomes"]["id"] = ids[0].path
    if side_by_side and times[0] and not times[1]:
        proposal.fields["outcomes"]["ts"] = times[0].path
        if pattern := times[0].time_formats[0]:
            proposal.time_formats["outcomes"] = pattern
    served.use("version", served.best("version model_version", lambda column: len(column.counts) <= 200, True))
    served.use("weight", served.best("sample_weight", lambda column: column.numbers is not None, True))
    served.use("censored", served.best("censored", lambda column: column.path == "censored", True))
    _task(served, heard, proposal, task)
    proposal.settings["horizon"] = _horizon(ids, times)
    segments = served.free(
        lambda c: (
            c.scalar
            and not c.time_formats
            and c.path != "weight"
            and len(c.counts) <= min(100, max(len(c.present) / 10, 2))
            and (isinstance(c.example, str) or len(c.counts) > 1)
            and (len(c.counts) > 1 or len(c.values) > 10_000)
            and (c.numbers is None or (c.numbers % 1 == 0).all())
        )
    )
    if segments:
        proposal.settings["segments"] = (
            [c.path for c in segments[:_MAX_SEGMENTS]],
            "fields with few values; each gets its own metrics",
        )
    return proposal


def _ids(served: _Pool, heard: _Pool, side_by_side: bool) -> tuple[Column | None, Column | None]:
    def candidates(pool: _Pool, share: float) -> list[Column]:
        found = pool.free(
            lambda c: c.scalar and not isinstance(c.example, bool) and (c.named(_ID) or not c.time_formats)
        )
        return [c for c in found if c.path == "id" or len(set(c.texts[:2000])) > share * min(len(c.texts), 2000)]

    if side_by_side:
        return served.use(
            "id", max((c for c in candidates(served, 0.99) if c.named(_ID)), key=lambda c: c.named(_ID), default=None)
        ), None

    def fit(pair: tuple[Column, Column]) -> float:
        shared = len(pair[0].counts.keys() & pair[1].counts.keys()) / min(len(column.counts) for column in pair)
        return shared + sum(column.named(_ID) > 0 for column in pair) / 2 + (pair[0].path == pair[1].path) / 4

    pair = max(product(candidates(served, 0.3), candidates(heard, 0.1)), key=fit, default=None)
    if pair is None or fit(pair) < 0.3:
        raise served.missing("the id that outcomes refer to")
    return served.use("id", pair[0]), heard.use("id", pair[1])


def _time(pool: _Pool, proposal: Proposal) -> Column | None:
    column = pool.use("ts", pool.best(_TIME, lambda c: c.time_formats and (c.named(_TIME) or c.numbers is None)))
    if column and len(column.time_formats) > 1:
        choices = " or ".join(f"'{pattern}'" for pattern in column.time_formats)
        raise UserError(
            f"`{column.path}` is {column.example!r}, and no value shows which is the day. Give --time-format {choices}."
        )
    if column and column.time_formats[0]:
        proposal.time_formats[pool.stream] = column.time_formats[0]
    return column


def _numeric_map(column: Column) -> bool:
    entries: Any = column.example.values() if isinstance(column.example, dict) else column.example
    return (
        not column.scalar
        and len(entries) > 1
        and all(isinstance(v, int | float) and 0 <= v <= 1 for v in entries)
        and 0.5 < sum(entries) < 1.1
    )


def _task(served: _Pool, heard: _Pool, proposal: Proposal, task: str | None) -> None:
    settings = proposal.settings
    items = served.best(
        "items results ranking recommendations", lambda c: isinstance(c.example, list) and not _numeric_map(c), not task
    )
    if items and task in (None, "ranking"):
        proposal.task = "ranking"
        served.use("items", items)
        if not heard.use(
            "relevance", heard.best("relevance grades judgements relevant clicks", lambda c: not c.scalar)
        ):
            if not heard.use("item", heard.best("item doc product clicked", lambda c: c.scalar)):
                raise heard.missing("the clicked item or the judgements")
            heard.use("grade", heard.best("grade rating", lambda c: c.numbers is not None, True))
            settings["default_label"] = (
                0,
                "outcomes are single clicks, so a query without any counts as nothing relevant",
            )
        return
    label = heard.best(_LABEL, lambda c: c.scalar, True) or heard.best(
        _LABEL, lambda c: c.scalar and not c.time_formats
    )
    classes = served.best("probabilities probs scores", _numeric_map)
    score = served.best(_SCORE, lambda c: c.probabilities and (len(c.counts) > 2 or c.named("score probability")))
    if label is None and not score:
        raise heard.missing("the label")
    kinds = len(label.counts) if label else 1
    spread = {
        name: c
        for name in (label.counts if label and 2 < kinds <= 100 else ())
        for c in served.free(lambda c: c.probabilities)
        if c.path.lower().endswith(name.lower())
    }
    guessed = served.best(_PREDICTION, lambda c: c.scalar and not c.time_formats)
    whole = bool(
        label and guessed and (label.numbers is None or (kinds <= 50 and guessed.counts.keys() <= label.counts.keys()))
    )
    guess = (
        "multiclass"
        if classes or (kinds > 2 and (whole or len(spread) == kinds))
        else "binary"
        if kinds <= 2 and (score or whole)
        else "regression"
    )
    proposal.task = task = task or guess
    if task == "regression":
        if not served.use("prediction", served.best(_PREDICTION, lambda c: c.numbers is not None and c is not label)):
            raise served.missing("the prediction")
        heard.use("actual", label)
        return
    heard.use("label", label)
    if task == "multiclass":
        for column in served.free(
            lambda c: c in spread.values() or (classes and c.path.startswith(classes.path + "."))
        ):
            served.use(column.path, column)
        if not served.use("probabilities", classes) and len(spread) == kinds:
            proposal.fields["predictions"]["probabilities"] = {name: column.path for name, column in spread.items()}
        elif not classes and not served.use("prediction", guessed):
            raise served.missing("the predicted class")
        return
    if not served.use("score", score) and served.use(
        "score", served.best("logit score margin", lambda c: c.numbers is not None and len(c.counts) > 2)
    ):
        settings["score_scale"] = "raw", "the scores are not all between 0 and 1; write logit if they are log-odds"
    served.use(
        "prediction", served.best("prediction y_pred decision predicted pred", lambda c: 0 < len(c.counts) <= 2, True)
    )
    if label is None or (kinds == 1 and len(label.present) > 20 and truth_of(next(iter(label.counts))) != 0):
        proposal.fields["outcomes"] |= {} if label else {"label": {"constant": 1}}
        settings["default_label"] = 0, "only positives are reported, so no outcome means negative"
    if label and any(truth_of(name) is None for name in label.counts):
        settings["positive_label"] = (
            label.counts.most_common()[-1][0],
            "the rarer label; check that the score is its probability",
        )


def _horizon(ids: tuple[Column | None, Column | None], times: list[Column | None]) -> tuple[str, str]:
    if ids[0] and times[0] and times[1]:
        made = dict(zip(ids[0].texts, times[0].times().tolist(), strict=True))
        pairs = zip((ids[1] or ids[0]).texts, times[1].times().tolist(), strict=True)
        if delays := [abs(time - made[key]) for key, time in pairs if made.get(key, 0) > 0 and time > 0]:
            longest = float(np.quantile(delays, 0.999, method="higher"))
            unit = DAY if longest > DAY else HOUR
            horizon = duration_text(max(math.ceil(1.25 * longest / unit), 1) * unit)
            return horizon, f"how long an outcome may take; in the sample they took up to {duration_words(longest)}"
    return "30d", "how long an outcome may take; the sample does not show it, so this is a guess"
