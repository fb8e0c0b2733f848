"""What every live source must do, against its real server: resume, take repeats, outlast an outage and `kill -9`.

For a longer run: KILLS=20 pytest -s tests/faults/test_sources.py
"""

import os
import random
import signal
import threading
import time
import uuid

import httpx
import pytest

from tests.driving import Agent, values
from tests.faults.live import Topics, events, monitor, saved
from tests.servers import wait_until
from tests.sources.test_kafka import by_oauth, unsigned_token

KILLS = int(os.environ.get("KILLS", 2))
STEP = 20


class Http:
    """The agent is the server here, so its outage is the sender's to wait out."""

    server = None

    def __init__(self, request, folder):
        (folder / "token").write_text("open-sesame")
        posted = {"http": True}
        self.config = {"ingest": {"token": {"file": "token"}}, "monitors": {"model": monitor(posted, posted)}}

    def send(self, agent, first, last):
        for stream, records in zip(("predictions", "outcomes"), events(first, last), strict=True):
            wait_until(lambda: self._acknowledged(agent, stream, records), 60)  # noqa: B023

    def _acknowledged(self, agent, stream, records):
        url = f"{agent.url}/api/v1/monitors/model/{stream}"
        try:
            return httpx.post(url, json=records, auth=("", "open-sesame"), verify=False).raise_for_status()
        except httpx.TransportError:
            return None


class Sql:
    trouble = "Cannot run the query"

    def __init__(self, request, folder):
        self.server = request.getfixturevalue("postgres")
        self._tables = [f"t{uuid.uuid4().hex}" for _ in range(2)]
        (folder / "url").write_text(self.server.url)
        streams = []
        for table, value in zip(self._tables, ("prediction", "actual"), strict=True):
            self.server.execute(f"create table {table} (id int, ts timestamptz, {value} float, n bigserial)")
            polled = {"query": f"select * from {table}", "cursor": "n", "every": "0.1s", "commit_delay": "0.3s"}
            streams.append({"sql": polled | {"url": {"file": "url"}}})
        self.config = {"monitors": {"model": monitor(*streams)}}

    def send(self, agent, first, last):
        with self.server.connect() as connection:
            for table, records in zip(self._tables, events(first, last), strict=True):
                rows = [list(record.values())[:3] for record in records]
                connection.cursor().executemany(f"insert into {table} values (%s, %s, %s)", rows)


class KafkaByOauth:
    trouble = "Kafka"

    def __init__(self, request, folder):
        self.server = request.getfixturevalue("kafka")
        self._topics = Topics(self.server, (2, 1))
        (folder / "token").write_text(unsigned_token(3600))
        self.config = self._topics.config() | {"kafka": by_oauth(self.server, token={"file": "token"})}

    def send(self, agent, first, last):
        self._topics.send(first, last)


def send_through_kills(source, agent, first):
    """Returns how far it came."""
    chance, stop, sent = random.Random(3), threading.Event(), [first]

    def send():
        while not stop.wait(0.02):
            source.send(agent, sent[0], sent[0] + STEP)
            sent[0] += STEP

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    for _ in range(KILLS):
        time.sleep(chance.uniform(0.2, 0.9))
        assert agent.stop(signal.SIGKILL) == -signal.SIGKILL, agent.log
        agent.start()
    assert sender.is_alive()
    stop.set()
    sender.join()
    return sent[0]


@pytest.mark.parametrize("kind", [Http, Sql, KafkaByOauth])
def test_a_source_loses_nothing_and_counts_nothing_twice(kind, request, tmp_path):
    source = kind(request, tmp_path)
    with Agent(tmp_path, source.config) as agent:
        source.send(agent, 0, 100)
        saved(agent, joined=100)
        assert agent.stop() == 0
        agent.start()
        source.send(agent, 50, 200)
        saved(agent, joined=200, duplicates=100)

        if source.server:
            source.server.stop()
            try:
                wait_until(lambda: source.trouble in " ".join(agent.status()["problems"]), 60)
            finally:
                source.server.start()

        total = send_through_kills(source, agent, 200)
        document = saved(agent, joined=total)
    counts = document["events"]
    assert (counts["joined"], values(document)["samples"], values(document)["mae"]) == (total, total, 1)
    assert [counts[name] for name in ("lost", "rejected", "unlabelled", "unmatched")] == [0] * 4
    print(f"{kind.__name__}: {2 * total:,} events through {KILLS} kills, {counts['duplicates']} repeats")
