"""Connection settings for kafka-python, and what its failures mean to a user."""

import ssl
from functools import partial
from typing import Any

from kafka import errors

from scorewatch.config.services import KafkaConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.sources.kafka.internals import watched_network

TIMEOUT_MS = 5000
_REFUSALS = errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError


def settings(config: KafkaConfig) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": config.bootstrap_servers,
        "client_id": "scorewatch",
        "security_protocol": config.protocol,
        "bootstrap_timeout_ms": TIMEOUT_MS,
        "reconnect_backoff_max_ms": 2000,
    }
    if tls := config.tls:
        try:
            context = ssl.create_default_context(cafile=tls.ca_file)
            if tls.cert_file:
                context.load_cert_chain(
                    tls.cert_file, tls.key_file, tls.key_password.read() if tls.key_password else None
                )
        except OSError as error:
            raise UserError(f"Cannot load the files under `kafka.tls`: {error.strerror or error}.") from None
        options["ssl_context"] = context
    if sasl := config.sasl:
        options["sasl_mechanism"] = sasl.mechanism
        options["sasl_plain_username"] = sasl.username
        options["sasl_plain_password"] = sasl.password.read()
    return options


def connect(kind: Any, config: KafkaConfig, **options: Any) -> Any:
    """A kafka-python client of this class.

    Left to itself, one that cannot connect reports a timeout whatever the cause, and leaves its I/O thread running.
    """
    networks: list[Any] = []
    causes: list[Exception] = []
    network = partial(watched_network, networks.append, causes.append)
    try:
        return kind(**settings(config), **options, kafka_client=network)
    except errors.KafkaError as error:
        # A broker hangs up after a refusal, and some attempts see only that.
        cause = min([*causes, error], key=lambda each: not isinstance(each, _REFUSALS))
        for client in networks:
            client.close()
        raise Unavailable(explain_error(config, cause)) from None


def explain_error(config: KafkaConfig, error: Exception) -> str:
    where = ", ".join(config.bootstrap_servers)
    if isinstance(error, UserError | Unavailable):
        return str(error)
    if config.sasl and isinstance(error, _REFUSALS):
        who = f"user {config.sasl.username} ({config.sasl.mechanism})"
        return f"Kafka at {where} refused the credentials of {who}. Check `kafka.sasl` and the secret it names."
    if isinstance(error, errors.AuthorizationError):
        return f"Kafka at {where} denies access: {error}. Grant Describe and Read on the topic."
    fix = "that the broker is up, and that `kafka.tls` and `kafka.sasl` fit its listener"
    return f"Cannot reach Kafka at {where} over {config.protocol} ({error}). Check {fix}."
