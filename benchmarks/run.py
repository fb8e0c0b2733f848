"""Runs the speed benchmarks, all or those named, and prints their figures. It takes about an hour in all."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from scorewatch.cli import tune


def main():
    tune()  # as the command does, for the parts that run in this process
    from benchmarks import (
        backtests,
        cluster,
        features,
        ingestion,
        inputs,
        interfaces,
        ledger,
        responsiveness,
        shapes,
        stages,
        throughput,
    )
    from benchmarks.jobs import JOBS

    parts = {
        "files": lambda folder: throughput.files(
            folder, size(1_000_000), arguments.job or JOBS, not arguments.no_flink
        ),
        "kafka": lambda folder: throughput.topics(folder, size(1_000_000), not arguments.no_flink),
        "backtests": lambda folder: backtests.backtests(folder, size(1_000_000)),
        "shapes": lambda folder: shapes.shapes(folder, size(200_000)),
        "classes": lambda folder: backtests.many_classes(folder, size(20_000)),
        "features": lambda folder: features.speed(folder, size(1_000_000)),
        "breaks": lambda folder: features.breaks(),
        "slices": lambda folder: features.slices(),
        "ingestion": lambda folder: ingestion.ingestion(folder, size(1_000_000)),
        "inputs": lambda folder: inputs.inputs(folder, size(1_000_000)),
        "interfaces": lambda folder: interfaces.interfaces(folder, size(1_000_000)),
        "stages": lambda folder: stages.stages(folder, size(1_000_000)),
        "ledger": lambda folder: ledger.large_ledger(folder, size(100_000_000)),
        "segments": lambda folder: responsiveness.many_segments(size(1000)),
        "monitors": responsiveness.light_traffic,
        "latency": responsiveness.latency,
        "commands": responsiveness.commands,
        "cluster": lambda folder: cluster.sharing(folder, size(10_000_000)),
        "failover": cluster.failover,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the sizes by this")
    parser.add_argument("--job", action="append", choices=JOBS, help="for files: only this job")
    parser.add_argument("--no-flink", action="store_true")
    arguments = parser.parse_args()

    def size(usual):
        return round(usual * arguments.scale)

    for name in arguments.parts or parts:
        with TemporaryDirectory(prefix="scorewatch-bench-") as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
