"""Every metric, declared once. Gauges, the API, rules, dashboards, the report and the docs all derive from here."""

from scorewatch.stats import common_metrics as common
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.stats.settings import Settings, TaskName
from scorewatch.tasks.binary import metrics as binary
from scorewatch.tasks.binary.reading import Binary
from scorewatch.tasks.multiclass import metrics as multiclass
from scorewatch.tasks.multiclass.reading import Multiclass
from scorewatch.tasks.ranking import metrics as ranking
from scorewatch.tasks.ranking.reading import Ranking
from scorewatch.tasks.regression import metrics as regression
from scorewatch.tasks.regression.reading import Regression
from scorewatch.time import DAY

READINGS: dict[TaskName, type[Reading]] = {
    "binary": Binary,
    "multiclass": Multiclass,
    "regression": Regression,
    "ranking": Ranking,
}
METRICS: dict[TaskName, list[Metric]] = {
    "binary": binary.METRICS,
    "multiclass": multiclass.METRICS,
    "regression": regression.METRICS,
    "ranking": ranking.METRICS,
}
COMMON = common.METRICS
# These get segment series and default rules. The first is the default lead; a metric with a K is taken at the largest.
HEADLINES: dict[TaskName, list[str]] = {
    "binary": ["pr_auc", "roc_auc", "precision", "recall", "normalized_log_loss", "calibration_ratio", "prevalence"],
    "multiclass": ["macro_f1", "accuracy"],
    "regression": ["mae", "rmse", "wape", "r2"],
    "ranking": ["ndcg_at_k", "mrr"],
}


class Catalogue:
    """The metrics of one monitor, by key."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.task = READINGS[settings.task]
        self.metrics: dict[str, Metric] = {}
        for metric in METRICS[settings.task] + COMMON:
            if metric.needs(settings):
                forms = [metric.at(k) for k in sorted(settings.k)] if metric.per == "k" else [metric]
                forms += [metric.at(extra) for extra in settings.thresholds[1:] if metric.per == "threshold"]
                self.metrics |= {form.key: form for form in forms}
        by_name = {m.name: m for m in self.metrics.values() if m.per == "k" or m.parameter is None}
        self.headlines = [by_name[name] for name in HEADLINES[settings.task] if name in by_name]

    def __getitem__(self, key: str) -> Metric:
        return self.metrics[key]

    def read(self, accumulators: list[Accumulator], span: int = DAY, segment: bool = False) -> Reading:
        return self.task(self.settings, Accumulator(self.task.layouts(segment), accumulators), span)

    def estimates(self, reading: Reading, metrics: list[Metric] | None = None) -> dict[str, Estimate]:
        """The defined values of these metrics, or of all."""
        pairs = ((metric.key, metric.of(reading)) for metric in metrics or self.metrics.values())
        return {key: estimate for key, estimate in pairs if estimate is not None}
