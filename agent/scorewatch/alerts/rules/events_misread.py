"""The events are read in a way under which no result can be right."""

from scorewatch.alerts.refusing_rule import RefusingRule
from scorewatch.alerts.rule import Runbook
from scorewatch.config.labels import is_gap
from scorewatch.config.stream import STREAMS
from scorewatch.events.signs import Signs

_LEAST_SHARE = 0.001  # of the labels
_LEAST_ROWS = 20
_LEAST_ROWS_ONCE_REFUTED = 1000  # in a row, as after a deploy that logs something else


def _some(classes: dict[str, int]) -> str:
    return ", ".join(f"`{name:.30}`" for name in sorted(classes, key=lambda name: (-classes[name], name))[:3])


class EventsMisread(RefusingRule):
    name = "EventsMisread"
    runbook = Runbook(
        fires=(
            "No label is a predicted class, every ranked list has one item, the score is the confidence in the "
            "predicted class, or the like. Lasts a day. A replay fails."
        ),
        steps=(
            "Change the mapping under `fields` as the alert says, and reload.",
            "Read the affected days again with `scorewatch rebuild {monitor} -c {config} {week}`.",
        ),
    )

    def bears_out(self, signs: Signs) -> bool:
        return bool(signs.supporting or signs.classes)

    def cause(self, complete: bool) -> str | None:
        for signs in map(self.signs, STREAMS):
            for suspicion, rows in signs.supporting.items():
                least = suspicion.least if complete else max(suspicion.least, _LEAST_ROWS)
                if rows >= (_LEAST_ROWS_ONCE_REFUTED if suspicion in signs.refuted else least):
                    return f"{suspicion.cause}."
        return self._other_classes(complete)

    def _other_classes(self, complete: bool) -> str | None:
        predicted, labels = (self.signs(stream).classes for stream in STREAMS)
        enough = min(sum(predicted.values()), sum(labels.values())) >= _LEAST_ROWS
        if not labels or not (enough or complete):
            return None
        unknown = {name: rows for name, rows in labels.items() if name not in predicted}
        fix = "`map` one to the other under `fields`, or name a list's places in `classes`."
        if len(unknown) == len(labels) and len(predicted) > 1 and (enough or len(labels) > 1):
            return f"No label is a predicted class: labels are {_some(labels)}, and classes {_some(predicted)}. {fix}"
        least = _LEAST_SHARE * sum(labels.values())
        common = [name for name, rows in unknown.items() if rows >= least]
        for label in filter(is_gap, common):
            if label not in self.config.task.named_classes() and predicted:
                found = f"The label `{label:.30}` is no predicted class, and seems to stand for a missing one"
                return f"{found}. `map` it to empty text under `fields`, or if it is a class, list the `classes`."
        by_spelling = {name.casefold(): name for name in predicted}
        case_matters = len(by_spelling) < len(predicted)  # as for letters
        for label in [] if case_matters else common:
            if twin := by_spelling.get(label.casefold()):
                found = f"The label `{label:.30}` differs from the class `{twin:.30}` only in case"
                return f"{found}, so it counts as an error. `map` one to the other under `fields`."
        return None
