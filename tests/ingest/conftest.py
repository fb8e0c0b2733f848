import pytest

from tests.driving import Agent
from tests.ingest.posting import TOKEN, config
from tests.test_service import in_this_process


@pytest.fixture
def stopped(tmp_path):
    """An agent that takes both streams over HTTP, not yet started."""
    (tmp_path / "token").write_text(TOKEN + "\n")
    return Agent(tmp_path, config())


@pytest.fixture
def agent(stopped):
    with in_this_process(stopped) as stopped.service:
        yield stopped
