"""Each recipe, from the bytes that its producer writes to the metrics of the same four predictions."""

import base64
import json
import random
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc

from scorewatch.config.loading import parse
from scorewatch.config.services import Endpoint
from scorewatch.config.stream import StreamConfig
from scorewatch.events.formats.framed import Framed
from scorewatch.feed.feed import FeedState
from scorewatch.monitor import Monitor
from scorewatch.runtime.loop import MonitorLoop
from scorewatch.runtime.sources import Sources
from scorewatch.sources.registry import Registry
from scorewatch.time import wall_clock
from tests.config.registry import MockRegistry
from tests.driving import ROOT, summary_of, values, write_lines
from tests.events.decoding import messages

RECIPES = ROOT / "config" / "recipes"
IDS, SCORES, LABELS = ["r0", "r1", "r2", "r3"], [0.7, 0.25, 0.5, 0.6], [1, 0, 1, 0]
EVENTS = list(zip(IDS, SCORES, LABELS, strict=True))
THEN = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
THEN_MS = int(THEN.timestamp()) * 1000
RESPONSE = "org.kubeflow.serving.inference.response"


class Recipe:
    """A recipe as shipped, but for the broker's and the registry's address and a prefix on its topics."""

    def __init__(self, name, folder, kafka=None, registry=None):
        document = yaml.safe_load((RECIPES / f"{name}.yaml").read_text())
        self._kafka, self._topics, settings = kafka, {}, document["monitors"]["model"]
        if kafka:
            document["kafka"]["bootstrap_servers"] = kafka.address
            for stream in ("predictions", "outcomes"):
                self._topics[stream] = settings[stream]["topic"] = f"{folder.name}.{settings[stream]['topic']}"
            for topic in set(self._topics.values()):
                kafka.create_topic(topic)
        if registry:
            document["schema_registry"] = registry.url
        config = parse(document, RECIPES if kafka else folder)
        self._sources, self.monitor = Sources(config), Monitor(config.monitors["model"], folder)
        opener = self._sources.opener("model")
        self.loop = MonitorLoop("model", self.monitor, FeedState(), opener, wall_clock(), self._sources.registry)
        self.feed = self.loop.feed

    def send(self, stream, records, headers=None, keys=None):
        headers = headers and [[(key, value.encode()) for key, value in each.items()] for each in headers]
        self._kafka.produce(self._topics[stream], records, keys, headers=headers)

    def read_until(self, done):
        deadline = time.monotonic() + 60
        while not done():
            assert time.monotonic() < deadline, (self.monitor.state.events, self.monitor.state.rejects)
            time.sleep(0 if self.loop.step(wall_clock()) else 0.01)

    def summary(self):
        with closing(self._sources), closing(self.feed):
            self.read_until(lambda: len(self.feed.drained) == 2)
        return summary_of(self.monitor)

    def assert_known_metrics(self, rejected=0):
        document = self.summary()
        assert document["events"]["rejected"] == rejected, self.monitor.state.rejects
        assert (document["events"]["joined"], document["events"]["unmatched"]) == (4, 0)
        assert values(document)["roc_auc"] == 0.75
        assert values(document)["brier"] == pytest.approx((0.3**2 + 0.25**2 + 0.5**2 + 0.6**2) / 4, abs=1e-11)


def test_kserve(tmp_path, kafka):
    recipe = Recipe("kserve", tmp_path, kafka)
    bodies = [body for score in SCORES for body in ({"instances": [[5.1, 3]]}, {"predictions": [[1 - score, score]]})]
    types = ("org.kubeflow.serving.inference.request", RESPONSE)
    recipe.send("predictions", bodies, [{"ce_id": key, "ce_type": kind} for key in IDS for kind in types])
    recipe.send("outcomes", [{"request_id": key, "label": label} for key, _, label in EVENTS])
    recipe.assert_known_metrics()


def test_cloudevents(tmp_path, kafka):
    recipe, common = Recipe("cloudevents", tmp_path, kafka), {"specversion": "1.0", "time": THEN.isoformat()}
    served = [{"id": key, "type": RESPONSE, "data": {"predictions": [[1 - p, p]]}} for key, p, _ in EVENTS]
    heard = [{"id": f"f{k}", "subject": k, "type": "com.example.feedback", "data": {"label": y}} for k, _, y in EVENTS]
    recipe.send("predictions", [common | event for event in served + heard])
    recipe.assert_known_metrics()


TENSOR = [p for score in SCORES for p in (1 - score, score)]
CLASSES = {"name": "predict", "datatype": "INT64", "shape": [4, 1]}
PROBABILITIES = {"name": "predict_proba", "datatype": "FP32", "shape": [4, 2]}


def test_open_inference(tmp_path, kafka):
    recipe = Recipe("open-inference", tmp_path, kafka)
    outputs = [CLASSES | {"data": [1, 0, 1, 1]}, PROBABILITIES | {"data": TENSOR}]
    recipe.send("predictions", [{"model_name": "classifier", "id": "r", "outputs": outputs}])
    recipe.send("outcomes", [{"id": "r", "labels": LABELS}])
    recipe.assert_known_metrics()


def test_seldon_v1(tmp_path, kafka):
    recipe = Recipe("seldon-v1", tmp_path, kafka)
    response = {"meta": {"puid": "r"}, "data": {"names": ["t:0", "t:1"], "ndarray": [[1 - p, p] for p in SCORES]}}
    bodies = [
        {"data": {"ndarray": [[5.1, 3]] * 4}},
        response,
        {"response": response, "truth": {"data": {"ndarray": LABELS}}},
    ]
    types = [{"type": f"io.seldon.serving.{kind}"} for kind in ("inference.request", "inference.response", "feedback")]
    recipe.send("predictions", bodies, types)
    recipe.assert_known_metrics()


@pytest.mark.parametrize("quotes_the_id", [True, False])
def test_seldon_v1_feedback_with_a_request_id_of_its_own(tmp_path, kafka, quotes_the_id):
    recipe = Recipe("seldon-v1", tmp_path, kafka)
    response = {"meta": {}, "data": {"ndarray": [[1 - p, p] for p in SCORES]}}
    feedback = {
        "response": {"meta": {"puid": "r"}} if quotes_the_id else response,
        "truth": {"data": {"ndarray": LABELS}},
    }
    kinds = {"r": "inference.response", "fresh": "feedback"}
    headers = [{"type": f"io.seldon.serving.{kind}", "requestid": key} for key, kind in kinds.items()]
    recipe.send("predictions", [response, feedback], headers)
    recipe.assert_known_metrics()


def compiled(folder, source):
    """The classes of a .proto file's messages, and its descriptor set."""
    built, standard = folder / "built.desc", protoc.__file__.replace("protoc.py", "_proto")
    assert not protoc.main(["", f"-I{source.parent}", f"-I{standard}", "--include_imports", f"-o{built}", str(source)])
    files = descriptor_pb2.FileDescriptorSet.FromString(built.read_bytes())
    return message_factory.GetMessages(files.file, descriptor_pool.DescriptorPool()), files


def test_seldon_v2(tmp_path, kafka):
    recipe, (classes, files) = Recipe("seldon-v2", tmp_path, kafka), compiled(tmp_path, RECIPES / "inference.proto")
    assert files == descriptor_pb2.FileDescriptorSet.FromString((RECIPES / "inference.desc").read_bytes())
    outputs = [
        CLASSES | {"contents": {"int64_contents": [1] * 4}},
        PROBABILITIES | {"contents": {"fp32_contents": TENSOR}},
    ]
    response = classes["inference.ModelInferResponse"](model_name="my_classifier_2", model_version="1", outputs=outputs)
    recipe.send("predictions", [response.SerializeToString()], [{"x-request-id": "r"}])
    recipe.send("outcomes", [{"request_id": "r", "labels": LABELS}])
    recipe.assert_known_metrics()
    assert list(recipe.monitor.state.history.versions.entries) == ["2"]


def write(folder, name, events):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    write_lines(folder / name, events)


@pytest.mark.parametrize("in_base64", [False, True])
def test_sagemaker(tmp_path, in_base64):
    outputs = [
        {"encoding": "CSV", "data": "0.7\n"},
        {"encoding": "JSON", "data": json.dumps({"predictions": [{"score": 0.25}]})},
        {"encoding": "JSON", "data": "[0.5, 0.1]"},
        {"encoding": "CSV", "data": "0.6,yes"},
    ]
    if in_base64:
        outputs = [{"encoding": "BASE64", "data": base64.b64encode(each["data"].encode()).decode()} for each in outputs]
    ids = [{"eventId": "r0"}, *({"eventId": f"e{key}", "inferenceId": key} for key in IDS[1:])]
    captured = [
        {"captureData": {"endpointOutput": output}, "eventMetadata": named | {"inferenceTime": THEN.isoformat()}}
        for output, named in zip(outputs, ids, strict=True)
    ]
    write(tmp_path, "capture/endpoint/AllTraffic/2026/03/02/10/a.jsonl", captured)
    truths = [{"groundTruthData": {"data": str(y)}, "eventMetadata": {"eventId": key}} for key, _, y in EVENTS]
    write(tmp_path, "ground-truth/2026/03/02/12/a.jsonl", truths)
    Recipe("sagemaker", tmp_path).assert_known_metrics()


@pytest.mark.parametrize("spelling", ["d", "016x"], ids=["as logged", "as in the header"])
def test_bentoml(tmp_path, spelling):
    local = THEN.astimezone(ZoneInfo("Europe/Berlin")).replace(tzinfo=None).isoformat()
    logged = [{"pred": score, "timestamp": local, "request_id": 2**63 + n} for n, score in enumerate(SCORES)]
    write(tmp_path, "monitoring/iris/data/data.1.log.2026-03-01", logged[:2])
    write(tmp_path, "monitoring/iris/data/data.1.log", logged[2:])
    labels = [f"{2**63 + n:{spelling}},{THEN},{label}" for n, label in enumerate(LABELS)]
    write(tmp_path, "labels/march.csv", ["request_id,labelled_at,label", *labels])
    Recipe("bentoml", tmp_path).assert_known_metrics()


def test_one_actual_joins_the_forecasts_of_every_lead_time(tmp_path):
    day = THEN.date()
    forecasts = [f"12,{day},{THEN - timedelta(days=lead)},{lead},{44 + lead},36" for lead in (1, 2, 3)]
    write(tmp_path, "forecasts/a.csv", ["store,day,made_at,lead_days,units,last_week", *forecasts])
    write(tmp_path, "sales/a.csv", ["store,day,counted_at,sold", f"12,{day},{THEN},44"])
    document = Recipe("forecast", tmp_path).summary()
    assert document["events"]["joined"] == 3
    assert values(document)["mae"] == 2
    assert values(document)["baseline_skill"] == 0.75


def test_debezium(tmp_path, kafka):
    def change(op, key, seconds, **row):
        row = {"txn_id": key} | row
        sides = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
        body = sides | {"op": op, "source": {"ts_ms": THEN_MS + 1000 * seconds}}
        return {"schema": {"type": "struct"}, "payload": body} if key % 2 else body

    recipe = Recipe("debezium", tmp_path, kafka)
    recipe.send(
        "predictions", [change("c", n, 0, score=p, scored_at=THEN_MS * 1000) for n, p in enumerate([*SCORES, 1])]
    )
    verdicts = [change("c", key, 1, verdict="fraud") for key in range(5)]
    verdicts += [*(change("u", key, 2, verdict="legitimate") for key in (1, 3)), change("d", 4, 3), None]
    recipe.send("outcomes", verdicts, keys=[b"key"] * len(verdicts))
    recipe.assert_known_metrics()


def test_debezium_snapshot_with_decimals_and_a_correction_in_the_same_millisecond(tmp_path, kafka):
    def decimal(score):
        return base64.b64encode(round(score * 10_000).to_bytes(2, signed=True)).decode()

    column = {"field": "score", "type": "bytes", "parameters": {"scale": "4"}}
    schema = {
        "fields": [{"field": "before", "fields": []}, {"field": "after", "fields": [{"field": "txn_id"}, column]}]
    }
    long_ago = THEN_MS - 100 * 86_400_000
    scores = [decimal(0.7), decimal(0.25), {"scale": 4, "value": decimal(0.5)}, decimal(0.6)]
    made = [long_ago, long_ago, long_ago, THEN_MS]
    rows = [{"txn_id": n, "score": scores[n], "scored_at": made[n] * 1000} for n in range(4)]
    recipe = Recipe("debezium", tmp_path, kafka)
    recipe.send("predictions", [{"schema": schema, "payload": {"op": "r", "after": row}} for row in rows])
    changes = [("r", 0, "fraud"), ("r", 1, "legitimate"), ("r", 2, "fraud"), ("c", 3, "fraud"), ("u", 3, "legitimate")]
    source = {"ts_ms": THEN_MS + 1}
    recipe.send(
        "outcomes", [{"op": op, "after": {"txn_id": n, "verdict": v}, "source": source} for op, n, v in changes]
    )
    recipe.assert_known_metrics()


def avro_messages(client, folder):
    def record(name, **fields):
        listed = [{"name": field, "type": kind} for field, kind in fields.items()]
        return json.dumps({"type": "record", "name": f"shop.{name}", "fields": listed})

    def framed(name, rows, **fields):
        schema = Schema(record(name, txn="shop.Txn", **fields), "AVRO", [SchemaReference("shop.Txn", "txn", 1)])
        return [AvroSerializer(client, schema)(row, SerializationContext(name, "value")) for row in rows]

    client.register_schema("txn", Schema(record("Txn", id="string"), "AVRO"))
    instant = {"type": "long", "logicalType": "timestamp-millis"}
    kinds = {"type": "enum", "name": "Kind", "symbols": ["LEGITIMATE", "FRAUD"]}
    scores = [{"txn": {"id": key}, "scored_at": THEN, "p_fraud": score} for key, score, _ in EVENTS]
    verdicts = [{"txn": {"id": key}, "decided_at": THEN, "verdict": kinds["symbols"][y]} for key, _, y in EVENTS]
    served = framed("Score", scores, scored_at=instant, p_fraud=["null", "float"])
    return served, framed("Verdict", verdicts, decided_at=instant, verdict=kinds)


def protobuf_messages(client, folder):
    (folder / "txn.proto").write_text('syntax = "proto3"; package shop; message Txn { string id = 1; }')
    (folder / "google/type").mkdir(parents=True)
    (folder / "google/type/date.proto").write_text('syntax = "proto3"; package google.type; message Date {}')
    (folder / "events.proto").write_text("""syntax = "proto3"; package shop;
        import "txn.proto"; import "google/protobuf/timestamp.proto"; import "google/type/date.proto";
        message Score { Txn txn = 1; google.protobuf.Timestamp scored_at = 2; float p_fraud = 3; }
        message Review {
          enum Kind { LEGITIMATE = 0; FRAUD = 1; }
          message Verdict { Txn txn = 1; int64 decided_at = 2; Kind verdict = 3; google.type.Date day = 4; }
        }""")
    classes, _ = compiled(folder, folder / "events.proto")
    score, verdict = classes["shop.Score"], classes["shop.Review"].Verdict
    scores = [score(txn={"id": key}, scored_at={"seconds": THEN_MS // 1000}, p_fraud=p) for key, p, _ in EVENTS]
    verdicts = [verdict(txn={"id": key}, decided_at=THEN_MS, verdict=y, day={}) for key, _, y in EVENTS]
    return [
        [ProtobufSerializer(type(row), client)(row, SerializationContext(topic, "value")) for row in rows]
        for topic, rows in (("scores", scores), ("verdicts", verdicts))
    ]


@pytest.fixture(params=["avro", "protobuf"])
def framed(request, tmp_path):
    with MockRegistry() as registry:
        build = avro_messages if request.param == "avro" else protobuf_messages
        yield request.param, registry, *build(SchemaRegistryClient({"url": registry.url}), tmp_path)


def test_confluent_framing_pauses_in_an_outage_and_rejects_only_bad_messages(tmp_path, kafka, framed, monkeypatch):
    monkeypatch.setattr("scorewatch.sources.registry._RETRY_SECONDS", 0)
    kind, registry, scores, verdicts = framed
    recipe = Recipe(f"confluent-{kind}", tmp_path, kafka, registry)
    bad = [b'{"id": 1}', b"\0\0\0\1\0unknown schema", b"\0\xff\xff\xff\xffno schema id", scores[0][:-3]]
    recipe.send("predictions", scores[:2] + bad + scores[2:])
    recipe.send("outcomes", verdicts)
    for registry.outage in ((503, {}), (404, {"error_code": 404}), (401, {}), (200, {"page": "log in"})):
        registry.requests = 0
        recipe.read_until(
            lambda: registry.requests > 4 and "registry" in str(recipe.feed.streams["predictions"].blocked)
        )
        assert not any(recipe.monitor.state.events.values())
    registry.outage, registry.requests = None, 0
    recipe.assert_known_metrics(rejected=len(bad))
    assert registry.requests == 7  # two schemas, the id and text of what each refers to, and the unknown one


def test_damaged_framed_message_spoils_no_neighbour(framed):
    (kind, registry, (good, *_), _), chance = framed, random.Random(5)
    reader = Framed(["p_fraud"], StreamConfig(topic="t", format=kind), Registry(Endpoint(url=registry.url)))
    cuts = [chance.randrange(5, len(good)) for _ in range(2000)]
    damaged = [good[:cut] + chance.randbytes(chance.randrange(9)) + good[cut + 1 :] for cut in cuts]
    scores = reader.read(messages(*(each for bad in damaged for each in (good, bad)))).columns["p_fraud"]
    assert scores.to_pylist()[::2] == [0.7] * len(damaged)
