"""Opens state of every released format. Each step takes a checkpoint, as plain values, one format further.

A step is written against the released format and is never changed again. Panes and ledger files are not rewritten.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from scorewatch.errors import UserError
from scorewatch.state import format_1
from scorewatch.state.checkpoint import FORMAT
from scorewatch.state.encoding import T, decode, unpack

Document = dict[str, Any]
_STEPS: dict[int, Callable[[Document], None]] = {1: format_1.upgrade}


def check_format(found: int, place: object) -> None:
    if found > FORMAT:
        raise UserError(f"{place} has state format {found}, from a newer scorewatch. This one reads {FORMAT}. Upgrade.")


def read(data: bytes, found: int, kind: type[T], checkpoints: Callable[[Document], list[Document]]) -> T:
    """Decode a value of format `found`. `checkpoints` finds those that it holds."""
    if found == FORMAT:
        return unpack(data, kind)
    document = unpack(data, Document)
    for checkpoint in checkpoints(document):
        for step in range(found, FORMAT):
            _STEPS[step](checkpoint)
    return decode(msgspec.msgpack.encode(document), kind)
