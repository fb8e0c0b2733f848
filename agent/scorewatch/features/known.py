"""The features that a monitor has seen, and the common values of those that are text."""

import zlib
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from scorewatch.columns import Array, Coded
from scorewatch.config.monitor import MAX_FEATURES
from scorewatch.features.codes import text_hash
from scorewatch.time import FOREVER

MAX_VALUES = 500  # of text. A feature with more is watched only for being missing
COMMON = 20  # rows. The text of a rarer value may be personal, so only its hash is kept
_LONGEST_TEXT = 80


class Value(msgspec.Struct, array_like=True):
    first: int  # the time of its first prediction
    rows: int = 0  # counted until it is common
    text: str | None = None


class Feature(msgspec.Struct, array_like=True):
    values: dict[int, Value] = {}  # by hash
    many: bool = False


class Known(msgspec.Struct):
    """Features are only ever added, so a row's codes are in the order of `features`, however many it has."""

    features: dict[str, Feature] = {}
    orders: dict[str, list[str]] = {}  # the features of each kind of sample pane. Shards may differ in their order

    def meet(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.features and len(self.features) < 2 * MAX_FEATURES:
                self.features[name] = Feature()

    def order(self, count: int) -> str:
        """The name of the order of the first so many features."""
        names = list(self.features)[:count]
        name = f"{count} {zlib.crc32(msgspec.json.encode(names)):08x}"
        self.orders[name] = names
        return name

    def count_texts(self, name: str, texts: Coded, ts: Array) -> None:
        feature = self.features[name]
        if feature.many:
            return
        rows = np.bincount(texts.codes, minlength=len(texts.names))
        first = np.full(len(rows), FOREVER)
        np.minimum.at(first, texts.codes, ts)
        for text, count, time in zip(texts.names, rows.tolist(), first.tolist(), strict=True):
            if text and count:
                value = feature.values.setdefault(text_hash(text), Value(time))
                value.first = min(value.first, time)
                value.rows = min(value.rows + count, COMMON)
                value.text = text[:_LONGEST_TEXT] if value.rows == COMMON else None
                if len(feature.values) > MAX_VALUES:
                    self.features[name] = Feature(many=True)
                    return

    def without_values(self) -> "Known":
        """To merge others into, so that the features keep their order."""
        return Known({name: Feature() for name in self.features})

    def texts(self, name: str) -> dict[int, str]:
        """Of its common values, by hash."""
        return {hashed: value.text for hashed, value in self.features[name].values.items() if value.text}


def merge_known(shards: Sequence[Known]) -> Known:
    whole = Known()
    for shard in shards:
        whole.orders |= shard.orders
        for name, feature in shard.features.items():
            own = whole.features.setdefault(name, Feature())
            for hashed, value in feature.values.items():
                other = own.values.get(hashed, value)
                own.values[hashed] = Value(min(value.first, other.first), value.rows, value.text or other.text)
            if own.many or feature.many or len(own.values) > MAX_VALUES:
                whole.features[name] = Feature(many=True)
    return whole
