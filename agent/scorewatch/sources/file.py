"""What the readers of one file share: its name and size as it changes, and how far it has been read."""

import io
import os
import time
from pathlib import Path
from typing import Any

from scorewatch.config.stream import Format
from scorewatch.sources.source import Chunk, Cursor

# A last line without a newline may be half written, so it is read only once the file has been left alone this long.
_QUIET_SECONDS = 60


class FileReader:
    """One file under whatever name it has now. `lag` is 0 once all of it has been read."""

    def __init__(self, name: str, kind: Format, cursor: Cursor, follow: bool) -> None:
        self.name = name
        self.kind = kind
        self.follow = follow
        self.path = Path()
        self.lag = 0
        self.fresh = True  # at most its first chunk has been read
        self._cursor = cursor
        self._stamp: list[int] = []
        self._inode = 0
        self._handle: io.BufferedReader | None = None

    @property
    def is_open(self) -> bool:
        return self._handle is not None

    @property
    def _quiet(self) -> bool:
        return not self.follow or time.time() - self._stamp[1] / 1e9 > _QUIET_SECONDS

    def notice(self, path: Path, status: os.stat_result) -> bool:
        """Take in the file's present name and size, and say whether it has changed."""
        self.path = path
        self._inode = status.st_ino
        stamp = [status.st_size, status.st_mtime_ns]
        changed = stamp != self._stamp
        self._stamp = stamp
        if self._cursor.get("done") != stamp:
            self.lag = self.lag or max(status.st_size - self._cursor.get("disk", 0), 1)
        return changed

    def left_behind(self) -> bool:
        """Whether a file that no longer matches is still open, and may yet have lines to give."""
        if self._handle is None:
            return False
        self.notice(self.path, os.fstat(self._handle.fileno()))
        return bool(self.lag) or not self._quiet

    def read(self) -> Chunk | None:
        raise NotImplementedError

    def _open(self) -> io.BufferedReader:
        if self._handle is None:
            self._handle = self.path.open("rb")
            if os.fstat(self._handle.fileno()).st_ino != self._inode:  # rotated since it was noticed
                self.close()
                raise FileNotFoundError(self.path)
        return self._handle

    def _chunk(self, data: Any, before: Cursor, unit: str, **more: Any) -> Chunk:
        path = self.path
        after = self._cursor
        first = before.get("records", 0)
        modified = self._stamp[1] // 1_000_000
        return Chunk(
            self.name,
            self.kind,
            data,
            lambda index: f"{path} {unit} {first + index + 1}",
            lambda index: after if index is None else before | {"skip": index, "done": None, "proof": after["proof"]},
            lambda: [modified],
            skip=before.get("skip", 0),
            first_line=first,
            file=str(path),
            **more,
        )

    def close(self) -> None:
        if self._handle:
            self._handle.close()
        self._handle = None
