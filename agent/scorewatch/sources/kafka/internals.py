"""Every use of kafka-python's private parts. Read this file through before moving that pin."""

import struct
from collections.abc import Callable
from typing import Any

from crc32c import crc32c
from kafka import OffsetAndMetadata, codec
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError, NoError
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider as AbstractTokenProvider

from scorewatch.sources.kafka.messages import MAX_MESSAGES, Messages, Position
from scorewatch.sources.kafka.records import RecordBatch, messages_of
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Envelope

_CODECS = {1: codec.gzip_decode, 2: codec.snappy_decode, 3: codec.lz4_decode, 4: codec.zstd_decode}
_read_header = struct.Struct(">qiibIhiqqq6xi").unpack_from
_HEADER_BYTES = 61
_LENGTH_FROM = 12
_FORMAT_AT = 16
_CHECKED_FROM = 21
_CODEC = 7
_APPENDED = 8
_TRANSACTION = 16
_MARKER = 32  # among a batch's flags
_FEW_BYTES = 4000  # the client's own way is quicker for so little
_MAX_BYTES = 32 << 20
_RECORD_BYTES = 200  # decompressed, and more for each record; what lies beyond is fetched again


class Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    """What a broker sent of one partition, taken whole.

    kafka-python makes three objects of each record, at several times the cost of all else that the agent does with
    it. This stands in for the class that does so, and leaves requests, leaders and positions to the client.
    """

    next_fetch_offset: int
    leader_epoch: int

    def __init__(self, offset: int, place: Any, records: Any, **options: Any) -> None:
        super().__init__(offset, place, records, **options)
        self._data = bytes(records._buffer)

    def take(self, _: int | None = None) -> list[Messages]:
        """All at once. They are repeated for each record, as the client counts these to bound a poll."""
        if len(self._data) < _FEW_BYTES or self._data[_FORMAT_AT] != 2:
            messages = _one_by_one(super().take(MAX_MESSAGES))
        else:
            batches, following, epoch = self._committed_batches()
            messages = messages_of(batches, self.fetch_offset) if batches else _one_by_one([])
            self.next_fetch_offset = following
            self.leader_epoch = epoch
            self.bytes_read = len(self._data)
        self.drain()
        return [messages] * len(messages.values)

    def _committed_batches(self) -> tuple[list[RecordBatch], int, int]:
        """With the offset that follows them, and the leader's epoch."""
        data = self._data
        batches = list[RecordBatch]()
        place = 0
        room = _MAX_BYTES
        following = self.fetch_offset
        leader = self.leader_epoch
        while place + _HEADER_BYTES <= len(data) and room > 0:
            offset, length, epoch, kind, crc, flags, last, time, latest, producer, size = _read_header(data, place)
            end = place + _LENGTH_FROM + length
            if end > len(data) or kind != 2:
                break
            if end < place + _HEADER_BYTES or crc32c(data[place + _CHECKED_FROM : end]) != crc:
                if place:  # what lies before it is good, and the next fetch starts here
                    break
                raise CorruptRecordError(f"the batch at offset {offset} does not match its checksum")
            body = data[place + _HEADER_BYTES : end]
            place = end
            following = offset + last + 1
            leader = epoch
            if flags & (_TRANSACTION | _MARKER) and self._is_void(flags, producer, following):
                continue
            if size and following > self.fetch_offset:
                body = _CODECS[flags & _CODEC](body) if flags & _CODEC else body
                batches.append((body, size, offset, latest if flags & _APPENDED else time, flags & _APPENDED))
                room -= len(body) + _RECORD_BYTES * size
        return batches, following, leader

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Any marker ends a transaction. The client looks inside, and fails on one that compaction has emptied."""
        return bool(batch.is_control_batch)

    def _is_void(self, flags: int, producer: int, following: int) -> bool:
        """Whether a batch is of an aborted transaction, or the marker that ends one of either kind."""
        self._consume_aborted_transactions_up_to(following - 1)
        if flags & _MARKER:
            self.aborted_producer_ids.discard(producer)
        return bool(flags & _MARKER) or producer in self.aborted_producer_ids


def _one_by_one(records: list[Any]) -> Messages:
    return Messages(
        Packed.of([record.value for record in records]),
        lambda index: records[index].offset,
        lambda: [record.timestamp for record in records],
        lambda: [Envelope(record.key, record.headers) for record in records],
    )


def fetch_in_columns(consumer: Any) -> None:
    """From now on a poll gives, for each partition, one `Messages` repeated for each of its records."""

    def fetched(offset: int, place: Any, records: Any, **options: Any) -> Fetched:
        part = Fetched(offset, place, records, **options)
        # The client forgets the epoch after an empty fetch, and then cannot tell that the log was cut.
        part.leader_epoch = position(consumer, place).epoch
        return part

    consumer._fetcher.PartitionRecords = fetched


def seek(consumer: Any, place: Any, to: Position) -> None:
    """With the epoch, so that the broker says whether its log still leads there."""
    consumer._subscription.seek(place, OffsetAndMetadata(to.offset, "", to.epoch))


def position(consumer: Any, place: Any) -> Position:
    found = consumer._subscription.assignment[place].position
    return Position(found.offset, found.leader_epoch)


class _Greedy:
    """A socket that gives all it has. The client asks for 4 KB at a time, and each call waits for the GIL anew."""

    def __init__(self, socket: Any) -> None:
        self._socket = socket
        self._gave = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def recv(self, _: int) -> Any:
        data = self._socket.recv(1 << 20)
        ends_after_data = self._gave and not data
        self._gave = bool(data)
        if ends_after_data:  # the client would drop what came with the end, such as why a login was refused
            raise BlockingIOError
        return data


def watched_network(opened: Callable[[Any], None], failed: Callable[[Exception], None], **configs: Any) -> Any:
    """A client's network, which reports itself and why each of its first connections fails."""
    network = KafkaNetClient(**configs)
    opened(network)
    manager = network._manager
    get_connection = manager.get_connection
    build_transport = manager._build_transport

    def watched(*arguments: Any, **keywords: Any) -> Any:
        connection = get_connection(*arguments, **keywords)
        if not manager.bootstrapped:
            connection.init_future.add_errback(failed)
        return connection

    async def greedy(*arguments: Any, **keywords: Any) -> Any:
        transport = await build_transport(*arguments, **keywords)
        transport._sock = _Greedy(transport._sock)
        return transport

    manager.get_connection = watched
    manager._build_transport = greedy
    return network


def commit_in_generation(
    admin: Any, group: str, generation: int, member: str, place: Any, offset: int, metadata: str
) -> None:
    """Commit as a member of this very generation. A consumer would use whichever it is in by then."""
    request = admin._alter_group_offsets_request(group, {place: OffsetAndMetadata(offset, metadata)})
    request.generation_id_or_member_epoch = generation
    request.member_id = member

    async def send() -> Any:
        return await admin._manager.send(request, node_id=await admin._find_coordinator_id(group))

    error = admin._alter_group_offsets_process_response(admin._manager.run(send))[place]
    if error is not NoError:
        raise error(f"commit of {place} in generation {generation}")
