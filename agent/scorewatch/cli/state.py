from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.options import ConfigFile, Only, chosen
from scorewatch.errors import UserError, did_you_mean


def rejects(config_file: ConfigFile, only: Only = None) -> None:
    """List the latest rejected records, with their positions and reasons."""
    from scorewatch.config.loading import load
    from scorewatch.outputs.terminal import plain
    from scorewatch.state.reader import read_state

    config = load(config_file)
    for name in chosen(config, only):
        with read_state(config, name) as stored:
            state = stored.state
        print(f"{name}: {state.events['rejected']:,} rejected so far.")
        for reject in state.rejects:
            print(plain(f"  {reject.place or reject.stream}: {reject.reason}: {reject.detail}."))


def backup(config_file: ConfigFile, out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder.")]) -> None:
    """Copy the state while the agent runs. To restore it, use the copy as `state_dir`."""
    from scorewatch.config.loading import load
    from scorewatch.state.directory import back_up

    print(f"Copied {', '.join(back_up(load(config_file).state_dir, out))} to {out}.")


def forget(
    name: Annotated[str, typer.Argument(metavar="MONITOR")],
    config_file: ConfigFile,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a monitor's state. The agent must be stopped."""
    import shutil

    from scorewatch.config.loading import load
    from scorewatch.config.root import monitor_folder
    from scorewatch.state.directory import lock

    state_dir = load(config_file).state_dir
    stored = [path.name for path in monitor_folder(state_dir, "").glob("*")]
    if name not in stored:
        raise UserError(f"{state_dir} holds no monitor `{name}`. {did_you_mean(name, stored)}")
    with lock(state_dir):
        if yes or typer.confirm(f"Delete the history of {name}, and the predictions that wait for labels?", abort=True):
            shutil.rmtree(monitor_folder(state_dir, name))
