"""An HTTP client for a configured endpoint."""

from collections.abc import Generator

import httpx

from scorewatch.config.services import Endpoint
from scorewatch.config.values import Secret
from scorewatch.sources.tls import tls_context


class _Bearer(httpx.Auth):
    """Reads the token for each request, since such tokens are rotated. A request may thus raise `UserError`."""

    def __init__(self, token: Secret) -> None:
        token.read_token()  # a missing one shows at the start
        self._token = token

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.headers["Authorization"] = f"Bearer {self._token.read_token()}"
        yield request


def client(endpoint: Endpoint) -> httpx.Client:
    auth: httpx.Auth | None = None
    if endpoint.token:
        auth = _Bearer(endpoint.token)
    elif endpoint.username:
        auth = httpx.BasicAuth(endpoint.username, endpoint.password.read() if endpoint.password else "")
    return httpx.Client(base_url=endpoint.url, auth=auth, verify=tls_context(endpoint, endpoint.url), timeout=3.0)
