"""Rankers behind the task protocol."""

from typing import Any

import numpy as np

from scorewatch.columns import Array, ColumnType, Table
from scorewatch.events.typed import Typed
from scorewatch.review.document import Chapter
from scorewatch.review.evidence import Evidence
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.tasks.protocol import Fit
from scorewatch.tasks.ranking import fields, guess, review
from scorewatch.tasks.ranking.metrics import METRICS
from scorewatch.tasks.ranking.reading import RankingReading, query_scores
from scorewatch.tasks.ranking.settings import RankingSettings


class Ranking(RankingSettings):
    name = "ranking"
    prediction_fields = ("items",)
    outcome_fields = ("relevance", "item", "grade")
    prediction_columns = {"items": ColumnType(np.uint64, ragged=True)}
    judgement_columns = {"judged": ColumnType(np.uint64, ragged=True), "grades": ColumnType(np.float64, ragged=True)}
    reading_type = RankingReading
    metrics = METRICS
    headlines = ("ndcg_at_k", "mrr")
    shaping = {"gain": ("ndcg",)}
    first_checks = ("See the metrics by K on the monitor's page, and check that clicks are still logged as before.",)
    numeric_output = False
    lists_in_rows = True

    def parameters(self, per: str) -> list[float | None]:
        return list(self.cutoffs)

    def read_predictions(self, typed: Typed) -> dict[str, Any]:
        return fields.prediction_columns(self, typed)

    def read_outcomes(self, typed: Typed) -> dict[str, Any]:
        return fields.outcome_columns(self, typed)

    def default_value(self, classes: list[str]) -> float | None:
        return None if self.default_label is None else 0.0

    def sampled(self, rows: Table) -> tuple[Array, list[Array]]:
        return 1 - dict(query_scores(self, rows))[f"ndcg {self.cutoffs[-1]}"], []

    def chapters(self, evidence: Evidence) -> list[Chapter | None]:
        return [review.cutoffs_section(evidence)]

    @classmethod
    def fit(cls, served: Roles, label: Column | None) -> Fit:
        return Fit.BY_NAME if guess.items_column(served, by_name=True) else Fit.NO

    @classmethod
    def propose(cls, proposal: Proposal, label: Column | None) -> None:
        guess.propose(proposal)
