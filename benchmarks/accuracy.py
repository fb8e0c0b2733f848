"""How far binned AUCs lie from exact ones, and how often each 95% interval holds the true value.

python -m benchmarks.accuracy [binning | coverage] [--trials N] [--task TASK]
"""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import populations
from benchmarks.populations import SCORE_SHAPES, changed, classifier, multiclass, ranking, read, regression
from scorewatch.columns import Table
from scorewatch.tasks.binary.task import Binary
from scorewatch.tasks.multiclass.task import Multiclass
from scorewatch.tasks.protocol import Task
from scorewatch.tasks.ranking.task import Ranking
from scorewatch.tasks.registry import TASKS
from scorewatch.tasks.regression.task import Regression

EXACT = {"roc_auc": roc_auc_score, "pr_auc": average_precision_score}
CLASS_SHAPES = {
    "3 classes": partial(multiclass, shares=[6, 3, 1], separation=2.0),
    "20 classes": partial(multiclass, shares=1 / np.arange(1, 21), separation=2.5),
    "100 classes, top 5 logged": partial(multiclass, shares=np.ones(100), separation=3.0, top=5),
    "1,000 classes, top 5 logged": partial(multiclass, shares=np.ones(1000), separation=3.5, top=5),
}
SETTINGS = {
    "binary": Binary(costs={"false_positive": 1.0, "false_negative": 10.0}, target_precision=0.8, target_recall=0.8),
    "multiclass": Multiclass(),
    "regression": Regression(features=1, quantile=0.9),
    "ranking": Ranking(k=[1, 10]),
}


def _against_the_rest(rows: Table):
    """Labels and scores of each problem that an AUC is the mean of."""
    if "score" in rows:
        yield rows["value"], rows["score"]
        return
    classes = rows["classes"]
    for code in np.unique(rows["value"]):
        scores = np.bincount(classes.owners, rows["probabilities"].values * (classes.values == code), rows.size)
        yield rows["value"] == code, scores


def binning_errors(settings: Task, rows: Table) -> np.ndarray:
    """Of ROC-AUC and PR-AUC for the whole population, and then of both for a segment."""
    catalogue = settings.catalogue
    problems = list(_against_the_rest(rows))
    exact = {key: np.mean([f(*each, sample_weight=rows["weight"]) for each in problems]) for key, f in EXACT.items()}
    readings = [read(catalogue, rows, segment, panes=7) for segment in (False, True)]
    return np.array([abs(catalogue[key].of(reading).value - exact[key]) for reading in readings for key in EXACT])


def with_weighted_negatives(rows: Table, weight: float = 10.0) -> Table:
    return Table(rows, weight=np.where(rows["value"] == 0, weight, 1.0))


def report_binning(seeds: int) -> None:
    print("| Scores | ROC-AUC | PR-AUC | ROC-AUC, segment | PR-AUC, segment |\n|---|---|---|---|---|")

    def line(name, errors):
        print(f"| {name} | " + " | ".join(f"{error:.6f}" for error in np.max(errors, axis=0)) + " |", flush=True)

    generators, weighted = [np.random.default_rng(seed) for seed in range(seeds)], []
    for name, (scale, draw) in SCORE_SHAPES.items():
        settings = Binary(score_scale=scale)
        samples = [draw(rng, size) for rng in generators for size in (100_000, 300_000)]
        line(name, [binning_errors(settings, rows) for rows in samples])
        weighted += [binning_errors(settings, with_weighted_negatives(rows)) for rows in samples[::2]]
    line("any of these, negatives weighted 10", weighted)
    for name, draw in CLASS_SHAPES.items():
        line(name, [binning_errors(Multiclass(), draw(rng, 20_000)) for rng in generators])


class Scenario(NamedTuple):
    """Samples are drawn with replacement from one large population, whose own metrics are then the truth."""

    task: str
    name: str
    population: Callable
    rows: int  # before any are dropped
    keep: Callable = lambda rng, rows: np.ones(rows.size)  # each row's chance to be logged; its weight is the inverse
    size: int = 400_000


def _one_negative_in(count):
    return lambda rng, rows: np.where(rows["value"] == 0, 1 / count, 1.0)


def _at_random(rng, rows):
    """Weights of 1, 2 and 4, whatever the row. Half of the rows remain."""
    return rng.choice([1, 0.5, 0.25], rows.size, p=[0.25, 0.25, 0.5])


def _normal(rng, size):
    return regression(rng, size, partial(rng.normal, 0, 6))


def _student(rng, size):
    return regression(rng, size, lambda count: 4 * rng.standard_t(3, count))


_FRAUD = partial(classifier, prevalence=0.02, separation=2.7)
_CLICKS = partial(classifier, prevalence=0.1, separation=1.0)
_FIVE = partial(multiclass, shares=np.ones(5), separation=1.8)
_SKEWED = partial(multiclass, shares=1 / np.arange(1, 11), separation=2.5)
_TWENTY = partial(multiclass, shares=np.ones(20), separation=2.5)
_JUDGED = partial(ranking, relevance=0.7, top_grade=3)
SCENARIOS = [
    Scenario("binary", "2% positive", _FRAUD, 5000, size=1_000_000),
    Scenario("binary", "2%, 1 negative in 10", _FRAUD, 5000, _one_negative_in(10), 1_000_000),
    Scenario("binary", "10%, weak", _CLICKS, 1000),
    Scenario("binary", "10%, weak, weighted", _CLICKS, 2000, _at_random),
    Scenario("binary", "balanced", partial(classifier, prevalence=0.5, separation=1.8), 200),
    Scenario("multiclass", "3 classes, 100 rows", partial(multiclass, shares=[5, 3, 2], separation=1.5), 100),
    Scenario("multiclass", "2 × 100 rows", partial(multiclass, shares=[1, 1], separation=1.3), 200),
    Scenario("multiclass", "5 × 100 rows", _FIVE, 500),
    Scenario("multiclass", "5 × 100, weighted", _FIVE, 1000, _at_random),
    Scenario("multiclass", "10 skewed, rarest 100", _SKEWED, 2930),
    Scenario("multiclass", "thin: 20 × 5 rows", _TWENTY, 100, size=100_000),
    Scenario("regression", "normal", _normal, 100),
    Scenario("regression", "normal, weighted", _normal, 200, _at_random),
    Scenario("regression", "heavy: Student t(3) errors", _student, 100),
    Scenario("regression", "heavy: lognormal target", populations.sales, 100),
    Scenario("ranking", "graded", _JUDGED, 100, size=100_000),
    Scenario("ranking", "graded, weighted", _JUDGED, 200, _at_random, 100_000),
    Scenario("ranking", "sparse clicks", partial(ranking, relevance=0.08, top_grade=1), 100, size=100_000),
]


def coverage(scenario: Scenario, trials: int, seed: int = 0) -> dict[str, float]:
    """For each metric with an interval, the share of samples whose interval holds the population's value."""
    rng = np.random.default_rng(seed)

    def estimates(rows, traffic):
        catalogue = changed(SETTINGS[scenario.task], review_capacity=0.02 * traffic).catalogue
        metrics = [metric for metric in catalogue.metrics.values() if metric.has_interval]
        return catalogue.estimates(read(catalogue, rows), metrics)

    population = scenario.population(rng, scenario.size)
    truth, held, defined = estimates(population, population.size), Counter(), Counter()
    del truth["label_coverage"]  # every simulated row has its label
    for _ in range(trials):
        rows = population.take(rng.integers(population.size, size=scenario.rows))
        chance = scenario.keep(rng, rows)
        found = estimates(Table(rows, weight=1 / chance).where(rng.random(rows.size) < chance), scenario.rows)
        for key in truth.keys() & found.keys():
            defined[key] += 1
            held[key] += found[key].lower <= truth[key].value <= found[key].upper
    return {key: held[key] / defined[key] for key in truth}


def report_coverage(task: str, trials: int, seed: int) -> None:
    columns = {scenario.name: coverage(scenario, trials, seed) for scenario in SCENARIOS if scenario.task == task}
    print(f"\n| {task} | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for key in next(iter(columns.values())):
        print(f"| `{key}` | " + " | ".join(f"{100 * each[key]:.1f}" for each in columns.values()) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["binning", "coverage"])
    parser.add_argument("--trials", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0, help="of the coverage simulation")
    parser.add_argument("--task", choices=list(TASKS))
    arguments = parser.parse_args()
    if arguments.part != "coverage":
        report_binning(seeds=3)
    if arguments.part != "binning":
        for task in [arguments.task] if arguments.task else TASKS:
            report_coverage(task, arguments.trials, arguments.seed)


if __name__ == "__main__":
    main()
