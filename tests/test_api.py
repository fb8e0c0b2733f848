"""`scorewatch.replay`, as a notebook would call it."""

import html
import json
import runpy
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import brier_score_loss

import scorewatch
from tests import driving

START = pd.Timestamp("2026-01-05", tz="UTC")  # a Monday


@pytest.fixture(scope="module")
def scored():
    random = np.random.default_rng(0)
    size = 600
    frame = pd.DataFrame({"id": range(size), "ts": pd.date_range(START, periods=size, freq="2min")})
    frame["score"] = random.random(size)
    frame["region"] = pd.Categorical(random.choice(["north", "south"], size))
    frame["label"] = random.random(size) < frame["score"]
    return frame


def brier_by_region(result):
    rows = result.metrics.to_pylist()
    return {row["segment_value"]: row["value"] for row in rows if row["metric"] == "brier"}


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


FORMS = {
    "pandas": lambda frame, path: frame,
    "pandas with an index": lambda frame, path: frame.set_index("id"),
    "pandas with mixed types": lambda frame, path: frame.assign(note=[1, "a", None] * 200),
    "Polars": lambda frame, path: pl.from_pandas(frame),
    "lazy Polars": lambda frame, path: pl.from_pandas(frame).lazy(),
    "Arrow": lambda frame, path: pa.table(frame),
    "a path": saved,
    "a table and a glob": lambda frame, path: [frame[:200], f"{saved(frame[200:], path).with_suffix('')}*"],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_the_metrics_of_its_rows(scored, form, tmp_path):
    predictions = FORMS[form](scored.drop(columns="label"), tmp_path / "predictions.csv")
    outcomes = FORMS[form](scored[["id", "ts", "label"]], tmp_path / "outcomes.csv")
    parts = {None: scored, **dict(list(scored.groupby("region", observed=True)))}

    result = scorewatch.replay(predictions, outcomes, task="binary", segments=["region"])

    expected = {name: brier_score_loss(rows["label"], rows["score"]) for name, rows in parts.items()}
    assert brier_by_region(result) == pytest.approx(expected)


def test_one_table_may_hold_the_labels_under_any_names_and_settings_may_be_pythons_own(scored):
    renamed = scored.rename(columns={"score": "p", "label": "y"})
    source = {"files": renamed, "fields": {"score": "p", "label": "y"}}

    result = scorewatch.replay(source, task="binary", segments=renamed.columns[3:4], horizon=timedelta(hours=1))

    assert brier_by_region(result)[None] == pytest.approx(brier_score_loss(scored["label"], scored["score"]))
    assert brier_by_region(result).keys() == {None, "north", "south"}


def test_the_result_is_what_the_command_prints(scored, tmp_path):
    path = saved(scored, tmp_path / "scored.csv")
    run = driving.scorewatch("replay", "--task", "binary", "--predictions", path, "--json")

    assert scorewatch.replay(path, task="binary").to_dict() == json.loads(run.stdout)["monitors"]["default"]


@pytest.mark.parametrize(
    ("change", "settings", "advice"),
    [
        (lambda frame: frame.drop(columns="score"), {}, "At the table of predictions row 1: .* map `score`"),
        (lambda frame: frame["score"], {}, "This Series could not be read as a table"),
        (lambda frame: frame, {"segmnts": ["region"]}, "^segmnts: unknown key. Did you mean `segments`"),
    ],
)
def test_a_mistake_is_explained_in_the_callers_terms(scored, change, settings, advice):
    with pytest.raises(scorewatch.UserError, match=advice):
        scorewatch.replay(change(scored), task="binary", **settings)


def test_each_weekly_review_knows_only_what_had_come_by_then():
    random = np.random.default_rng(0)
    times = pd.date_range(START, periods=36 * 144, freq="10min")
    spread = np.where(times < START + pd.Timedelta(days=28), 1, 3)
    frame = pd.DataFrame({"id": range(len(times)), "ts": times, "prediction": random.normal(50, 20, len(times))})
    frame["actual"] = random.normal(frame["prediction"], spread)

    result = scorewatch.replay(frame, task="regression", horizon="1h", reference_days=7, reviews=True)

    reviews = result.to_dict()["reviews"]
    assert [review["made"][5:10] for review in reviews] == ["01-12", "01-19", "01-26", "02-02", "02-09"]
    assert [review["verdict"] for review in reviews[-3:]] == ["keep", "keep", "retrain"]
    assert all(review["from"] < review["to"] <= review["made"] for review in reviews)
    assert result.verdict == "retrain"


def test_the_example_finds_the_feature_that_it_breaks(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("sys.argv", ["broken_feature.py", str(tmp_path / "report.html")])
    example = runpy.run_path(str(driving.ROOT / "examples/broken_feature.py"))
    result = example["result"]
    alerts = result.alerts.to_pylist()
    (page,) = (alert for alert in alerts if alert["severity"] == "critical" and alert["part_of"] is None)

    assert page["feature"] == "debt_ratio"
    assert timedelta(0) < page["started"] - example["BROKEN_FROM"] < timedelta(days=1)
    assert "Verdict: fix the pipeline. `debt_ratio`" in capsys.readouterr().out
    assert 'data-verdict="fix the pipeline"' in (tmp_path / "report.html").read_text()
    assert '<div class="verdict">Fix the pipeline' in html.unescape(result._repr_html_())


@pytest.mark.parametrize("id_column", ["id", "txn"])
def test_where_also_picks_the_labels_that_are_beside_the_predictions(id_column):
    table = pd.DataFrame(
        {
            id_column: [1, 2, 3, 4] * 2,
            "ts": ["2026-03-02"] * 4 + ["2026-03-03"] * 4,
            "model": ["a"] * 4 + ["b"] * 4,
            "score": [0.9, 0.8, 0.2, 0.1] * 2,
            "label": [1, 1, 0, 0, 0, 0, 1, 1],
        }
    )
    source = {"files": table, "where": {"model": "a"}, "fields": {"id": id_column}}
    found = scorewatch.replay(source, task="binary").to_dict()
    assert (found["events"]["joined"], found["events"]["corrections"]) == (4, 0)
    assert driving.values(found)["accuracy"] == 1


def test_an_encoding_holds_for_the_labels_beside_the_predictions(tmp_path):
    (tmp_path / "scored.csv").write_text("score,label\n0.9,1\n0.2,0\n", "utf-16")
    result = scorewatch.replay({"files": tmp_path / "scored.csv", "encoding": "utf-16"}, task="binary")
    assert result.to_dict()["events"]["joined"] == 2


@pytest.fixture
def forecasts():
    """Of 50 stores on each of 40 days. Every error is 2."""
    random = np.random.default_rng(0)
    actual = random.gamma(3, 10, 2000)
    days = START + pd.to_timedelta(np.arange(2000) // 50, "D")
    return pd.DataFrame({"id": np.arange(2000), "ts": days, "prediction": actual + 2, "actual": actual})


def replayed(table, **settings):
    return scorewatch.replay(table, task="regression", **settings).to_dict()


@pytest.mark.parametrize("horizon", [None, "1d"])
def test_rows_that_distinct_by_tells_apart_keep_the_labels_beside_them(forecasts, horizon):
    found = replayed(forecasts.assign(id=forecasts.id % 50, promo=None), distinct_by=["ts", "promo"], horizon=horizon)
    assert (driving.values(found)["mae"], found["events"]["joined"], found["alerts"]) == (pytest.approx(2), 2000, [])


def test_rows_that_lack_the_time_that_others_have_are_rejected(forecasts):
    found = replayed(forecasts.assign(ts=forecasts.ts.where(forecasts.id % 400 != 7)))
    assert found["rejected"]["predictions"] == {"missing_ts": 5}
    assert (found["verdict"], found["alerts"]) == ("keep", [])


def test_the_kinds_of_column_that_only_pandas_has_are_read(forecasts):
    table = forecasts.assign(band=pd.cut(forecasts.id, [-1, 499, 1999]), notes=[{}] * 2000)
    table["ts"] = table.ts.dt.tz_localize(None).dt.to_period("D")
    table = table.set_index(["id", "ts"], drop=False)
    found = replayed({"files": [table[:700], table[700:]]}, segments=["band"])
    samples = {result["segment_value"]: result["samples"] for result in found["results"]}
    assert samples == {None: 2000, "(-1, 499]": 500, "(499, 1999]": 1500}


def test_a_shadow_may_be_named_by_the_float_that_its_column_holds(forecasts):
    table = pd.concat([forecasts.assign(version=1.0), forecasts.assign(version=2.0, prediction=0.0)])
    assert driving.values(replayed(table, shadow=[2.0]))["mae"] == pytest.approx(2)


@pytest.mark.parametrize(("fields", "segments"), [({"weight": "prediktion"}, []), ({}, ["prediktion"])])
def test_a_column_that_no_table_has_is_refused(forecasts, fields, segments):
    with pytest.raises(scorewatch.UserError, match=r"no column `prediktion`\. Did you mean `prediction`"):
        replayed({"files": forecasts, "fields": fields}, segments=segments)


def test_a_few_infinite_actuals_are_only_rejected(forecasts):
    found = replayed(forecasts.assign(actual=forecasts.actual.mask(forecasts.id % 150 == 0, np.inf)))
    assert found["rejected"] == {"outcomes": {"bad_actual": 14}}


def test_maps_with_ever_other_keys_are_read():
    table = pd.DataFrame({"items": [[n, n + 1] for n in range(50)], "relevance": [{n + 1: 1} for n in range(50)]})
    assert driving.values(scorewatch.replay(table, task="ranking", k=[2]).to_dict())["mrr"] == 0.5


def test_grades_in_the_order_of_the_items_are_refused():
    table = pd.DataFrame({"items": [[101, 102, 103]] * 50, "relevance": [[1, 0, 1]] * 50})
    with pytest.raises(scorewatch.UserError, match="a grade for each place"):
        scorewatch.replay(table, task="ranking")


@pytest.mark.parametrize("default_label", [0, None])
def test_without_a_horizon_a_fall_is_seen_though_many_predictions_never_get_an_outcome(default_label):
    random = np.random.default_rng(0)
    days = np.sort(random.uniform(0, 120, 20_000))
    score = random.beta(1, 5, len(days))
    label = random.random(len(days)) < score
    served = pd.DataFrame({"ts": START + pd.to_timedelta(days, "D")}).rename_axis("id")
    outcomes = served.assign(ts=served.ts + timedelta(1), label=label)
    outcomes = outcomes[label if default_label == 0 else random.random(len(days)) < 0.7]
    served["score"] = np.where(days > 80, random.permutation(score), score)
    result = scorewatch.replay(served, outcomes, task="binary", default_label=default_label)
    assert "QualityFell" in result.alerts["name"].to_pylist()


def test_ids_that_mostly_repeat_with_other_values_are_refused(forecasts):
    with pytest.raises(scorewatch.UserError, match="1,950 of 2,000 predictions repeat an id"):
        replayed(forecasts.assign(id=forecasts.id % 50))


def test_labels_that_are_corrected_later_do_not_settle_their_day():
    random = np.random.default_rng(0)
    days = np.sort(random.uniform(0, 60, 18_000))
    served = pd.DataFrame({"ts": START + pd.to_timedelta(days, "D"), "score": random.beta(1, 5, len(days))})
    served = served.rename_axis("id")
    at_first = served[["ts"]].assign(ts=served.ts + timedelta(hours=1), label=0)
    later = served[["ts"]].assign(ts=served.ts + pd.to_timedelta(random.uniform(2, 6, len(days)), "D"), label=1)
    outcomes = pd.concat([at_first, later[random.random(len(days)) < served.score]]).sort_values("ts")
    result = scorewatch.replay(served, outcomes[outcomes.ts < served.ts.max()], task="binary", horizon="10d")
    assert result.alerts["name"].to_pylist() == []
    assert result.to_dict()["review"]["period"]["until"] < "2026-03-02"


def test_lists_of_items_from_a_tiny_catalogue_are_not_taken_for_grades():
    table = pd.DataFrame({"items": [[0, 1, 2]] * 60, "relevance": [[1, 1, 0, 1], [1], [-2, -3]] * 20})
    assert driving.values(scorewatch.replay(table, task="ranking").to_dict())["mrr"] == pytest.approx(0.5)
