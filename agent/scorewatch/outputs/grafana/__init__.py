"""Grafana dashboards as JSON, made from the catalogue. `python -m scorewatch.outputs.grafana FOLDER` writes them."""

import json

from scorewatch.outputs.grafana.features import features
from scorewatch.outputs.grafana.fleet import fleet
from scorewatch.outputs.grafana.health import health
from scorewatch.outputs.grafana.task import task_dashboard
from scorewatch.tasks.registry import TASKS


def files() -> dict[str, str]:
    """The text of each dashboard, by file name."""
    dashboards = [fleet(), *map(task_dashboard, TASKS.values()), features(), health()]
    return {f"{each['uid']}.json": json.dumps(each, indent=2, ensure_ascii=False) + "\n" for each in dashboards}
