"""Every use of kafka-python's private parts. Read this file through before moving that pin."""

from collections.abc import Callable
from typing import Any

import numpy as np
from kafka import OffsetAndMetadata
from kafka.consumer.fetcher import Fetcher
from kafka.errors import NoError
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider as AbstractTokenProvider

from scorewatch.sources.kafka.batches import FORMAT, FORMAT_AT, MARKER, TRANSACTION, Batches, bodies_of, whole_batches
from scorewatch.sources.kafka.messages import MAX_MESSAGES, Messages, Position
from scorewatch.sources.kafka.records import messages_of
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Envelope

_FEW_BYTES = 4000  # the client's own way is quicker for so little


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
        if len(self._data) < _FEW_BYTES or self._data[FORMAT_AT] != FORMAT:
            messages = _one_by_one(super().take(MAX_MESSAGES))
        else:
            messages = self._in_columns()
        self.drain()
        return [messages] * len(messages.values)

    def _in_columns(self) -> Messages:
        """The committed records. The position moves past all that they stand for."""
        batches = whole_batches(self._data)
        headers = batches.headers
        if not len(headers):
            return _one_by_one([])
        following = headers["offset"] + headers["last_step"] + 1
        wanted = (headers["records"] > 0) & (following > self.fetch_offset)
        transactional = (headers["flags"] & (TRANSACTION | MARKER)) > 0
        columns = (column[transactional].tolist() for column in (headers["flags"], headers["producer"], following))
        wanted[transactional] &= np.fromiter(map(self._is_committed, *columns), bool)
        rows = wanted.nonzero()[0]
        messages = None
        last = -1
        if len(rows):
            bodies, ends = bodies_of(self._data, Batches(*(column.take(rows) for column in batches)))
            messages = messages_of(headers.take(rows[: len(ends)]), bodies, ends, self.fetch_offset)
            last = -1 if len(ends) == len(rows) else rows[len(ends) - 1]
        self.next_fetch_offset = int(following[last])
        self.leader_epoch = int(headers["leader_epoch"][last])
        self.bytes_read = len(self._data)
        return messages or _one_by_one([])

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Any marker ends a transaction. The client looks inside, and fails on one that compaction has emptied."""
        return bool(batch.is_control_batch)

    def _is_committed(self, flags: int, producer: int, following: int) -> bool:
        """False for a batch of an aborted transaction, and for the marker that ends one of either kind."""
        self._consume_aborted_transactions_up_to(following - 1)
        if flags & MARKER:
            self.aborted_producer_ids.discard(producer)
            return False
        return producer not in self.aborted_producer_ids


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
