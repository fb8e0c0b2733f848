"""The running agent, on files."""

import json
import resource
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from scorewatch.config.loading import load
from scorewatch.runtime.runner import Runner
from scorewatch.runtime.service import Service
from tests.driving import Agent, scorewatch, values
from tests.faults.live import RULE, events, monitor, saved
from tests.servers import wait_until


def config(**monitors):
    files = {"files": "predictions.jsonl"}, {"files": "outcomes.jsonl"}
    return {"monitors": {name: monitor(*files, **settings) for name, settings in monitors.items()}}


def append(agent, predictions, outcomes):
    for name, each in ("predictions", predictions), ("outcomes", outcomes):
        with (agent.folder / f"{name}.jsonl").open("a") as file:
            file.writelines(json.dumps(event) + "\n" for event in each)


@pytest.fixture
def agent(tmp_path):
    """Not yet started."""
    agent = Agent(tmp_path, config(model={}))
    append(agent, *events(0, 300))
    return agent


@contextmanager
def in_this_process(agent):
    service = Service(load(agent.config_file), lambda: load(agent.config_file))
    ready = threading.Event()
    thread = threading.Thread(target=service.run, args=(ready.set,), daemon=True)
    thread.start()
    try:
        assert ready.wait(60)
        yield service
    finally:
        service.stop()
        thread.join()


def test_sigterm_saves_what_no_checkpoint_had(agent):
    agent.configure(config(model={}) | {"checkpoint_every": "1h"})
    with agent:
        wait_until(lambda: agent.status()["events"].get("joined") == 300)
        append(agent, *events(300, 400))
        wait_until(lambda: agent.status()["events"]["joined"] == 400)
        assert agent.stop() == 0
    for path in agent.folder.glob("*.jsonl"):
        path.unlink()
    with in_this_process(agent):
        assert agent.summary()["events"]["joined"] == 400


def test_a_second_agent_is_refused_and_a_backup_is_not(agent, tmp_path):
    with in_this_process(agent):
        expected = saved(agent, joined=300)
        second = scorewatch("run", "-c", agent.config_file)
        assert (second.returncode, "An agent is running on" in second.stderr) == (2, True)
        assert scorewatch("backup", "-c", agent.config_file, "--out", tmp_path / "copy").returncode == 0
    agent.configure(config(model={}) | {"state_dir": "copy"})
    with in_this_process(agent):
        restored = agent.summary()
    assert all(restored[key] == expected[key] for key in ("events", "rejected", "results", "alerts"))


def test_sighup_takes_a_good_config_keeps_history_and_refuses_a_bad_one(agent):
    def reload(document, logged):
        before = agent.log.count(logged)
        agent.configure(document)
        agent.process.send_signal(signal.SIGHUP)
        wait_until(lambda: agent.log.count(logged) > before, what=logged)
        return agent.gauges("scorewatch_config_reload_successful")[0][1]

    with agent:
        saved(agent, joined=300)
        assert not reload(config(model={"horizn": "1d"}), "Did you mean `horizon`?")
        assert not reload(config(model={"distinct_by": "region"}), "Reloaded")
        assert not reload(config(model={}) | {"state_dir": "elsewhere"}, "needs a restart")
        append(agent, *events(300, 400))
        saved(agent, joined=400)

        assert reload(config(other={}), "Reloaded")
        assert saved(agent, "other", joined=400)
        assert not agent.gauges("scorewatch_monitor_up", monitor="model")
        assert reload(config(model={"segments": ["region"], "alerts": [RULE | {"above": 0.5}]}), "Reloaded")
        append(agent, *events(400, 500))
        document = saved(agent, joined=500)
        # Had the removed monitor started afresh, its new segment would cover every row.
        assert (values(document)["samples"], values(document, segment_value="n")["samples"]) == (500, 50)
        wait_until(lambda: agent.status()["rules"].get("MaeHigh") == "firing")


def test_a_disk_that_takes_no_more_stops_the_monitor_and_loses_nothing(agent):
    with agent:
        saved(agent, joined=300)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        append(agent, *events(300, 2000))
        assert "The last checkpoint is intact" in wait_until(lambda: agent.status()["failure"])
        assert agent.gauges("scorewatch_monitor_up") == [({"monitor": "model"}, 0)]
        assert not agent.gauges("scorewatch_mae")
    with in_this_process(agent):
        counts = saved(agent, joined=2000)["events"]
        assert (counts["predictions"], counts["outcomes"], counts["duplicates"]) == (2000, 2000, 0)


def test_a_failing_monitor_leaves_the_others_running_and_comes_back(agent, monkeypatch):
    save, broken = Runner.checkpoint, {"model"}

    def checkpoint(runner):
        if runner.snapshot.name in broken:
            raise ValueError("a customer's name")
        save(runner)

    monkeypatch.setattr(Runner, "checkpoint", checkpoint)
    monkeypatch.setattr("scorewatch.runtime.service._RETRY_SECONDS", 0.2)
    agent.configure(config(model={}, other={}))
    with in_this_process(agent):
        saved(agent, "other", joined=300)
        assert agent.status()["failure"] == "An internal ValueError; see the log."
        assert agent.get("/-/healthy").is_success
        broken.clear()
        assert saved(agent, joined=300)["events"]["predictions"] == 300
        wait_until(lambda: agent.status()["failure"] is None)


@pytest.mark.parametrize("trouble", ["is damaged", "would not add up"])
def test_one_monitor_that_cannot_start_stops_no_other(agent, trouble):
    agent.configure(config(model={}, other={}))
    with in_this_process(agent):
        saved(agent, joined=300)
    if trouble == "is damaged":
        (agent.folder / "state/monitors/model/state.db").write_bytes(b"not a database" * 100)
    else:
        agent.configure(config(model={"distinct_by": "region"}, other={}))
    append(agent, *events(300, 400))
    with in_this_process(agent):
        saved(agent, "other", joined=400)
        assert trouble in agent.status()["failure"]


def test_delivery_outlives_any_exception_and_reports_it(agent, alertmanager, webhook, monkeypatch):
    post, failures = httpx.Client.post, [UnicodeError("a lone surrogate")]

    def failing(client, *arguments, **options):
        if failures:
            raise failures.pop()
        return post(client, *arguments, **options)

    monkeypatch.setattr(httpx.Client, "post", failing)
    agent.configure(config(model={"alerts": [RULE | {"above": 0.5}]}) | {"alertmanagers": [alertmanager.url]})
    with in_this_process(agent):
        wait_until(lambda: webhook.alerts("firing"), 30, "the alert")
        assert agent.gauges("scorewatch_alertmanager_failures_total")[0][1] == 1


def test_a_stuck_main_loop_fails_the_health_check(agent, monkeypatch):
    step, free = Runner.step, threading.Event()
    monkeypatch.setattr(Runner, "step", lambda runner: free.wait(60) and step(runner))
    monkeypatch.setattr("scorewatch.runtime.service._STUCK_SECONDS", 0.5)
    with in_this_process(agent):
        wait_until(lambda: agent.get("/-/healthy").status_code == 503)
        assert (agent.get("/-/ready").status_code, agent.get("/metrics").status_code) == (503, 200)
        free.set()
        wait_until(lambda: agent.get("/-/healthy").is_success)


def test_slow_http_clients_hold_up_nothing_and_are_dropped(agent, monkeypatch):
    monkeypatch.setattr("scorewatch.outputs.web._CLIENT_SECONDS", 1)
    host, port = agent.address.split(":")
    with in_this_process(agent), ExitStack() as opened:
        clients = [opened.enter_context(socket.create_connection((host, port), timeout=30)) for _ in range(100)]
        for client in clients[::2]:
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost:")
        append(agent, *events(300, 400))
        saved(agent, joined=400)
        assert [client.recv(1) for client in clients] == [b""] * 100


def test_floods_of_every_kind_fit_under_a_cap_on_memory(agent):
    ts, size = events(299, 300)[0][0]["ts"], 100_000
    agent.configure(config(model={"segments": ["region"]}))
    with agent:
        saved(agent, joined=300)
        status = Path(f"/proc/{agent.process.pid}/status").read_text()
        cap = 1024 * int(status.split("VmData:")[1].split()[0]) + (600 << 20)
        resource.prlimit(agent.process.pid, resource.RLIMIT_DATA, (cap, cap))
        unique = [{"id": f"p{n}", "ts": ts, "prediction": 1, "version": n, "region": n} for n in range(size)]
        unmatched = [{"id": f"o{n}", "ts": ts, "actual": 1} for n in range(size)]
        append(agent, unique + unique[:1] * size + [[]] * size, unmatched)
        append(agent, *events(300, 400))
        counts = saved(agent, joined=400, rejected=size, unmatched=size)["events"]
    assert [counts[name] for name in ("unlabelled", "duplicates", "rejected", "unmatched")] == [size] * 4
    assert "ERROR" not in agent.log
