"""`init` chooses columns by what the data shows, and says so where it shows too little."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from scorewatch.errors import UserError
from tests.driving import write_lines
from tests.onboarding.test_init import drafted, joined

ROWS = 600
random = np.random.default_rng(0)
AGE = random.integers(18, 80, ROWS)
MEMBER = random.integers(2, size=ROWS)
P = (1 / (1 + np.exp(1 - 2.5 * MEMBER + (AGE - 45) / 20))).round(4)
Y = (random.random(ROWS) < P).astype(int)
INPUTS = {"age": AGE, "member": MEMBER}
ROW = np.arange(ROWS)
TIMES = 1772445600 + ROW


def saved(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return write_lines(path, [",".join(f'"{cell}"' for cell in row) for row in rows])


def mapped(folder, predictions, outcomes=None, **options):
    """The task, and the fields of both streams together."""
    paths = saved(folder / "p.csv", predictions), outcomes and saved(folder / "o.csv", outcomes)
    monitor = drafted(folder, *paths, **options)
    return {"task": monitor["task"]} | monitor["predictions"].get("fields", {}) | monitor["outcomes"].get("fields", {})


def doubts(folder):
    return " ".join(line for line in (folder / "c.yaml").read_text().splitlines() if "UNSURE" in line)


@pytest.mark.parametrize("output", ["probability", "xgb"])
def test_label_is_the_column_to_which_the_score_is_calibrated(tmp_path, output):
    found = mapped(tmp_path, {"Unnamed: 0": ROW} | INPUTS | {output: P, "flag": P > 0.5, "renewed": Y})
    assert found == {"task": "binary", "score": output, "label": "renewed"}


def test_actual_is_the_column_in_the_unit_of_the_prediction(tmp_path):
    data = datasets.load_diabetes(scaled=False)
    columns = dict(zip(data.feature_names, data.data.T, strict=True))
    fitted = Ridge().fit(data.data, data.target).predict(data.data)
    found = mapped(tmp_path, {"n": range(len(fitted))} | columns | {"progression": data.target, "pred": fitted})
    assert found == {"task": "regression", "prediction": "pred", "actual": "progression"}


def test_printed_probabilities_get_their_classes_named(tmp_path):
    data = datasets.load_iris()
    shares = LogisticRegression().fit(scale(data.data), data.target).predict_proba(scale(data.data))
    path = saved(tmp_path / "p.csv", {"proba": shares, "kind": data.target_names[data.target]})
    assert drafted(tmp_path, path)["classes"] == list(data.target_names) and joined(tmp_path) == len(shares)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"n": ROW} | INPUTS | {"target": Y}, "The output may be .*`age`.* the label .*`target`"),
        ({"score": P, "region": ROW % 2, "kind": ROW // 2 % 2, "size": AGE % 3}, "none is seen to predict"),
        ({"ridge": AGE + Y, "forest": AGE - Y, "actual": AGE + P}, "`(ridge|forest)` or `(ridge|forest)` predict"),
        ({"forecast": AGE + P, "gross": AGE + Y, "net": AGE - Y}, "may predict `gross` or `net`"),
    ],
    ids=["no model", "no label", "two models", "two labels"],
)
def test_open_choice_is_refused_with_the_candidates(tmp_path, columns, message):
    with pytest.raises(UserError, match=message):
        mapped(tmp_path, columns)
    assert not (tmp_path / "c.yaml").exists()


def test_columns_can_be_named(tmp_path):
    columns = {"ridge": AGE + Y, "forest": AGE - Y, "net": AGE + P, "gross": AGE, "ref": ROW, "when": TIMES}
    options = {"output_column": "Forest", "label_column": "net", "id_column": "ref", "time_column": "when"}
    expected = {"task": "regression", "id": "ref", "ts": "when", "prediction": "forest", "actual": "net"}
    assert mapped(tmp_path, columns, **options) == expected and not doubts(tmp_path)
    (tmp_path / "c.yaml").unlink()
    with pytest.raises(UserError, match="Did you mean `forest`"):
        mapped(tmp_path, columns, output_column="forrest")


def test_second_model_is_named_as_a_doubt(tmp_path):
    found = mapped(tmp_path, {"prob_old": (P + random.random(ROWS) / 9).clip(0, 1), "prob_new": P, "label": Y})
    assert (
        found["score"] in ("prob_old", "prob_new") and "prob_old" in doubts(tmp_path) and "prob_new" in doubts(tmp_path)
    )


def test_id_is_the_column_under_which_scores_meet_their_labels(tmp_path):
    order = random.permutation(ROWS)
    outcomes = {"id": ROW, "ref": order, "label": Y[order]}
    assert mapped(tmp_path, {"id": ROW, "ts": TIMES, "score": P}, outcomes)["id"] == "ref"


def test_id_may_be_made_of_two_columns(tmp_path):
    both = {"store": ROW % 20, "day": [f"2026-03-{1 + row // 20:02}" for row in ROW]}
    found = mapped(tmp_path, both | {"forecast": AGE + P}, both | {"sales": AGE})
    assert (found["id"], found["ts"], joined(tmp_path)) == ({"join": ["store", "day"]}, "day", ROWS)


def test_amount_of_a_chargeback_is_no_label(tmp_path):
    outcomes = {"id": ROW[Y == 1], "amount": AGE[Y == 1] * 1.5, "currency": ROW[Y == 1] % 2}
    assert mapped(tmp_path, {"id": ROW, "ts": TIMES, "score": P}, outcomes)["label"] == {"constant": 1}


@pytest.mark.parametrize("words", [("-1", "1"), ("left", "stayed"), ("stayed", "left")])
def test_positive_label_is_the_one_that_scores_higher(tmp_path, words):
    path = saved(tmp_path / "p.csv", {"score": P, "label": np.array(words)[Y], "prediction": (P > 0.5).astype(int)})
    assert drafted(tmp_path, path)["positive_label"] == words[1] and joined(tmp_path) == ROWS


def test_confidence_in_the_predicted_class_is_mapped_as_such(tmp_path):
    columns = {"target": Y, "prediction_label": (P > 0.5).astype(int), "prediction_score": np.maximum(P, 1 - P)}
    assert mapped(tmp_path, columns)["score"] == {"path": "prediction_score", "confidence": True}
    assert "confidence" in doubts(tmp_path)


def test_features_are_the_columns_that_look_like_inputs(tmp_path):
    records = [
        {"id": n, "ts": int(TIMES[n]), "score": P[n], "shadow_pred": P[n - 1], "label": int(Y[n]), "age": int(AGE[n])}
        | {"user_id": n % 50, "session": f"s{n}", "opened": "2026-01-02", "said": ["no", "yes"][Y[n]], "tags": [n]}
        | {"note": f"one of {n % 9} long notes by a user", "device": {"os": "ab"[n % 2], "width": n % 7}}
        for n in range(ROWS)
    ]
    assert drafted(tmp_path, write_lines(tmp_path / "p.jsonl", records))["features"] == ["age", "device.*"]


def test_columns_that_only_have_the_names_of_fields_are_not_read_as_them(tmp_path):
    assert mapped(tmp_path, {"id": ROW % 7, "weight": AGE, "score": P, "label": Y})["weight"] == {"constant": 1}
    assert joined(tmp_path) == ROWS
