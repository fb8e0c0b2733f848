"""What `init` looks for in a multiclass model's events."""

from scorewatch.sampling.evidence import class_of, class_order
from scorewatch.sampling.labels import decision_column
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.tasks.protocol import Fit

_MAX_NUMBERED_CLASSES = 50  # more distinct numbers are taken for amounts


def fit(served: Roles, label: Column | None) -> Fit:
    if label is None:
        return Fit.NO
    kinds = len(label.classes)
    if _distribution(served, label) or (kinds > 2 and _class_columns(served, label)):
        return Fit.BY_OUTPUT
    repeats = kinds <= min(_MAX_NUMBERED_CLASSES, len(label.present) / 2)
    if not label.numeric or (decision_column(served, label) and repeats and not label.fractional):
        return Fit.BY_LABELS
    return Fit.NO


def _distribution(served: Roles, label: Column) -> Column | None:
    """Two probabilities for two labels are a binary model's."""
    return served.best(
        "probabilities probs scores",
        lambda c: c.distribution and label.categorical and max(len(c.example), len(label.classes)) > 2,
    )


def _class_columns(served: Roles, label: Column) -> dict[str, Column]:
    """A column of probabilities for every label, such as p_cat and p_dog; or none."""
    families: dict[str, dict[str, Column]] = {}  # by what comes before the class's name
    for column in served.free(lambda c: c.probabilities):
        if name := class_of(column, label):
            families.setdefault(column.path[: -len(name)], {})[name] = column
    whole = [dict(sorted(family.items())) for family in families.values() if len(family) == len(label.classes)]
    return max(whole, key=lambda family: served.output in family.values(), default={})


def propose(proposal: Proposal, found: Column | None) -> None:
    served = proposal.predictions
    label = proposal.outcomes.require("label", found, "the label")
    if whole := served.give("probabilities", served.best("probabilities probs scores", lambda c: c.distribution)):
        served.take_all_of(whole)
        if isinstance(whole.example, list) and (order := class_order(whole, label))[0] != "0":
            proposal.settings["classes"] = order, f"the places of `{whole.path}`; a guess, so check their order"
    elif spread := _class_columns(served, label):
        served.fields["probabilities"] = {name: column.path for name, column in spread.items()}
        served.taken |= {column.path for column in spread.values()}
    if (
        not served.give("prediction", decision_column(served, label))
        and not whole
        and "probabilities" not in served.fields
    ):
        raise served.missing("the predicted class")
