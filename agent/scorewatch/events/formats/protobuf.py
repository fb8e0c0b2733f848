"""Protobuf messages as plain documents, from descriptors that are only known at run time."""

import io
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError

from scorewatch.errors import UserError
from scorewatch.events.values import widened

_BUILT_IN = ("confluent/", "google/type/")
_WELL_KNOWN = ("timestamp", "duration", "wrappers", "struct", "any", "empty", "field_mask", "descriptor")


def _pool(files: list[Any]) -> Any:
    pool = descriptor_pool.DescriptorPool()
    names = {file.name for file in files}
    for name in _WELL_KNOWN:
        known = import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR
        if known.name not in names:
            pool.AddSerializedFile(known.serialized_pb)
        names.add(known.name)
    for file in files:
        # A registry does not serve the types that it has built in, so fields of those types are passed over.
        if missing := [name for name in file.dependency if name not in names and name.startswith(_BUILT_IN)]:
            file.dependency[:] = [name for name in file.dependency if name not in missing]
            _drop_built_in_fields(file.message_type)
        pool.Add(file)
    return pool


def _drop_built_in_fields(messages: Any) -> None:
    for message in messages:
        for field in message.field:
            if field.type_name.lstrip(".").replace(".", "/").startswith(_BUILT_IN):
                field.ClearField("type_name")
                field.type = field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.TYPE_BYTES
        _drop_built_in_fields(message.nested_type)


def _value(field: Any, value: Any) -> Any:
    if field.message_type:
        return _document(value)
    named = field.enum_type and field.enum_type.values_by_number.get(value)
    if field.type == field.TYPE_FLOAT:
        return widened(value)
    return named.name if named else value


def _document(message: Any) -> Any:
    """A plain field at its default is not on the wire, yet is a real 0 or false, so every field is read."""
    kind = message.DESCRIPTOR
    if kind.full_name == "google.protobuf.Timestamp":
        return message.seconds * 1_000_000 + message.nanos // 1000
    if kind.file.name == "google/protobuf/wrappers.proto":
        return _value(kind.fields[0], message.value)
    if kind.file.name == "google/protobuf/struct.proto":
        return json_format.MessageToDict(message)
    document: dict[str, Any] = {}
    for field in kind.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            document[field.name] = {key: _value(field.message_type.fields[1], value[key]) for key in value}
        elif hasattr(value, "extend"):
            document[field.name] = [_value(field, item) for item in value]
        elif not field.has_presence or message.HasField(field.name):
            document[field.name] = _value(field, value)
    return document


def _zigzag(payload: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 35, 7):
        (byte,) = payload.read(1)
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return (number >> 1) ^ -(number & 1)


def framed_parser(serialized: list[tuple[str, bytes]]) -> Callable[[io.BytesIO], Any]:
    """For a file, given after those it imports. The payload starts with indexes that pick a message from it."""
    files = [descriptor_pb2.FileDescriptorProto.FromString(data) for _, data in serialized]
    for file, (name, _) in zip(files, serialized, strict=True):
        file.name = name
    pool = _pool(files)
    root = files[-1]

    def parse(payload: io.BytesIO) -> Any:
        names = [root.package] if root.package else []
        choices = root.message_type
        for index in [_zigzag(payload) for _ in range(_zigzag(payload))] or [0]:
            names.append(choices[index].name)
            choices = choices[index].nested_type
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))
        return _document(kind.FromString(payload.read()))

    return parse


def local_parser(descriptor: Path, name: str) -> Callable[[io.BytesIO], Any]:
    try:
        pool = _pool(list(descriptor_pb2.FileDescriptorSet.FromString(descriptor.read_bytes()).file))
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
    except (OSError, KeyError, TypeError, DecodeError) as error:
        fix = "Write it with `protoc --include_imports --descriptor_set_out`, and name the message with its package"
        raise UserError(f"Cannot load message {name} from {descriptor}: {error}. {fix}.") from None
    return lambda payload: _document(kind.FromString(payload.read()))
