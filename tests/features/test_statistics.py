"""Feature statistics against pandas, and through repeats, restarts and a cluster."""

import random

import numpy as np
import pandas as pd
import pytest

from scorewatch import replay
from scorewatch.errors import UserError
from scorewatch.features.profile import QUANTILES
from scorewatch.state.requests import RebuildRequest
from scorewatch.time import DAY, SECOND, instant_text
from tests.driving import monitor_config, replay_events, stored_summary, summary_of
from tests.simulation.cluster import Cluster
from tests.simulation.process import NOW, START, Process, new_topics, topic_config

ROWS = 1500
MONITOR = {"task": "regression", "horizon": "2h", "windows": ["2d"], "default_rules": False, "features": ["in.*"]}
RARE = "rare.person@example.org"


@pytest.fixture(scope="module")
def frame():
    """Three days of two versions."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "version": rng.choice(["v1", "v2"], ROWS),
            "amount": rng.lognormal(3, 1.5, ROWS).round(2),
            "change": rng.normal(1, 50, ROWS),
            "visits": rng.poisson(3, ROWS),
            "country": rng.choice(["de", "fr", "NA"], ROWS, p=[0.5, 0.3, 0.2]),
            "member": rng.random(ROWS) < 0.3,
            "user": [f"user-{n}" for n in range(ROWS)],
        }
    ).astype(object)
    frame.loc[rng.random(ROWS) < 0.1, "amount"] = None
    frame.loc[rng.random(ROWS) < 0.05, "change"] = "unknown"
    frame.loc[rng.random(ROWS) < 0.02, "country"] = None
    frame.loc[rng.random(ROWS) < 0.2, "user"] = None
    frame.loc[[7, 700], "country"] = RARE
    return frame


def events(frame):
    predictions = []
    outcomes = []
    for number, inputs in enumerate(frame.to_dict("records")):
        event = {"id": number, "ts": instant_text(START + number * 3 * DAY // ROWS)}
        predictions.append(event | {"version": inputs.pop("version"), "prediction": number % 7, "in": inputs})
        outcomes.append(event | {"actual": number % 5})
    return predictions, outcomes


def statistics(summary):
    """By version, feature and figure, in one flat dict. Only the numbers that do not depend on the reference."""
    flat = pd.json_normalize({str(result["version"]): result["features"] for result in summary["results"]})
    return {key: value for key, value in flat.iloc[0].items() if not key.endswith((".kind", ".psi", ".unseen"))}


@pytest.fixture(scope="module")
def replayed(frame, tmp_path_factory):
    return summary_of(replay_events(tmp_path_factory.mktemp("replay"), *events(frame), **MONITOR))


def features_of(summary, version=None):
    (result,) = (each for each in summary["results"] if each["version"] == version)
    return result["features"]


@pytest.mark.parametrize("version", [None, "v1", "v2"])
@pytest.mark.parametrize("name", ["amount", "change", "visits"])
def test_numbers_have_the_statistics_that_pandas_gives(frame, replayed, name, version):
    column = frame[name] if version is None else frame[name][frame["version"] == version]
    numbers = pd.to_numeric(column, errors="coerce")
    found = features_of(replayed, version)[f"in.{name}"]
    assert (found["kind"], found["rows"]) == ("number", len(column))
    assert found["missing"] == pytest.approx(column.isna().mean())
    assert found["wrong_type"] == pytest.approx((numbers.isna() & column.notna()).mean())
    assert found["mean"] == pytest.approx(numbers.mean(), rel=1e-12)
    assert found["std"] == pytest.approx(numbers.std(), rel=1e-12)
    for share in QUANTILES:  # from a histogram, so within a hundredth of the rows and 0.2% of the value
        low, high = numbers.quantile([share - 0.01, share + 0.01])
        assert low - 0.002 * abs(low) <= found["quantiles"][f"{share:g}"] <= high + 0.002 * abs(high)


@pytest.mark.parametrize("name", ["country", "member"])
def test_categories_have_the_shares_that_pandas_gives(frame, replayed, name):
    shares = frame[name].replace({True: "true", False: "false"}).value_counts() / ROWS
    found = features_of(replayed)[f"in.{name}"]
    assert found["missing"] == pytest.approx(frame[name].isna().mean())
    assert found["commonest"] == pytest.approx(shares.drop(RARE, errors="ignore").to_dict())


def test_a_feature_with_very_many_values_is_watched_only_for_being_missing(frame, replayed):
    found = features_of(replayed)["in.user"]
    assert (found["kind"], "commonest" in found) == ("many values", False)
    assert found["missing"] == pytest.approx(frame["user"].isna().mean())


def test_repeats_count_once_even_with_other_values(frame, replayed, tmp_path):
    predictions, outcomes = events(frame)
    repeated = [each for event in predictions for each in (event, event | {"in": {"amount": 1e6, "country": "xx"}})]
    summary = summary_of(replay_events(tmp_path, repeated, outcomes, **MONITOR))
    assert summary["events"]["duplicates"] == ROWS
    assert statistics(summary) == pytest.approx(statistics(replayed), rel=1e-12)


def filled_topics(frame):
    topics = new_topics()
    for topic, records in zip(topics.values(), events(frame), strict=True):
        topic.append(records)
    return topics


def test_statistics_come_through_crashes_and_restarts_unchanged(frame, replayed, tmp_path):
    config = topic_config(tmp_path, **MONITOR)
    topics = new_topics()
    for life in range(5):
        for topic, records in zip(topics.values(), events(frame), strict=True):
            topic.append(records[life * 300 : (life + 1) * 300])
        with Process(tmp_path / "state", config, topics) as process:
            process.drain()
            if life % 2 == 0:  # the others crash, and their events are read again
                summary = process.save().summary()
    assert statistics(summary) == pytest.approx(statistics(replayed), rel=1e-12)


def test_statistics_come_through_a_cluster_and_its_rebalance_unchanged(frame, replayed, tmp_path):
    predictions, outcomes = events(frame)
    with Cluster(tmp_path, MONITOR, rng=random.Random(0)) as cluster:
        cluster.topics["outcomes"].append(outcomes)
        cluster.start("a")
        member = cluster.start("b")
        for half, shards in (predictions[:700], {"a": [0], "b": [1]}), (predictions[700:], {"a": [], "b": [0, 1]}):
            cluster.coordinator.assign(**shards)
            cluster.topics["predictions"].append(half[::2], 0)
            # This shard meets the features in another order.
            cluster.topics["predictions"].append([p | {"in": dict(reversed(p["in"].items()))} for p in half[1::2]], 1)
            cluster.settle()
        summary = stored_summary(member.stored())
    assert statistics(summary) == pytest.approx(statistics(replayed), rel=1e-12)


def test_no_raw_number_and_no_rare_text_is_stored(frame, tmp_path):
    with Process(tmp_path / "state", topic_config(tmp_path, **MONITOR), filled_topics(frame)) as process:
        process.drain().save()
        runs = [run.table for run in process.monitor.ledger.predictions.runs]
        assert sum(run["features"].values.nbytes for run in runs) == ROWS * 6 * 2
    ledger = b"".join(path.read_bytes() for path in (tmp_path / "state").rglob("*.arrow"))
    assert np.float64(6).tobytes() in ledger  # a prediction, so the search can find a number
    changes = [value for value in frame["change"] if value != "unknown"]
    assert not any(np.float64(value).tobytes() in ledger for value in changes)
    assert b"unknown" not in ledger
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file())
    assert b"unknown" in stored  # a common text, so the search can find one
    assert RARE.encode() not in stored
    assert b"user-" not in stored


def test_a_bad_value_is_counted_and_its_prediction_kept(tmp_path):
    bad = [None, "", "NaN", "Infinity", 1e300, "12 EUR", [1], {"a": 1}, True, "\0"]
    predictions = [
        {"id": number, "ts": instant_text(START + number), "prediction": 1, "amount": amount}
        for number, amount in enumerate([*range(1, 11), *bad])
    ]
    outcomes = [{"id": each["id"], "ts": each["ts"], "actual": 1} for each in predictions]
    summary = summary_of(replay_events(tmp_path, predictions, outcomes, task="regression", features=["amount"]))
    assert (summary["events"]["joined"], summary["events"]["rejected"]) == (20, 0)
    found = features_of(summary)["amount"]
    assert (found["mean"], found["missing"], found["wrong_type"]) == pytest.approx((5.5, 0.25, 0.25))


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["f_*"], {"F_Size", "f_age"}),
        (["device.*"], {'device["os.name"]'}),
        (["f_age", "absent"], {"f_age", "absent"}),
        (["*"], {"F_Size", "f_age", "other", 'device["os.name"]'}),
    ],
)
def test_what_a_wildcard_finds_is_watched(patterns, expected):
    row = {"prediction": 1.0, "actual": 2.0, "F_Size": 3, "f_age": 4, "other": 5, "device": {"os.name": "ios"}}
    result = replay(pd.DataFrame([row] * 3), task="regression", features=patterns)
    assert features_of(result.to_dict()).keys() == expected


@pytest.mark.parametrize("size", [1e-30, -1e-9, 1e15, -1e18, 1e37])
def test_very_small_and_very_large_numbers_have_their_quantiles(size):
    numbers = np.random.default_rng(0).uniform(1, 2, 2000) * size
    table = pd.DataFrame({"prediction": 1.0, "actual": 2.0, "x": numbers})
    found = features_of(replay(table, task="regression", features=["x"]).to_dict())["x"]
    assert list(found["quantiles"].values()) == pytest.approx(np.quantile(numbers, QUANTILES), rel=0.005, abs=0)


def test_wildcards_that_reach_their_limit_say_so():
    table = pd.DataFrame({"prediction": [1.0], "actual": [2.0]} | {f"x{number}": [1.0] for number in range(1001)})
    (alert,) = replay(table, task="regression", features=["x*"]).to_dict()["alerts"]
    assert (alert["name"], "1,000 paths" in alert["fired_on"]) == ("TooManyValues", True)


def test_more_than_a_thousand_named_features_are_refused_with_the_config(tmp_path):
    names = [f"x{number}" for number in range(1001)]
    assert len(monitor_config(tmp_path, features=names[:1000]).features) == 1000
    with pytest.raises(UserError, match=r"features.*1,?000"):
        monitor_config(tmp_path, features=names)


def test_a_rebuild_makes_the_statistics_anew(frame, replayed, tmp_path):
    with Process(tmp_path / "state", topic_config(tmp_path, **MONITOR), filled_topics(frame)) as process:
        process.drain().loop.rebuild(RebuildRequest("first", START, START + 2 * DAY), NOW)
        while not process.monitor.state.answers:
            process.step(NOW + 10 * SECOND)
        summary = process.drain().save().summary()
    assert statistics(summary) == pytest.approx(statistics(replayed), rel=1e-12)
