"""The files of deploy/ pass the validators of the systems that they are for, and agree with the agent."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from scorewatch.config.loading import load
from scorewatch.demo.simulation import monitors
from scorewatch.outputs.alertmanager import LEASE, RESEND_SECONDS
from scorewatch.outputs.prometheus import OWN
from scorewatch.time import MINUTE, SECOND, parse_duration
from tests.driving import ROOT

DEPLOY = ROOT / "deploy"
CONTAINER_STATE = Path("/var/lib/scorewatch")


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_prometheus_config_is_valid_and_its_rules_pass_their_cases(require):
    assert "8 rules found" in output(require("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    assert "SUCCESS" in output(require("promtool"), "test", "rules", Path(__file__).with_name("rule_cases.yml"))


def test_prometheus_rules_name_series_that_the_agent_has():
    named = set(re.findall(r"scorewatch_(\w+)", (DEPLOY / "prometheus/rules.yml").read_text()))

    assert named and named <= OWN.keys()


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("severity=critical onset=sudden", "pager"),
        ("severity=critical", "pager"),
        ("severity=critical onset=gradual", "pager-by-day"),
        ("severity=warning onset=gradual", "team"),
        ("severity=info onset=sudden", "nobody"),
    ],
)
def test_example_route_wakes_people_only_for_sudden_trouble(require, labels, receiver):
    config = DEPLOY / "alertmanager/alertmanager.yml"

    assert "SUCCESS" in output(require("amtool"), "check-config", config)
    routed = output(require("amtool"), "config", "routes", "test", f"--config.file={config}", *labels.split())
    assert routed.splitlines()[0] == receiver


def test_compose_file_is_valid_with_ports_on_loopback_and_mounts_that_exist(require):
    command = require("docker-compose"), "--file", DEPLOY / "compose/compose.yaml", "config", "--format", "json"
    services = json.loads(output(*command))["services"]
    mounts = [volume for service in services.values() for volume in service.get("volumes", ())]
    build = services["agent"]["build"]

    assert services.keys() == {"kafka", "producer", "agent", "prometheus", "alertmanager", "grafana"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")
    assert Path(build["context"], build["dockerfile"]).is_file()


def test_compose_agent_watches_the_demo():
    config = DEPLOY / "compose/scorewatch.yaml"

    assert load(config, live=True).state_dir == CONTAINER_STATE
    assert yaml.safe_load(config.read_text())["monitors"] == monitors()


@pytest.mark.parametrize(("variant", "replicas"), [("base", 1), ("cluster", 3)])
def test_kubernetes_objects_fit_their_schemas_and_the_agent(require, tmp_path, variant, replicas):
    built = output(require("kubectl"), "kustomize", DEPLOY / "kubernetes" / variant)
    objects = {each["kind"]: each for each in yaml.safe_load_all(built)}
    for each in objects.values():
        kubernetes_validate.validate(each, kubernetes_validate.latest_version(), strict=True)

    (tmp_path / "scorewatch.yaml").write_text(objects["ConfigMap"]["data"]["scorewatch.yaml"])
    config, spec = load(tmp_path / "scorewatch.yaml", live=True), objects["StatefulSet"]["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    mounts = {Path(mount["mountPath"]): mount["name"] for mount in container["volumeMounts"]}
    volumes = [volume["name"] for volume in spec["template"]["spec"]["volumes"]]
    claims = [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", ())]

    assert spec["replicas"] == replicas
    assert config.listen == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    assert sorted(mounts.values()) == sorted(volumes + claims)
    assert claims == [mounts[config.state_dir]]
    assert bool(config.cluster) == ("envFrom" in container) == (variant == "cluster")


def test_the_cluster_overlay_changes_only_what_kubernetes_lets_change(require):
    may_change = {"replicas", "ordinals", "template", "updateStrategy", "minReadySeconds"}

    def fixed_part(variant):
        built = yaml.safe_load_all(output(require("kubectl"), "kustomize", DEPLOY / "kubernetes" / variant))
        (spec,) = (each["spec"] for each in built if each["kind"] == "StatefulSet")
        return {key: value for key, value in spec.items() if key not in may_change}

    assert fixed_part("cluster") == fixed_part("base")


def test_no_example_route_is_ever_muted_since_that_drops_resolves():
    route = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())["route"]

    assert not [key for each in (route, *route["routes"]) for key in each if key.endswith("time_intervals")]


def test_a_dead_agent_pages_before_its_alerts_lapse():
    rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"][0]["rules"]
    (down,) = (rule for rule in rules if rule["alert"] == "ScorewatchDown")
    # By default Prometheus scrapes and evaluates each minute, and Alertmanager waits half of one.
    paged_after = parse_duration(down["for"]) + 3 * MINUTE + 30 * SECOND

    assert paged_after < LEASE - RESEND_SECONDS * SECOND


def test_systemd_restarts_the_agent_even_after_a_signal_that_it_counts_as_clean():
    assert "\nRestart=always\n" in (DEPLOY / "systemd/scorewatch.service").read_text()


def test_the_image_installs_only_extras_that_exist():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

    assert set(re.search(r'"\.\[(.*)\]"', (DEPLOY / "Dockerfile").read_text())[1].split(",")) <= declared.keys()


def test_systemd_unit_is_valid(require, tmp_path):
    unit = tmp_path / "scorewatch.service"  # the validator wants the program to exist
    unit.write_text((DEPLOY / "systemd" / unit.name).read_text().replace("/opt/scorewatch", sys.prefix))

    assert unit.name not in output(require("systemd-analyze"), "verify", unit)  # it only warns of an unknown key
