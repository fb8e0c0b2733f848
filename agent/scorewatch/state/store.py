"""One monitor's folder: a SQLite file for its checkpoint and panes, and the ledger's Arrow files beside it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from scorewatch.config import MonitorConfig
from scorewatch.errors import UserError
from scorewatch.ledger.run import intact
from scorewatch.monitor import Monitor, meaning
from scorewatch.state.encoding import DAMAGE, FORMAT, Checkpoint, gather, pack, pack_pane, unpack
from scorewatch.time import FOREVER, NEVER, duration_text
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import PaneKey, Panes

DATABASE = "state.db"
_SCHEMA = f"""
BEGIN;
CREATE TABLE checkpoint (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE panes (start INTEGER, step INTEGER, version TEXT, segment TEXT, value TEXT, data BLOB NOT NULL,
                    PRIMARY KEY (start, step, version, segment, value));
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_KEY = "start = ? AND step = ? AND version = ? AND segment = ? AND value = ?"
_VERIFY_SECONDS_AT_START = 1.5


def monitor_folder(state_dir: Path, name: str) -> Path:
    return state_dir / "monitors" / name


def check_meaning(name: str, stored: dict[str, Any], config: MonitorConfig) -> None:
    for key, value in meaning(config).items():
        if stored[key] != value:
            old, new = (duration_text(v) if key == "horizon" and v else v for v in (stored[key], value))
            raise UserError(
                f"monitors.{name}.{key} was {old} and is now {new}, so stored numbers and new ones would not add up. "
                f"Change it back, or rename the monitor to start afresh and keep the old state, or delete that "
                f"state with `scorewatch forget {name}`."
            )


class Store:
    def __init__(self, folder: Path, writable: bool) -> None:
        self.folder = folder
        self._unverified: list[str] = []
        if not writable and not (folder / DATABASE).exists():
            raise UserError(f"There is no state in {folder}. Start the agent with `scorewatch run` first.")
        with self._explained(), ExitStack() as opened:
            folder.mkdir(parents=True, exist_ok=True)
            has_ledger = any(folder.glob("*.arrow"))
            if has_ledger and not (folder / DATABASE).exists():
                raise ValueError(f"{DATABASE} is missing")
            self._db = sqlite3.connect(folder / DATABASE, isolation_level=None, timeout=10)
            opened.callback(self.close)
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise UserError(
                    f"{folder} has state format {version}, from a newer scorewatch. This one reads {FORMAT}. Upgrade."
                )
            if not version and has_ledger:
                raise ValueError(f"{DATABASE} is empty")
            if writable:
                self._db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" + ("" if version else _SCHEMA)
                )
            else:  # one transaction, so that everything read belongs to one checkpoint
                self._db.executescript("PRAGMA query_only = ON; BEGIN;")
            opened.pop_all()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"Cannot use the state in {self.folder}: {cause}. The last checkpoint is intact.") from None
        except (sqlite3.DatabaseError, *DAMAGE) as error:
            fix = f"Restore it from a backup, or start afresh with `scorewatch forget {self.folder.name}`"
            raise UserError(f"The state in {self.folder} is damaged ({error}). Nothing was changed. {fix}.") from None

    def checkpoint(self, config: MonitorConfig | None = None) -> Checkpoint:
        """The last one, or with a config an empty one if there is none yet."""
        with self._explained():
            row = self._db.execute("SELECT data FROM checkpoint").fetchone()
            if row is None and config is None:
                raise UserError(f"There is no checkpoint in {self.folder} yet.")
            found = unpack(row[0], Checkpoint) if row else None
        if config and found:
            check_meaning(self.folder.name, found.meaning, config)
        return found or Checkpoint(meaning(config) if config else {})

    def panes(
        self, config: MonitorConfig, start: int = NEVER, end: int = FOREVER, totals: Period | None = None
    ) -> Panes:
        """With `totals`, segments are read only for that period, and merged into its first day to fit in memory."""
        panes = Panes(config.catalogue.task)
        (first, last) = totals or (start, end)
        query = "SELECT * FROM panes WHERE start >= ? AND start < ? AND (segment = '' OR (start >= ? AND start < ?))"
        with self._explained():
            for *fields, data in self._db.execute(query, (start, end, first, last)):
                gather(panes, PaneKey(*fields), data, totals)
        return panes

    def restore(self, config: MonitorConfig) -> tuple[Checkpoint, Monitor]:
        checkpoint = self.checkpoint(config)
        state = checkpoint.monitor
        files = state.ledger.files
        # A window that was made longer needs days that had left memory.
        checkpoint.in_memory_from = min(checkpoint.in_memory_from, History(config, state.history).needed_from)
        with self._explained():
            self._check_database(_VERIFY_SECONDS_AT_START)
            for file in files:
                if not (self.folder / file).exists():
                    raise ValueError(f"ledger file {file} is missing")
            # Small files are checked first: they are the first to be merged, which would hide their damage.
            self._unverified = sorted(files, key=lambda file: -(self.folder / file).stat().st_size)
            self.verify(_VERIFY_SECONDS_AT_START)
            monitor = Monitor(config, self.folder, state, self.panes(config, checkpoint.in_memory_from))
            monitor.ledger.tidy()  # what a failed checkpoint wrote may be what fills the disk
        return checkpoint, monitor

    def _check_database(self, seconds: float) -> None:
        """Checksums cover the stored values. This finds damage to their keys, as far as the time allows."""
        deadline = time.monotonic() + seconds
        self._db.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            (verdict,) = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        except sqlite3.OperationalError as error:
            verdict = "ok" if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT else str(error)
        finally:
            self._db.set_progress_handler(None, 0)
        if verdict != "ok":
            raise ValueError(f"{DATABASE}: {verdict.splitlines()[-1]}")

    def verify(self, seconds: float) -> None:
        """Check ledger files for about this long. A ledger too large to check at the start is finished later."""
        deadline = time.monotonic() + seconds
        with self._explained():
            while self._unverified and time.monotonic() < deadline:
                path = self.folder / self._unverified.pop()
                if path.exists() and not intact(path):
                    raise ValueError(f"ledger file {path.name} does not match its checksum")

    def save(self, checkpoint: Checkpoint, monitor: Monitor, now: int) -> None:
        """A crash before step 3 ends leaves the last checkpoint, and one after it leaves this one."""
        panes = monitor.history.panes
        checkpoint.saved_at = now
        checkpoint.in_memory_from = max(checkpoint.in_memory_from, monitor.watcher.needed_from)
        with self._explained():
            # 1. New ledger files are written and made durable. Nothing names them yet.
            monitor.ledger.save()
            _sync(self.folder)
            # 2. Changed panes, and the state that names those files and the source positions, go in one transaction.
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                for key in panes.changed:
                    if pane := panes.get(key):
                        self._db.execute(
                            "INSERT OR REPLACE INTO panes VALUES (?, ?, ?, ?, ?, ?)", (*key[:5], pack_pane(pane))
                        )
                    else:
                        self._db.execute(f"DELETE FROM panes WHERE {_KEY}", key[:5])
                oldest = monitor.history.kept_from(checkpoint.in_memory_from)
                self._db.execute("DELETE FROM panes WHERE start < ?", (oldest,))
                self._db.execute("INSERT OR REPLACE INTO checkpoint VALUES (1, ?)", (pack(checkpoint),))
                # 3. The transaction commits.
            panes.changed.clear()
            # 4. Files that only the previous checkpoint named are deleted, and old days leave memory.
            monitor.ledger.tidy()
            panes.evict(checkpoint.in_memory_from)
        self.verify(0.05)

    def copy_to(self, path: Path) -> None:
        with self._explained(), sqlite3.connect(path) as copy:
            self._db.backup(copy)
        copy.close()

    def close(self) -> None:
        self._db.close()


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
