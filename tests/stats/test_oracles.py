"""Each metric of the catalogue equals its oracle, and is absent exactly where the oracle is undefined."""

import pytest
from sklearn import metrics as sk

from benchmarks.populations import changed
from scorewatch.stats.common_metrics import COMMON
from scorewatch.tasks.registry import TASKS
from tests.driving import replay_events, summary_of, values
from tests.stats.cases import CASES, START, Pane, config_keys, events
from tests.stats.oracles import decided, expected


@pytest.mark.parametrize("task", TASKS)
def test_every_declared_metric_has_an_oracle_and_a_case_that_reaches_it(task):
    case = next(case for case in CASES.values() if case.settings.name == task)
    compared = {case.settings.catalogue[key].name for key in expected(case.settings, case.rows(0, 200, False))}
    assert compared == {metric.name for metric in TASKS[task].metrics + COMMON}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_metrics_equal_their_oracles(name, weighted):
    case = CASES[name]
    for seed, count in enumerate((200, 1, 2, 4, 9, 30)):
        rows = case.rows(f"{name} {weighted} {seed}", count, weighted)
        found = {key: estimate.value for key, estimate in Pane(case.settings, rows).estimates().items()}
        assert found == expected(case.settings, rows), f"{count} rows"


@pytest.mark.parametrize("name", CASES)
def test_replayed_events_equal_the_oracles(name, tmp_path):
    settings, rows = changed(CASES[name].settings, review_capacity=None), CASES[name].rows(1, 80, True)
    monitor = replay_events(tmp_path, *events(rows), **config_keys(settings))
    assert values(summary_of(monitor)) == expected(settings, rows)


def test_single_clicks_equal_whole_judgements_and_a_query_without_any_scores_zero(tmp_path):
    case = CASES["exponential gain"]
    rows = [{"outcome": {"relevance": {}}} | row | {"censored": False} for row in case.rows(2, 60, True)]
    clicks = [
        {"id": number, "ts": START + 60 + repeat, "item": item, "grade": grade - repeat}
        for number, row in enumerate(rows)
        for item, grade in row["outcome"]["relevance"].items()
        for repeat in range(grade)  # later clicks with lower grades change nothing
    ]
    found = values(summary_of(replay_events(tmp_path, events(rows)[0], clicks, task="ranking", default_label=0)))
    wanted = {key: value for key, value in expected(case.settings, rows).items() if not key.startswith("label_")}
    assert {key: found[key] for key in wanted} == wanted


def test_class_metrics_and_confusion_matrix_equal_scikit_learn(tmp_path):
    rows = [row for row in CASES["class decisions and probabilities"].rows(3, 200, True) if "outcome" in row]
    result = summary_of(replay_events(tmp_path, *events(rows), task="multiclass"))["results"][0]
    columns = [row["outcome"]["label"] for row in rows], list(map(decided, rows))
    weights, names = [row["weight"] for row in rows], list(result["classes"])
    by_class = sk.precision_recall_fscore_support(*columns, sample_weight=weights)
    for key, wanted in zip(("precision", "recall", "f1", "support"), by_class, strict=True):
        assert [result["classes"][name][key]["value"] for name in names] == pytest.approx(wanted)
    matrix = sk.confusion_matrix(*columns, sample_weight=weights)
    cells = {(names[a], names[b]): matrix[a, b] for a, b in zip(*matrix.nonzero(), strict=True)}
    assert {(cell["label"], cell["prediction"]): cell["rows"] for cell in result["confusion"]} == pytest.approx(cells)


def test_thresholds_that_differ_only_in_a_late_digit_stay_apart():
    metrics = changed(CASES["probabilities"].settings, threshold=[0.5, 0.9999991, 0.9999992]).catalogue.metrics
    assert {"recall_at_0.9999991", "recall_at_0.9999992"} <= metrics.keys()
