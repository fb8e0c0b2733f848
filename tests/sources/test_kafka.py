"""The contract of a topic as a source."""

import base64
import json
import logging
import threading
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient

from scorewatch.config.loading import parse
from scorewatch.config.services import KafkaConfig
from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.runtime.cluster.group import Group
from scorewatch.sources.kafka import connection
from scorewatch.sources.kafka.directory import Directory
from scorewatch.sources.kafka.topic import TopicSource
from scorewatch.sources.source import Loss
from scorewatch.time import SECOND, wall_clock
from tests.servers import Webhook, free_port, wait_until


class Reading:
    """All that a source has given so far."""

    def __init__(self, source):
        self.source = source
        self.values, self.chunks, self.cursors, self.losses = defaultdict(list), [], {}, []
        self.lag, self.problems, self.blocked = {}, [], None

    def poll(self, paused=()):
        try:
            poll = self.source.poll(paused)
        except Unavailable as cause:
            self.blocked = str(cause)
            return self
        self.lag, self.problems, self.blocked = poll.lag, poll.problems, None
        self.losses += poll.losses
        self.chunks += [chunk for chunk in poll.chunks if chunk.data]
        for chunk in poll.chunks:
            self.values[chunk.partition] += chunk.data
            self.cursors[chunk.partition] = chunk.cursor(None)
        return self

    @property
    def all(self):
        return [value for values in self.values.values() for value in values]

    def until(self, count, paused=()):
        """Read until this many records have come and no more are left."""

        def done():
            lag = self.poll(paused).lag
            return len(self.all) >= count and lag and not any(left for name, left in lag.items() if name not in paused)

        try:
            wait_until(done, what=f"{count} records")
        except TimeoutError as error:
            error.add_note(f"{len(self.all)} came; lag {self.lag}; blocked by {self.blocked}")
            raise
        return self


@pytest.fixture(autouse=True)
def _frequent_refresh(monkeypatch):
    monkeypatch.setattr("scorewatch.sources.kafka.directory._REFRESH_SECONDS", 0.2)
    monkeypatch.setattr(
        "scorewatch.sources.kafka.internals._FEW_BYTES", 100
    )  # so that these small fetches go both ways


@pytest.fixture
def read(request, kafka, tmp_path):
    with ExitStack() as opened:

        def open_topic(topic, cursors=None, start=None, **settings):
            given = {"bootstrap_servers": kafka.address} | settings
            config = KafkaConfig.model_validate(given, context={"folder": tmp_path})
            directory = opened.enter_context(closing(Directory(config)))
            source = TopicSource(directory, StreamConfig(topic=topic), cursors or {}, start)
            return Reading(opened.enter_context(closing(source)))

        yield open_topic


@pytest.fixture
def topic():
    return f"source-{uuid.uuid4().hex}"


def records(start, end):
    return [b"record %d" % number for number in range(start, end)]


@pytest.mark.parametrize("partitions", [1, 7])
def test_every_record_of_every_partition_comes_once(kafka, read, topic, partitions):
    kafka.produce(kafka.create_topic(topic, partitions), records(0, 3000), keys=range(3000))
    reading = read(topic).until(3000)
    assert sorted(reading.all) == sorted(records(0, 3000))
    assert len(reading.lag) == partitions
    assert not reading.losses


def test_every_codec_is_read(kafka, read, topic):
    kafka.create_topic(topic)
    for index, codec in enumerate(["gzip", "snappy", "lz4", "zstd", None]):
        kafka.produce(topic, records(200 * index, 200 * index + 200), compression_type=codec)
    assert read(topic).until(1000).all == records(0, 1000)


def test_keys_headers_times_and_tombstones_come_with_the_values(kafka, read, topic):
    before = wall_clock() // 1000
    kafka.produce(kafka.create_topic(topic), [b"a", None], [None, b"k"], headers=[[("ce_id", b"7")], []])
    reading = read(topic).until(2)
    envelopes = [(each.key, list(each.headers)) for chunk in reading.chunks for each in chunk.envelopes()]
    assert (reading.all, envelopes) == ([b"a", None], [(None, [("ce_id", b"7")]), (b"k", [])])
    assert all(before <= time <= wall_clock() // 1000 for chunk in reading.chunks for time in chunk.timestamps())
    assert reading.chunks[0].place(0) == f"{topic}[0] offset 0"


def test_only_committed_records_come_and_markers_leave_no_lag(kafka, read, topic):
    kafka.produce(kafka.create_topic(topic), records(0, 5), transactional_id=topic)
    kafka.produce(topic, records(100, 105), transactional_id=topic, abort=True)
    kafka.produce(topic, records(5, 10), transactional_id=topic)
    kafka.produce(topic, records(105, 110), transactional_id=topic, abort=True)
    reading = read(topic).until(10)
    wait_until(lambda: reading.poll().cursors[f"{topic}[0]"]["offset"] == 24, what="the last marker")
    assert reading.all == records(0, 10)
    assert reading.lag == {f"{topic}[0]": 0}


def test_a_cursor_resumes_before_its_record(kafka, read, topic):
    kafka.produce(kafka.create_topic(topic), records(0, 10))
    chunk = read(topic).until(10).chunks[-1]
    resumed = read(topic, {chunk.partition: chunk.cursor(len(chunk.data) - 1)})
    assert resumed.until(1).all == records(9, 10)
    assert not resumed.losses


def test_start_skips_older_records_in_every_partition(kafka, read, topic):
    kafka.create_topic(topic, 2)
    for partition in (0, 1):
        kafka.produce(topic, records(0, 5), partition=partition)
    start = wall_clock() + SECOND // 100
    wait_until(lambda: wall_clock() > start)
    kafka.produce(topic, records(5, 8), partition=0)
    assert read(topic, start=start).until(3).all == records(5, 8)


def test_a_paused_partition_waits_and_then_misses_nothing(kafka, read, topic):
    kafka.create_topic(topic, 2)
    kafka.produce(topic, records(0, 50), partition=0)
    reading, first = read(topic).until(50), f"{topic}[0]"
    reading.poll([first])
    kafka.produce(topic, records(50, 100), partition=0)
    kafka.produce(topic, records(100, 120), partition=1)
    reading.until(70, [first])
    wait_until(lambda: reading.poll([first]).lag[first] == 50, what="the lag of the paused partition")
    assert reading.values[first] == records(0, 50)
    assert reading.until(120).values[first] == records(0, 100)


def test_a_topic_is_read_once_it_exists_and_as_it_gains_partitions(kafka, read, topic):
    reading = read(topic)
    wait_until(lambda: reading.poll().problems == [f"Topic {topic} does not exist."])
    kafka.produce(kafka.create_topic(topic), records(0, 5))
    reading.until(5)
    kafka.add_partitions(topic, 3)
    kafka.produce(topic, records(5, 10), partition=2)
    assert reading.until(10).all == records(0, 10)
    assert not reading.losses


def test_a_position_lost_to_retention_is_counted_and_reading_goes_on(kafka, read, topic):
    kafka.produce(kafka.create_topic(topic), records(0, 10))
    cursors = read(topic).until(10).cursors
    kafka.produce(topic, records(10, 30))
    kafka.delete_records(topic, 25)
    resumed, new = read(topic, cursors).until(5), read(topic).until(5)
    assert (resumed.all, resumed.losses) == (records(25, 30), [Loss(f"{topic}[0]", 15)])
    assert (new.all, new.losses) == (records(25, 30), [Loss(f"{topic}[0]", 0)])


def test_retention_that_overtakes_a_running_reader_is_counted(kafka, read, topic, monkeypatch):
    kafka.produce(kafka.create_topic(topic, 2), records(0, 10), partition=0)
    reading, first = read(topic).until(10), f"{topic}[0]"
    reading.poll([first])
    kafka.produce(topic, records(10, 20), partition=0)  # a fetch that was under way may still get these
    kafka.produce(topic, records(20, 30), partition=0)
    kafka.delete_records(topic, 25)
    wait_until(lambda: records(29, 30) == reading.poll().all[-1:], what="the last record")
    ((partition, lost),) = reading.losses
    assert (partition, reading.all) == (first, records(0, 25 - lost) + records(25, 30))


def test_a_recreated_topic_is_read_from_its_start_while_running(kafka, read, topic):
    kafka.produce(kafka.create_topic(topic), records(0, 10))
    reading = read(topic).until(10)
    kafka.delete_topic(topic)
    kafka.produce(kafka.create_topic(topic), records(10, 40))
    wait_until(lambda: reading.poll().losses, what="the loss")
    assert set(reading.until(40).all) == set(records(0, 40))
    assert reading.losses == [Loss(f"{topic}[0]", None)]


def test_tls_with_a_client_certificate(kafka, read, topic):
    kafka.produce(kafka.create_topic(topic), records(0, 5))
    tls = {"ca_file": str(kafka.ca_file), "cert_file": str(kafka.certificate_file), "key_file": str(kafka.key_file)}
    assert read(topic, bootstrap_servers=kafka.tls_address, tls=tls).until(5).all == records(0, 5)


def secured(kafka, mechanism, password):
    sasl = {"mechanism": mechanism, "username": kafka.username, "password": password}
    return {"bootstrap_servers": kafka.sasl_address, "tls": {"ca_file": str(kafka.ca_file)}, "sasl": sasl}


def test_sasl_takes_its_secret_from_the_environment_or_a_file(kafka, read, topic, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    kafka.produce(kafka.create_topic(topic), records(0, 5))
    monkeypatch.setenv("BROKER_PASSWORD", kafka.password)
    (tmp_path / "password").write_text(kafka.password + "\n")
    for mechanism, secret in ("PLAIN", {"env": "BROKER_PASSWORD"}), ("SCRAM-SHA-256", {"file": "password"}):
        assert read(topic, **secured(kafka, mechanism, secret)).until(5).all == records(0, 5)
    assert kafka.password not in caplog.text


def test_wrong_credentials_are_named_as_such_without_the_secret(kafka, read, topic, monkeypatch):
    monkeypatch.setenv("BROKER_PASSWORD", "not-the-password")
    monkeypatch.setattr(connection, "TIMEOUT_MS", 1500)
    for reading in [read(topic, **secured(kafka, m, {"env": "BROKER_PASSWORD"})) for m in ("PLAIN", "SCRAM-SHA-256")]:
        wait_until(lambda: "refused the credentials of user scorewatch" in reading.poll().blocked)  # noqa: B023
        assert "not-the-password" not in reading.blocked


def test_a_failed_connection_leaves_no_thread_behind(monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_MS", 200)
    before = set(threading.enumerate())
    with pytest.raises(Unavailable, match="Cannot reach Kafka"):
        connection.connect(KafkaAdminClient, KafkaConfig(bootstrap_servers=[f"127.0.0.1:{free_port()}"]))
    wait_until(lambda: set(threading.enumerate()) <= before, what="the client's thread to end")


def test_an_untrusted_broker_is_refused(kafka, read, topic, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_MS", 1500)
    reading = read(topic, bootstrap_servers=kafka.tls_address, tls=True)
    wait_until(lambda: "certificate verify failed" in reading.poll().blocked, what="the cause to be named")
    assert not reading.all


def test_a_log_that_lost_its_tail_is_read_on_from_where_it_parts(kafka, read, topic):
    rewritten, idle = kafka.create_topic(topic), kafka.create_topic(f"{topic}-idle")
    sizes = {}
    for each in rewritten, idle:
        kafka.produce(each, records(0, 100))
        sizes[each] = kafka.log_bytes(each)
        kafka.produce(each, records(100, 600))
    running, waiting = read(rewritten).until(600), read(idle).until(600)
    for _ in range(3):  # fetches that bring nothing must not make it forget the epoch
        time.sleep(0.3)
        running.poll()
    saved = dict(running.cursors)

    kafka.restart_with_logs_cut(sizes)
    kafka.produce(rewritten, records(1000, 1700))

    assert running.until(1300).all == records(0, 600) + records(1000, 1700)
    restarted = read(rewritten, saved).until(700)
    assert restarted.all == records(1000, 1700)
    assert running.losses == restarted.losses == [Loss(f"{rewritten}[0]", 500)]
    wait_until(lambda: waiting.poll().losses, what="the loss")
    kafka.produce(idle, records(1000, 1010))
    assert waiting.until(610).all == records(0, 600) + records(1000, 1010)
    assert waiting.losses == [Loss(f"{idle}[0]", 500)]


@pytest.mark.parametrize("identity", [None, "None", str(uuid.UUID(int=0))])
def test_a_cursor_of_the_first_release_or_from_before_topic_ids_goes_on(kafka, read, topic, identity):
    kafka.produce(kafka.create_topic(topic), records(0, 10))
    name = f"{topic}[0]"
    old = {"topic": identity or read(topic).until(10).cursors[name]["topic"], "offset": 4}
    resumed = read(topic, {name: old}).until(6)
    assert (resumed.all, resumed.losses) == (records(4, 10), [])


def unsigned_token(seconds):
    claims = {"alg": "none"}, {"sub": "scorewatch", "iat": int(time.time()) - 600, "exp": int(time.time()) + seconds}
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in claims) + "."


def by_oauth(kafka, **sasl):
    sasl["mechanism"] = "OAUTHBEARER"
    return {"bootstrap_servers": kafka.sasl_address, "tls": {"ca_file": str(kafka.ca_file)}, "sasl": sasl}


def test_oauth_names_an_expired_token_and_takes_up_its_successor(kafka, read, topic, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_MS", 1000)
    kafka.produce(kafka.create_topic(topic), records(0, 5))
    expired = unsigned_token(-300)
    (tmp_path / "token").write_text(expired)
    reading = read(topic, **by_oauth(kafka, token={"file": "token"}))
    wait_until(lambda: "refused the credentials of this agent (OAUTHBEARER)" in reading.poll().blocked)
    assert expired not in reading.blocked
    (tmp_path / "token").write_text(unsigned_token(300) + "\n")
    assert reading.until(5).all == records(0, 5)


def test_oauth_gets_its_token_from_an_identity_provider(kafka, read, topic, monkeypatch):
    kafka.produce(kafka.create_topic(topic), records(0, 5))
    monkeypatch.setenv("CLIENT_SECRET", "hunter2")
    with Webhook() as provider:
        provider.status = 401
        endpoint = {"url": f"{provider.url}/token", "username": "agent", "password": {"env": "CLIENT_SECRET"}}
        reading = read(topic, **by_oauth(kafka, token_endpoint=endpoint, scope="read", extensions={"pool": "a"}))
        wait_until(lambda: "gives no token for Kafka (HTTP 401)" in reading.poll().blocked)
        provider.answer = {"access_token": unsigned_token(300), "expires_in": 300}
        provider.status = 200
        assert reading.until(5).all == records(0, 5)
    path, authorization, body = provider.requests[-1]
    assert (path, body) == ("/token", b"grant_type=client_credentials&scope=read")
    assert authorization == "Basic " + base64.b64encode(b"agent:hunter2").decode()


@pytest.mark.parametrize(("mechanism", "extra"), [("AWS_MSK_IAM", "msk"), ("GSSAPI", "kerberos")])
def test_a_mechanism_whose_library_is_missing_names_the_extra(monkeypatch, mechanism, extra):
    config = KafkaConfig(bootstrap_servers="localhost:9098", tls=True, sasl={"mechanism": mechanism})
    monkeypatch.setattr(connection, "find_spec", lambda module: None)
    with pytest.raises(UserError, match=f"the `{extra}` extra"):
        connection.settings(config)


def test_a_session_timeout_that_the_broker_refuses_is_named(kafka, topic, tmp_path):
    watched = {"topic": kafka.create_topic(topic)}
    document = {
        "kafka": {"bootstrap_servers": kafka.address},
        "cluster": {"group": topic, "storage": str(tmp_path), "session_timeout": "1s"},
        "monitors": {"model": {"task": "binary", "predictions": watched, "outcomes": watched}},
    }
    config = parse(document, tmp_path)
    # The test broker's minimum is the least that the config takes.
    too_short = config.cluster.model_copy(update={"session_timeout": SECOND // 2})
    group = Group(config.model_copy(update={"cluster": too_short}), "model")
    with closing(group), pytest.raises(Unavailable, match=r"refuses `cluster\.session_timeout`"):
        wait_until(lambda: group.must_join_anew(1))
