"""`scorewatch.Client`, as serving code uses it."""

import gc
import json
import subprocess
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from scorewatch import Client
from tests.driving import Agent, values
from tests.faults.live import saved
from tests.ingest.posting import TOKEN, config
from tests.servers import free_port, wait_until
from tests.test_service import in_this_process


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60, check=True).stdout


def test_it_imports_nothing_heavy():
    heavy = "{'numpy', 'pyarrow', 'pydantic', 'httpx'} & set(sys.modules)"
    assert python(f"import sys, scorewatch; scorewatch.Client; print({heavy})") == "set()\n"


def test_events_of_many_threads_reach_both_agents_of_a_pair(agent, tmp_path):
    other = Agent(tmp_path / "other", config())
    (other.folder / "token").write_text(TOKEN)

    def serve(first):
        for number in range(first, first + 500):
            client.prediction(id=number, prediction=np.float64(3))
            client.outcome(id=np.int64(number), actual=1)

    with in_this_process(other):
        with Client([agent.url, other.url + "/"], monitor="model", token=TOKEN) as client:
            threads = [threading.Thread(target=serve, args=(500 * n,)) for n in range(4)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        assert (client.sent, client.rejected, client.dropped) == (8000, 0, 0)
        assert [values(saved(each, joined=2000))["mae"] for each in (agent, other)] == [2, 2]


def test_it_waits_out_an_outage_within_its_queue_and_counts_the_rest(stopped):
    client = Client(stopped.url, "model", TOKEN, max_queued=100)
    client.prediction(id="unwritable", prediction=object())
    client.outcome(id="bad", actual="high")
    for number in range(150):
        client.prediction(id=number, prediction=1)
    assert not client.flush(0.3)
    with in_this_process(stopped):
        client.close(30)
        taken = client.sent - 1
        assert (100 <= taken <= 150, client.rejected, client.dropped) == (True, 1, 151 - taken)
        assert saved(stopped, predictions=taken, rejected=1)["events"]["predictions"] == taken


def test_a_wrong_token_is_logged_and_the_events_wait_for_the_right_one(agent, caplog):
    with Client(agent.url, "model", "the-next-token") as client:
        client.prediction(id=1, prediction=1)
        wait_until(lambda: "HTTP 401" in caplog.text)
        (agent.folder / "token").write_text("the-next-token")
    assert (client.sent, "the-next-token" in caplog.text) == (1, False)


def test_another_server_acknowledges_nothing(webhook):
    client = Client(webhook.url, "model", TOKEN)
    client.outcome(id=1, label=1)
    wait_until(lambda: len(webhook.requests) > 1)
    client.close(0)
    client.outcome(id=2, label=1)
    assert (client.sent, client.dropped) == (0, 2)


def test_values_are_written_as_they_were_at_the_call(webhook):
    webhook.answer = {"rejected": 0}
    items = [1, 2]
    with Client(webhook.url, "model", TOKEN) as client:
        client.prediction(ts=datetime(2026, 3, 2, tzinfo=UTC), self=items, a=np.float32(0.7), b=np.arange(2), c=np.nan)
        items.clear()
        client.prediction(ts=pd.Timestamp("2026-03-02"), a=np.bool_(True), b=pd.NA, c=pd.NaT)
    assert [json.loads(line) for *_, body in webhook.requests for line in body.splitlines()] == [
        {"ts": "2026-03-02T00:00:00Z", "self": [1, 2], "a": 0.7, "b": [0, 1], "c": None},
        {"ts": "2026-03-02T00:00:00", "a": True, "b": None, "c": None},
    ]


def test_a_fork_repeats_and_loses_nothing_and_an_exit_flushes(agent):
    python(f"""
import os, scorewatch
client = scorewatch.Client({agent.url!r}, "model", {TOKEN!r})
client.prediction(id="before", prediction=1)
child = os.fork()
client.prediction(id=f"after {{child}}", prediction=1)
if child:
    os.wait()
""")
    counts = saved(agent, predictions=3)["events"]
    assert (counts["predictions"], counts["duplicates"]) == (3, 0)


def test_a_client_that_is_let_go_sends_its_events_and_leaves_no_thread(agent):
    Client(agent.url, "model", TOKEN).prediction(id=1, prediction=1)
    gc.collect()
    saved(agent, predictions=1)
    wait_until(lambda: all(thread.name != "scorewatch-client" for thread in threading.enumerate()))


@pytest.mark.parametrize(("url", "token"), [("localhost:1", TOKEN), ([], TOKEN), (None, ""), (None, "two\nlines")])
def test_a_mistake_in_its_settings_is_raised_at_once(url, token):
    with pytest.raises(ValueError, match=r"URL|token"):
        Client(f"http://127.0.0.1:{free_port()}" if url is None else url, "model", token)
