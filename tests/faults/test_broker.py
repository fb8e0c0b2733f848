import json
from contextlib import ExitStack

from kafka import KafkaProducer

from tests.driving import Agent, values
from tests.faults.live import Topics, events, saved
from tests.servers import wait_until


def problems(agent):
    return " ".join(agent.status()["problems"])


def test_a_broker_that_goes_away_or_is_absent_at_the_start_loses_nothing(kafka, tmp_path):
    topics = Topics(kafka, (3, 2))
    topics.send(0, 100)
    with ExitStack() as running:
        agents = [running.enter_context(Agent(tmp_path / "first", topics.config()))]
        for agent in agents:
            saved(agent, joined=100)
        kafka.stop()
        try:
            agents.append(running.enter_context(Agent(tmp_path / "latecomer", topics.config())))
            for agent in agents:
                wait_until(lambda: "Cannot reach Kafka" in problems(agent), 60)  # noqa: B023
                assert agent.get("/-/healthy").is_success
        finally:
            kafka.start()
        topics.send(100, 200)
        for agent in agents:
            events = saved(agent, joined=200)["events"]
            assert (events["predictions"], events["outcomes"], events["lost"]) == (200, 200, 0)
            wait_until(lambda: not problems(agent))  # noqa: B023


def test_new_partitions_aborted_transactions_retention_and_a_recreated_topic(kafka, tmp_path):
    topics = Topics(kafka)
    agent = Agent(tmp_path, topics.config(default_rules={}))
    topics.send(0, 100)
    with agent:
        saved(agent, joined=100)
        topics.send(100, 150, error=1000, transactional_id=topics.outcomes, abort=True)
        for topic in topics.predictions, topics.outcomes:
            kafka.add_partitions(topic, 2)
        topics.send(100, 200, partition=1)
        assert values(saved(agent, joined=200))["mae"] == 1
    topics.send(200, 300, partition=1)
    kafka.delete_records(topics.outcomes, 130, partition=1)
    with agent:
        document = saved(agent, joined=270)
        assert (document["events"]["lost"], document["events"]["unlabelled"]) == (30, 30)
        (alert,) = (alert for alert in document["alerts"] if alert["name"] == "RecordsLost")
        assert "30 outcomes" in alert["summary"]
        kafka.delete_topic(topics.predictions)
        kafka.create_topic(topics.predictions)
        topics.send(300, 320, partition=0)
        events = saved(agent, joined=290)["events"]
        assert (events["predictions"], events["outcomes"], events["lost"]) == (320, 290, 30)


def test_no_log_page_or_stored_file_shows_a_secret(kafka, tmp_path):
    topics, secret = Topics(kafka), tmp_path / "password"
    topics.send(0, 50)
    sasl = {"mechanism": "SCRAM-SHA-256", "username": kafka.username, "password": {"file": str(secret)}}
    config = topics.config()
    config["kafka"] = {"bootstrap_servers": kafka.sasl_address, "tls": {"ca_file": str(kafka.ca_file)}, "sasl": sasl}
    secret.write_text("a-stale-secret")
    with Agent(tmp_path / "agent", config) as agent:
        wait_until(lambda: "refused the credentials of user scorewatch" in problems(agent), 60)
        pages = "/", "/monitors/model", "/metrics", "/api/v1/status", "/api/v1/summary"
        shown = [agent.get(page).content for page in pages]
        secret.write_text(kafka.password)  # a rotated secret is taken up without a restart
        saved(agent, joined=50)
        shown += [agent.get(page).content for page in pages]
    assert "refused the credentials" in agent.log
    shown += [path.read_bytes() for path in agent.folder.rglob("*") if path.is_file()]
    assert not [text for text in shown if b"a-stale-secret" in text or kafka.password.encode() in text]


def test_outcomes_behind_an_open_transaction_are_lag_and_hold_up_no_others(kafka, tmp_path):
    topics = Topics(kafka, (1, 2))
    predictions, outcomes = events(0, 300)
    kafka.produce(topics.predictions, predictions)
    kafka.produce(topics.outcomes, outcomes[:100], partition=0)
    with KafkaProducer(bootstrap_servers=kafka.address, transactional_id=topics.outcomes) as stuck:
        stuck.init_transactions()
        stuck.begin_transaction()
        stuck.send(topics.outcomes, json.dumps(outcomes[100]).encode(), partition=0).get(20)
        kafka.produce(topics.outcomes, outcomes[101:200], partition=0)
        kafka.produce(topics.outcomes, outcomes[200:], partition=1)
        with Agent(tmp_path, topics.config()) as agent:
            saved(agent, predictions=300, joined=200)
            wait_until(lambda: f"{topics.outcomes}[0] wait behind an open transaction" in problems(agent))
            assert not agent.status()["caught_up"]
            assert agent.gauges("scorewatch_lag", stream="outcomes")[0][1] == 100
            stuck.commit_transaction()
            saved(agent, joined=300)
            wait_until(lambda: agent.status()["caught_up"] and not problems(agent))
