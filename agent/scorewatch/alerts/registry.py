"""Every default rule, by name. At one step they are judged in this order, so the first of a family pages."""

from scorewatch.alerts.rule import Rule
from scorewatch.alerts.rules.calibration_drifted import CalibrationDrifted
from scorewatch.alerts.rules.conflicting_repeats import ConflictingRepeats
from scorewatch.alerts.rules.disk_low import DiskLow
from scorewatch.alerts.rules.estimated_quality_fell import EstimatedQualityFell
from scorewatch.alerts.rules.events_late import EventsLate
from scorewatch.alerts.rules.events_misread import EventsMisread
from scorewatch.alerts.rules.feature_broken import FeatureBroken
from scorewatch.alerts.rules.label_coverage_fell import LabelCoverageFell
from scorewatch.alerts.rules.labels_slow import LabelsSlow
from scorewatch.alerts.rules.ledger_full import LedgerFull
from scorewatch.alerts.rules.metric_worsened import MetricWorsened
from scorewatch.alerts.rules.outcomes_silent import OutcomesSilent
from scorewatch.alerts.rules.outcomes_unmatched import OutcomesUnmatched
from scorewatch.alerts.rules.output_broken import OutputBroken
from scorewatch.alerts.rules.output_drifted import OutputDrifted
from scorewatch.alerts.rules.predictions_silent import PredictionsSilent
from scorewatch.alerts.rules.prevalence_shifted import PrevalenceShifted
from scorewatch.alerts.rules.quality_fell import QualityFell
from scorewatch.alerts.rules.r2_below_zero import R2BelowZero
from scorewatch.alerts.rules.records_lost import RecordsLost
from scorewatch.alerts.rules.rejects_biased import RejectsBiased
from scorewatch.alerts.rules.rejects_rising import RejectsRising
from scorewatch.alerts.rules.settling_held_up import SettlingHeldUp
from scorewatch.alerts.rules.too_many_values import TooManyValues
from scorewatch.alerts.rules.version_was_worse import VersionWasWorse
from scorewatch.alerts.rules.waiting_for_labels import WaitingForLabels
from scorewatch.alerts.rules.worse_than_chance import WorseThanChance
from scorewatch.alerts.scene import Scene
from scorewatch.alerts.user_rule import OwnRule
from scorewatch.config.rules import RuleOptions

_RULES: list[type[Rule]] = [
    FeatureBroken,
    OutputBroken,
    WorseThanChance,
    R2BelowZero,
    QualityFell,
    VersionWasWorse,
    MetricWorsened,
    CalibrationDrifted,
    PrevalenceShifted,
    OutputDrifted,
    EstimatedQualityFell,
    PredictionsSilent,
    OutcomesSilent,
    SettlingHeldUp,
    WaitingForLabels,
    LabelsSlow,
    LabelCoverageFell,
    OutcomesUnmatched,
    RejectsRising,
    RejectsBiased,
    EventsMisread,
    RecordsLost,
    EventsLate,
    LedgerFull,
    DiskLow,
    ConflictingRepeats,
    TooManyValues,
]
DEFAULT_RULES = {rule.name: rule for rule in _RULES}
MAIN_RULE = QualityFell.name  # a model is healthy only once this one can be judged


def rules_for(scene: Scene) -> dict[str, Rule]:
    """The defaults that fit the monitor, as tuned, and then the user's own."""
    config = scene.history.config
    rules: dict[str, Rule] = {}
    for name, rule in DEFAULT_RULES.items():
        options = config.default_rules.get(name) or RuleOptions.model_validate({})
        if options.enabled and rule.applies(config):
            rules[name] = rule(scene, options)
    return rules | {spec.name: OwnRule(scene, spec) for spec in config.alerts if spec.enabled}
