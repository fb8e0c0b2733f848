"""Messages as Confluent's serializers write them, and registries as they answer."""

import io
import json

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from scorewatch.config.services import Endpoint
from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable
from scorewatch.events.formats.framed import Framed
from scorewatch.sources.registry import Registry
from tests.config.registry import MockRegistry
from tests.config.test_recipes import compiled
from tests.events.decoding import messages


@pytest.fixture
def registry():
    with MockRegistry() as mock:
        yield mock


def read(registry, chunk, kind="avro"):
    """The scores of a chunk, and why any record gave none."""
    records = Framed(["score"], StreamConfig(topic="t", format=kind), Registry(Endpoint(url=registry.url))).read(chunk)
    return records.columns["score"].to_pylist(), [fault.detail for fault in records.faults]


def record(*fields):
    return {"type": "record", "name": "Score", "fields": list(fields)}


def framed(registry, schema, **entry):
    """A message with the score 0.7, whose schema the registry has as given here."""
    registry.entries.append({"id": 1, "guid": "", "subject": "scores", "schema": json.dumps(schema)} | entry)
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, record({"name": "score", "type": "float"}), {"score": 0.7})
    return b"\0\0\0\0\1" + payload.getvalue()


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_guid_is_found_in_a_header_or_at_the_start(registry, tmp_path, kind):
    client = SchemaRegistryClient({"url": registry.url})
    options = {"conf": {"schema.id.serializer": header_schema_id_serializer}}
    context = SerializationContext("scores", "value", [])
    if kind == "avro":
        schema = json.dumps(record({"name": "score", "type": "float"}))
        payload = AvroSerializer(client, schema, **options)({"score": 0.7}, context)
    else:
        (tmp_path / "s.proto").write_text('syntax = "proto3"; message First {} message Score { float score = 1; }')
        score = compiled(tmp_path, tmp_path / "s.proto")[0]["Score"]
        payload = ProtobufSerializer(score, client, **options)(score(score=0.7), context)
    ((_, framing),) = context.headers

    assert read(registry, messages(payload, headers=context.headers), kind) == ([0.7], [])
    assert read(registry, messages(framing + payload), kind) == ([0.7], [])


def test_a_guid_is_a_bad_message_to_a_registry_without_them_but_not_to_a_wrong_url(registry):
    registry.guids = False
    stray = messages(b"\1" + bytes(range(30)))
    assert "the registry has no /schemas/guids/" in read(registry, stray)[1][0]
    registry.outage = 404, {"error_code": 404}
    with pytest.raises(Unavailable):
        read(registry, stray)


@pytest.mark.parametrize(
    "field",
    [
        {"type": "float", "default": None},
        {"type": "float", "default": "0"},
        {"type": {"type": "float", "connect.default": 0.5}},
    ],
)
def test_invalid_defaults_and_properties_change_no_value(registry, field):
    assert read(registry, messages(framed(registry, record({"name": "score"} | field)))) == ([0.7], [])


def test_a_missing_reference_rejects_its_messages_and_is_no_outage(registry):
    references = [{"name": "Gone", "subject": "gone", "version": 1}]
    message = framed(registry, record({"name": "score", "type": "Gone"}), references=references)
    assert "the registry has no /subjects/gone/versions/1" in read(registry, messages(message))[1][0]
