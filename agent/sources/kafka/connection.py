"""Connection settings for kafka-python, and what its failures mean to a user."""

import ssl
from typing import Any

from kafka import errors

from agent.config.root import KafkaConfig
from agent.errors import UserError

TIMEOUT_MS = 5000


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
        options["sasl_plain_username"], options["sasl_plain_password"] = sasl.username, sasl.password.read()
    return options


def explain(config: KafkaConfig, error: Exception) -> str:
    where = ", ".join(config.bootstrap_servers)
    if isinstance(error, UserError):
        return str(error)
    if config.sasl and isinstance(error, errors.SaslAuthenticationFailedError | errors.UnsupportedSaslMechanismError):
        who = f"user {config.sasl.username} ({config.sasl.mechanism})"
        return f"Kafka at {where} refused the credentials of {who}. Check `kafka.sasl` and the secret it names."
    if isinstance(error, errors.AuthorizationError):
        return f"Kafka at {where} denies access: {error}. Grant Describe and Read on the topic."
    fix = "that the broker is up, and that `kafka.tls` and `kafka.sasl` fit its listener"
    return f"Cannot reach Kafka at {where} over {config.protocol} ({error}). Check {fix}."
