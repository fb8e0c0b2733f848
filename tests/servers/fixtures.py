"""The pytest plugin for the servers. A missing outside program skips a test, except in CI, where it fails."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pytest

from tests.servers import Alertmanager, Kafka, MissingProgram, Postgres, Webhook
from tests.servers.process import find_program


@contextmanager
def _skip_if_missing() -> Iterator[None]:
    try:
        yield
    except MissingProgram as missing:
        if os.environ.get("CI"):
            pytest.fail(str(missing), pytrace=False)
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def require() -> Callable[..., str]:
    """`require("promtool")` returns the program's path. Further arguments are other names it goes by."""
    return _skip_if_missing()(find_program)


@pytest.fixture(scope="session")
def kafka() -> Iterator[Kafka]:
    """One broker for all tests: use topic and group names of your own, and leave it running."""
    with _skip_if_missing():
        broker = Kafka()
    with broker:
        yield broker


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """One server for all tests: use tables of your own, and leave it running."""
    with _skip_if_missing():
        server = Postgres()
    with server:
        yield server


@pytest.fixture
def webhook() -> Iterator[Webhook]:
    with Webhook() as receiver:
        yield receiver


@pytest.fixture
def alertmanager(webhook: Webhook) -> Iterator[Alertmanager]:
    """An Alertmanager that notifies the `webhook` fixture."""
    with _skip_if_missing():
        server = Alertmanager(webhook.url)
    with server:
        yield server
