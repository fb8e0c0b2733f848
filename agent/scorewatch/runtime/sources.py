"""Opens the sources that a config names, sharing what its monitors have in common."""

from functools import cached_property
from typing import TYPE_CHECKING

from scorewatch.config.root import Config
from scorewatch.config.stream import StreamConfig
from scorewatch.feed.feed import OpenSource
from scorewatch.sources.files import Files
from scorewatch.sources.registry import Registry
from scorewatch.sources.source import Cursor, Source

if TYPE_CHECKING:
    from scorewatch.sources.kafka.directory import Directory


class Sources:
    """One for the process. It connects to nothing until a source needs it."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.registry = Registry(config.schema_registry) if config.schema_registry else None

    @cached_property
    def directory(self) -> "Directory":
        from scorewatch.sources.kafka.directory import Directory

        assert self._config.kafka
        return Directory(self._config.kafka)

    def open(
        self, stream: StreamConfig, cursors: dict[str, Cursor], start: int | None, only: int | None = None
    ) -> Source:
        if not stream.topic:
            return Files(stream, cursors, follow=True)
        from scorewatch.sources.kafka.topic import TopicSource

        return TopicSource(self.directory, stream, cursors, start, only)

    def opener(self, monitor: str) -> OpenSource:
        return lambda stream, source, cursors, start: self.open(source, cursors, start)

    def close(self) -> None:
        if "directory" in vars(self):
            self.directory.close()
