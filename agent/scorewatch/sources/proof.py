"""Checksums that show whether a file still starts with the bytes that have been read of it."""

import zlib
from typing import NamedTuple, Self

from scorewatch.sources.content import Content

_TAIL_BYTES = 256
_COVERED_BY_VERSION_0_1 = 8 << 20


class Proof(NamedTuple):
    """Of the bytes before `end`. `checksum` is that of the first `covered`, which are all but in an old cursor."""

    end: int = 0
    checksum: int = 0
    tail_size: int = 0
    tail_checksum: int = 0
    covered: int = 0

    @classmethod
    def stored(cls, numbers: list[int]) -> Self:
        if len(numbers) == len(cls._fields):
            return cls(*numbers)
        return cls(*numbers)._replace(covered=min(numbers[0], _COVERED_BY_VERSION_0_1)) if numbers else cls()

    def extended(self, offset: int, data: bytearray) -> "Proof":
        """With the data that was read at an offset, which is no later than `end`."""
        end = offset + len(data)
        if end <= self.end:
            return self
        tail = data[-_TAIL_BYTES:]
        checksum = zlib.crc32(memoryview(data)[self.end - offset :], self.checksum)
        return Proof(end, checksum, len(tail), zlib.crc32(tail), end)

    def ends_alike(self, content: Content) -> bool:
        """The quick check, which nearly every rewrite fails."""
        return zlib.crc32(content.at(self.end - self.tail_size, self.tail_size)) == self.tail_checksum

    def renewed(self, content: Content) -> "Proof | None":
        """The full check: a proof that covers all up to `end`, or None if the content has other bytes there."""
        if content.is_gzip_of(self.end, self.checksum):
            return self
        if content.direct and not self.ends_alike(content):
            return None
        checksum = checksum_of(content, 0, self.covered)
        if checksum != self.checksum:
            return None
        if self.covered == self.end:
            return self
        whole = self._replace(checksum=checksum_of(content, self.covered, self.end, checksum), covered=self.end)
        return whole if self.ends_alike(content) else None


def checksum_of(content: Content, start: int, end: int, checksum: int = 0) -> int:
    for block in content.blocks(start, end):
        checksum = zlib.crc32(block, checksum)
    return checksum
