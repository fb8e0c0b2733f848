"""One run of the whole demo: its story, and the dashboards' queries on a Prometheus that scrapes it."""

import re
import subprocess

import pytest

from tests.deploy.grafana import DASHBOARDS, answers, filled, first_choices, panels
from tests.driving import COMMAND
from tests.servers import Alertmanager, Prometheus, free_port, wait_until
from tests.servers.process import answers_ok, http_get

VERDICTS = {"eta": "roll back", "price": "fix the pipeline", "fraud": "retrain", "intent": "promote", "search": "keep"}


def status_of(address):
    return http_get(f"http://{address}/api/v1/status").json()["monitors"]


@pytest.fixture(scope="module")
def servers(require):
    """The demo's address once it is through its history, and a Prometheus that scrapes it as a pair of agents."""
    require("prometheus")
    require("prometheus-alertmanager", "alertmanager")
    address = f"127.0.0.1:{free_port()}"

    def is_live():
        assert process.poll() is None
        return answers_ok(f"http://{address}/-/ready") and all(each["verdict"] for each in status_of(address).values())

    with (
        Alertmanager() as alertmanager,
        Prometheus([address, address.replace("127.0.0.1", "localhost")]) as prometheus,
        subprocess.Popen([*COMMAND, "demo", "--listen", address, "--alertmanager", alertmanager.url]) as process,
    ):
        try:
            wait_until(is_live, 240, "the demo to go live")
            verdicts = "count(scorewatch_verdict == 1) == 10"
            segments = 'count(count by (monitor, instance) (scorewatch_samples{segment!="", view="settled"})) == 8'
            wait_until(lambda: prometheus.query(verdicts) and prometheus.query(segments), 60, "a scrape of each target")
            yield address, prometheus
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def address(servers):
    return servers[0]


@pytest.fixture
def prometheus(servers):
    return servers[1]


def test_the_api_the_gauges_and_the_cards_give_each_model_its_verdict_worst_first(address, prometheus):
    gauges = {labels["monitor"]: labels["verdict"] for labels, _ in prometheus.query("scorewatch_verdict == 1")}
    page = http_get(f"http://{address}/").text
    cards = re.findall(r'id="card-(\w+)".*?data-verdict="(.*?)"', page, re.DOTALL)

    assert {name: each["verdict"] for name, each in status_of(address).items()} == VERDICTS
    assert gauges == VERDICTS
    assert cards == list(VERDICTS.items())


def test_the_gain_of_retraining_follows_from_its_thread_and_leaves_out_the_broken_days(prometheus):
    gauges = wait_until(lambda: prometheus.query('scorewatch_retraining_gain{monitor="price"}'), 60, "the fit")

    assert gauges[0][1] == pytest.approx(0, abs=0.05)


def test_each_incident_pages_once(address):
    pages = [
        (name, alert["name"], alert["feature"])
        for name, each in status_of(address).items()
        for alert in each["alerts"]
        if alert["severity"] == "critical" and alert["part_of"] is None
    ]

    assert pages == [
        ("fraud", "QualityFell", None),
        ("eta", "QualityFell", None),
        ("price", "FeatureBroken", "mileage"),
    ]


def test_young_days_of_the_fraud_model_are_projected_in_the_gauges_and_on_its_page(address, prometheus):
    def pr_auc(view):
        return prometheus.query(f'scorewatch_pr_auc{{monitor="fraud", version="", window="28d", view="{view}"}}')

    projected = pr_auc("projected")[0][1]
    page = http_get(f"http://{address}/monitors/fraud").text

    assert projected == pytest.approx(0.48, abs=0.05)  # the mean of the simulated slide over those days
    assert "28d projected" in page
    assert re.search(r'aria-label="PR-AUC"[^>]*: projected 0\.4\d+ \(', page)


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_query_returns_data_and_is_blind_to_replicas(name, prometheus):
    dashboard = DASHBOARDS[name]
    values = first_choices(dashboard, prometheus)
    queries = [target["expr"] for panel in panels(dashboard) for target in panel["targets"]]
    alerts = [filled(each["expr"], values | {"monitor": "eta"}) for each in dashboard["annotations"]["list"]]

    assert [query for query in [*queries, *alerts] if not prometheus.query(filled(query, values))] == []
    assert [
        query for query in queries if not re.match(r"(count\(|topk\(\d+, )?max by \(", query) or "sum" in query
    ] == []


def test_two_replicas_show_as_one(prometheus):
    gauge = 'scorewatch_samples{monitor="fraud", version="", segment="", window="7d", view="settled"}'
    (_, first), (_, second) = prometheus.query(gauge)

    assert first == second == answers("binary", "Samples", prometheus)["all versions"]
    assert answers("fleet", "Models", prometheus) == {"Models": 5}


@pytest.mark.parametrize(
    ("name", "title"), [("binary", "PR-AUC"), ("multiclass", "Accuracy"), ("regression", "MAE"), ("ranking", "NDCG@$k")]
)
def test_headline_lies_in_its_band(name, title, prometheus):
    lines = answers(name, title, prometheus)

    assert lines["lower"] < lines["all versions"] < lines["upper"]
    assert "reference" in lines
