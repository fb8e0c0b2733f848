"""Writes a commented config from a look at two streams."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from agent import config as configs
from agent.events.decoder import STREAMS
from agent.onboarding.profile import columns
from agent.onboarding.proposal import Proposal, propose
from agent.onboarding.sample import documents
from agent.runner.sources import Sources

_RECORDS = 50_000


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 20).strip()[
        1:-1
    ]


def draft(name: str, top: dict[str, Any], streams: dict[str, dict[str, Any]], task: str | None, folder: Path) -> str:
    """`top` holds the keys above `monitors`. Relative paths are written as seen from `folder`."""
    config = configs.parse(top | {"monitors": {name: {"task": task or "binary", **streams}}}, Path.cwd())
    monitor = config.monitors[name]
    with closing(Sources(config)) as sources:
        sampled = [
            columns(*documents(sources, getattr(monitor, s), _RECORDS), getattr(monitor, s).time_format)
            for s in STREAMS
        ]
    proposal = propose(sampled[0], sampled[1], monitor.side_by_side, task)
    lines = ["# Drafted by `scorewatch init`. Read the guesses, then run `scorewatch check --sample -c` on this file."]
    lines += [f"{key}: {_flow(value)}" for key, value in top.items()]
    lines += [
        "state_dir: state",
        "# alertmanagers: [http://localhost:9093]",
        "monitors:",
        f"  {name}:",
        f"    task: {proposal.task}",
    ]
    for stream in STREAMS:
        lines += [f"    {stream}:", *(f"      {line}" for line in _stream(stream, streams[stream], proposal, folder))]
    lines += [f"    {key}: {_flow(value)}  # {reason}" for key, (value, reason) in proposal.settings.items()]
    if proposal.task == "binary":
        lines.append("    # threshold: 0.5  # the score from which the model acts")
    lines.append("    # The default rules apply. Add your own under `alerts`.")
    return "\n".join(lines) + "\n"


def _stream(stream: str, given: dict[str, Any], proposal: Proposal, folder: Path) -> list[str]:
    keys = dict(given)
    if "files" in keys:
        paths = [path if os.path.isabs(path) else os.path.relpath(path, folder) for path in keys["files"]]
        keys["files"] = paths[0] if len(paths) == 1 else paths
    keys.pop("time_format", None)
    if stream in proposal.time_formats:
        keys["time_format"] = proposal.time_formats[stream]
    lines = [f"{key}: {_flow(value)}" for key, value in keys.items()]
    fields = proposal.fields[stream]
    return [*lines, f"fields: {_flow(fields)}  # any other field is read under its own name"] if fields else lines
