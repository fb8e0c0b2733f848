"""The test servers work, so that a failure elsewhere points at the agent."""

from kafka import KafkaConsumer, TopicPartition

from tests.servers import Prometheus, wait_until


def test_committed_record_is_read_back_over_sasl(kafka):
    topic = kafka.create_topic("servers-smoke")
    kafka.produce(topic, ["aborted"], transactional_id=topic, abort=True)
    kafka.produce(topic, ["committed"], transactional_id=topic)

    with KafkaConsumer(
        bootstrap_servers=kafka.sasl_address,
        security_protocol="SASL_SSL",
        ssl_cafile=str(kafka.ca_file),
        sasl_mechanism="SCRAM-SHA-256",
        sasl_plain_username=kafka.username,
        sasl_plain_password=kafka.password,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        consumer_timeout_ms=30_000,
    ) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        assert next(consumer).value == b"committed"


def test_prometheus_rule_reaches_the_webhook(require, alertmanager, webhook, tmp_path):
    require("prometheus")
    rules = tmp_path / "rules.yml"
    rules.write_text("groups: [{name: smoke, rules: [{alert: TargetUp, expr: up == 1}]}]")

    with Prometheus([alertmanager.address], [rules], alertmanager) as prometheus:
        [alert] = wait_until(lambda: webhook.alerts("firing"))
        assert alert["labels"]["alertname"] == "TargetUp"
        assert prometheus.query("sum(up)") == [({}, 1.0)]
        assert [held["labels"] for held in alertmanager.alerts()] == [alert["labels"]]
