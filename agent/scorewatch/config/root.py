"""The whole config: the agent, the systems around it, and its monitors."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr, model_validator

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.services import Address, ClusterConfig, Endpoint, Ingest, KafkaConfig
from scorewatch.config.stream import STREAMS
from scorewatch.config.values import Duration, FilePath, Listed, Problem, Section, Url
from scorewatch.time import SECOND


@dataclass
class Included:
    """What came of the files under `include`."""

    files: list[Path] = field(default_factory=list)
    problems: dict[Path, str] = field(default_factory=dict)  # of each file that is refused, wholly or in part
    origins: dict[str, Path] = field(default_factory=dict)  # the file of each monitor that came from one


class Config(Section):
    """A whole config file, with the monitors of the files that it includes."""

    belongs = "at the top of the file"

    monitors: dict[str, MonitorConfig] = Field(default_factory=dict)
    include: Listed[FilePath] = Field(default_factory=list)
    state_dir: FilePath = Field(Path("state"), validate_default=True)
    listen: Address = "127.0.0.1:10550"
    external_url: Url | None = None
    checkpoint_every: Duration = Field(5 * SECOND, gt=0)
    kafka: KafkaConfig | None = None
    schema_registry: Endpoint | None = None
    alertmanagers: Listed[Endpoint] = Field(default_factory=list)
    cluster: ClusterConfig | None = None
    ingest: Ingest | None = None
    _included: Included = PrivateAttr(default_factory=Included)
    _file: Path | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _monitors_have_what_they_need(self) -> Self:
        if not self.monitors and not self.include:
            raise Problem("this key is required. Add a monitor under it", "monitors")
        for name, monitor in self.monitors.items():
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
                raise Problem("a monitor's name is letters, digits, dots, dashes and underscores", "monitors", name)
            for stream in STREAMS:
                self._check_stream(monitor, stream, "monitors", name, stream)
            if self.cluster and monitor.task.fixed_classes() is None:
                raise Problem(
                    "in a cluster, list the `classes`, so that every agent numbers them alike", "monitors", name
                )
        return self

    def _check_stream(self, monitor: MonitorConfig, stream: str, *keys: str) -> None:
        sources = monitor.sources(stream)
        for index, source in enumerate(sources):
            if source.topic and not self.kafka:
                fix = "add `kafka: {bootstrap_servers: [localhost:9092]}` at the top"
                raise Problem(f"to read a topic, {fix}", *keys, index, "topic")
            if source.format in ("avro", "protobuf") and not (self.schema_registry or source.descriptor):
                fix = "add `schema_registry: http://localhost:8081` at the top"
                raise Problem(f"to read {source.format}, {fix}", *keys, index, "format")
            if source.http and self.cluster:
                cause = "what is posted to one agent of a cluster would not reach the others"
                raise Problem(f"{cause}. Write these events to a topic", *keys, index, "http")
            if source.http and not self.ingest:
                fix = "add `ingest: {token: {env: SCOREWATCH_TOKEN}}` at the top"
                raise Problem(f"to take events over HTTP, {fix}", *keys, index, "http")
            if source.http and any(earlier.http for earlier in sources[:index]):
                raise Problem("a stream has one address, so only one of its sources is `http`", *keys, index, "http")
        sharded = stream == "predictions" or monitor.co_partitioned
        if self.cluster and sharded and (len(sources) > 1 or not sources[0].topic):
            raise Problem("a cluster shares these out by partition, so they are one topic", *keys)

    @property
    def included(self) -> Included:
        return self._included

    @property
    def file(self) -> Path | None:
        return self._file

    def including(self, monitors: dict[str, MonitorConfig], included: Included, file: Path | None = None) -> Self:
        config = self.model_copy(update={"monitors": self.monitors | monitors})
        config._included = included
        config._file = file or self._file
        return config

    def keeping(self, old: "Config") -> Self:
        """With the monitors that a file gave before it went bad."""
        kept = {
            name: path
            for name, path in old.included.origins.items()
            if path in self.included.problems and name not in self.monitors
        }
        included = replace(self.included, origins=self.included.origins | kept)
        return self.including({name: old.monitors[name] for name in kept}, included)

    @property
    def page_url(self) -> str:
        host, _, port = self.listen.rpartition(":")
        return self.external_url or f"http://{'localhost' if host in ('', '0.0.0.0', '[::]') else host}:{port}"


def monitor_folder(state_dir: Path, name: str) -> Path:
    return state_dir / "monitors" / name
