from typing import Annotated

import typer

from scorewatch.cli.options import ConfigFile, Only, chosen

_VERSIONS = 2
_VALUES = 20


def check(
    config_file: ConfigFile,
    sample: Annotated[bool, typer.Option("--sample", help="Also read real events, and explain any trouble.")] = False,
    only: Only = None,
) -> None:
    """Validate a config without connecting to anything."""
    from contextlib import closing

    from scorewatch.config.loading import load
    from scorewatch.events.decoder import check_monitor
    from scorewatch.onboarding.consequences import consequences
    from scorewatch.onboarding.diagnosis import diagnose
    from scorewatch.outputs.prometheus import expected_series
    from scorewatch.outputs.terminal import plain
    from scorewatch.runtime.sources import Sources

    config = load(config_file)
    problems = 0
    for name, monitor in chosen(config, only).items():
        check_monitor(monitor, None)
        series = expected_series(monitor, _VERSIONS, _VALUES * len(monitor.segments))
        given = f"{_VERSIONS} versions and {_VALUES} values a segment" if monitor.segments else f"{_VERSIONS} versions"
        print(f"{name}: a valid {monitor.task.name} monitor. Expect up to {series:,} series with {given}.")
        if monitor.horizon is None:
            print("  It has no `horizon`, so it can be replayed but not run.")
        if config.cluster is None or sample:  # a cluster's state is behind a connection
            for consequence in consequences(config, name):
                print(f"  {consequence}")
        if sample:  # only this needs the secrets, so a pipeline without them can still validate
            with closing(Sources(config)) as sources:
                for note in diagnose(monitor, sources):
                    print(f"  {'PROBLEM: ' if note.problem else ''}{plain(note.text)}")
                    problems += note.problem
    raise typer.Exit(bool(problems))
