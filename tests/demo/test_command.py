import pytest

from tests.demo.running import running_demo
from tests.driving import scorewatch
from tests.servers.process import http_get


def test_status_page_shows_both_incidents_without_a_broker():
    with running_demo("-m", "fraud", "-m", "eta") as address:
        monitors = http_get(f"http://{address}/api/v1/status").json()["monitors"]
        page = http_get(f"http://{address}/").text

    assert "QualityFell" in {alert["name"] for alert in monitors["fraud"]["alerts"]}
    assert "R2BelowZero" in {alert["name"] for alert in monitors["eta"]["alerts"]}
    assert "QualityFell" in page and "R2BelowZero" in page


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
