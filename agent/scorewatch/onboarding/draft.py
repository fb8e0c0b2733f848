"""Writes a commented config from a look at two streams."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from scorewatch.config import loading as configs
from scorewatch.onboarding.proposal import propose
from scorewatch.onboarding.sample import documents
from scorewatch.runtime.sources import Sources
from scorewatch.sampling.profile import columns
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.tasks.registry import TASKS

_RECORDS = 50_000


def _flow(value: Any) -> str:
    """A value as YAML on one line."""
    listed = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 20)
    return listed.strip()[1:-1]


def draft(name: str, top: dict[str, Any], streams: dict[str, dict[str, Any]], task: str | None, folder: Path) -> str:
    """`top` holds the keys above `monitors`. Relative paths are written as seen from `folder`."""
    config = configs.parse(top | {"monitors": {name: {"task": task or next(iter(TASKS)), **streams}}}, Path.cwd())
    monitor = config.monitors[name]
    with closing(Sources(config)) as sources:
        predictions, outcomes = (
            columns(*documents(sources, stream, _RECORDS), stream.time_format)
            for stream in (*monitor.predictions, *monitor.outcomes)
        )
    proposal = propose(predictions, outcomes, monitor.side_by_side, task)
    lines = [
        "# Drafted by `scorewatch init`. Read the guesses, then run `scorewatch check --sample -c` on this file.",
        *(f"{key}: {_flow(value)}" for key, value in top.items()),
        "state_dir: state",
        "# alertmanagers: [http://localhost:9093]",
        "monitors:",
        f"  {name}:",
        *(f"    {line}" for line in _monitor(proposal, streams, folder)),
    ]
    return "\n".join(lines) + "\n"


def _monitor(proposal: Proposal, streams: dict[str, dict[str, Any]], folder: Path) -> Iterator[str]:
    yield f"task: {proposal.task}"
    for roles in (proposal.predictions, proposal.outcomes):
        yield f"{roles.stream}:"
        yield from (f"  {line}" for line in _stream(roles, streams[roles.stream], folder))
    for key, (value, reason) in proposal.settings.items():
        yield f"{key}: {_flow(value)}  # {reason}"
    yield from (f"# {hint}" for hint in proposal.hints)
    yield "# The default rules apply. Add your own under `alerts`."


def _stream(roles: Roles, given: dict[str, Any], folder: Path) -> Iterator[str]:
    keys: dict[str, Any] = given | {"time_format": roles.time_format}
    if "files" in keys:
        paths = [
            path if os.path.isabs(path) else os.path.relpath(os.path.expanduser(path), folder) for path in keys["files"]
        ]
        keys["files"] = paths[0] if len(paths) == 1 else paths
    yield from (f"{key}: {_flow(value)}" for key, value in keys.items() if value)
    if roles.fields:
        yield f"fields: {_flow(roles.fields)}  # any other field is read under its own name"
