"""What to do about each of a monitor's alerts, with commands that run as printed."""

import shlex
from pathlib import Path
from typing import NamedTuple

from scorewatch.alerts.registry import DEFAULT_RULES
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.rules import UserRule
from scorewatch.formatting import number, percent
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY, date_text, duration_text


class Entry(NamedTuple):
    name: str
    fires: str
    steps: list[str]


def runbook_of(monitor: str | None, config: MonitorConfig | None, file: Path | None, now: int) -> list[Entry]:
    """Without a monitor: every default rule, with placeholders."""
    names = {"monitor": monitor or "MONITOR", "config": shlex.quote(str(file)) if file else "FILE"}
    names["week"] = f"--from {date_text(now - 7 * DAY)} --to {date_text(now)}"
    checks = config.task.first_checks if config else ()
    entries = []
    for name, rule in DEFAULT_RULES.items():
        if config is None or rule.applies(config):
            of_the_model = rule.subject == "quality" and rule.family == "model"
            steps = [*rule.runbook.steps, *(checks if of_the_model else ())]
            entries.append(Entry(name, rule.runbook.fires, [step.format(**names) for step in steps]))
    for spec in config.alerts if config else ():
        assert config
        metric = config.catalogue[spec.metric]
        steps = [
            f"This team's own runbook is at {spec.runbook}." if spec.runbook else "",
            f"{metric.meaning} {metric.misleads}".strip(),
            "Open the monitor's page for the verdict, the segments and the last version change, or write them to "
            "a file: `scorewatch report -c {config} --monitor {monitor}`.".format(**names),
            *checks,
        ]
        entries.append(Entry(spec.name, _condition(spec, metric), [step for step in steps if step]))
    return entries


def _condition(spec: UserRule, metric: Metric) -> str:
    limits = [
        f"{word} {number(limit)}" for word, limit in (("below", spec.below), ("above", spec.above)) if limit is not None
    ]
    limits += [f"surely {percent(spec.worsens_by)} worse than the reference"] if spec.worsens_by else []
    window = f"{duration_text(spec.window)} ({spec.view})"
    return f"A rule from the config's `alerts`: {metric.title} over {window} is {' or '.join(limits)}."
