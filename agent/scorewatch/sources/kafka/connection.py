"""Connection settings for kafka-python, and what its failures mean to a user."""

from functools import partial
from importlib.util import find_spec
from typing import Any

from kafka import errors

from scorewatch.config.services import KafkaConfig, Sasl
from scorewatch.errors import Unavailable, UserError
from scorewatch.sources.kafka.internals import watched_network
from scorewatch.sources.kafka.oauth import Tokens
from scorewatch.sources.tls import described, tls_context

TIMEOUT_MS = 5000
_REFUSALS = errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError
# The module that kafka-python needs for a mechanism, and the extra that installs it.
_EXTRAS = {"AWS_MSK_IAM": ("botocore", "msk"), "GSSAPI": ("gssapi", "kerberos")}


def settings(config: KafkaConfig) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": config.bootstrap_servers,
        "client_id": "scorewatch",
        "security_protocol": config.protocol,
        "bootstrap_timeout_ms": TIMEOUT_MS,
        "reconnect_backoff_max_ms": 2000,
    }
    if config.tls:
        options["ssl_context"] = tls_context(config.tls, "`kafka.tls`")
    if config.sasl:
        options |= _sasl_settings(config.sasl)
    return options


def _sasl_settings(sasl: Sasl) -> dict[str, Any]:
    if sasl.mechanism in _EXTRAS:
        module, extra = _EXTRAS[sasl.mechanism]
        if not find_spec(module):
            raise UserError(f"To log in by {sasl.mechanism}, install scorewatch with the `{extra}` extra.")
    options: dict[str, Any] = {"sasl_mechanism": sasl.mechanism, "sasl_kerberos_service_name": sasl.service_name}
    if sasl.password:
        options["sasl_plain_username"] = sasl.username
        options["sasl_plain_password"] = sasl.password.read()
    if sasl.mechanism == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = Tokens(sasl)
    return options


def connect(kind: Any, config: KafkaConfig, **options: Any) -> Any:
    """A kafka-python client of this class.

    Left to itself, one that cannot connect reports a timeout whatever the cause, and leaves its I/O thread running.
    """
    networks: list[Any] = []
    causes: list[Exception] = []
    network = partial(watched_network, networks.append, causes.append)
    options |= settings(config)
    if tokens := options.get("sasl_oauth_token_provider"):
        tokens.token()  # so that a failure is raised here, where the client would ask again and again
    try:
        return kind(**options, kafka_client=network)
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
        sasl = config.sasl
        who = f"user {sasl.username} ({sasl.mechanism})" if sasl.username else f"this agent ({sasl.mechanism})"
        return f"Kafka at {where} refused the credentials of {who}. Check `kafka.sasl` and the secret it names."
    if isinstance(error, errors.AuthorizationError):
        return f"Kafka at {where} denies access: {error}. Grant Describe and Read on the topic."
    if isinstance(error, errors.InvalidSessionTimeoutError):
        limits = "`group.min.session.timeout.ms` and `group.max.session.timeout.ms`, by default 6s and 30m"
        return f"Kafka at {where} refuses `cluster.session_timeout`. It must lie between the broker's {limits}."
    fix = "that the broker is up, and that `kafka.tls` and `kafka.sasl` fit its listener"
    return f"Cannot reach Kafka at {where} over {config.protocol} ({described(error)}). Check {fix}."
