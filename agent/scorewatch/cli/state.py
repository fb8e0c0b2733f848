import time
import uuid
from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.options import ConfigFile, From, Only, To, chosen
from scorewatch.errors import UserError, did_you_mean
from scorewatch.time import whole_days

_LOOK_SECONDS = 0.2
_AGENTS_NOTICE_SECONDS = 5


def rejects(
    config_file: ConfigFile,
    only: Only = None,
    clear: Annotated[bool, typer.Option("--clear", help="Delete them instead. Their counts stay.")] = False,
) -> None:
    """List the latest rejected records, with their positions and reasons."""
    from scorewatch.config.loading import load
    from scorewatch.outputs.terminal import plain
    from scorewatch.state.reader import read_state
    from scorewatch.state.requests import reject_requests
    from scorewatch.state.storage import Storage
    from scorewatch.time import wall_clock

    config = load(config_file)
    for name in chosen(config, only):
        if clear:
            reject_requests(Storage.of_monitor(config, name)).leave(wall_clock())
            print(f"{name}: the agent deletes its rejects within seconds, or when it starts.")
            continue
        with read_state(config, name) as stored:
            state = stored.state
        print(f"{name}: {state.events['rejected']:,} rejected so far.")
        for reject in state.rejects:
            print(plain(f"  {reject.place or reject.stream}: {reject.reason}: {reject.detail}."))


def backup(config_file: ConfigFile, out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder.")]) -> None:
    """Copy the state while the agent runs. To restore it, use the copy as `state_dir`."""
    from scorewatch.config.loading import load
    from scorewatch.state.directory import back_up

    config = load(config_file)
    if config.cluster:
        raise UserError("A cluster's state is in its storage. Take a snapshot of that, or turn on its versioning.")
    print(f"Copied {', '.join(back_up(config.state_dir, out))} to {out}.")


def forget(
    name: Annotated[str, typer.Argument(metavar="MONITOR")],
    config_file: ConfigFile,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a monitor's state. If a running agent has the monitor, it starts afresh."""
    from scorewatch.config.loading import load
    from scorewatch.config.root import monitor_folder
    from scorewatch.state.directory import agent_runs_on, delete_monitor, lock
    from scorewatch.state.requests import current_start, forget_requests
    from scorewatch.state.storage import Storage

    config = load(config_file)
    stored = [path.name for path in monitor_folder(config.state_dir, "").glob("*")]
    if config.cluster is None and name not in stored:
        raise UserError(f"{config.state_dir} holds no monitor `{name}`. {did_you_mean(name, stored)}")
    storage = Storage.of_monitor(config, name)
    if config.cluster and ("/" in name or not storage.names()):
        raise UserError(f"The cluster's storage holds no monitor `{name}`. {did_you_mean(name, config.monitors)}")
    if not yes:
        typer.confirm(f"Delete the history of {name}, and the predictions that wait for labels?", abort=True)
    if config.cluster:
        start = current_start(storage)[0] + 1
        forget_requests(storage).leave(start)
        time.sleep(_AGENTS_NOTICE_SECONDS)
        for folder in storage.names() - {f"start-{start}"}:
            if folder.startswith(("shard-", "start-")):
                storage.delete_folder(folder)
    elif agent_runs_on(config.state_dir):
        forget_requests(storage).leave(0)
        while forget_requests(storage).waiting() and agent_runs_on(config.state_dir):
            time.sleep(_LOOK_SECONDS)
    else:
        with lock(config.state_dir):
            delete_monitor(config.state_dir, name)
    print(f"Forgot {name}.")


def rebuild(
    name: Annotated[str, typer.Argument(metavar="MONITOR")],
    config_file: ConfigFile,
    start: From = None,
    end: To = None,
    allow_fewer: Annotated[
        bool, typer.Option("--allow-fewer", help="Even if the sources now give fewer rows.")
    ] = False,
) -> None:
    """Read a period from the sources again, to repair a mapping or give a new segment its past."""
    from scorewatch.config.loading import load
    from scorewatch.state.directory import agent_runs_on
    from scorewatch.state.reader import read_state
    from scorewatch.state.requests import RebuildRequest, rebuild_requests
    from scorewatch.state.storage import Storage

    config = load(config_file)
    chosen(config, [name])
    first, until = whole_days(start, end)
    if first is None or until is None:
        raise UserError("Give the period with --from and --to.")
    request = RebuildRequest(uuid.uuid4().hex, first, until, allow_fewer)
    mailbox = rebuild_requests(Storage.of_monitor(config, name))
    mailbox.leave(request)
    print(f"{name}: the agent reads the period by the config that it has loaded. It goes on if you stop waiting.")
    while mailbox.waiting() == [request]:
        if config.cluster is None and not agent_runs_on(config.state_dir):
            return print("No agent is running, so it begins when one starts.")
        time.sleep(_LOOK_SECONDS)
    with read_state(config, name) as stored:
        answer = stored.state.answers.get(request.id, "Nothing was changed. A later request replaced this one.")
    if "Nothing was changed" in answer:
        raise UserError(answer)
    print(answer)
