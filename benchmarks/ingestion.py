"""Events that are posted or queried: what the agent takes in a CPU second, and what a call costs the client's caller.

The agent's figures are for its whole process, with rules and checkpoints, net of its start. The best of three counts.
"""

import gzip
import itertools
import logging
import shutil
import signal
import time
from pathlib import Path

import httpx

from benchmarks import measure
from benchmarks.jobs import write_job
from benchmarks.throughput import monitor
from scorewatch import Client
from scorewatch.config.stream import STREAMS
from tests.driving import Agent
from tests.servers import Postgres

TOKEN = "benchmark"
TURNS = 3
CALLS = 50_000
COLUMNS = {
    "predictions": "id text, ts timestamptz, version text, score float, region text",
    "outcomes": "id text, ts timestamptz, label int",
}


def ingestion(folder: Path, size: int) -> None:
    lines = [path.read_bytes().splitlines(keepends=True) for path in write_job("binary", folder / "job", size)]
    print("\n| Into the agent | Events | Events a CPU second |\n|---|---|---|")
    for title, batch, compress, count in (
        ("HTTP, 10,000 a request", 10_000, False, size),
        ("HTTP, 1,000 a request", 1000, False, size),
        ("HTTP, 1,000 a request, gzipped", 1000, True, size),
        ("HTTP, one a request", 1, False, size // 1000),
    ):
        requests = list(_requests([each[:count] for each in lines], batch, compress))
        seconds = min(_post_all(folder, requests, 2 * count) for _ in range(TURNS))
        print(f"| {title} | {2 * count:,} | {2 * count / seconds:,.0f} |", flush=True)
    print(f"| PostgreSQL | {2 * size:,} | {2 * size / _query_all(folder, lines):,.0f} |", flush=True)
    _client_calls(folder)


def _requests(lines, batch, compress):
    """Both streams in turn, as they would come."""
    for start, (stream, records) in itertools.product(range(0, len(lines[0]), batch), zip(STREAMS, lines, strict=True)):
        body = b"".join(records[start : start + batch])
        yield stream, gzip.compress(body, 1) if compress else body


def _http_agent(folder):
    shutil.rmtree(folder / "agent", ignore_errors=True)
    (folder / "token").write_text(TOKEN)
    watched = {"model": monitor("binary", {"http": True}, {"http": True})}
    config = {"ingest": {"token": {"file": str(folder / "token")}}, "monitors": watched, "checkpoint_every": "5s"}
    return Agent(folder / "agent", config)


def _post_all(folder, requests, events):
    with _http_agent(folder) as agent, httpx.Client(headers={"Authorization": f"Bearer {TOKEN}"}) as session:
        before = measure.cpu_so_far(agent.process)
        for stream, body in requests:
            session.post(f"{agent.url}/api/v1/monitors/model/{stream}", content=body, timeout=60).raise_for_status()
        measure.wait_for_events(agent, events)
        while agent.summary()["events"] != agent.status()["events"]:  # until a checkpoint has them
            time.sleep(1)
        return measure.cpu_so_far(agent.process) - before


def _query_all(folder, lines):
    """The database's own CPU is not counted."""
    with Postgres() as server:
        with server.connect() as connection:
            for stream, records in zip(STREAMS, lines, strict=True):
                connection.execute(f"create table {stream}_json (record jsonb, n bigserial)")
                with connection.cursor().copy(f"copy {stream}_json (record) from stdin") as copy:
                    copy.write(b"".join(records))
                typed = f"select n, fields.* from {stream}_json, jsonb_to_record(record) as fields({COLUMNS[stream]})"
                connection.execute(f"create table {stream} as {typed}")
                connection.execute(f"create index on {stream} (n)")
        (folder / "url").write_text(server.url)

        def seconds(rows):
            shutil.rmtree(folder / "agent", ignore_errors=True)
            polled = {"url": {"file": str(folder / "url")}, "cursor": "n"}
            streams = ({"sql": polled | {"query": f"select * from {each} where n <= {rows}"}} for each in STREAMS)
            return measure.agent(folder / "agent", {"monitors": {"model": monitor("binary", *streams)}}, 2 * rows)[0]

        return min(seconds(len(lines[0])) for _ in range(TURNS)) - min(seconds(10) for _ in range(TURNS))


def _client_calls(folder):
    logging.getLogger("scorewatch.client").setLevel(logging.ERROR)  # the drops below are meant
    print(
        "\n| A client call with five fields | Median, µs | 99th percentile | CPU with sending, µs |\n|---|---|---|---|"
    )
    with _http_agent(folder) as agent:
        for title in "The agent is up", "The agent is down":
            client = Client(agent.url, "model", TOKEN)
            took = []
            before = time.process_time()
            for number in range(CALLS):
                start = time.perf_counter()
                client.prediction(id=number, score=0.25, version="v1", region="north", amount=12.5)
                took.append(time.perf_counter() - start)
            client.close(30 if agent.process.poll() is None else 0)
            cpu = (time.process_time() - before) / CALLS
            assert client.sent + client.dropped == CALLS
            took.sort()
            figures = " | ".join(f"{1e6 * each:.1f}" for each in (took[CALLS // 2], took[CALLS * 99 // 100], cpu))
            print(f"| {title} | {figures} |", flush=True)
            agent.stop(signal.SIGKILL)
