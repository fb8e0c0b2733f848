"""Which of the columns that have no role look like the model's inputs."""

from scorewatch.config.monitor import MAX_FEATURES
from scorewatch.sampling.labels import Name, label_name, output_name
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Roles

_NO_INPUTS = "id uuid guid key index unnamed email url fold split latency trace span host hostname pod"
_MADE_FROM_THE_LABEL = ("error", "abs_error", "residual", "residuals", "resid", "loss", "correct", "is_correct")
_MAX_CATEGORY_LENGTH = 40
_MAX_CATEGORY_WORDS = 4
_MAX_SEGMENT_VALUES = 100


def is_input(column: Column, label: Column | None) -> bool:
    """Not an id, a time, free text, an output or a label."""
    if not column.scalar or column.path.startswith("$") or column.time_formats or column.counts_rows:
        return False
    if column.named(_NO_INPUTS) or output_name(column) is Name.ALL or label_name(column) is Name.ALL:
        return False
    if column.name in _MADE_FROM_THE_LABEL:
        return False
    if label and len(label.paired_names) > 20 and column.says_the_same(label):
        return False
    if column.numeric:
        return True
    texts = list(column.counts)
    wordy = sum(len(text) > _MAX_CATEGORY_LENGTH or len(text.split()) > _MAX_CATEGORY_WORDS for text in texts)
    return wordy <= len(texts) / 2 and len(texts) <= max(len(column.present) / 2, 2)


def feature_paths(served: Roles, label: Column | None) -> list[str]:
    """With a wildcard for an object that holds nothing else."""
    chosen = [column.path for column in served.free(lambda c: is_input(c, label) and len(c.counts) > 1)]
    others = {column.path for column in served.columns if column.scalar}.difference(chosen)
    objects = {column.path for column in served.columns if isinstance(column.example, dict)}
    objects -= {path.partition(".")[0] for path in others}
    paths = (f"{top}.*" if (top := path.partition(".")[0]) in objects else path for path in chosen[:MAX_FEATURES])
    return list(dict.fromkeys(paths))


def segment_paths(served: Roles, label: Column | None) -> list[str]:
    """Text comes before numbers, whose few values may be a count."""
    columns = served.free(lambda c: is_input(c, label) and _has_few_values(c))
    return [column.path for column in sorted(columns, key=lambda column: column.numeric)]


def _has_few_values(column: Column) -> bool:
    if len(column.counts) == 1:  # the start of a long file that is sorted by this field
        return isinstance(column.example, str) and not column.numeric and len(column.values) > 10_000
    return not column.fractional and len(column.counts) <= min(_MAX_SEGMENT_VALUES, max(len(column.present) / 10, 2))
