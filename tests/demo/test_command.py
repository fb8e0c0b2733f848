import re

import pytest

from tests.demo.running import running_demo
from tests.driving import scorewatch
from tests.servers.process import http_get


def test_both_incidents_show_and_page_once_without_a_broker():
    with running_demo("-m", "fraud", "-m", "eta") as address:
        monitors = http_get(f"http://{address}/api/v1/status").json()["monitors"]
        page = http_get(f"http://{address}/").text
        gauges = http_get(f"http://{address}/metrics").text

    assert "QualityFell" in {alert["name"] for alert in monitors["fraud"]["alerts"]}
    assert "R2BelowZero" in {alert["name"] for alert in monitors["eta"]["alerts"]}
    assert "QualityFell" in page and "R2BelowZero" in page
    assert sorted(re.findall(r'alert_firing{.*monitor="(\w+)".*severity="critical"', gauges)) == ["eta", "fraud"]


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
