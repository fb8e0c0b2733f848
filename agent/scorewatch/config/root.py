"""The whole config: the agent, the systems around it, and its monitors."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.values import Duration, FilePath, Listed, Problem, Secret, Section, Url
from scorewatch.time import SECOND


def _address(text: str) -> str:
    if not re.fullmatch(r"[^\s/,]*:\d{1,5}", text) or int(text.rpartition(":")[2]) > 65535:
        raise ValueError("write one host and port, such as localhost:9092")
    return text


Address = Annotated[str, AfterValidator(_address)]


class Tls(Section):
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: Secret | None = None

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("a key needs its `cert_file`")
        return self


class Sasl(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str
    password: Secret


class KafkaConfig(Section):
    belongs = "under `kafka`"

    bootstrap_servers: Listed[Address] = Field(min_length=1)
    tls: Annotated[
        Tls | None, BeforeValidator(lambda given: ({} if given else None) if isinstance(given, bool) else given)
    ] = None
    sasl: Sasl | None = None
    client: Literal["kafka-python", "confluent-kafka"] = "kafka-python"

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")


class Endpoint(Section):
    """An HTTP service. A bare string is its URL."""

    url: Url
    username: str | None = None
    password: Secret | None = None
    ca_file: FilePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"url": given}

    @model_validator(mode="after")
    def _no_secret_in_url(self) -> Self:
        if "@" in self.url.split("/")[2]:
            raise ValueError("keep passwords out of URLs. Write {url: ..., username: ..., password: {env: VARIABLE}}")
        return self


class ClusterConfig(Section):
    group: str = Field(pattern=r"^[a-zA-Z0-9._-]{1,100}$")
    storage: str
    session_timeout: Duration = Field(30 * SECOND, ge=SECOND)


class Config(Section):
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
            for key, stream in (("predictions", monitor.predictions), ("outcomes", monitor.outcomes)):
                if stream.topic and not self.kafka:
                    fix = "add `kafka: {bootstrap_servers: [localhost:9092]}` at the top"
                    raise Problem(f"to read a topic, {fix}", "monitors", name, key, "topic")
                if stream.format in ("avro", "protobuf") and not (self.schema_registry or stream.descriptor):
                    fix = "add `schema_registry: http://localhost:8081` at the top"
                    raise Problem(f"to read {stream.format}, {fix}", "monitors", name, key, "format")
                if self.cluster and not stream.topic:
                    raise Problem("a cluster reads topics, not files", "monitors", name, key)
            if self.cluster and monitor.task == "multiclass" and not monitor.classes:
                raise Problem(
                    "in a cluster, list the `classes`, so that every agent numbers them alike", "monitors", name
                )
        return self

    @property
    def page_url(self) -> str:
        host, _, port = self.listen.rpartition(":")
        return self.external_url or f"http://{'localhost' if host in ('', '0.0.0.0', '[::]') else host}:{port}"
