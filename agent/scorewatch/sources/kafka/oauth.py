"""Tokens for SASL/OAUTHBEARER: from a secret, or from an identity provider by the client credentials grant."""

import time

import httpx

from scorewatch.config.services import Endpoint, Sasl
from scorewatch.errors import Unavailable
from scorewatch.sources.http import client
from scorewatch.sources.kafka.internals import AbstractTokenProvider
from scorewatch.sources.tls import described

# kafka-python logs in again when 85% of a session has passed, and must then be given a newer token.
_RENEW_AFTER = 0.5


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Asked at each login to a broker. It keeps a provider's token for the first half of its life."""

    def __init__(self, sasl: Sasl) -> None:
        self._sasl = sasl
        self._token = ""
        self._renew_at = 0.0

    def token(self) -> str:
        if self._sasl.token:
            return self._sasl.token.read_token()
        if self._sasl.token_endpoint and time.monotonic() >= self._renew_at:
            self._renew(self._sasl.token_endpoint)
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._sasl.extensions

    def _renew(self, endpoint: Endpoint) -> None:
        form = {"grant_type": "client_credentials"}
        if self._sasl.scope:
            form["scope"] = self._sasl.scope
        failure = f"The token endpoint at {endpoint.url} gives no token for Kafka"
        try:
            with client(endpoint) as provider:
                answer = provider.post(endpoint.url, data=form).raise_for_status().json()
            self._token = answer["access_token"]
            self._renew_at = time.monotonic() + _RENEW_AFTER * float(answer.get("expires_in", 0))
        except httpx.HTTPStatusError as error:
            fix = "Check `kafka.sasl.token_endpoint` and `scope`"
            raise Unavailable(f"{failure} (HTTP {error.response.status_code}). {fix}.") from None
        except httpx.HTTPError as error:
            raise Unavailable(f"{failure} ({described(error)}).") from None
        except (ValueError, KeyError, TypeError):
            raise Unavailable(f"{failure}: its answer has no `access_token`.") from None
