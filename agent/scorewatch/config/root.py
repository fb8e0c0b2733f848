"""The whole config: the agent, the systems around it, and its monitors."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.services import Address, ClusterConfig, Endpoint, KafkaConfig
from scorewatch.config.stream import STREAMS
from scorewatch.config.values import Duration, FilePath, Listed, Problem, Section, Url
from scorewatch.time import SECOND


class Config(Section):
    """A whole config file."""

    belongs = "at the top of the file"

    monitors: dict[str, MonitorConfig] = Field(min_length=1)
    state_dir: FilePath = Field(Path("state"), validate_default=True)
    listen: Address = "127.0.0.1:10550"
    external_url: Url | None = None
    checkpoint_every: Duration = Field(5 * SECOND, gt=0)
    kafka: KafkaConfig | None = None
    schema_registry: Endpoint | None = None
    alertmanagers: Listed[Endpoint] = Field(default_factory=list)
    cluster: ClusterConfig | None = None

    @model_validator(mode="after")
    def _monitors_have_what_they_need(self) -> Self:
        for name, monitor in self.monitors.items():
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
                raise Problem("a monitor's name is letters, digits, dots, dashes and underscores", "monitors", name)
            for key, stream in [(each, source) for each in STREAMS for source in monitor.sources(each)]:
                if stream.topic and not self.kafka:
                    fix = "add `kafka: {bootstrap_servers: [localhost:9092]}` at the top"
                    raise Problem(f"to read a topic, {fix}", "monitors", name, key, "topic")
                if stream.format in ("avro", "protobuf") and not (self.schema_registry or stream.descriptor):
                    fix = "add `schema_registry: http://localhost:8081` at the top"
                    raise Problem(f"to read {stream.format}, {fix}", "monitors", name, key, "format")
            sharded = {"predictions": True, "outcomes": monitor.co_partitioned}
            for key in STREAMS:
                first, *others = monitor.sources(key)
                if self.cluster and sharded[key] and (others or not first.topic):
                    raise Problem(
                        "a cluster shares these out by partition, so they are one topic", "monitors", name, key
                    )
            if self.cluster and monitor.task.fixed_classes() is None:
                raise Problem(
                    "in a cluster, list the `classes`, so that every agent numbers them alike", "monitors", name
                )
        return self

    @property
    def page_url(self) -> str:
        host, _, port = self.listen.rpartition(":")
        return self.external_url or f"http://{'localhost' if host in ('', '0.0.0.0', '[::]') else host}:{port}"


def monitor_folder(state_dir: Path, name: str) -> Path:
    return state_dir / "monitors" / name
