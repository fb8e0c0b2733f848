"""Guesses the task, and which columns hold the model's output and the truth."""

import re

from scorewatch.config.labels import truth_of
from scorewatch.onboarding.profile import Column
from scorewatch.onboarding.roles import Proposal, Roles

_LABEL = "label y_true actual ground_truth target truth outcome true observed y class result fraud churned converted"
_SCORE = "score probability proba prob p y_score y_prob y_proba confidence y_pred prediction pred"
_PREDICTION = "prediction y_pred predicted pred forecast estimate yhat y_hat decision output"
_MAX_CLASSES = 50


def propose_task(proposal: Proposal, task: str | None) -> None:
    served = proposal.predictions
    heard = proposal.outcomes
    label = heard.named(_LABEL, _may_be_label) or heard.best(_LABEL, _may_be_unnamed_label)
    proposal.task = task or _guess(served, label)
    if proposal.task == "ranking":
        _ranking(proposal)
    elif proposal.task == "regression":
        heard.require("actual", label, "the actual value")
        served.require("prediction", served.best(f"{_PREDICTION} score", lambda c: c.numeric), "the prediction")
    elif proposal.task == "multiclass":
        _multiclass(served, heard.require("label", label, "the label"))
    else:
        _binary(proposal, heard.give("label", label))


def _may_be_label(column: Column) -> bool:
    """`predicted_label` and `label_id` are none."""
    said_otherwise = column.named("predicted pred score prob probability id") or column.path.startswith("$")
    return column.scalar and not column.time_formats and not said_otherwise


def _may_be_unnamed_label(column: Column) -> bool:
    few_values = len(column.counts) <= _MAX_CLASSES
    return _may_be_label(column) and not column.named(_PREDICTION) and (few_values or column.numeric)


def _guess(served: Roles, label: Column | None) -> str:
    if _items(served, by_name=True):
        return "ranking"
    if label is None:
        return "binary"
    kinds = len(label.counts)
    decision = _decision(served, label)
    if _distribution(served, label) or (kinds > 2 and _class_columns(served, label)):
        return "multiclass"
    if kinds <= 2 and not label.fractional:
        return "binary"
    if not label.numeric:
        return "binary" if all(truth_of(name) is not None for name in label.counts) else "multiclass"
    repeats = kinds <= min(_MAX_CLASSES, len(label.present) / 2)
    return "multiclass" if decision and repeats and not label.fractional else "regression"


def _decision(served: Roles, label: Column) -> Column | None:
    """A column whose values are mostly labels too."""

    def holds_labels(column: Column) -> bool:
        shared = sum(count for name, count in column.counts.items() if name in label.counts)
        return column is not label and column.path != label.path and shared > 0.9 * len(column.present)

    return served.named(f"{_PREDICTION} class label", holds_labels)


def _distribution(served: Roles, label: Column) -> Column | None:
    """Two probabilities for two labels are a binary model's."""
    return served.best(
        "probabilities probs scores", lambda c: c.distribution and max(len(c.example), len(label.counts)) > 2
    )


def _class_columns(served: Roles, label: Column) -> dict[str, Column]:
    """A column of probabilities for every label, such as p_cat and p_dog; or none."""
    candidates = served.free(lambda c: c.probabilities)
    found = {}
    for name in sorted(label.counts)[: _MAX_CLASSES + 1]:
        ending = re.compile(rf"(.*[^a-z0-9]|p|prob)?{re.escape(name.lower())}")
        if fitting := [column for column in candidates if ending.fullmatch(column.path.lower())]:
            found[name] = min(fitting, key=lambda column: len(column.path))
    return found if len(found) == len(label.counts) else {}


def _multiclass(served: Roles, label: Column) -> None:
    if whole := served.give("probabilities", served.best("probabilities probs scores", lambda c: c.distribution)):
        served.taken |= {column.path for column in served.columns if column.path.startswith(whole.path + ".")}
    elif spread := _class_columns(served, label):
        served.fields["probabilities"] = {name: column.path for name, column in spread.items()}
        served.taken |= {column.path for column in spread.values()}
    if not served.give("prediction", _decision(served, label)) and not whole and "probabilities" not in served.fields:
        raise served.missing("the predicted class")


def _binary(proposal: Proposal, label: Column | None) -> None:
    served = proposal.predictions
    settings = proposal.settings
    positive = "1"
    if label and any(truth_of(name) is None for name in label.counts):
        positive = label.counts.most_common()[-1][0]
        settings["positive_label"] = positive, "the rarer label; check that the score is its probability"
    if label is None:
        proposal.outcomes.fields["label"] = {"constant": 1}
    if label is None or (len(label.present) > 20 and len(label.counts) == 1 and truth_of(min(label.counts)) != 0):
        settings["default_label"] = 0, "only positives are reported, so no outcome means negative"
    score = _binary_score(proposal, positive)
    decision = served.named(_PREDICTION, lambda c: all(truth_of(name) is not None for name in c.counts) and c.scalar)
    if label and "positive_label" in settings:
        decision = _decision(served, label)
    if not served.give("prediction", decision) and not score:
        raise served.missing("the score")


def _binary_score(proposal: Proposal, positive: str) -> bool:
    served = proposal.predictions
    scores = served.free(lambda c: c.probabilities and (c.fractional or c.named("score probability")))
    # Of p_0 and p_1, it is the second.
    score = max(scores, key=lambda c: (c.named(_SCORE) > 0, c.named(positive.lower()), c.named(_SCORE)), default=None)
    if score and score.named(_SCORE):
        served.give("score", score)
    elif pair := served.best(_SCORE, lambda c: c.distribution and isinstance(c.example, list) and len(c.example) == 2):
        served.fields["score"] = f"{pair.path}[1]"
    elif served.give("score", served.named(f"logit margin {_SCORE}", lambda c: c.numeric and len(c.counts) > 2)):
        reason = "the scores are not all between 0 and 1; write logit if they are log-odds, else set `threshold`"
        proposal.settings["score_scale"] = "raw", reason
    else:
        return served.give("score", score) is not None
    return True


def _items(served: Roles, by_name: bool) -> Column | None:
    find = served.named if by_name else served.best
    return find("items results ranking recommendations", lambda c: isinstance(c.example, list) and not c.distribution)


def _ranking(proposal: Proposal) -> None:
    served = proposal.predictions
    heard = proposal.outcomes
    items = served.require("items", _items(served, by_name=False), "the list of items")
    first = next((each[0] for each in items.present if isinstance(each, list) and each), None)
    if isinstance(first, dict) and (key := next((key for key in first if re.search(r"id$|item|sku", key, re.I)), None)):
        served.fields["items"] = {"expr": f'{items.path}[*]."{key}"'}
    judgements = heard.named("relevance grades judgements relevant clicks clicked", lambda c: not c.scalar)
    if not heard.give("relevance", judgements or heard.best("", lambda c: isinstance(c.example, list))):
        heard.require("item", heard.best("item doc product clicked", lambda c: c.scalar), "the clicked item")
        heard.give("grade", heard.named("grade rating", lambda c: c.numeric))
        reason = "outcomes are single clicks, so a query without any counts as nothing relevant"
        proposal.settings["default_label"] = 0, reason
