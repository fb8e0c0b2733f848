"""Events that each look sound, but from which no number can be right. A replay fails, and the agent alerts."""

import random

import pyarrow as pa
import pytest

from scorewatch.errors import UserError
from scorewatch.events import typed
from scorewatch.events import values as raw
from scorewatch.time import DAY, HOUR, MINUTE
from tests.driving import replay_events, summary_of
from tests.simulation.process import START, Process, new_topics, topic_config

ROWS = 400
chance = random.Random(4)
P = [chance.random() for _ in range(ROWS)]
Y = [int(chance.random() < p) for p in P]
PETS = ["cat", "dog", "eel"]


def events(fields, start=START):
    return [{"id": start + n, "ts": start + n * MINUTE} | fields(n) for n in range(ROWS)]


def score(n):
    return {"score": P[n]}


def label(n):
    return {"label": Y[n]}


def pet(n):
    return {"probabilities": dict.fromkeys(PETS, 0.2) | {PETS[n % 3]: 0.6}}


MULTICLASS, RANKING = {"task": "multiclass"}, {"task": "ranking"}
MISREAD = {
    "confidence in the predicted class": (
        lambda n: {"score": max(P[n], 1 - P[n]), "prediction": P[n] > 0.5},
        label,
        {},
    ),
    "never `fraud`": (score, label, {"positive_label": "fraud"}),
    "No label is a predicted class": (
        lambda n: {"probabilities": [0.5, 0.3, 0.2]},
        lambda n: {"label": PETS[n % 3]},
        MULTICLASS,
    ),
    "`Cat` differs from the class `cat`": (pet, lambda n: {"label": ["Cat", "dog", "eel"][n % 3]}, MULTICLASS),
    "`None` is no predicted class": (pet, lambda n: {"label": ["cat", "None"][n % 2]}, MULTICLASS),
    "text with no commas": (lambda n: {"items": "a|b|c"}, lambda n: {"item": "b"}, RANKING),
    "no order can be judged": (lambda n: {"items": ["a"]}, lambda n: {"item": "a"}, RANKING),
}
BIASED = {
    "with `score` from 0.9 were": (lambda n: {"score": 1.04 * P[n]}, label, {}),
    "with `score` below 0.1 were": (lambda n: score(n) | ({"id": None} if P[n] < 0.05 else {}), label, {}),
    "whose `label` is `-1` were": (score, lambda n: {"label": 1 if P[n] > 0.2 else -1}, {}),
    "whose `label` is `1` were": (score, lambda n: label(n) | ({"ts": "?"} if Y[n] and n % 4 == 0 else {}), {}),
    "with `actual` from 1,000 to 10,000 were": (
        lambda n: {"prediction": n},
        lambda n: {"actual": f"{3 * n:,}"},
        {"task": "regression"},
    ),
}


@pytest.mark.parametrize("cause", MISREAD | BIASED)
def test_replay_is_refused_with_the_cause(tmp_path, cause):
    predicted, reported, settings = (MISREAD | BIASED)[cause]
    with pytest.raises(UserError, match=cause):
        replay_events(tmp_path, events(predicted), events(reported), **settings)


@pytest.mark.parametrize("cause", MISREAD | BIASED)
def test_agent_alerts_with_the_cause(tmp_path, cause):
    predicted, reported, settings = (MISREAD | BIASED)[cause]
    topics = new_topics()
    for stream, fields in ("predictions", predicted), ("outcomes", reported):
        topics[stream].most = 30
        topics[stream].append(events(fields))
    with Process(tmp_path / "state", topic_config(tmp_path, **settings), topics) as agent:
        alerts = {alert["name"]: alert["summary"] for alert in agent.drain().save().summary()["alerts"]}
    assert cause in alerts["EventsMisread" if cause in MISREAD else "RejectsBiased"]


SOUND = {
    "only high scores are logged": (lambda n: {"score": 0.5 + P[n] / 2, "prediction": P[n] > 0.8}, label, {}),
    "rules overrule the model": (lambda n: score(n) | {"prediction": P[n] > 0.5 and n % 2}, label, {}),
    "rejects fall evenly": (lambda n: score(n) | ({"ts": "?"} if n % 5 == 0 else {}), label, {}),
    "labels have gaps": (score, lambda n: label(n) if n % 4 else {"label": ["NA", "pending"][n % 8 // 4]}, {}),
    "classes differ in case": (lambda n: {"prediction": "aAb"[n % 3]}, lambda n: {"label": "aAB"[n % 3]}, MULTICLASS),
    "some lists have one item": (lambda n: {"items": "a,b" if n % 50 == 0 else "a"}, lambda n: {"item": "a"}, RANKING),
    "the rule is off": (*MISREAD["no order can be judged"][:2], RANKING | {"default_rules": {"EventsMisread": False}}),
}


@pytest.mark.parametrize("case", SOUND)
def test_sound_events_are_not_refused(tmp_path, case):
    predicted, reported, settings = SOUND[case]
    document = summary_of(replay_events(tmp_path, events(predicted), events(reported), **settings))
    assert document["events"]["joined"] >= 300
    assert not {"EventsMisread", "RejectsBiased"} & {alert["name"] for alert in document["alerts"]}


def test_alert_ends_once_the_producer_is_mended_and_through_a_restart(tmp_path):
    topics = new_topics()
    config = topic_config(tmp_path)
    stages = [(BIASED["with `score` from 0.9 were"][0], "firing"), (score, "ok")]
    for stage, (predicted, state) in enumerate(stages):
        start = START + 3 * stage * DAY
        topics["predictions"].append(events(predicted, start))
        topics["outcomes"].append(events(label, start))
        with Process(tmp_path / "state", config, topics) as agent:
            for now in (start + 8 * HOUR, start + 10 * HOUR):
                agent.drain(now).save()
            assert agent.monitor.engine.rule_states()["RejectsBiased"] == state


def test_ids_that_the_last_release_stored_as_written_still_join(tmp_path, monkeypatch):
    ids = ["6AF613B6-569C-5C22-9C37-2ED93F31D3AF", "1.0E7", " padded ", "plain"]
    topics = new_topics()
    config = topic_config(tmp_path)
    predictions = [{"id": key, "ts": START, "score": 0.5} for key in ids]
    outcomes = [{"id": key, "ts": START + HOUR, "label": 1} for key in ids]
    topics["predictions"].append(predictions[:2])
    topics["outcomes"].append(outcomes[2:])
    with monkeypatch.context() as released, Process(tmp_path / "state", config, topics) as agent:
        released.setattr(typed, "respelled", lambda strings: strings)
        agent.drain().save()
        assert raw.hashes(pa.array(ids[:1]))[0] in agent.monitor.ledger.predictions.runs[0].table["key"]
    topics["predictions"].append(predictions)
    topics["outcomes"].append(outcomes[:2])
    with Process(tmp_path / "state", config, topics) as agent:
        found = agent.drain().monitor.state.events
    assert (found["joined"], found["duplicates"], found["unmatched"], found["unlabelled"]) == (4, 2, 0, 0)
