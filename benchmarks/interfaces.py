"""The same month of events through each way that users have of asking, on a small and a large model."""

import signal
import time

import pandas as pd

import scorewatch
from benchmarks import measure
from benchmarks.inputs import least_cost
from benchmarks.jobs import write_job
from benchmarks.throughput import monitor
from tests.driving import COMMAND, Agent

DAYS = 30
WEEK = "2026-02-20", "2026-02-26"


def _python(paths):
    frames = [pd.read_parquet(path) for path in paths]
    started = time.process_time()
    assert scorewatch.replay(*frames, task="binary", horizon="2d", segments=["region"]).verdict
    return time.process_time() - started


def _asking(agent, ask):
    """The CPU seconds that the agent spends on a request."""
    before = measure.cpu_so_far(agent.process)
    ask()
    return measure.cpu_so_far(agent.process) - before


def _costs(folder, size):
    paths = write_job("parquet", folder, size, days=DAYS)
    agent = Agent(folder / "agent", {"monitors": {"model": monitor("binary", *({"files": str(p)} for p in paths))}})
    config = "-c", agent.config_file
    rebuild = [*COMMAND, "rebuild", "model", *config, "--from", WEEK[0], "--to", WEEK[1]]
    costs = {"`scorewatch.replay` on pandas tables, after its imports": min(_python(paths), _python(paths))}
    with agent:
        measure.wait_for_events(agent, 2 * size)
        costs["`run`, until it has caught up"] = measure.cpu_so_far(agent.process)
        time.sleep(3)  # for its last checkpoint and first review
        for name, path in {
            "A model's page": "/monitors/model",
            "The page for a week and region": f"/monitors/model?from={WEEK[0]}&to={WEEK[1]}&segment=region=eu-west",
            "`/api/v1/summary`": "/api/v1/summary",
        }.items():
            costs[name] = _asking(agent, lambda path=path: agent.get(path).raise_for_status())
        costs["`rebuild` of a week, in the agent"] = _asking(agent, lambda: least_cost([rebuild], rounds=1))
        agent.stop(signal.SIGTERM)
    commands = {
        "`replay`": ["replay", *config],
        "`replay --reviews`": ["replay", "--json", "--reviews", *config],
        "`report`": ["report", *config, "--out", folder / "review.html"],
        "`export`": ["export", *config, "--out", folder / "history.txt"],
    }
    seconds = least_cost([[*COMMAND, *arguments] for arguments in commands.values()])
    return costs | {name: cost for name, (cost, _) in zip(commands, seconds, strict=True)}


def interfaces(folder, size=1_000_000):
    sizes = size // 100, size
    columns = [_costs(folder / str(each), each) for each in sizes]
    print(f"\n| CPU seconds | {' | '.join(f'{each:,} predictions' for each in sizes)} |\n|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.2f}' for column in columns)} |")
