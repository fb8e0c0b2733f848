"""Connection settings for kafka-python, and what its failures mean to a user."""

import ssl
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient

from scorewatch.config.root import KafkaConfig
from scorewatch.errors import Unavailable, UserError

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


class _Greedy:
    """A socket that gives all it has. The client asks for 4 KB at a time, and each call waits for the GIL anew."""

    def __init__(self, socket: Any) -> None:
        self._socket = socket

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def recv(self, _: int) -> Any:
        return self._socket.recv(1 << 20)


def connect(kind: Any, config: KafkaConfig, **options: Any) -> Any:
    """A kafka-python client of this class.

    Left to itself, one that cannot connect reports a timeout whatever the cause, and leaves its I/O thread running.
    """
    networks: list[Any] = []
    causes: list[Exception] = []

    def network(**configs: Any) -> Any:
        networks.append(client := KafkaNetClient(**configs))
        get_connection = client._manager.get_connection
        build_transport = client._manager._build_transport

        def watched(*arguments: Any, **keywords: Any) -> Any:
            connection = get_connection(*arguments, **keywords)
            if not client._manager.bootstrapped:
                connection.init_future.add_errback(causes.append)
            return connection

        async def greedy(*arguments: Any, **keywords: Any) -> Any:
            transport = await build_transport(*arguments, **keywords)
            transport._sock = _Greedy(transport._sock)
            return transport

        client._manager.get_connection = watched
        client._manager._build_transport = greedy
        return client

    try:
        return kind(**settings(config), **options, kafka_client=network)
    except errors.KafkaError as error:
        # A broker hangs up after a refusal, and some attempts see only that.
        cause = min([*causes, error], key=lambda each: not isinstance(each, _REFUSALS))
        for client in networks:
            client.close()
        raise Unavailable(explain(config, cause)) from None


def explain(config: KafkaConfig, error: Exception) -> str:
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
