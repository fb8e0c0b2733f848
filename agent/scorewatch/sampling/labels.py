"""Finds the column that holds the model's output, and the one that holds the truth: what that output predicts."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from scorewatch.errors import UserError
from scorewatch.sampling.evidence import Link, class_of, link, of_scores, shares_values
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Roles, listed_paths

_SURELY_LABELS = "label y_true actual actuals ground_truth groundtruth truth target true y_test observed gold"
_MAYBE_LABELS = "outcome y class result response verdict obs"
LABEL_NAMES = f"{_SURELY_LABELS} {_MAYBE_LABELS}"
SCORE_NAMES = (
    "score probability proba prob p y_score y_prob y_proba probabilities probs scores confidence y_pred prediction pred"
)
PREDICTION_NAMES = (
    "prediction y_pred predicted pred predictions preds predict forecast yhat y_hat fitted estimate decision output"
)
_SURELY_OUTPUTS = "prediction predictions predicted predict pred preds forecast yhat hat fitted logit logits"
_MAYBE_OUTPUTS = f"{SCORE_NAMES} {PREDICTION_NAMES} margin risk"
_NEARLY_ALL = 0.9
_FEW_ROWS = 50


class Name(IntEnum):
    """How much a column's name says for a role."""

    NOTHING = 0
    SOMETHING = 1
    ALL = 2


def _is_probabilities(column: Column) -> bool:
    return (column.probabilities and column.fractional) or column.distribution


def output_name(column: Column) -> Name:
    """`credit_score` may be an input, but `score` is not, nor is a `fraud_score` between 0 and 1."""
    if column.named(_SURELY_OUTPUTS) and not column.named("id time date at version"):
        return Name.ALL
    if not column.named(_MAYBE_OUTPUTS) or (column.named(LABEL_NAMES) and column.categorical):
        return Name.NOTHING
    return Name.ALL if _is_probabilities(column) or column.name in _MAYBE_OUTPUTS.split() else Name.SOMETHING


def label_name(column: Column) -> Name:
    if output_name(column) is Name.ALL or column.named("id source by time date at"):
        return Name.NOTHING
    return Name.ALL if column.named(_SURELY_LABELS) else Name.SOMETHING if column.named(_MAYBE_LABELS) else Name.NOTHING


class Pairing(NamedTuple):
    output: Column
    label: Column
    link: Link
    output_name: Name
    label_name: Name

    @property
    def proven(self) -> bool:
        return self.link.clear and (self.link.to_scale or self.label_name is Name.ALL)

    @property
    def rank(self) -> tuple[bool, ...]:
        """A name counts for most in an output, which a strong input would otherwise outdo, and evidence in a label."""
        named = self.output_name is Name.ALL
        to_scale = self.link.clear and self.link.to_scale
        return (
            named,
            not named and to_scale,
            self.proven,
            self.label_name is Name.ALL,
            self.link.clear,
            self.label_name is Name.SOMETHING,
        )

    @property
    def credible(self) -> bool:
        if self.output_name is not Name.NOTHING:
            named_fully = self.output_name is Name.ALL
            return self.label_name is Name.ALL or (self.link.clear and (named_fully or self.link.to_scale))
        if not (self.link.clear and self.link.to_scale):
            return False
        return self.label_name is not Name.NOTHING or _is_probabilities(self.output)


def _is_data(column: Column) -> bool:
    named = Name.ALL in (output_name(column), label_name(column))
    return not column.path.startswith("$") and (named or not (column.time_formats or column.counts_rows))


def pairings(served: Roles, reported: Roles) -> list[Pairing]:
    """Every output with every label that it could be of. Columns that the user has named are the only candidates."""
    outputs = _candidates(served, "output", output_name, lambda c: c.scalar or c.distribution)
    labels = _candidates(reported, "label", label_name, lambda c: c.scalar and output_name(c) is not Name.ALL)
    any_named = Name.ALL in outputs.values()
    found = []
    for output, said in outputs.items():
        for label, named in labels.items():
            # Two columns without a telling name are only tried if the output is made of probabilities.
            hopeful = said or named or (not any_named and _is_probabilities(output) and label.categorical)
            if hopeful and label is not output and not (served.taken is reported.taken and label.path == output.path):
                evidence = link(output, label) or (
                    Link() if "output" in served.told and "label" in reported.told else None
                )
                if evidence is not None and not _is_echo(output, label, evidence, said, named):
                    found.append(Pairing(output, label, evidence, said, named))
    return found


def _candidates(
    roles: Roles, role: str, name: Callable[[Column], Name], fits: Callable[[Column], bool]
) -> dict[Column, Name]:
    if role in roles.told:
        return {roles.told[role]: Name.ALL}
    return {column: name(column) for column in roles.free(lambda c: _is_data(c) and fits(c))}


def _is_echo(output: Column, label: Column, evidence: Link, said: Name, named: Name) -> bool:
    """A decision follows from the score without fail, as a copy of the label does from the label."""
    return (
        evidence.clear
        and abs(evidence.strength) > 0.9999
        and Name.NOTHING in (said, named)
        and len(label.present) > _FEW_ROWS
    )


def choose(served: Roles, reported: Roles, suits: Callable[[Column], bool]) -> Column | None:
    """Sets `served.output`, and returns the label. None where outcomes have none, as only positives are reported."""
    possible = pairings(served, reported)
    possible = [each for each in possible if suits(each.label)] or possible
    credible = [each for each in possible if each.credible]
    if not credible and _only_positives(served, reported, possible):
        return None
    if not credible:
        credible = list(_last_resort(served, reported, possible))
    if not credible:
        raise _unsure(served, reported, possible)
    top = max(each.rank for each in credible)
    best = [each for each in credible if each.rank == top]
    label = _one_label(best, credible)
    best = [each for each in best if each.label is label]
    output = _one_output(best, served)
    others = [each for each in credible if each.output is output and each.label is not label and each.link.clear]
    if any(each.link.to_scale for each in best):
        others = [each for each in others if each.link.to_scale]
    if others and label_name(label) is not Name.ALL and "label" not in reported.told:
        rivals = listed_paths(each.label for each in sorted(others, key=lambda each: -abs(each.link.strength)))
        reported.doubts.append(f"the label may be {rivals} instead of `{label.path}` (--label-column)")
    elif served.taken is reported.taken and best[0].link.clear and not best[0].proven:
        doubt = f"`{label.path}` goes with the output but not on its scale, so it may be an input"
        reported.doubts.append(f"{doubt} (--label-column)")
    served.output = output
    return label


def _one_label(best: list[Pairing], credible: list[Pairing]) -> Column:
    labels = list(dict.fromkeys(each.label for each in best))
    labels = [label for label in labels if label.name in LABEL_NAMES.split()] or labels
    first = max(labels, key=lambda label: label.numeric)
    rivals = [label for label in labels if not label.says_the_same(first)]
    if best[0].label_name is not Name.ALL:  # the evidence is against the name
        rivals += [each.label for each in credible if each.label_name is Name.ALL]
    if rivals:
        found = f"`{best[0].output.path}` may predict {listed_paths([first, *rivals])}"
        raise UserError(f"Cannot tell which column is the label: {found}. Name it with --label-column.")
    return first


def _one_output(best: list[Pairing], served: Roles) -> Column:
    """Probabilities say more than the decision that was made of them."""
    label = best[0].label
    best = [each for each in best if each.output.fractional or each.output.distribution] or best
    best = [each for each in best if each.link.clear and each.link.to_scale] or best
    first = max(best, key=lambda each: (each.output.name in _MAYBE_OUTPUTS.split(), each.link.strength))
    rivals = [each.output for each in best if not _is_part_of(each.output, first.output, label)]
    if rivals and first.output_name is Name.NOTHING:
        found = f"Cannot tell which column is the model's output: {listed_paths([first.output, *rivals])} predict"
        raise UserError(f"{found} `{label.path}`. Name it with --output-column.")
    if rivals:
        served.rivals = rivals
        served.doubts.append(
            f"the output may be {listed_paths(rivals)} instead of `{first.output.path}` (--output-column)"
        )
    elif first.output_name is not Name.ALL:
        served.doubts.append(
            f"`{first.output.path}` is taken for the output, as it predicts the label (--output-column)"
        )
    return first.output


def _is_part_of(column: Column, output: Column, label: Column) -> bool:
    """Whether both belong to one model's probabilities."""
    if column is output or column.path.startswith(f"{output.path}.") or output.path.startswith(f"{column.path}."):
        return True
    own, other = class_of(column, label), class_of(output, label)
    if own and other and own != other:
        return column.path[: -len(own)] == output.path[: -len(other)]
    return column.numeric and output.numeric and bool(np.allclose(column.floats + output.floats, 1, atol=0.01))


def _only_positives(served: Roles, reported: Roles, possible: list[Pairing]) -> bool:
    """Whether an outcome is itself the label: scores predict which rows get one, or nothing else could be."""
    if served.taken is reported.taken or "label" in reported.told or reported.free(lambda c: label_name(c) is Name.ALL):
        return False
    scores = _candidates(served, "output", output_name, lambda c: c.numeric)
    answered = np.isin(np.arange(len(served.columns[0].values)), served.answered).astype(float)
    links = {
        column: of_scores(column.floats, answered) for column, said in scores.items() if said or column.probabilities
    }
    predictive = [column for column, found in links.items() if found.clear and (scores[column] or found.to_scale)]
    served.output = max(predictive, key=lambda column: (scores[column], links[column].strength), default=None)
    like_scores = any(
        said is Name.ALL and (column.probabilities or column.named("score logit")) for column, said in scores.items()
    )
    return bool(predictive) or (like_scores and not possible and answered.mean() < _NEARLY_ALL)


def _last_resort(served: Roles, reported: Roles, possible: list[Pairing]) -> Iterator[Pairing]:
    """Where a name settles one column, and only one other can go with it, though the sample shows no link."""

    def is_alone(roles: Roles, column: Column) -> bool:
        room = 2 if served.taken is reported.taken else 1
        return len(column.paired) < _FEW_ROWS or len(roles.free(_is_data)) <= room

    named = [
        each
        for each in possible
        if (each.output_name is Name.ALL and (each.label_name or is_alone(reported, each.label)))
        or (each.label_name is Name.ALL and is_alone(served, each.output))
    ]
    if len({each.label for each in named}) == 1:
        doubt = f"the sample does not show that the output predicts `{named[0].label.path}`"
        reported.doubts.append(f"{doubt} (--label-column)")
        yield from named


def _unsure(served: Roles, reported: Roles, possible: list[Pairing]) -> UserError:
    possible = sorted(possible, key=lambda each: (each.rank, each.link.strength), reverse=True)
    outputs = listed_paths([each.output for each in possible] or served.free(_is_data))
    labels = listed_paths([each.label for each in possible] or reported.free(_is_data))
    found = "Cannot tell which columns are the model's output and the label: none is seen to predict another"
    candidates = f"The output may be {outputs or 'missing'}, and the label {labels or 'missing'}"
    return UserError(f"{found}. {candidates}. Name them with --output-column and --label-column.")


def decision_column(served: Roles, label: Column) -> Column | None:
    """A column whose values are mostly labels too, but not always the same ones."""

    def holds_labels(column: Column) -> bool:
        is_copy = column.paired_names == label.paired_names and output_name(column) is not Name.ALL
        return column.scalar and not is_copy and shares_values(column, label)

    return served.named(f"{PREDICTION_NAMES} predictedlabel label", holds_labels)
