"""Prints the reference page of metrics: `python -m scorewatch.outputs.metrics_page > docs/metrics.md`."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from scorewatch.config import MonitorConfig
from scorewatch.outputs.prometheus import OWN
from scorewatch.snapshot import CLASSES_EXPORTED
from scorewatch.stats.catalogue import COMMON, HEADLINES, METRICS
from scorewatch.tasks.multiclass.reading import MAX_CLASSES, PAIRED_CLASSES


def page() -> str:
    templates = Environment(
        loader=PackageLoader("scorewatch.outputs"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("metrics.md").render(
        metrics=METRICS,
        common=COMMON,
        headlines=HEADLINES,
        own=OWN,
        defaults={key: field.default for key, field in MonitorConfig.model_fields.items()},
        max_classes=MAX_CLASSES,
        paired_classes=PAIRED_CLASSES,
        classes_exported=CLASSES_EXPORTED,
    )


if __name__ == "__main__":
    print(page(), end="")
