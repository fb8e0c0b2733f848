"""A single agent's back end: a SQLite file for the checkpoint and panes, with the ledger's Arrow files beside it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from scorewatch.errors import UserError
from scorewatch.ledger.run import intact
from scorewatch.state import migration
from scorewatch.state.checkpoint import FORMAT, Checkpoint
from scorewatch.state.encoding import Damaged, pack, pack_pane
from scorewatch.state.storage import sync
from scorewatch.time import DAY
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
_VERIFY_SECONDS_AT_START = 0.5
_VERIFY_SECONDS_AT_COMMIT = 0.05


def unusable(folder: Path, cause: object) -> UserError:
    return UserError(f"Cannot use the state in {folder}: {cause}. The last checkpoint is intact.")


class LocalBackend:
    """One monitor's folder. Opened for reading, it shows one checkpoint however many the agent makes meanwhile."""

    clustered = False

    def __init__(self, folder: Path, writable: bool) -> None:
        self.folder = folder
        self._unverified: list[str] = []
        if not writable and not (folder / DATABASE).exists():
            raise UserError(f"There is no state in {folder}. Start the agent with `scorewatch run` first.")
        with self._explained(), ExitStack() as opened:
            folder.mkdir(parents=True, exist_ok=True)
            has_ledger = any(folder.glob("*.arrow"))
            if has_ledger and not (folder / DATABASE).exists():
                raise Damaged(f"{DATABASE} is missing")
            self._db = sqlite3.connect(folder / DATABASE, isolation_level=None, timeout=10)
            opened.callback(self.close)
            if not writable:
                self._db.executescript("PRAGMA query_only = ON; BEGIN;")
            found = self._format()
            migration.check_format(found, folder)
            if not found and has_ledger:
                raise Damaged(f"{DATABASE} is empty")
            if writable:
                self._db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                )
            if writable and not found:
                self._db.executescript(_SCHEMA)
            opened.pop_all()

    def _format(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise unusable(self.folder, getattr(error, "strerror", None) or error) from None
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):  # these are faults of the program, not of the disk
            raise
        except (sqlite3.DatabaseError, UnicodeDecodeError, Damaged) as error:
            raise self.damage(error) from None

    def damage(self, cause: object) -> UserError:
        fix = f"Restore it from a backup, or start afresh with `scorewatch forget {self.folder.name}`"
        return UserError(f"The state in {self.folder} is damaged ({cause}). Nothing was changed. {fix}.")

    def checkpoint(self) -> Checkpoint | None:
        with self._explained():
            row = self._db.execute("SELECT data FROM checkpoint").fetchone()
            return migration.read(row[0], self._format(), Checkpoint, lambda document: [document]) if row else None

    def days(self) -> list[int]:
        with self._explained():
            return [day for (day,) in self._db.execute("SELECT DISTINCT start - start % ? FROM panes", (DAY,))]

    def panes(self, day: int, first_file: int = 0) -> dict[PaneKey, bytes]:
        with self._explained():
            rows = self._db.execute("SELECT * FROM panes WHERE start >= ? AND start < ?", (day, day + DAY))
            return {PaneKey(*fields): data for *fields, data in rows}

    def prepare(self, ledger_files: list[str]) -> None:
        with self._explained():
            self._check_database(_VERIFY_SECONDS_AT_START)
            for file in ledger_files:
                if not (self.folder / file).exists():
                    raise Damaged(f"ledger file {file} is missing")
            # Those that are not reached now are checked when they are first used, or between checkpoints.
            self._unverified = sorted(ledger_files, key=lambda file: -(self.folder / file).stat().st_size)
            self._verify(_VERIFY_SECONDS_AT_START)

    def ledger_file(self, name: str) -> Path:
        if name in self._unverified:
            self._unverified.remove(name)
            self._verify_file(name)
        return self.folder / name

    def _verify_file(self, name: str) -> None:
        if (self.folder / name).exists() and not intact(self.folder / name):
            raise Damaged(f"ledger file {name} does not match its checksum")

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
            raise Damaged(f"{DATABASE}: {verdict.splitlines()[-1]}")

    def _verify(self, seconds: float) -> None:
        """Check ledger files for about this long. A ledger too large to check at the start is finished later."""
        deadline = time.monotonic() + seconds
        while self._unverified and time.monotonic() < deadline:
            self._verify_file(self._unverified.pop())

    def commit(self, checkpoint: Checkpoint, panes: Panes, kept_from: int) -> bool:
        changed = {key: panes.get(key) for key in panes.changed}
        with self._explained():
            self._verify(_VERIFY_SECONDS_AT_COMMIT)
            sync(self.folder)
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                for key, pane in changed.items():
                    if pane:
                        self._db.execute("REPLACE INTO panes VALUES (?, ?, ?, ?, ?, ?)", (*key[:5], pack_pane(pane)))
                    else:
                        self._db.execute(f"DELETE FROM panes WHERE {_KEY}", key[:5])
                self._db.execute("DELETE FROM panes WHERE start < ?", (kept_from,))
                self._db.execute("REPLACE INTO checkpoint VALUES (1, ?)", (pack(checkpoint),))
                self._db.execute(f"PRAGMA user_version = {FORMAT}")
        return True

    def copy_to(self, path: Path) -> None:
        with self._explained(), closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def close(self) -> None:
        self._db.close()
