"""A version that has been rolled back turns out to have been worse."""

import msgspec

from scorewatch.alerts import deploys
from scorewatch.alerts.deploys import WATCHED_FOR
from scorewatch.alerts.rule import GOOD, Finding, Findings, Rule, Runbook, Status
from scorewatch.time import DAY, FOREVER
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.versions import Deploy


class Reported(msgspec.Struct):
    """For each version that was found worse: when that was, and the finding."""

    versions: dict[str, tuple[int, Finding]] = {}


class VersionWasWorse(Rule):
    name = "VersionWasWorse"
    subject = "traffic"
    pace = "settled"
    reads_young_days = True
    outlives_traffic = True
    memory_type = Reported
    memory: Reported
    runbook = Runbook(
        fires=(
            "The labels of a version that was rolled back have come, and show that it was worse than the days before "
            "it. The alert lasts a day."
        ),
        margin="the monitor's `material`, 0.1",
        steps=("Nothing is wrong now. Do not deploy that version again, and check the decisions that it made.",),
    )

    def judge(self, clock: int) -> Findings:
        scene = self.scene
        now = max(clock, scene.as_of - min(self.history.settle, scene.as_of))
        known = self.history.state.versions.entries
        reported = self.memory.versions = {name: each for name, each in self.memory.versions.items() if name in known}
        paged = (
            {i.paged_as.version for i in scene.alerts.incidents if i.severity == "critical"}
            if scene.rolled_back
            else ()
        )
        for deploy in scene.deploys_between(clock - WATCHED_FOR + 1, FOREVER):
            if deploy.version in scene.rolled_back and deploy.version not in reported and deploy.version not in paged:
                self._judge_version(deploy, now)
        return {WHOLE: GOOD} | {
            Scope(version): finding if now - since < DAY else GOOD for version, (since, finding) in reported.items()
        }

    def _judge_version(self, deploy: Deploy, now: int) -> None:
        for metric in self.history.leads:
            if found := deploys.hurt(self.scene, deploy, metric, self.margin):
                text = f"{found.text} It has been rolled back."
                self.memory.versions[deploy.version] = now, Finding(Status.BAD, text, metric.key, found.period)
