"""Events that are posted to a running agent."""

import gzip
import json
import resource
import socket

import pytest

from scorewatch.config.loading import parse
from scorewatch.errors import UserError
from scorewatch.ingest import bodies
from scorewatch.runtime.runner import Runner
from tests.driving import scorewatch, values, write_lines
from tests.faults.live import events, saved
from tests.ingest.posting import TOKEN, config, lines, post
from tests.servers import wait_until
from tests.test_service import in_this_process


def stored(agent, stream="predictions"):
    """How many records the spool ever took."""
    return agent.service._sources.spool("model", stream).extent().end


def test_every_way_to_write_a_body_gives_the_same_events(agent):
    predictions, outcomes = events(0, 61)
    predictions[35]["note"] = float("nan")
    forms = [
        (lines(predictions[:10]), {}),
        (b"\xef\xbb\xbf" + lines(predictions[10:20]).replace(b"\n", b"\r\n\r\n").strip(), {}),
        (json.dumps(predictions[20:30], indent=2), {}),
        (json.dumps(predictions[30:40]), {}),
        (gzip.compress(lines(predictions[40:45])) + gzip.compress(lines(predictions[45:50])), {}),
        (gzip.compress(json.dumps(predictions[50:60]).encode()), {"Content-Encoding": "gzip"}),
        (json.dumps(predictions[60], indent=2), {}),
        (b"[]", {}),
        (b"", {}),
    ]
    answers = [post(agent, "predictions", *form).raise_for_status().json() for form in forms]
    post(agent, "outcomes", lines(outcomes))
    assert [answer["accepted"] for answer in answers] == [10] * 6 + [1, 0, 0]
    document = saved(agent, joined=61)
    assert (document["events"]["rejected"], values(document)["mae"]) == (0, 1)


def test_cloudevents_are_read_in_binary_structured_and_batched_mode(stopped):
    response = "org.kubeflow.serving.inference.response"
    fields = {"id": "$headers.ce_id", "ts": "$timestamp", "prediction": "predictions[0]"}
    outcomes = {"http": True, "fields": {"id": "subject", "actual": "data.actual"}}
    stopped.configure(config({"where": {"$headers.ce_type": response}, "fields": fields}, outcomes))
    feedback = [{"specversion": "1.0", "id": f"f{n}", "subject": n, "data": {"actual": 1}} for n in range(3)]
    with in_this_process(stopped):
        request = post(stopped, "predictions", '{"instances": [[1]]}', {"Ce-Id": "0", "Ce-Type": "request"})
        assert (request.status_code, request.json()["ignored"]) == (200, 1)
        for n in range(3):
            post(stopped, "predictions", '{\n"predictions": [3]\n}', {"Ce-Id": str(n), "Ce-Type": response})
        post(stopped, "outcomes", json.dumps(feedback[0]), {"Content-Type": "application/cloudevents+json"})
        post(stopped, "outcomes", json.dumps(feedback[1:]), {"Content-Type": "application/cloudevents-batch+json"})
        assert values(saved(stopped, joined=3))["mae"] == 2


def test_rejected_lines_are_named_and_counted_and_spoil_no_other(agent):
    first, second, third = events(0, 3)[0]
    body = lines([first]) + b"{oops\n\n" + lines([second | {"prediction": "high"}, third])
    answer = post(agent, "predictions", body).raise_for_status().json()
    assert (answer["accepted"], answer["rejected"]) == (2, 2)
    assert [reject["line"] for reject in answer["rejects"]] == [2, 4]
    assert "prediction" in answer["rejects"][1]["detail"]
    assert post(agent, "predictions", b"id,score\n1,0.5\n").status_code == 422
    assert saved(agent, predictions=2, rejected=4)["events"]["rejected"] == 4


def test_a_refused_request_stores_nothing(agent):
    body = lines(events(0, 5)[0])
    too_much = b" " * (bodies.MAX_BODY_BYTES + 1)
    refusals = [
        (401, post(agent, "predictions", body, {"Authorization": "Bearer open-sesam"})),
        (401, post(agent, "predictions", body, {"Authorization": "Basic !"})),
        (401, post(agent, "predictions", body, {"Authorization": ""}, "unknown")),
        (404, post(agent, "predictions", body, monitor="unknown")),
        (404, post(agent, "labels", body)),
        (413, post(agent, "predictions", body + too_much)),
        (413, post(agent, "predictions", iter([body, too_much]))),
        (413, post(agent, "predictions", gzip.compress(body + 2 * too_much, 1))),
        (413, post(agent, "predictions", b"{}\n" * (bodies.MAX_RECORDS + 1))),
        (400, post(agent, "predictions", gzip.compress(body)[:-9])),
        (415, post(agent, "predictions", body, {"Content-Encoding": "br"})),
    ]
    assert [answer.status_code for _, answer in refusals] == [status for status, _ in refusals]
    assert stored(agent) == 0


def test_a_body_that_never_ends_is_given_up(agent, monkeypatch):
    monkeypatch.setattr("scorewatch.ingest.endpoint._BODY_SECONDS", 0.2)
    head = f"POST /api/v1/monitors/model/outcomes HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
    with socket.create_connection(agent.address.split(":"), timeout=30) as client:
        client.sendall(f"{head}Content-Length: 99\r\n\r\n{{}}\n".encode())
        assert b" 408 " in client.recv(100)
    assert stored(agent, "outcomes") == 0


def test_a_failed_monitor_takes_events_up_to_the_backlog_and_then_loses_none(stopped, monkeypatch):
    step, broken = Runner.step, [True]
    monkeypatch.setattr(Runner, "step", lambda runner: 1 / 0 if broken else step(runner))
    monkeypatch.setattr("scorewatch.runtime.service._RETRY_SECONDS", 0.2)
    stopped.configure(config(backlog="1MB"))
    padded = lines(record | {"note": "x" * 1000} for record in events(0, 1000)[0])
    with in_this_process(stopped):
        assert post(stopped, "predictions", padded).status_code == 200
        full = post(stopped, "predictions", padded)
        assert (full.status_code, full.headers["Retry-After"]) == (429, "5")
        broken.clear()
        assert saved(stopped, predictions=1000)["events"]["predictions"] == 1000
        wait_until(lambda: post(stopped, "predictions", lines(events(0, 1)[0])).status_code == 200)


def test_a_full_disk_acknowledges_nothing_and_the_token_shows_nowhere(stopped):
    body = lines(events(0, 5000)[0])
    with stopped as agent:
        post(agent, "predictions", lines(events(0, 1)[0]))
        saved(agent, predictions=1)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        assert post(agent, "predictions", body).status_code == 503
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert post(agent, "predictions", body).status_code == 200
        assert saved(agent, predictions=5001)["events"]["predictions"] == 5001
    files = [agent.folder / "agent.log", *(agent.folder / "state").rglob("*.*")]
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_history_in_files_joins_the_present_over_http_through_a_rebuild_and_a_forget(stopped):
    predictions, outcomes = events(0, 200)
    write_lines(stopped.folder / "old.jsonl", outcomes[:100])
    stopped.configure(config(outcomes=[{"files": "old.jsonl"}, {"http": True}]))
    with in_this_process(stopped):
        post(stopped, "predictions", lines(predictions))
        post(stopped, "outcomes", lines(outcomes[100:]))
        saved(stopped, joined=200)
        day = predictions[0]["ts"][:10]
        rebuilt = scorewatch("rebuild", "model", "--from", day, "--to", day, "--allow-fewer", "-c", stopped.config_file)
        assert "takes events over HTTP" in rebuilt.stderr
        assert stopped.summary()["events"]["joined"] == 200
        assert scorewatch("forget", "model", "--yes", "-c", stopped.config_file).returncode == 0
        post(stopped, "predictions", lines(predictions[:10]))
        assert saved(stopped, joined=10)["events"]["predictions"] == 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ingest": None}, "add `ingest: "),
        ({"cluster": {"group": "g", "storage": "s"}}, "Write these events to a topic"),
        (config(outcomes=[{"http": True}] * 2), "only one of its sources"),
    ],
)
def test_a_config_that_could_not_keep_the_promise_is_refused(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        parse(config() | change, tmp_path)


def test_without_ingest_nothing_is_taken(stopped):
    files = {"files": "events.jsonl"}
    stopped.configure(
        {"monitors": {"model": config()["monitors"]["model"] | {"predictions": files, "outcomes": files}}}
    )
    with in_this_process(stopped):
        assert post(stopped, "predictions", b"{}").status_code == 404
