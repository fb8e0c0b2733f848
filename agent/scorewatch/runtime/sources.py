"""Opens the sources that a config names, sharing what its monitors have in common."""

from functools import cached_property
from typing import TYPE_CHECKING

from scorewatch.config import Config, MonitorConfig, StreamConfig
from scorewatch.feed.feed import Feed, FeedState
from scorewatch.sources.files import Files
from scorewatch.sources.registry import Registry
from scorewatch.sources.source import Cursor, Source
from scorewatch.time import wall_clock

if TYPE_CHECKING:
    from scorewatch.sources.kafka.directory import Directory


class Sources:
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

    def feed(self, config: MonitorConfig, state: FeedState, classes: list[str]) -> Feed:
        def open_source(stream: str, cursors: dict[str, Cursor], start: int | None) -> Source:
            return self.open(getattr(config, stream), cursors, start)

        return Feed(config, state, classes, open_source, wall_clock(), self.registry)

    def close(self) -> None:
        if "directory" in vars(self):
            self.directory.close()
