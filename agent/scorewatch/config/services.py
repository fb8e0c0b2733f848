"""The systems around the agent: Kafka, HTTP services, and a cluster's storage."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, model_validator

from scorewatch.config.values import Duration, FilePath, Listed, Problem, Secret, Section, Url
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
    strict: bool = True

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("a key needs its `cert_file`")
        return self


class Endpoint(Tls):
    """An HTTP service. A bare string is its URL."""

    url: Url
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"url": given}

    @model_validator(mode="after")
    def _credentials_are_plain(self) -> Self:
        if "@" in self.url.split("/")[2]:
            raise ValueError("keep passwords out of URLs. Write {url: ..., username: ..., password: {env: VARIABLE}}")
        if self.token and (self.username or self.password):
            raise ValueError("give either `token`, or `username` and `password`")
        return self


_PASSWORD_KEYS = ("username", "password")
_KEYS_OF_MECHANISM = {
    "OAUTHBEARER": ("token", "token_endpoint", "scope", "extensions"),
    "AWS_MSK_IAM": (),
    "GSSAPI": ("service_name",),
}


class Sasl(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"] = "PLAIN"
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None
    token_endpoint: Endpoint | None = None
    scope: str | None = None
    extensions: dict[str, str] = Field(default_factory=dict)
    service_name: str = "kafka"

    @model_validator(mode="after")
    def _keys_fit_the_mechanism(self) -> Self:
        own = _KEYS_OF_MECHANISM.get(self.mechanism, _PASSWORD_KEYS)
        for key in sorted(self.model_fields_set - {"mechanism", *own}):
            raise Problem(f"{self.mechanism} has no use for this key. Remove it, or set `mechanism`", key)
        for key in _PASSWORD_KEYS:
            if key in own and key not in self.model_fields_set:
                raise Problem("this key is required. Add it", key)
        if self.mechanism == "OAUTHBEARER" and bool(self.token) == bool(self.token_endpoint):
            raise ValueError("give either `token` or `token_endpoint`")
        return self


class KafkaConfig(Section):
    belongs = "under `kafka`"

    bootstrap_servers: Listed[Address] = Field(min_length=1)
    tls: Annotated[
        Tls | None, BeforeValidator(lambda given: ({} if given else None) if isinstance(given, bool) else given)
    ] = None
    sasl: Sasl | None = None
    client: Annotated[str, AfterValidator(_client)] = "kafka-python"

    @model_validator(mode="after")
    def _iam_has_tls(self) -> Self:
        if self.sasl and self.sasl.mechanism == "AWS_MSK_IAM" and not self.tls:
            raise Problem("MSK takes IAM over TLS only. Add `tls: true`", "sasl", "mechanism")
        return self

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")


class Ingest(Section):
    """Switches HTTP ingestion on."""

    token: Secret
    backlog: ByteSize = Field(ByteSize(10**9), ge=10**6)  # of each stream: taken, but not yet in a checkpoint


class ClusterConfig(Section):
    group: str = Field(pattern=r"^[a-zA-Z0-9._-]{1,100}$")
    storage: str
    session_timeout: Duration = Field(30 * SECOND, ge=SECOND)
