"""The dashboards as files. Their queries are run in tests/demo/test_running.py."""

from itertools import combinations

import pytest

from scorewatch.outputs.grafana import files
from scorewatch.tasks.registry import TASKS
from tests.deploy.grafana import DASHBOARDS, panels
from tests.driving import ROOT

CHECKED_IN = {path.name: path.read_text() for path in (ROOT / "deploy/grafana/dashboards").iterdir()}


def test_checked_in_dashboards_are_those_of_the_generator():
    assert files() == CHECKED_IN, "run `make generate`"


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
