"""Named files under one root, in a folder or an object store. A file appears whole and durable, or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow.fs

from scorewatch.config.root import Config, monitor_folder
from scorewatch.errors import Unavailable, UserError


def sync(path: Path) -> None:
    """Make a file's content, or a folder's list of names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Storage:
    """A missing file raises `FileNotFoundError`, and any other failure `Unavailable`."""

    def __init__(self, files: Any, root: str) -> None:
        self._files = files
        self.root = root

    @staticmethod
    def of_monitor(config: Config, name: str) -> "Storage":
        """Where all of a monitor's agents can reach it."""
        if config.cluster is None:
            return Storage(pyarrow.fs.LocalFileSystem(), str(monitor_folder(config.state_dir, name)))
        try:
            files, root = pyarrow.fs.FileSystem.from_uri(config.cluster.storage)
        except (OSError, ValueError) as error:
            raise UserError(f"`cluster.storage` is a folder or a URI such as s3://bucket/prefix: {error}") from None
        return Storage(files, f"{root.rstrip('/')}/{config.cluster.group}/{name}")

    def under(self, folder: str) -> "Storage":
        return Storage(self._files, f"{self.root}/{folder}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            raise Unavailable(f"Cannot use the storage at {self.root}: {error}") from None

    def names(self) -> set[str]:
        with self._explained():
            found = self._files.get_file_info(pyarrow.fs.FileSelector(self.root, allow_not_found=True))
        return {entry.base_name for entry in found}

    def read(self, name: str) -> bytes:
        with self._explained(), self._files.open_input_stream(f"{self.root}/{name}", compression=None) as file:
            return bytes(file.read())

    def write(self, name: str, data: Any) -> None:
        with self._explained():
            if self._files.type_name == "local":
                _write_durably(Path(self.root, name), data)
            else:
                with self._files.open_output_stream(f"{self.root}/{name}", compression=None) as file:
                    file.write(data)

    def delete_folder(self, name: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._files.delete_dir(f"{self.root}/{name}")

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            with self._explained(), suppress(FileNotFoundError):
                self._files.delete_file(f"{self.root}/{name}")


def _write_durably(path: Path, data: Any) -> None:
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir(exist_ok=True)
        sync(folder.parent)
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    draft.write_bytes(data)
    sync(draft)
    draft.replace(path)
    sync(path.parent)
