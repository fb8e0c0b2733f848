"""Opens the sources that a config names, sharing what its monitors have in common."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from scorewatch.config.root import Config, monitor_folder
from scorewatch.config.stream import STREAMS, StreamConfig
from scorewatch.errors import UserError
from scorewatch.feed.feed import OpenSource
from scorewatch.sources.files import Files
from scorewatch.sources.registry import Registry
from scorewatch.sources.source import Cursor, Source
from scorewatch.sources.spool import SpoolFile, SpoolSource

if TYPE_CHECKING:
    from scorewatch.sources.kafka.directory import Directory


class Sources:
    """One for the process. It connects to nothing until a source needs it."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.registry = Registry(config.schema_registry) if config.schema_registry else None
        self._spools: dict[tuple[str, str], SpoolFile] = {}

    @cached_property
    def directory(self) -> "Directory":
        from scorewatch.sources.kafka.directory import Directory

        assert self._config.kafka
        return Directory(self._config.kafka)

    def open(
        self, stream: StreamConfig, cursors: dict[str, Cursor], start: int | None, only: int | None = None
    ) -> Source:
        """Any source but HTTP, whose spool belongs to a monitor."""
        if stream.sql:
            if not find_spec("sqlalchemy"):
                raise UserError("To run a query, install scorewatch with the `sql` extra.")
            from scorewatch.sources.sql.query import QuerySource

            return QuerySource(stream, cursors)
        if not stream.topic:
            return Files(stream, cursors, follow=True)
        from scorewatch.sources.kafka.topic import TopicSource

        return TopicSource(self.directory, stream, cursors, start, only)

    def opener(self, monitor: str) -> OpenSource:
        def open_source(stream: str, source: StreamConfig, cursors: dict[str, Cursor], start: int | None) -> Source:
            if source.http:
                return SpoolSource(self.spool(monitor, stream), cursors)
            return self.open(source, cursors, start)

        return open_source

    def spool(self, monitor: str, stream: str) -> SpoolFile:
        """The same one for every thread that asks."""
        path = monitor_folder(self._config.state_dir, monitor) / f"posted-{stream}.db"
        return self._spools.setdefault((monitor, stream), SpoolFile(path))

    @contextmanager
    def spools_closed(self, monitor: str) -> Iterator[None]:
        with ExitStack() as stack:
            for stream in STREAMS:
                stack.enter_context(self.spool(monitor, stream).closed())
            yield

    def close(self) -> None:
        for spool in list(self._spools.values()):
            spool.close()
        if "directory" in vars(self):
            self.directory.close()
