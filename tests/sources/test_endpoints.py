"""How the agent logs in to HTTP services, and which certificates it trusts."""

import ssl

import httpx
import pytest

from scorewatch.config.services import Endpoint
from scorewatch.errors import Unavailable, UserError
from scorewatch.sources.http import client
from scorewatch.sources.registry import Registry
from tests.servers import Webhook
from tests.servers.certificates import issue_certificates


def https(files, client_certificates=ssl.CERT_NONE):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.certificate_file, files.key_file)
    context.load_verify_locations(files.ca_file)
    context.verify_mode = client_certificates
    return Webhook(context)


def post(**keys):
    with client(Endpoint(**keys)) as session:
        return session.post("/", json=[]).status_code


def test_a_bearer_token_is_read_anew_for_each_request(webhook, tmp_path):
    token = tmp_path / "token"
    token.write_text("first\n")
    with client(Endpoint(url=webhook.url, token={"file": token})) as session:
        session.post("/")
        token.write_text("second")
        session.post("/")
        token.write_text("two\nlines")
        with pytest.raises(UserError, match="not one word") as refusal:
            session.post("/")
    assert [authorization for _, authorization, _ in webhook.requests] == ["Bearer first", "Bearer second"]
    assert "lines" not in str(refusal.value).replace(str(token), "")


def test_a_client_certificate_opens_a_server_that_insists_on_one(require, tmp_path):
    require("openssl")
    files = issue_certificates(tmp_path)
    with https(files, ssl.CERT_REQUIRED) as server:
        with pytest.raises(httpx.TransportError):
            post(url=server.url, ca_file=files.ca_file)
        own = {"cert_file": files.certificate_file, "key_file": files.key_file}
        assert post(url=server.url, ca_file=files.ca_file, **own) == 200


def test_an_authority_that_python_3_13_refuses_is_explained_and_can_be_trusted(require, tmp_path, monkeypatch):
    default_context = ssl.create_default_context

    def as_in_3_13(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    require("openssl")
    monkeypatch.setattr(ssl, "create_default_context", as_in_3_13)
    files = issue_certificates(tmp_path, key_usage=False)
    with https(files) as server:
        with pytest.raises(Unavailable, match=r"key usage extension.*`strict: false`"):
            Registry(Endpoint(url=server.url, ca_file=files.ca_file)).schemas(1)
        assert post(url=server.url, ca_file=files.ca_file, strict=False) == 200
        with pytest.raises(httpx.ConnectError, match="certificate verify failed"):
            post(url=server.url, strict=False)
