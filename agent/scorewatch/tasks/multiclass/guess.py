"""What `init` looks for in a multiclass model's events."""

import re

from scorewatch.sampling.labels import MAX_LABELS, decision_column
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.tasks.protocol import Fit


def fit(served: Roles, label: Column | None) -> Fit:
    if label is None:
        return Fit.NO
    kinds = len(label.counts)
    if _distribution(served, label) or (kinds > 2 and _class_columns(served, label)):
        return Fit.BY_OUTPUT
    repeats = kinds <= min(MAX_LABELS, len(label.present) / 2)
    if not label.numeric or (decision_column(served, label) and repeats and not label.fractional):
        return Fit.BY_LABELS
    return Fit.NO


def _distribution(served: Roles, label: Column) -> Column | None:
    """Two probabilities for two labels are a binary model's."""
    return served.best(
        "probabilities probs scores", lambda c: c.distribution and max(len(c.example), len(label.counts)) > 2
    )


def _class_columns(served: Roles, label: Column) -> dict[str, Column]:
    """A column of probabilities for every label, such as p_cat and p_dog; or none."""
    candidates = served.free(lambda c: c.probabilities)
    found = {}
    for name in sorted(label.counts)[: MAX_LABELS + 1]:
        ending = re.compile(rf"(.*[^a-z0-9]|p|prob)?{re.escape(name.lower())}")
        if fitting := [column for column in candidates if ending.fullmatch(column.path.lower())]:
            found[name] = min(fitting, key=lambda column: len(column.path))
    return found if len(found) == len(label.counts) else {}


def propose(proposal: Proposal, found: Column | None) -> None:
    served = proposal.predictions
    label = proposal.outcomes.require("label", found, "the label")
    if whole := served.give("probabilities", served.best("probabilities probs scores", lambda c: c.distribution)):
        served.taken |= {column.path for column in served.columns if column.path.startswith(whole.path + ".")}
    elif spread := _class_columns(served, label):
        served.fields["probabilities"] = {name: column.path for name, column in spread.items()}
        served.taken |= {column.path for column in spread.values()}
    if (
        not served.give("prediction", decision_column(served, label))
        and not whole
        and "probabilities" not in served.fields
    ):
        raise served.missing("the predicted class")
