"""Avro and Protobuf messages, framed the Confluent way or described by a local descriptor."""

import base64
import io
from collections.abc import Callable, Collection
from importlib.util import find_spec
from typing import Any
from uuid import UUID

from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.events.faults import Fault
from scorewatch.events.formats.records import Records, column_of
from scorewatch.events.values import pack
from scorewatch.sources.registry import Registry, SchemaId, UnknownSchema
from scorewatch.sources.source import MAX_RECORD_BYTES, TOO_LARGE, Chunk, Envelope

Parse = Callable[[io.BytesIO], Any]


def _schema_id(message: io.BytesIO) -> SchemaId:
    """Reads a zero byte and a number, or a one and a GUID."""
    magic = message.read(1)
    if magic == b"\1" and len(guid := message.read(16)) == 16:
        return UUID(bytes=guid)
    # A registry's ids are signed 32-bit numbers, and its answer for a larger one would look like an outage.
    if magic == b"\0" and len(number := message.read(4)) == 4 and number[0] < 128:
        return int.from_bytes(number)
    raise ValueError("it has no schema id, at its start or in a header")


def _header(envelope: Envelope, name: str) -> bytes:
    """The last of that name, or nothing."""
    return dict(envelope.headers).get(name) or b""


def _avro(registry: Registry, schema_id: SchemaId) -> Parse:
    from scorewatch.events.formats import avro

    return avro.parser([text for _, text in registry.schemas(schema_id)])


def _protobuf(registry: Registry, schema_id: SchemaId) -> Parse:
    from scorewatch.events.formats import protobuf

    files = [(name, base64.b64decode(text)) for name, text in registry.schemas(schema_id, serialized=True)]
    return protobuf.framed_parser(files)


class Framed:
    """Reads messages one by one, and keeps a parser for each schema that it has met."""

    def __init__(self, paths: Collection[str] | None, stream: StreamConfig, registry: Registry | None) -> None:
        self._paths = paths
        self._registry = registry
        self._build = _avro if stream.format == "avro" else _protobuf
        self._parsers: dict[SchemaId, Parse | str] = {}  # or why the schema is of no use
        self._unframed: Parse | None = None
        if not (
            find_spec("fastavro") if stream.format == "avro" else find_spec("google") and find_spec("google.protobuf")
        ):
            raise UserError(f"To read {stream.format}, install scorewatch with the `{stream.format}` extra.")
        if stream.descriptor and stream.message:
            from scorewatch.events.formats import protobuf

            self._unframed = protobuf.local_parser(stream.descriptor, stream.message)

    def parse(self, message: bytes) -> Any:
        """A header holds the very bytes that would otherwise start the message, so put it in front."""
        if self._unframed or not self._registry:
            return self._unframed and self._unframed(io.BytesIO(message))
        payload = io.BytesIO(message)
        parser = self._parser(self._registry, _schema_id(payload))
        if isinstance(parser, str):
            raise ValueError(parser)
        return parser(payload)

    def _parser(self, registry: Registry, schema_id: SchemaId) -> Parse | str:
        if schema_id not in self._parsers:
            try:
                self._parsers[schema_id] = self._build(registry, schema_id)
            except (Unavailable, UnknownSchema):
                raise
            except Exception as error:  # remembered, or every message would ask the registry again
                self._parsers[schema_id] = f"schema {schema_id} does not fit `format`: {error!s:.100}"
        return self._parsers[schema_id]

    def read(self, chunk: Chunk) -> Records:
        documents = []
        faults = []
        envelopes = chunk.envelopes() if chunk.envelopes and not self._unframed else None
        for index, message in enumerate(chunk.data):
            document = {}
            if message is not None and len(message) > MAX_RECORD_BYTES:
                faults.append(Fault(index, "too_large", TOO_LARGE))
            elif message is not None:
                try:
                    framing = _header(envelopes[index], "__value_schema_id") if envelopes else b""
                    document = dict(self.parse(framing + message))
                except Unavailable:
                    raise
                except Exception as error:  # these libraries fail on bad bytes in every way there is
                    faults.append(Fault(index, "malformed", f"the message cannot be decoded: {error!s:.200}"))
            documents.append(document)
        if self._paths is None:
            return Records(len(documents), documents=documents, faults=faults)
        columns = {path: pack(column_of(lambda: documents, path)) for path in self._paths}
        return Records(len(documents), columns, faults=faults)
