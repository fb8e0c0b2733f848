import pytest

from tests.driving import scorewatch


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--once", "--once goes with it"),
        ("--monitor fraudd", "`fraud`"),
        ("--listen nowhere", "host and port"),
        ("--alertmanager nowhere", "http"),
    ],
)
def test_wrong_option_is_explained(options, advice):
    done = scorewatch("demo", *options.split())

    assert done.returncode != 0
    assert advice in done.stderr
    assert "Traceback" not in done.stderr
