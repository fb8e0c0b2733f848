"""The series of /metrics, built from the snapshots at every scrape so that nothing outlives its data."""

from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector

from scorewatch.config.monitor import MAX_FEATURES, MonitorConfig
from scorewatch.outputs.agent import Agent
from scorewatch.outputs.alertmanager import alert_labels
from scorewatch.review.document import Verdict
from scorewatch.snapshot import CLASSES_EXPORTED, Result, Snapshot, segment_windows
from scorewatch.stats.common_metrics import COMMON
from scorewatch.tasks.registry import TASKS
from scorewatch.time import DAY, NEVER, SECOND, duration_text
from scorewatch.windows.panes import WHOLE

# The gauges that are not in the catalogue of metrics.
OWN = {
    "lower": "Lower end of the 95% interval of a headline metric.",
    "upper": "Upper end of the 95% interval of a headline metric.",
    "reference": "The reference value of a headline metric.",
    "support": "Weight of the rows whose label is this class.",
    "labels_in": "In the projected view: the share of the window's expected labels that has come.",
    "output_psi": "Population stability index of the model's output against its first weeks. Needs no labels.",
    "output_jensen_shannon": "Jensen-Shannon distance of the model's output from its first weeks. Needs no labels.",
    **{
        f"estimated_{key}": (
            f"An estimate of {key} from the outputs alone, if they still mean what they did in the reference."
        )
        for task in TASKS.values()
        for key in task.estimated_metrics
    },
    "feature_missing": "Share of today's and yesterday's predictions that lack a feature.",
    "feature_wrong_type": "Share of them in which it is text though it should be a number, or the other way round.",
    "feature_mean": "A numeric feature's mean over them.",
    "feature_stddev": "Its standard deviation.",
    "feature_unseen": "Share of them in which a category has a value that the first weeks never had.",
    "feature_psi": "Population stability index of a feature against its first weeks.",
    "verdict": "1 for the review's verdict, and 0 for each other one.",
    "retraining_gain": "Share of the error that retraining should save. Needs `features`.",
    "alert_firing": "1 for each alert that is firing.",
    "rule_state": "1 for each rule's state: ok, pending, firing or too little data.",
    "monitor_info": "1, with the monitor's task and lead metric.",
    "monitor_up": "0 while the monitor has failed and waits to start again from its checkpoint.",
    "caught_up": "1 when no backlog is left, and alerts are delivered.",
    "events_total": "Events by result.",
    "events_waiting": (
        "Predictions that are unlabelled and outcomes that are unmatched. Both fall when the other half comes."
    ),
    "rejected_total": "Rejected records by stream and reason.",
    "lag": "What is left to read of a stream: records of a topic, or bytes of files.",
    "clock_timestamp_seconds": "A stream's clock, in event time.",
    "settled_timestamp_seconds": "Where the settled view ends.",
    "settle_seconds": "How long after its end a pane settles.",
    "ledger_rows": "Predictions and outcomes in the ledger.",
    "ledger_bytes": "Size of the ledger's files.",
    "ledger_from_timestamp_seconds": "How far back the ledger reaches. Earlier events are late.",
    "stale_history_seconds": "History that is yet to be made anew from the ledger, after a change or a rebuild.",
    "waiting_for_labels_seconds": "Settled time within the longest window that is waiting for labels.",
    "last_checkpoint_timestamp_seconds": "When everything read so far was last on disk.",
    "config_reload_successful": "0 if the last reload was refused.",
    "config_file_valid": "0 while an included file is refused.",
    "alertmanager_failures_total": "Deliveries that failed.",
}
_HELP = {metric.name: metric.meaning for task in reversed(TASKS.values()) for metric in task.metrics + COMMON} | OWN
_WAITING = ("unlabelled", "unmatched")
Sample = tuple[str, Mapping[str, str], float]


def result_samples(monitor: str, config: MonitorConfig, result: Result, bounded: set[str]) -> Iterator[Sample]:
    scope = result.scope
    metrics = config.catalogue.metrics
    labels = {
        "monitor": monitor,
        "version": scope.version or "",
        "window": duration_text(result.window),
        "view": result.view,
    }
    labels |= {"segment": scope.segment or "", "segment_value": scope.value or ""}
    for key, estimate in result.metrics.items():
        metric = metrics[key]
        yield metric.name, labels | metric.labels if metric.parameter is not None else labels, estimate.value
        if key in bounded and scope.segment is None and estimate.lower is not None and estimate.upper is not None:
            yield "lower", labels | {"metric": key}, estimate.lower
            yield "upper", labels | {"metric": key}, estimate.upper
    for name, estimates in result.classes.items():
        yield from ((key, labels | {"class": name}, estimate.value) for key, estimate in estimates.items())
    yield from ((key, labels, value) for key, value in result.early.items())


def _samples(snapshot: Snapshot) -> Iterator[Sample]:
    monitor = {"monitor": snapshot.name}
    health = snapshot.health
    reference = snapshot.reference
    bounded = {metric.key for metric in snapshot.config.catalogue.headlines} | {
        snapshot.lead or "",
        *snapshot.config.lead,
    }
    for result in snapshot.results:
        yield from result_samples(snapshot.name, snapshot.config, result, bounded)
    for key, level in reference.of(WHOLE).items() if reference else ():
        if key in bounded:
            yield "reference", monitor | {"metric": key}, level.value
    for feature in snapshot.features:
        found = feature.statistics
        values = {"missing": found.missing, "wrong_type": found.wrong_type, "mean": found.mean, "stddev": found.std}
        for key, value in (values | {"unseen": feature.unseen, "psi": feature.distance}).items():
            if value is not None:
                yield f"feature_{key}", monitor | {"feature": feature.name}, value
    if review := snapshot.review:
        yield from (("verdict", monitor | {"verdict": each}, each == review.verdict) for each in get_args(Verdict))
        if review.gain:
            yield "retraining_gain", monitor, review.gain.retraining.value
    for incident in snapshot.firing:
        yield "alert_firing", alert_labels(snapshot.name, incident), 1
    for rule, state in snapshot.rules.items():
        yield "rule_state", monitor | {"rule": rule, "state": state}, 1
    yield "monitor_info", monitor | {"task": snapshot.config.task.name, "lead": snapshot.lead or ""}, 1
    yield "monitor_up", monitor, health.failure is None
    yield "caught_up", monitor, health.caught_up
    for result_name, count in snapshot.events.items():
        yield "events_waiting" if result_name in _WAITING else "events_total", monitor | {"result": result_name}, count
    for stream, reasons in snapshot.rejected.items():
        yield from (
            ("rejected_total", monitor | {"stream": stream, "reason": r}, count) for r, count in reasons.items()
        )
    yield from (("lag", monitor | {"stream": stream}, lag) for stream, lag in health.lag.items())
    for stream, clock in health.clocks.items():
        if clock > NEVER:
            yield "clock_timestamp_seconds", monitor | {"stream": stream}, clock / SECOND
    times = {"settled_timestamp_seconds": health.settled, "last_checkpoint_timestamp_seconds": health.checkpointed}
    times["ledger_from_timestamp_seconds"] = health.ledger_from
    yield "stale_history_seconds", monitor, health.stale_days * DAY / SECOND
    yield "waiting_for_labels_seconds", monitor, len(health.waiting_days) * DAY / SECOND
    yield from ((name, monitor, time / SECOND) for name, time in times.items() if time > 0)
    if health.settle is not None:
        yield "settle_seconds", monitor, health.settle / SECOND
    yield "ledger_rows", monitor, health.ledger_rows
    yield "ledger_bytes", monitor, health.ledger_bytes


class _Collector:
    """Holds nothing between scrapes."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def collect(self) -> list[Metric]:
        agent = self._agent
        families = dict[str, Metric]()
        own: list[Sample] = [("config_reload_successful", {}, agent.reload_error is None)]
        included = agent.config.included
        own += [("config_file_valid", {"file": str(file)}, file not in included.problems) for file in included.files]
        own += [("alertmanager_failures_total", {"alertmanager": url}, n) for url, n in agent.notifier.failures.items()]
        for samples in (*map(_samples, agent.snapshots.values()), own):
            for name, labels, value in samples:
                if name not in families:
                    kind = "counter" if name.endswith("_total") else "gauge"
                    families[name] = Metric(
                        f"scorewatch_{name}".removesuffix("_total"), _HELP[name].replace("`", ""), kind
                    )
                families[name].add_sample(f"scorewatch_{name}", dict(labels), float(value))
        return list(families.values())


def registry(agent: Agent) -> CollectorRegistry:
    collectors = CollectorRegistry(auto_describe=False)
    collectors.register(_Collector(agent))
    ProcessCollector(registry=collectors)
    return collectors


def expected_series(config: MonitorConfig, versions: int, segment_values: int) -> int:
    """An upper bound, given the versions in a window and the values of all segments together."""
    catalogue = config.catalogue
    windows = len(config.windows) * 2
    headlines = len({metric.key for metric in catalogue.headlines} | set(config.lead))
    whole = (1 + versions) * windows * (len(catalogue.metrics) + 2 * headlines)
    whole += (1 + versions) * len(config.windows) * (3 * headlines + len(config.alerts) + 1)  # projected
    each_value = len(catalogue.metrics) if config.segment_metrics == "all" else headlines + 1
    classes = 0
    if config.task.has_classes:
        classes = 4 * min(len(config.task.fixed_classes() or ()) or CLASSES_EXPORTED, CLASSES_EXPORTED) * windows
    health = (
        95
        + 5 * sum(MAX_FEATURES // 20 if "*" in path else 1 for path in config.features)
        + len(config.alerts)
        + headlines
        + 7 * len(config.windows)
    )
    return whole + segment_values * len(segment_windows(config)) * each_value + classes + health
