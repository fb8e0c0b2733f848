"""Prints the reference page of metrics: `python -m scorewatch.outputs.metrics_page > docs/metrics.md`."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.values import Section
from scorewatch.outputs.prometheus import OWN
from scorewatch.snapshot import CLASSES_EXPORTED
from scorewatch.stats.common_metrics import COMMON
from scorewatch.tasks.registry import TASKS


def page() -> str:
    sections: list[type[Section]] = [MonitorConfig, *TASKS.values()]
    templates = Environment(
        loader=PackageLoader("scorewatch.outputs"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("metrics.md").render(
        metrics={name: task.metrics for name, task in TASKS.items()},
        common=COMMON,
        headlines={name: task.headlines for name, task in TASKS.items()},
        own=OWN,
        defaults={key: field.default for kind in sections for key, field in kind.model_fields.items()},
        classes_exported=CLASSES_EXPORTED,
    )


if __name__ == "__main__":
    print(page(), end="")
