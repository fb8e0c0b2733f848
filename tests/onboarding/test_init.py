import json
import random

import pytest
import typer
import yaml

from scorewatch.cli.check import check
from scorewatch.cli.init import init
from scorewatch.config.loading import load
from scorewatch.errors import UserError
from scorewatch.runtime.replay import replay
from tests.driving import summary_of, write_lines

ROWS = 200
chance = random.Random(3)
P = [round(chance.random(), 4) for _ in range(ROWS)]
Y = [int(chance.random() < p / 2) for p in P]
PETS = [chance.choice(["cat", "dog", "eel"]) for _ in P]
REGIONS = [chance.choice(["north", "south"]) for _ in P]
DAYS = [f"{1 + row // 10:02}/03/2026" for row in range(ROWS)]


def drafted(folder, predictions, outcomes=None, **options):
    init([str(predictions)], outcomes and [str(outcomes)], out=folder / "c.yaml", **options)
    load(folder / "c.yaml", live=True)
    return yaml.safe_load((folder / "c.yaml").read_text())["monitors"]["model"]


def joined(folder):
    events = summary_of(replay("model", load(folder / "c.yaml").monitors["model"], folder))["events"]
    assert events["rejected"] == 0
    return events["joined"]


def table(folder, columns, delimiter=","):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return write_lines(folder / "table.csv", [delimiter.join(map(str, row)) for row in rows])


@pytest.mark.parametrize(
    ("columns", "task", "fields"),
    [
        ({"y_true": Y, "y_score": P}, "binary", {"score": "y_score"}),
        (
            {"": range(ROWS), "y_true": Y, "y_pred": Y, "y_prob": P},
            "binary",
            {"score": "y_prob", "prediction": "y_pred"},
        ),
        ({"predicted_label": Y[::-1], "true_label": Y}, "binary", {"prediction": "predicted_label"}),
        ({"prob_0": [1 - p for p in P], "prob_1": P, "target": Y}, "binary", {"score": "prob_1"}),
        ({"logit": [8 * p - 4 for p in P], "label": Y}, "binary", {"score": "logit"}),
        (
            {"Date": DAYS, "Score": P, "Class": [["ok", "spam"][y] for y in Y]},
            "binary",
            {"ts": "Date", "score": "Score"},
        ),
        ({"actual": PETS, "predicted": PETS[::-1]}, "multiclass", {"prediction": "predicted"}),
        ({"y_true": [n % 3 for n in range(ROWS)], "y_pred": Y}, "multiclass", {"prediction": "y_pred"}),
        (
            {"label": PETS, "p_cat": [p / 2 for p in P], "p_dog": [0.5] * ROWS, "p_eel": [0.5 - p / 2 for p in P]},
            "multiclass",
            {"probabilities": {"cat": "p_cat", "dog": "p_dog", "eel": "p_eel"}},
        ),
        (
            {"order_id": range(ROWS), "forecast": [90 * p for p in P], "actual": range(ROWS)},
            "regression",
            {"id": "order_id", "prediction": "forecast"},
        ),
    ],
)
def test_evaluation_table_replays_with_no_edit(tmp_path, columns, task, fields):
    monitor = drafted(tmp_path, table(tmp_path, columns | {"region": REGIONS}))
    assert (monitor["task"], monitor["predictions"]["fields"], monitor["segments"]) == (task, fields, ["region"])
    assert joined(tmp_path) == ROWS


def test_spreadsheet_with_a_title_and_decimal_commas(tmp_path):
    path = table(tmp_path, {"Score": [str(p).replace(".", ",") for p in P], "Label": Y, "Region": REGIONS}, ";")
    path.write_text("Scores, March;;\n\n" + path.read_text())
    assert drafted(tmp_path, path)["task"] == "binary" and joined(tmp_path) == ROWS


def test_ambiguous_dates_need_a_format(tmp_path):
    path = table(tmp_path, {"date": ["01/03/2026"] * ROWS, "score": P, "label": Y})
    with pytest.raises(UserError, match="--time-format '%d/%m/%Y' or '%m/%d/%Y'"):
        drafted(tmp_path, path)
    assert drafted(tmp_path, path, time_format="%d/%m/%Y")["predictions"]["time_format"] == "%d/%m/%Y"


def test_nested_scores_and_chargebacks(tmp_path):
    served = [{"txn": {"id": f"t{n}"}, "scored_at": 1772445600 + n, "p_fraud": p} for n, p in enumerate(P)]
    heard = [
        {"case_id": f"c{n}", "txn_id": f"t{n}", "reported_at": "2026-03-10T10:00:00Z"} for n in range(ROWS) if Y[n]
    ]
    monitor = drafted(tmp_path, write_lines(tmp_path / "p.jsonl", served), write_lines(tmp_path / "o.jsonl", heard))
    assert monitor["outcomes"]["fields"] == {"id": "txn_id", "ts": "reported_at", "label": {"constant": 1}}
    assert (monitor["horizon"], monitor["default_label"], joined(tmp_path)) == ("10d", 0, sum(Y))


def test_results_and_clicks(tmp_path):
    served = [{"query_id": n, "ts": 1772445600, "results": [{"sku": "a"}, {"sku": "b"}]} for n in range(ROWS)]
    heard = [{"query_id": n, "ts": 1772445660, "item": "b"} for n in range(50)]
    monitor = drafted(tmp_path, write_lines(tmp_path / "p.jsonl", served), write_lines(tmp_path / "o.jsonl", heard))
    assert (monitor["task"], joined(tmp_path)) == ("ranking", 50)


def test_topics_with_the_id_in_the_key(tmp_path, kafka, capsys):
    keys = [f"t{n}" for n in range(ROWS)]
    kafka.produce(kafka.create_topic("init.scores", 2), [{"score": p} for p in P], keys)
    kafka.produce(
        kafka.create_topic("init.labels"), [json.dumps({"txn_id": k, "label": Y[n]}) for n, k in enumerate(keys)]
    )
    monitor = drafted(tmp_path, "init.scores", "init.labels", kafka=kafka.address)
    assert monitor["predictions"] == {"topic": "init.scores", "fields": {"id": "$key", "ts": "$timestamp"}}
    with pytest.raises(typer.Exit):
        check(tmp_path / "c.yaml", sample=True)
    assert "200 of 200 outcomes match a prediction." in capsys.readouterr().out
