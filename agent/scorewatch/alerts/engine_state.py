"""What a checkpoint holds of the rules, their alerts and the reference."""

import msgspec

from scorewatch.alerts.incident import LifecycleState
from scorewatch.alerts.rule import Findings
from scorewatch.reference.features import UsualFeatures
from scorewatch.reference.learning import Learning
from scorewatch.reference.outputs import UsualOutput
from scorewatch.time import NEVER
from scorewatch.windows.blocks import BlocksState
from scorewatch.windows.recipes import FORMAT_1_RECIPE
from scorewatch.windows.rollbacks import Rollout
from scorewatch.windows.trend import Trend


class EngineState(msgspec.Struct):
    """Only the engine changes it."""

    time: int = NEVER
    provisional: int = NEVER  # the last step of the prediction clock that was judged
    projected: int = NEVER  # likewise of the slower clock
    blocks: BlocksState = msgspec.field(default_factory=BlocksState)
    learning: Learning = msgspec.field(default_factory=Learning)
    output: UsualOutput = msgspec.field(default_factory=UsualOutput)
    features: UsualFeatures = msgspec.field(default_factory=UsualFeatures)
    lifecycle: LifecycleState = msgspec.field(default_factory=LifecycleState)
    memories: dict[str, bytes] = {}  # of each rule
    findings: dict[str, Findings] = {}  # each rule's latest
    revisions: dict[int, int] = {}  # of each settled day, as it was last judged
    recipe: int = FORMAT_1_RECIPE  # under which the rules last learned what is usual

    rollouts: dict[str, Rollout] = {}
    rolled_back: frozenset[str] = frozenset()
    trend: Trend = {}
