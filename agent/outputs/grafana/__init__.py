"""Grafana dashboards as JSON, made from the catalogue. `python -m agent.outputs.grafana FOLDER` writes them."""

import json

from agent.metrics.catalogue import METRICS
from agent.outputs.grafana.fleet import fleet
from agent.outputs.grafana.health import health
from agent.outputs.grafana.task import task_dashboard


def files() -> dict[str, str]:
    """The text of each dashboard, by file name."""
    dashboards = [fleet(), *map(task_dashboard, METRICS), health()]
    return {f"{each['uid']}.json": json.dumps(each, indent=2, ensure_ascii=False) + "\n" for each in dashboards}
