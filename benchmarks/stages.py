"""Where the time of a replay goes, stage by stage. A profiler would slow Python's calls and not numpy's."""

import time
from collections import Counter
from contextlib import ExitStack
from pkgutil import resolve_name
from unittest.mock import patch

from benchmarks.jobs import write_job
from benchmarks.throughput import monitor
from scorewatch.config.loading import parse
from scorewatch.runtime.replay import replay

STAGES = {
    "scorewatch.sources.files.Files.poll": "Reading",
    "scorewatch.events.mapping.Mapping.fields": "Parsing into raw columns",
    "scorewatch.events.decoder.Decoder.decode": "Validating, hashing ids, parsing times",
    "scorewatch.ledger.ledger.Ledger.join": "Joining",
    "scorewatch.monitor.Monitor.record": "Exact sums, and sorting rows into panes",
    "scorewatch.stats.accumulator.combine": "Merging panes and histograms",
    "scorewatch.alerts.engine.Engine.advance": "Judging rules",
}


def _seconds(config, folder):
    """Of each stage, less those of the stages that it calls."""
    seconds, inner = Counter(), [0.0]

    def timed(function, stage):
        def call(*arguments):
            inner.append(0.0)
            started, result = time.thread_time(), function(*arguments)
            took = time.thread_time() - started
            seconds[stage] += took - inner.pop()
            inner[-1] += took
            return result

        return call

    with ExitStack() as patches:
        for target, stage in STAGES.items():
            patches.enter_context(patch(target, timed(resolve_name(target), stage)))
        timed(replay, "The rest")("model", config, folder)
    return seconds


def stages(folder, size):
    jobs = {"binary": ("binary", 7), "over a year": ("binary", 365), "multiclass": ("multiclass", 7)}
    columns = []
    for job, days in jobs.values():
        streams = ({"files": str(path)} for path in write_job(job, folder, size, days=days))
        config = parse({"monitors": {"model": monitor(job, *streams)}}, folder)
        columns.append(_seconds(config.monitors["model"], folder))
    print(f"\n| Nanoseconds an event | {' | '.join(jobs)} |\n" + "|---" * (len(jobs) + 1) + "|")
    for stage in (*STAGES.values(), "The rest"):
        print(f"| {stage} | {' | '.join(f'{1e9 * each[stage] / (2 * size):.0f}' for each in columns)} |")
