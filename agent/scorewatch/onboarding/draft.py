"""Writes a commented config from a look at two streams."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import yaml

from scorewatch.config import loading as configs
from scorewatch.config.stream import StreamConfig
from scorewatch.errors import UserError
from scorewatch.onboarding.proposal import propose
from scorewatch.onboarding.sample import documents
from scorewatch.runtime.sources import Sources
from scorewatch.sampling.profile import Column, columns
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.tasks.registry import TASKS

_RECORDS = 50_000


def _flow(value: Any) -> str:
    """A value as YAML on one line."""
    listed = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 20)
    return listed.strip()[1:-1]


def draft(
    name: str,
    top: dict[str, Any],
    streams: dict[str, dict[str, Any]],
    task: str | None,
    told: dict[str, dict[str, str | None]],
    folder: Path,
) -> str:
    """`top` holds the keys above `monitors`, and `told` the columns that the user named, by stream and role.

    Relative paths are written as seen from `folder`.
    """
    config = configs.parse(top | {"monitors": {name: {"task": task or next(iter(TASKS)), **streams}}}, Path.cwd())
    monitor = config.monitors[name]
    with closing(Sources(config)) as sources:
        served = Roles("predictions", _columns(sources, monitor.predictions[0]))
        reported = Roles("outcomes", _columns(sources, monitor.outcomes[0]))
    for roles in served, reported:
        for role, path in told[roles.stream].items():
            if path:
                roles.tell(role, path)
    if "id" in served.told and "id" not in reported.told:
        with suppress(UserError):  # or else it is found by its values
            reported.tell("id", served.told["id"].path)
    proposal = propose(served, reported, monitor.side_by_side, task)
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


def _columns(sources: Sources, stream: StreamConfig) -> list[Column]:
    found = columns(*documents(sources, stream, _RECORDS), stream.time_format)
    if not found:
        raise UserError(f"The records in {stream.place} have no values to learn from.")
    return found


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
            path if os.path.isabs(path) or "://" in path else os.path.relpath(os.path.expanduser(path), folder)
            for path in keys["files"]
        ]
        keys["files"] = paths[0] if len(paths) == 1 else paths
    yield from (f"{key}: {_flow(value)}" for key, value in keys.items() if value)
    yield from (f"# UNSURE: {doubt}" for doubt in roles.doubts)
    if roles.fields:
        yield f"fields: {_flow(roles.fields)}  # any other field is read under its own name"
