"""The rules that a monitor runs: the defaults for its task, as tuned, and then the user's own."""

from typing import Any

from scorewatch.alerts.quality import ChanceRule, FallRule, OwnRule
from scorewatch.alerts.rule import Rule
from scorewatch.config import MonitorConfig
from scorewatch.config.rules import DEFAULT_RULES, RuleOptions
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY, floor

_MARGINS = {
    "OutputBroken": 3.0,
    "OutputDrifted": 0.2,
    "PrevalenceShifted": 0.25,
    "PredictionsSilent": 3.0,
    "OutcomesSilent": 3.0,
    "SettlingHeldUp": 3.0,
    "LabelCoverageFell": 0.2,
    "OutcomesUnmatched": 0.2,
    "RejectsRising": 0.01,
}
_MODEL = {"OutputBroken", "WorseThanChance", "R2BelowZero", "QualityFell", "MetricWorsened", "CalibrationDrifted"}
_MODEL |= {"PrevalenceShifted", "OutputDrifted", "EstimatedQualityFell"}
_SILENCE = {"PredictionsSilent", "OutcomesSilent", "SettlingHeldUp"}


def margin_of(config: MonitorConfig, name: str) -> float:
    options = config.default_rules.get(name)
    return (options and options.margin) or _MARGINS.get(name, config.material)


def leads(config: MonitorConfig, scored: bool = True) -> list[Metric]:
    """The metrics that page. A binary model that logs only its decision has no PR-AUC, and leads with F1."""
    catalogue = config.catalogue
    if config.lead:
        return [catalogue[key] for key in config.lead]
    return [catalogue.headlines[0] if scored or config.task != "binary" else catalogue["f1"]]


def _tested_windows(config: MonitorConfig) -> list[int]:
    """Also half the longest. A slide is too faint for a week, and takes too long to fill a month."""
    longest = max(config.windows)
    return sorted({*config.windows, *([floor(longest // 2, DAY)] if longest >= 14 * DAY else [])})


def rules_for(config: MonitorConfig, scored: bool = True) -> dict[str, Rule]:
    catalogue = config.catalogue
    lead = leads(config, scored)

    def named(*keys: str) -> list[Metric]:
        return [catalogue[key] for key in keys if key in catalogue.metrics]

    others = [m for m in catalogue.headlines if m.better in ("higher", "lower") and m not in lead]
    calibration = [
        m for m in named("calibration_ratio", "adaptive_ece" if config.task == "binary" else "ece") if m not in lead
    ]
    explicit = config.default_label is None
    falls: dict[str, dict[str, Any]] = {
        "QualityFell": {"metrics": lead, "parts": True, "like_for_like": True, "while_learning": "on a collapse"},
        "MetricWorsened": {"metrics": lead + others, "either": lead},
        "CalibrationDrifted": {"metrics": calibration},
        "PrevalenceShifted": {"metrics": named("prevalence")},
        "LabelCoverageFell": {"metrics": named("label_coverage") if explicit else [], "while_learning": "as usual"},
    }
    guessing = named("roc_auc", "mcc") if config.task == "binary" else named("mcc")
    chances = {"WorseThanChance": guessing, "R2BelowZero": named("r2")}
    rules: dict[str, Rule] = {}
    for name, severity in DEFAULT_RULES.items():
        options = config.default_rules.get(name) or RuleOptions.model_validate({})
        family = "model" if name in _MODEL else "silence" if name in _SILENCE else name
        common: dict[str, Any] = {
            "name": name,
            "options": options,
            "severity": options.severity or severity,
            "family": family,
        }
        settled: dict[str, Any] = common | {"view": "settled", "windows": _tested_windows(config)}
        if not options.enabled or (name == "EstimatedQualityFell" and config.task != "binary"):
            continue
        if name in falls and falls[name]["metrics"]:
            rules[name] = FallRule(**settled, catalogue=catalogue, margin=margin_of(config, name), **falls[name])
        elif chances.get(name):
            rules[name] = ChanceRule(**settled, metrics=chances[name])
        elif name not in falls and name not in chances:
            rules[name] = Rule(**common)
    for spec in config.alerts:
        if spec.enabled:
            rules[spec.name] = OwnRule(
                spec.name,
                spec,
                spec.severity or "warning",
                spec.view,
                [spec.window],
                spec=spec,
                metric=catalogue[spec.metric],
            )
    return rules
