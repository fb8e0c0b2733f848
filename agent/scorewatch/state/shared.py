"""A cluster's back end: for each shard, files that never change and a manifest that names them."""

import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from scorewatch.errors import UserError
from scorewatch.ledger.run import intact
from scorewatch.monitor import MonitorState
from scorewatch.state import migration
from scorewatch.state.checkpoint import FORMAT, Checkpoint
from scorewatch.state.encoding import Damaged, decode, pack, pack_pane, unpack
from scorewatch.state.storage import Storage
from scorewatch.time import DAY, floor
from scorewatch.windows.panes import PaneKey, Panes

_MANIFEST = ".manifest"
_MAX_FILES_A_DAY = 6
_READERS_SECONDS = 20  # for which a replaced file stays, as another agent may be about to read it

# Makes a manifest the shard's last checkpoint, given the offset that it has reached, unless the shard has moved on.
Fence = Callable[[int, str], bool]


class Progress(msgspec.Struct):
    """How a shard's owner was doing at a checkpoint."""

    caught_up: bool = False
    holding: list[str] = []  # the streams whose producers were still sending
    stalled: dict[str, str] = {}
    ledger_rows: int = 0
    ledger_bytes: int = 0
    other_lag: int = 0  # of sources of outcomes that are not topics


class Judgement(msgspec.Struct):
    """The state of the whole monitor's rules and references. It travels with shard 0."""

    checkpoint: Checkpoint
    rules: dict[str, str] = {}


class Manifest(msgspec.Struct):
    """One checkpoint of one shard."""

    checkpoint: Checkpoint | None = None
    number: int = 0
    days: dict[int, list[str]] = {}  # files of panes, of which later ones go before earlier ones
    progress: Progress = msgspec.field(default_factory=Progress)
    lowest_ids: dict[str, list[int]] = {}  # a sample of each stream's id hashes
    judgement: Judgement | None = None
    format: int = FORMAT

    @property
    def state(self) -> MonitorState:
        assert self.checkpoint
        return self.checkpoint.monitor

    @property
    def files(self) -> set[str]:
        return {*self.state.ledger.files, *(file for files in self.days.values() for file in files)}


class _Format(msgspec.Struct):
    """The one field that manifests of every format have."""

    format: int


def stored_shards(storage: Storage) -> list[int]:
    return sorted(int(name.removeprefix("shard-")) for name in storage.names() if name.startswith("shard-"))


def newest_manifest(storage: Storage, shard: int) -> str | None:
    """The latest whole one, for when Kafka is not asked or has forgotten the group's offsets."""
    files = storage.under(f"shard-{shard}")
    for name in sorted((name for name in files.names() if name.endswith(_MANIFEST)), reverse=True):
        with suppress(FileNotFoundError, Damaged):
            unpack(files.read(name), _Format)
            return name
    return None


def _checkpoints(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    judgement = manifest["judgement"]
    return [manifest["checkpoint"], judgement["checkpoint"]] if judgement else [manifest["checkpoint"]]


class SharedBackend:
    """One shard as of one manifest. Its owner sets `fence` before each commit, and keeps a cache in `folder`."""

    clustered = True

    def __init__(self, storage: Storage, shard: int, committed: str | None, folder: Path = Path()) -> None:
        self.folder = folder
        self.fence: Fence = lambda offset, name: False
        self.names = {committed}  # while Kafka names one of these, nobody else has taken the shard further
        self._files = storage.under(f"shard-{shard}")
        self._stored: set[str] = set()
        self._unverified: set[str] = set()  # ledger files that the cache may lack
        self._garbage: deque[tuple[float, set[str]]] = deque()
        self.manifest = self._read_manifest(committed) if committed else Manifest()

    def _read_manifest(self, name: str) -> Manifest:
        data = self._files.read(name)
        try:
            found = unpack(data, _Format).format
            migration.check_format(found, self._files.root)
            return msgspec.structs.replace(migration.read(data, found, Manifest, _checkpoints), format=FORMAT)
        except Damaged as error:
            raise self.damage(error) from None

    def damage(self, cause: object) -> UserError:
        return UserError(f"A file under {self._files.root} is damaged ({cause}). Restore it from a backup.")

    def checkpoint(self) -> Checkpoint | None:
        return self.manifest.checkpoint

    def days(self) -> list[int]:
        return list(self.manifest.days)

    def panes(self, day: int, first_file: int = 0) -> dict[PaneKey, bytes]:
        files = self.manifest.days.get(day, [])[first_file:]
        return dict(pane for file in files for pane in decode(self._files.read(file), list[tuple[PaneKey, bytes]]))

    def prepare(self, ledger_files: list[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # Listed before this agent commits anything, so that nothing a later owner writes can be taken for garbage.
        self._stored = self._files.names()
        self._unverified = set(ledger_files)

    def ledger_file(self, name: str) -> Path:
        """A new owner so downloads only the part of the ledger that its events touch."""
        path = self.folder / name
        if name in self._unverified and not (path.exists() and intact(path)):
            path.write_bytes(self._files.read(name))
            if not intact(path):
                raise Damaged(f"ledger file {name} does not match its checksum")
        self._unverified.discard(name)
        return path

    def commit(self, checkpoint: Checkpoint, panes: Panes, kept_from: int) -> bool:
        manifest = self.manifest
        # 1. New ledger files and changed panes go up under new names.
        for file in set(checkpoint.monitor.ledger.files) - self._stored:
            with pa.memory_map(str(self.folder / file)) as mapped:
                self._put(file, mapped.read_buffer())
        self._put_panes(panes)
        manifest.days = {day: files for day, files in manifest.days.items() if day >= kept_from}
        # 2. So does the manifest, which names them all and holds the source positions.
        manifest.checkpoint = checkpoint
        manifest.number += 1
        name = f"{manifest.number:012d}-{uuid.uuid4().hex}{_MANIFEST}"
        self._put(name, pack(manifest))
        self.names.add(name)
        # 3. The fence lets it count only if the shard has had no other owner since before step 1.
        cursors = [lane.cursor for lane in checkpoint.feed.lanes["predictions"].values() if lane.cursor]
        if not self.fence(cursors[0]["offset"] if cursors else 0, name):
            return False
        # 4. What it does not name is garbage, for every later owner too.
        self.names = {name}
        self._garbage.append((time.monotonic() + _READERS_SECONDS, self._stored - manifest.files - {name}))
        self._stored = manifest.files | {name}
        while self._garbage and self._garbage[0][0] < time.monotonic():
            self._files.delete(self._garbage.popleft()[1])
        return True

    def _put(self, name: str, data: Any) -> None:
        self._files.write(name, data)
        self._stored.add(name)

    def _put_panes(self, panes: Panes) -> None:
        """A day's few changed panes go in a further file. Otherwise one file replaces all that it had."""
        changed: dict[int, list[PaneKey]] = {}
        for key in panes.changed:
            changed.setdefault(floor(key.start, DAY), []).append(key)
        for day, keys in changed.items():
            files = self.manifest.days.get(day, [])
            every = list(panes.keys(day, day + DAY))
            if len(files) >= _MAX_FILES_A_DAY or 2 * len(keys) > len(every) or not all(map(panes.get, keys)):
                files = []
                keys = every
            name = f"{uuid.uuid4().hex}.panes"
            self._put(
                name, msgspec.msgpack.encode([(key, pack_pane(pane)) for key in keys if (pane := panes.get(key))])
            )
            self.manifest.days[day] = [*files, name]

    def close(self) -> None:
        pass
