"""The metrics of one monitor. Gauges, the API, rules, dashboards, the report and the docs all derive from these."""

from collections.abc import Collection, Sequence
from typing import Any

from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.common_metrics import COMMON
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY


class Catalogue:
    """Each metric that a monitor's settings allow, by key, at every K or threshold that they name."""

    def __init__(
        self, settings: Any, reading_type: type[Reading], metrics: list[Metric], headlines: Sequence[str]
    ) -> None:
        self.settings = settings
        self.reading_type = reading_type
        self.metrics: dict[str, Metric] = {}
        for metric in metrics + COMMON:
            if not metric.needs(settings):
                continue
            for parameter in settings.parameters(metric.per) if metric.per else [None]:
                form = metric if parameter is None else metric.at(parameter)
                self.metrics[form.key] = form
        by_name = {m.name: m for m in self.metrics.values() if m.per == "k" or m.parameter is None}
        self.headlines = [by_name[name] for name in headlines if name in by_name]

    def __getitem__(self, key: str) -> Metric:
        return self.metrics[key]

    def named(self, *keys: str) -> list[Metric]:
        """Those of these metrics that the monitor has."""
        return [self.metrics[key] for key in keys if key in self.metrics]

    def read(
        self, panes: list[Accumulator], span: int = DAY, segment: bool = False, lacking: Collection[str] = ()
    ) -> Reading:
        """`lacking` names the sums that some of the panes do not have."""
        return self.reading_type(self.settings, Accumulator(self.reading_type.layouts(segment), panes), span, lacking)

    def estimates(self, reading: Reading, metrics: list[Metric] | None = None) -> dict[str, Estimate]:
        """The defined values of these metrics, or of all."""
        pairs = ((metric.key, metric.of(reading)) for metric in metrics or self.metrics.values())
        return {key: estimate for key, estimate in pairs if estimate is not None}
