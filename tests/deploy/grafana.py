"""No Grafana runs here. These play its part, and send the dashboards' queries to a real Prometheus."""

import json
import re
from string import Template

from scorewatch.outputs.grafana import files

DASHBOARDS = {
    name.removeprefix("scorewatch-").removesuffix(".json"): json.loads(text) for name, text in files().items()
}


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
