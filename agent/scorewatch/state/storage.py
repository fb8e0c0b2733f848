"""The storage that a cluster shares: for each shard, files that never change and a manifest that names them."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.fs

from scorewatch.config import Config
from scorewatch.errors import Unavailable, UserError
from scorewatch.reference.reference import Reference
from scorewatch.state.encoding import DAMAGE, FORMAT, Checkpoint, pack, unpack
from scorewatch.windows.panes import PaneKey

_MANIFEST = ".manifest"
_REQUEST = "reference.request"


class Progress(msgspec.Struct):
    """How a shard's owner was doing at a checkpoint."""

    caught_up: bool = False
    holding: list[str] = []  # the streams whose producers were still sending
    stalled: dict[str, str] = {}
    ledger_rows: int = 0
    ledger_bytes: int = 0


class Judgement(msgspec.Struct):
    """The state of the whole monitor's rules and references. It travels with shard 0."""

    checkpoint: Checkpoint
    rules: dict[str, str] = {}


class Manifest(msgspec.Struct):
    checkpoint: Checkpoint
    number: int = 0
    days: dict[int, list[str]] = {}  # files of panes, of which later ones go before earlier ones
    progress: Progress = msgspec.field(default_factory=Progress)
    lowest_ids: dict[str, list[int]] = {}  # a sample of each stream's id hashes
    judgement: Judgement | None = None
    format: int = FORMAT

    @property
    def files(self) -> set[str]:
        return {*self.checkpoint.monitor.ledger.files, *(file for files in self.days.values() for file in files)}


class _Format(msgspec.Struct):
    format: int


class Storage:
    def __init__(self, config: Config, monitor: str) -> None:
        assert config.cluster
        self._place = config.cluster.storage.partition("?")[0]
        try:
            self._files, root = pyarrow.fs.FileSystem.from_uri(config.cluster.storage)
        except (OSError, ValueError) as error:
            raise UserError(f"`cluster.storage` is a folder or a URI such as s3://bucket/prefix: {error}") from None
        self._root = f"{root.rstrip('/')}/{config.cluster.group}/{monitor}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            raise Unavailable(f"Cannot use the cluster's storage at {self._place}: {error}") from None
        except DAMAGE as error:
            raise UserError(f"A file under {self._root} is damaged ({error}). Restore it from a backup.") from None

    def _path(self, shard: int, name: str = "") -> str:
        return f"{self._root}/shard-{shard}/{name}".rstrip("/")

    def _write(self, path: str, data: Any) -> None:
        if self._files.type_name == "local":
            self._files.create_dir(path.rpartition("/")[0])
        with self._files.open_output_stream(path, compression=None) as file:
            file.write(data)

    def _read(self, path: str) -> bytes:
        with self._files.open_input_stream(path, compression=None) as file:
            return bytes(file.read())

    def _list(self, path: str) -> list[Any]:
        with self._explained():
            return list(self._files.get_file_info(pyarrow.fs.FileSelector(path, allow_not_found=True)))

    def names(self, shard: int) -> set[str]:
        return {entry.base_name for entry in self._list(self._path(shard))}

    def shards(self) -> list[int]:
        return sorted(int(e.base_name[6:]) for e in self._list(self._root) if e.base_name.startswith("shard-"))

    def newest(self, shard: int) -> str | None:
        """The latest whole manifest, for when Kafka is not asked or has forgotten the group's offsets."""
        for name in sorted((name for name in self.names(shard) if name.endswith(_MANIFEST)), reverse=True):
            with suppress(FileNotFoundError, *DAMAGE):
                unpack(self._read(self._path(shard, name)), _Format)
                return name
        return None

    def manifest(self, shard: int, name: str) -> Manifest:
        with self._explained():
            data = self._read(self._path(shard, name))
            if (found := unpack(data, _Format).format) > FORMAT:
                raise UserError(f"{self._root} has state format {found}, from a newer scorewatch. Upgrade this agent.")
            return unpack(data, Manifest)

    def put_manifest(self, shard: int, manifest: Manifest) -> str:
        name = f"{manifest.number:012d}-{uuid.uuid4().hex}{_MANIFEST}"
        with self._explained():
            self._write(self._path(shard, name), pack(manifest))
        return name

    def panes(self, shard: int, files: Iterable[str]) -> dict[PaneKey, bytes]:
        with self._explained():
            lists = [
                msgspec.msgpack.decode(self._read(self._path(shard, f)), type=list[tuple[PaneKey, bytes]])
                for f in files
            ]
        return {key: data for panes in lists for key, data in panes}

    def put_panes(self, shard: int, panes: dict[PaneKey, bytes]) -> str:
        name = f"{uuid.uuid4().hex}.panes"
        with self._explained():
            self._write(self._path(shard, name), msgspec.msgpack.encode(list(panes.items())))
        return name

    def upload(self, shard: int, path: Path) -> None:
        with self._explained(), pyarrow.memory_map(str(path)) as file:
            self._write(self._path(shard, path.name), file.read_buffer())

    def download(self, shard: int, path: Path) -> None:
        with self._explained():
            data = self._read(self._path(shard, path.name))
        path.write_bytes(data)

    def delete(self, shard: int, names: Iterable[str]) -> None:
        for name in names:
            with self._explained(), suppress(FileNotFoundError):
                self._files.delete_file(self._path(shard, name))

    def request_reference(self, reference: Reference | None) -> None:
        with self._explained():
            self._write(f"{self._root}/{_REQUEST}", pack([reference]))

    def requested_reference(self) -> list[Reference | None]:
        """Empty if nothing is requested, or the request is still being written."""
        with self._explained(), suppress(FileNotFoundError, *DAMAGE):
            return unpack(self._read(f"{self._root}/{_REQUEST}"), list[Reference | None])
        return []

    def clear_request(self, granted: list[Reference | None]) -> None:
        with self._explained(), suppress(FileNotFoundError):
            if self.requested_reference() == granted:
                self._files.delete_file(f"{self._root}/{_REQUEST}")
