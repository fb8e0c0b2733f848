"""No Grafana runs here. Its part is played by `filled`, and the queries go to a real Prometheus."""

import json
import re
from itertools import combinations
from string import Template

import pytest

from scorewatch.outputs.grafana import files
from scorewatch.tasks.registry import TASKS
from tests.demo.running import running_demo
from tests.driving import ROOT
from tests.servers import Alertmanager, Prometheus, wait_until

CHECKED_IN = {path.name: path.read_text() for path in (ROOT / "deploy/grafana/dashboards").iterdir()}
DASHBOARDS = {
    name.removeprefix("scorewatch-").removesuffix(".json"): json.loads(text) for name, text in files().items()
}


@pytest.fixture(scope="module")
def prometheus(require):
    """It scrapes the demo under two names, as it would a pair of agents."""
    require("prometheus"), require("prometheus-alertmanager", "alertmanager")
    with (
        Alertmanager() as alertmanager,
        running_demo("--scale", 0.1, "--alertmanager", alertmanager.url) as address,
        Prometheus([address, address.replace("127.0.0.1", "localhost")]) as server,
    ):
        rates = "count(rate(scorewatch_config_reload_successful[1m])) == 2"
        segments = 'count(count by (monitor) (scorewatch_samples{segment!="", view="settled"})) == 4'
        wait_until(lambda: server.query(rates) and server.query(segments), 60, "two scrapes of each target")
        yield server


def first_choices(dashboard, prometheus):
    """The value that each variable has when the dashboard opens."""
    values = {"__rate_interval": "1m"}
    for variable in dashboard["templating"]["list"][1:]:
        options = variable["query"].split(",")
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"], values)).groups()
            found = {labels[label] for labels, _ in prometheus.query(selector) if label in labels}
            options = sorted(found, key=float, reverse=True) if variable["sort"] == 4 else sorted(found)
        assert options, variable["name"]
        current = variable.get("current", {}).get("value", options[0])
        assert current in [*options, "$__all"]
        values[variable["name"]] = variable["allValue"] if current == "$__all" else current
    return values


def filled(text, values):
    return Template(text).substitute(values)


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def answers(name, title, prometheus):
    """The values of a panel's series, by legend."""
    values = first_choices(DASHBOARDS[name], prometheus)
    (panel,) = (panel for panel in panels(DASHBOARDS[name]) if panel["title"] == title and panel["type"] != "table")
    return {
        re.sub(r"{{(\w+)}}", lambda match, labels=labels: labels.get(match[1], ""), target["legendFormat"]): value
        for target in panel["targets"]
        for labels, value in prometheus.query(filled(target["expr"], values))
    }


def test_checked_in_dashboards_are_those_of_the_generator():
    assert files() == CHECKED_IN, "run `make generate`"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_query_returns_data_and_is_blind_to_replicas(name, prometheus):
    dashboard = DASHBOARDS[name]
    values = first_choices(dashboard, prometheus)
    queries = [target["expr"] for panel in panels(dashboard) for target in panel["targets"]]
    alerts = [filled(each["expr"], values | {"monitor": "eta"}) for each in dashboard["annotations"]["list"]]

    assert [query for query in [*queries, *alerts] if not prometheus.query(filled(query, values))] == []
    assert [query for query in queries if not re.match(r"(count\()?max by \(", query) or "sum" in query] == []


def test_two_replicas_show_as_one(prometheus):
    gauge = 'scorewatch_samples{monitor="fraud", version="", segment="", window="7d", view="settled"}'
    (_, first), (_, second) = prometheus.query(gauge)

    assert first == second == answers("binary", "Samples", prometheus)["all versions"]
    assert answers("fleet", "Models", prometheus) == {"Models": 4}


@pytest.mark.parametrize(
    ("name", "title"), [("binary", "PR-AUC"), ("multiclass", "Accuracy"), ("regression", "MAE"), ("ranking", "NDCG@$k")]
)
def test_headline_lies_in_its_band(name, title, prometheus):
    lines = answers(name, title, prometheus)

    assert lines["lower"] < lines["all versions"] < lines["upper"]
    assert "reference" in lines


@pytest.mark.parametrize("task", TASKS)
def test_every_metric_can_be_charted(task):
    (choice,) = (each for each in DASHBOARDS[task]["templating"]["list"] if each["name"] == "metric")

    assert {metric.name for metric in TASKS[task].metrics} <= set(choice["query"].split(","))


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_are_described_and_do_not_overlap(name):
    def cells(panel):
        x, y, w, h = map(panel["gridPos"].get, "xywh")
        assert x + w <= 24
        return {(column, row) for column in range(x, x + w) for row in range(y, y + h)}

    every = DASHBOARDS[name]["panels"]

    assert len({panel["id"] for panel in every}) == len(every)
    assert not any(one & other for one, other in combinations(map(cells, every), 2))
    for panel in panels(DASHBOARDS[name]):
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
