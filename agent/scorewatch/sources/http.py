"""An HTTP client for a configured endpoint."""

import ssl

import httpx

from scorewatch.config.services import Endpoint
from scorewatch.errors import UserError


def client(endpoint: Endpoint) -> httpx.Client:
    try:
        context = ssl.create_default_context(cafile=endpoint.ca_file)
    except OSError as error:
        raise UserError(f"Cannot load {endpoint.ca_file}: {error.strerror or error}.") from None
    password = endpoint.password.read() if endpoint.password else ""
    auth = (endpoint.username, password) if endpoint.username else None
    return httpx.Client(base_url=endpoint.url, auth=auth, verify=context, timeout=3.0)
