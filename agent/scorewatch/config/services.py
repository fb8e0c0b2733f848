"""The systems around the agent: Kafka, HTTP services, and a cluster's storage."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scorewatch.config.values import Duration, FilePath, Listed, Secret, Section, Url
from scorewatch.time import SECOND


def _address(text: str) -> str:
    if not re.fullmatch(r"[^\s/,]*:\d{1,5}", text) or int(text.rpartition(":")[2]) > 65535:
        raise ValueError("write one host and port, such as localhost:9092")
    return text


def _client(name: str) -> str:
    if name != "kafka-python":
        raise ValueError("kafka-python is the only client, and the faster one. Remove this key")
    return name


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
    client: Annotated[str, AfterValidator(_client)] = "kafka-python"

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
