"""Events per CPU second beside the peers, from files and from Kafka. Every figure is net of start-up."""

import math
import shutil
import sys
from pathlib import Path

from benchmarks import measure
from benchmarks.jobs import JOBS, write_job
from benchmarks.peers.environments import python_for
from benchmarks.peers.topics import publish
from scorewatch.config.loading import load
from scorewatch.state.reader import read_state
from tests.driving import stored_summary, values
from tests.servers import Kafka

PEERS = Path(__file__).parent / "peers"
_TINY = 10
_STREAMING = {
    "river": ("river", "river_join.py"),
    "river with ROC-AUC": ("river", "river_join.py", "auc"),
    "Flink": ("flink", "flink_sql.py"),
}
_MAPPED = {
    "predictions": {
        "id": "txn.id",
        "ts": "scored_at",
        "version": "model.version",
        "score": "output.p_fraud",
        "region": "txn.region",
    },
    "outcomes": {"id": "txn.id", "ts": "resolved_at", "label": {"path": "label", "map": {"fraud": 1, "ok": 0}}},
}


def monitor(job, predictions, outcomes):
    settings = {
        "task": job if job in ("multiclass", "regression", "ranking") else "binary",
        "horizon": "2d",
        "segments": ["region"],
    }
    for stream, place in (("predictions", predictions), ("outcomes", outcomes)):
        settings[stream] = place | ({"fields": _MAPPED[stream]} if job == "mapped" else {})
    return settings


def _agent(folder, settings, size, **top):
    shutil.rmtree(folder / "agent", ignore_errors=True)
    seconds, agent = measure.agent(folder / "agent", {"monitors": {"model": settings}, **top}, 2 * size)
    summary = stored_summary(read_state(load(agent.config_file), "model"))
    return seconds, values(summary) | {"joined": summary["events"]["joined"]}


def _rates(contenders, size):
    """Each contender takes a size and returns its CPU seconds and answers. They take turns, and the best run counts."""
    seconds, answers = {name: [math.inf, math.inf] for name in contenders}, {}
    for turn in range(5 if size <= 1_000_000 else 2):
        for name, run in contenders.items():
            for index, rows in enumerate(() if turn and name == "Flink" else (_TINY, size)):
                took, answers[name] = run(rows)
                seconds[name][index] = min(seconds[name][index], took)
    ours = next(iter(answers.values()))
    for name, theirs in answers.items():
        for key in theirs.keys() & ours.keys():
            assert math.isclose(theirs[key], ours[key], rel_tol=1e-6), (
                f"{name} has {key} {theirs[key]}, not {ours[key]}"
            )
    return {name: 2 * size / (whole - start) for name, (start, whole) in seconds.items()}


def files(folder, size, jobs=tuple(JOBS), heavy=True):
    print(f"\n| Files, {size:,} predictions | scorewatch | Peer | Its rate | Ratio |\n|---|---|---|---|---|")
    for job in jobs:
        paths = {rows: write_job(job, folder / str(rows), rows) for rows in (_TINY, size)}
        contenders = {
            "scorewatch": lambda rows: _agent(folder, monitor(job, *({"files": str(p)} for p in paths[rows])), rows),  # noqa: B023
            "bare loop": lambda rows: measure.command(sys.executable, PEERS / "loop.py", job, folder / str(rows)),  # noqa: B023
        }
        for name, (peer, script, *more) in _STREAMING.items():
            if job == "binary" and (heavy or peer != "flink"):
                contenders[name] = lambda rows, peer=peer, script=script, more=more: measure.command(
                    python_for(peer), PEERS / script, folder / str(rows), *more
                )
        rates = _rates(contenders, size)
        ours = rates.pop("scorewatch")
        for name, rate in rates.items():
            print(f"| {job} | {ours:,.0f} | {name} | {rate:,.0f} | {ours / rate:.2f} |", flush=True)
        shutil.rmtree(folder / str(size))


def topics(folder, size, heavy=True):
    """Some producers send every record in a batch of its own. They are slow to, so that job is a fifth of the size."""
    print("\n| Kafka | scorewatch | Peer | Its rate | Ratio |\n" + "|---" * 5 + "|")
    with Kafka() as kafka:
        _topics(kafka, folder, size, heavy, batched=True)
        _topics(kafka, folder, size // 5, False, batched=False)


def _topics(kafka, folder, size, heavy, batched):
    names = {
        rows: [kafka.create_topic(f"{stream}.{rows}.{batched}", 4) for stream in ("predictions", "outcomes")]
        for rows in (_TINY, size)
    }
    for rows, pair in names.items():
        for path, topic in zip(write_job("binary", folder / str(rows), rows), pair, strict=True):
            publish(path, kafka.address, topic, batched)

    def ours(rows):
        streams = ({"topic": topic} for topic in names[rows])
        return _agent(folder, monitor("binary", *streams), rows, kafka={"bootstrap_servers": kafka.address})

    def peer(python, script):
        return lambda rows: measure.command(python, PEERS / script, kafka.address, *names[rows])

    peers = {"kafka-python alone": peer(sys.executable, "read_kafka.py")}
    peers["bare loop on confluent-kafka"] = peer(sys.executable, "loop_kafka.py")
    peers |= {"Flink": peer(python_for("flink"), "flink_sql.py")} if heavy else {}
    rates = _rates({"scorewatch": ours} | peers, size)
    job = f"{size:,} predictions, {'in full batches' if batched else 'one a batch'}"
    for name in peers:
        figures = f"{rates['scorewatch']:,.0f} | {name} | {rates[name]:,.0f} | {rates['scorewatch'] / rates[name]:.2f}"
        print(f"| {job} | {figures} |", flush=True)
