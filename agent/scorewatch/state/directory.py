"""A single agent's `state_dir` as a whole: its lock, and backups."""

import fcntl
import shutil
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from scorewatch.config.root import monitor_folder
from scorewatch.errors import UserError
from scorewatch.state.local import DATABASE, LocalBackend

_BACKUP_TRIES = 20


def lock(state_dir: Path) -> IO[str]:
    """Held until the file is closed, or the process ends in any way."""
    try:
        state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)  # rejects may hold personal data
        file = (state_dir / "lock").open("a")
    except OSError as error:
        raise UserError(f"Cannot use {state_dir} as `state_dir`: {error.strerror}.") from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise UserError(f"An agent is running on {state_dir}. Stop it, or give this one its own `state_dir`.") from None
    return file


def back_up(state_dir: Path, target: Path) -> list[str]:
    """Copy each monitor's last checkpoint while the agent goes on, and return their names."""
    if target.exists() and any(target.iterdir()):
        raise UserError(f"{target} is not empty. Name a new folder.")
    names = sorted(path.parent.name for path in monitor_folder(state_dir, "").glob(f"*/{DATABASE}"))
    if not names:
        raise UserError(f"There is no state in {state_dir}.")
    target.mkdir(parents=True, exist_ok=True, mode=0o700)
    for name in names:
        monitor_folder(target, name).mkdir(parents=True)
        if not any(_copy(monitor_folder(state_dir, name), monitor_folder(target, name)) for _ in range(_BACKUP_TRIES)):
            raise UserError(f"A ledger file of monitor {name} is missing, so its state cannot be copied whole.")
    return names


def _copy(source: Path, target: Path) -> bool:
    with closing(LocalBackend(source, writable=False)) as store, ExitStack() as opened:
        checkpoint = store.checkpoint()
        names = checkpoint.monitor.ledger.files if checkpoint else []
        try:  # an open file outlives its deletion by a later checkpoint
            files = {name: opened.enter_context((source / name).open("rb")) for name in names}
        except FileNotFoundError:
            return False
        for name, file in files.items():
            with (target / name).open("wb") as copy:
                shutil.copyfileobj(file, copy)
        store.copy_to(target / DATABASE)
    return True


def agent_runs_on(state_dir: Path) -> bool:
    try:
        lock(state_dir).close()
    except UserError:
        return True
    return False


def forget_requested(state_dir: Path) -> list[str]:
    return [path.parent.name for path in monitor_folder(state_dir, "").glob("*/forget.request")]


def delete_monitor(state_dir: Path, name: str) -> None:
    """It is moved away first, so that a crash never leaves half of it."""
    doomed = state_dir / "forgotten"
    shutil.rmtree(doomed, ignore_errors=True)
    monitor_folder(state_dir, name).rename(doomed)
    shutil.rmtree(doomed)
