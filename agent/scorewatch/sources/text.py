"""Reads a file of lines in chunks of whole records."""

import time
from itertools import pairwise

from scorewatch.columns import Array
from scorewatch.errors import UserError
from scorewatch.sources import lines
from scorewatch.sources.content import Content
from scorewatch.sources.file import FileReader
from scorewatch.sources.likeness import marks_of
from scorewatch.sources.packed import Packed, line_ends
from scorewatch.sources.proof import Proof
from scorewatch.sources.source import MAX_RECORD_BYTES, Chunk

_HEAD_BYTES = 1 << 16  # enough to learn where in time a file starts, as thousands may be waiting their turn
_CHUNK_BYTES = 4 << 20
_CHUNK_LINES = 1 << 17  # bounds the memory that a run of tiny lines takes
# A file that grows is read again to see that its past is unchanged, but no more often than comes to this rate.
_CHECKED_BYTES_A_SECOND = 4 << 20
# A last line without a newline may be half written. Most surely so if the file ends where a writer's buffer would.
_LAST_LINE_SECONDS = 3600
_BUFFER_BYTES = 4096
_LAST_BUFFER_SECONDS = 24 * 3600


class TextReader(FileReader):
    """The cursor has the `offset` and the `records` before it, and `proof` that these bytes are still there.

    A last line without a newline stays after the offset, with its size as `taken`, to be read again should it grow.
    """

    _head: bytes | None = None
    _joined = False
    _checked: list[int] | None = None  # the stamp that the file had when all of its past was last checked
    _next_check = 0.0

    @property
    def proof(self) -> Proof:
        return Proof.stored(self._progress.get("proof") or [])

    def holds(self, content: Content) -> bool:
        marks = marks_of(bytes(content.at(0, _HEAD_BYTES)))
        alike = all(own == found for own, found in zip(self.marks, marks, strict=False))
        proof = self.proof.renewed(content) if alike else None
        if proof:
            self.marks = marks
            self._progress = self._progress | {"proof": list(proof)}
        return proof is not None

    def move_to(self, content: Content) -> None:
        super().move_to(content)
        self._checked = content.entry.stamp

    def _is_intact(self, content: Content, grown: bool) -> bool:
        stamp = content.entry.stamp
        if stamp == self._checked:
            return True
        self._head = None
        proof = self.proof
        done = self._progress.get("done")
        if done == stamp:
            self.marks = self.marks or marks_of(bytes(content.at(0, _HEAD_BYTES)))
            return True
        if proof.covered < proof.end and done and done[0] == stamp[0]:
            return False  # edited, and an old cursor cannot show where
        if (grown or stamp == self.stamp) and time.monotonic() < self._next_check:
            return not content.direct or proof.ends_alike(content)
        intact = self.holds(content)
        self._checked = stamp
        self._next_check = time.monotonic() + proof.end // _CHECKED_BYTES_A_SECOND
        return intact

    def close(self) -> None:
        super().close()
        self._head = None

    def _start(self, content: Content) -> bytes:
        if self._head is None:
            head = bytes(content.at(0, _HEAD_BYTES))
            lines.refuse_other_kinds(self.path, head, one_row_a_record=not self._stream.rows)
            self._head = head
            self._joined = self.kind == "json" and lines.has_joined_objects(head)
            self.marks = marks_of(head)
        return self._head

    def _may_read_on(self, content: Content) -> bool:
        """A file may be rewritten between two looks at it. A compressed one can only be checked as a whole."""
        if not content.direct:
            return self._checked == self.stamp
        if self._follow and not content.entry.store.whole_files and not self.proof.ends_alike(content):
            self._checked = None
            return False
        return True

    def _read(self, content: Content) -> Chunk | None:
        if not self._may_read_on(content):
            self.lag = 0
            return None
        head = self._start(content)
        before = self._progress
        offset = before.get("offset", 0)
        self.fresh = not offset
        size = _HEAD_BYTES if self.fresh and (self._joined or b"\n" in head) else _CHUNK_BYTES
        data = content.at(offset, size)
        ended = len(data) < size
        if before.get("inside"):
            self._pass_over(content, data, ended)
            return None
        ends = lines.object_ends(data)[: _CHUNK_LINES + 1] if self._joined else line_ends(data, _CHUNK_LINES + 1)
        ended &= len(ends) <= _CHUNK_LINES
        ends = ends[:_CHUNK_LINES]
        last = int(ends[-1]) if len(ends) else 0
        end = lines.last_row_end(data, last) if self.kind == "csv" else last
        taken = 0
        if ended and self._is_whole(content, data[end:]):
            end = last
            taken = len(data) - last
        elif not ended and not end:
            if not last:
                return self._read_long(content, data, head)
            end = last
        ends = ends[: ends.searchsorted(end, "right")]
        left = len(data) - end - taken
        del data[end + taken :]
        self._advance(data, len(ends), taken=taken)
        self._finish(content, ended, left, came=len(data) > before.get("taken", 0))
        if len(data) <= before.get("taken", 0):
            return None
        earlier = before.get("taken", 0)
        if earlier and (data[earlier] in b"\r\n" or lines.is_whole_object(data[:earlier])):
            before = before | {"skip": max(before.get("skip", 0), 1)}
        elif earlier:  # it was only part of a line, and the whole one corrects it
            self.revision += 1
        return self._chunk(self._records(data, ends), before, "record" if self._joined else "line", head=head)

    def _is_whole(self, content: Content, rest: bytearray) -> bool:
        """Whether to take what follows the last record that has an end."""
        entry = content.entry
        if not rest.strip() or (self.kind == "json" and lines.is_whole_object(rest)):
            return True
        if content.compression:
            return not content.cut_short
        return self.is_quiet(entry, _LAST_LINE_SECONDS if entry.size % _BUFFER_BYTES else _LAST_BUFFER_SECONDS)

    def _records(self, data: bytearray, ends: Array) -> Packed:
        if self._joined:
            bounds = dict.fromkeys([0, *ends.tolist(), len(data)])
            return Packed.of([bytes(data[start:end].strip()) for start, end in pairwise(bounds)])
        return Packed.of_lines(data, ends if len(ends) and ends[-1] == len(data) else None)

    def _read_long(self, content: Content, data: bytearray, head: bytes) -> Chunk:
        """Of a line that fills a chunk, enough is handed out to have it rejected for its size."""
        before = self._progress
        self._advance(data, 0, inside=True)
        self._finish(content, False, 0, True)
        return self._chunk(Packed.of_lines(data[: MAX_RECORD_BYTES + 1]), before, "line", head=head)

    def _pass_over(self, content: Content, data: bytearray, ended: bool) -> None:
        """The rest of such a line."""
        end = lines.next_end(data, self._joined)
        self._advance(data[: end or len(data)], 1 if end else 0, inside=not end)
        self._finish(content, ended and not end, 0, bool(data))

    def _advance(self, data: bytearray, records: int, inside: bool = False, taken: int = 0) -> None:
        before = self._progress
        offset = before.get("offset", 0)
        if len(data) > before.get("taken", 0):
            self._progress = {
                "offset": offset + len(data) - taken,
                "records": before.get("records", 0) + records,
                "inside": inside,
                "taken": taken,
                "proof": list(self.proof.extended(offset, data)),
            }

    def _finish(self, content: Content, ended: bool, left: int, came: bool) -> None:
        entry = content.entry
        on_disk = self.proof.end if content.direct else content.file.tell()
        self._progress = self._progress | {"disk": on_disk}
        self.lag = 0 if ended else max(entry.size - on_disk, 1)
        self.waiting = None
        if ended and content.cut_short:
            if self.is_quiet(entry) and not came:
                raise UserError(f"{self.path} is cut short: its compressed data has no end. Its whole lines were read.")
            self.lag = int(self.is_quiet(entry))
        elif ended and left and self.is_quiet(entry):
            self.waiting = f"The last line of {self.path} has no end. It waits for one, as it may be half written."
        elif ended and not left and self._checked == self.stamp:
            self._progress = self._progress | {"done": self.stamp}
