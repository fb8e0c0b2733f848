"""What the rest of the program may ask of a task. Nothing outside a task's own folder knows more than this."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from scorewatch.columns import Array, ColumnType, Table
from scorewatch.config.values import Section, Text
from scorewatch.stats.catalogue import Catalogue
from scorewatch.stats.change import CLEAR, Change, Levels, has_moved
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading

if TYPE_CHECKING:
    from scorewatch.events.typed import Typed
    from scorewatch.review.document import Chapter, Ruling
    from scorewatch.review.evidence import Evidence
    from scorewatch.sampling.profile import Column
    from scorewatch.sampling.roles import Proposal, Roles


class Fit(IntEnum):
    """How well sample events fit a task. `init` takes the task that fits best."""

    NO = 0
    IF_NO_OTHER = 1
    BY_LABELS = 2
    BY_TWO_LABELS = 3
    BY_OUTPUT = 4
    BY_NAME = 5


class Residuals(NamedTuple):
    """For each row and each of the model's outputs: that output, and what it lacks of the truth."""

    outputs: Array
    errors: Array
    absolute: bool = False  # whether the loss is the absolute error. Otherwise it is the square, of a probability


class Task(Section):
    """A kind of model, with one monitor's settings for it. Its fields are the config keys that only it has."""

    name: ClassVar[str]
    # The fields of a record that it reads, and the columns of the ledger that it makes of them.
    prediction_fields: ClassVar[tuple[str, ...]]
    outcome_fields: ClassVar[tuple[str, ...]]
    prediction_columns: ClassVar[Mapping[str, ColumnType]]
    judgement_columns: ClassVar[Mapping[str, ColumnType]] = {}  # lists that an outcome has besides its `value`
    reading_type: ClassVar[type[Reading]]
    metrics: ClassVar[list[Metric]]
    # These get segment series and default rules. The first is the default lead; one with a K is taken at the largest.
    headlines: ClassVar[tuple[str, ...]]
    chance_metrics: ClassVar[tuple[str, ...]] = ()  # the first that is defined says whether the model only guesses
    calibration_metrics: ClassVar[tuple[str, ...]] = ()
    traffic_metrics: ClassVar[tuple[str, ...]] = ()  # what `like_for_like` and `usual_loss` need of a reference
    first_checks: ClassVar[tuple[str, ...]] = ()  # steps for any alert about its quality
    loss_metrics: ClassVar[tuple[str, ...]] = ()  # the first that is defined shows harm of any kind soonest
    blocking_leads: ClassVar[tuple[str, ...]] = ()  # what pages where the model blocks the rows that it flags
    # Those whose estimate tells how hard the rows are. Not so a classifier's, which falls when its inputs break.
    expected_from_outputs: ClassVar[tuple[str, ...]] = ()
    estimated_metrics: ClassVar[tuple[str, ...]] = ()  # those that it can estimate before labels come
    # For each setting that changes what a sum means: the first words of those sums' names.
    shaping: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    decoding: ClassVar[tuple[str, ...]] = ()  # settings that are applied before events reach the ledger
    numeric_output: ClassVar[bool] = True  # whether one output for a whole day's rows is surely a fault
    lists_in_rows: ClassVar[bool] = False  # which makes its rows several times as large
    has_classes: ClassVar[bool] = False

    default_label: Text | None = None

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self, self.reading_type, self.metrics, self.headlines)

    def parameters(self, per: str) -> list[float | None]:
        """The values at which a metric that has one for each K or threshold is given. None is its plain form."""
        return [None]

    def shaping_values(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.shaping}

    # Events

    @abstractmethod
    def read_predictions(self, typed: Typed) -> dict[str, Any]: ...

    @abstractmethod
    def read_outcomes(self, typed: Typed) -> dict[str, Any]: ...

    @abstractmethod
    def default_value(self, classes: list[str]) -> float | None:
        """The outcome that a prediction without one is taken to have."""

    def named_classes(self) -> list[str]:
        """The classes that the config names, in the order of their codes."""
        return []

    def fixed_classes(self) -> list[str] | None:
        """The list that gives classes the same codes in every agent. None if only the events would tell."""
        return []

    def rank(self, values: Array, classes: list[str]) -> Array:
        """The order of outcome values, which settles a tie in time."""
        return values

    def has_scores(self, predictions: Table) -> bool:
        """Whether these rows hold more than the model's decision."""
        return True

    # Alerts

    def default_lead(self, scored: bool) -> Metric:
        return self.catalogue.headlines[0]

    @property
    def watched_metrics(self) -> tuple[str, ...]:
        """Those that default rules and the review test, besides the headlines."""
        return *self.chance_metrics, *self.calibration_metrics, *self.traffic_metrics, *self.loss_metrics

    def usual_loss(self, levels: Levels) -> float | None:
        """What `Reading.losses` gives on a healthy day."""
        return 1 - levels["accuracy"].value if "accuracy" in levels else None

    def like_for_like(self, metric: Metric, reading: Reading, levels: Levels, margin: float) -> Change | None:
        """A metric's change with the traffic's own shift taken out. None for one that no such shift moves."""
        return None

    def likely_cause(self, reading: Reading, levels: Levels, material: float) -> str | None:
        return classifier_cause(self, reading, levels, material)

    # The sample of labelled rows

    def strata(self, rows: Table) -> Array | int:
        """Numbers, from 0 to 3, the kinds of row that are sampled apart so that a rare kind is not lost."""
        return 0

    @abstractmethod
    def sampled(self, rows: Table) -> tuple[Array, list[Array]]:
        """Each row's loss, and up to seven columns from which `residuals` can work."""

    def residuals(self, own: Array) -> Residuals | None:
        """From a row of those columns for each sampled row. None where no model can be fitted to them."""
        return None

    # The review

    @abstractmethod
    def chapters(self, evidence: Evidence) -> list[Chapter | None]: ...

    def rulings(self, evidence: Evidence) -> Iterator[Ruling]:
        """What would mend the model, the most thorough remedy first."""
        yield from evidence.worse_than_chance()
        yield from evidence.fallen(evidence.leads)
        yield from evidence.miscalibrated()

    def calibration_map(self, evidence: Evidence) -> dict[str, Any] | None:
        return None

    # `init` and `check`

    @classmethod
    @abstractmethod
    def fit(cls, served: Roles, label: Column | None) -> Fit: ...

    @classmethod
    @abstractmethod
    def propose(cls, proposal: Proposal, label: Column | None) -> None:
        """Give the columns of the model's output and of the truth their roles."""

    def doubts(self, reading: Reading) -> Iterator[tuple[bool, str]]:
        """What suggests that these events are read wrongly, and whether that is sure enough to call a problem."""
        yield from ()


def classifier_cause(task: Task, reading: Reading, levels: Levels, material: float) -> str | None:
    catalogue = task.catalogue

    def moved(key: str, margin: float = material) -> bool:
        return key in catalogue.metrics and has_moved(catalogue[key], reading, levels, margin)

    lead = catalogue.headlines[0]
    ordering = task.like_for_like(lead, reading, levels, material)
    if (ordering.beyond(CLEAR) if ordering else moved(lead.key)) or moved("roc_auc"):
        return "ordering. The model tells outcomes apart less well, and no new threshold or calibration will mend that."
    if moved("prevalence", 0.25):
        return "prevalence. Positives have become rarer or commoner, while the scores order them as well as before."
    if any(map(moved, task.calibration_metrics)):
        return "calibration. The scores order outcomes as well as before, but no longer mean what they did."
    return None
