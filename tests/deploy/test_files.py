"""What can be checked with no tools. `make deploy-check` runs the check_*.py files, which need some."""

import re
import shlex
from importlib.metadata import version

import kubernetes_validate
import pytest

from rulestream.runtime.kafka.assignment import SAVE_SECONDS
from rulestream.runtime.metrics import Metrics
from rulestream_service.cli import main
from tests.deploy import files, reference

OLDEST_KUBERNETES = "1.30"
BASE = files.manifests("base")
POD = files.find(BASE, "StatefulSet")["spec"]["template"]["spec"]
SERVICES = files.read("docker-compose.yml")["services"]


def parsed(monkeypatch, arguments, env):
    """The options that `rulestream` gets in the image, from these arguments and variables."""
    last_env = [rest for name, rest in files.instructions() if name == "ENV"][-1]
    env = dict(pair.split("=") for pair in shlex.split(last_env)) | env
    command = main.commands[arguments[0]]
    ours = {name: value for name, value in env.items() if name.startswith("RULESTREAM_")}
    assert set(ours) <= {option.envvar for option in command.params}
    for name, value in ours.items():
        monkeypatch.setenv(name, value)
    return command.make_context(arguments[0], arguments[1:]).params


@pytest.mark.parametrize(
    "manifest",
    BASE + files.manifests("components/kafka") + files.manifests("components/backup"),
    ids=lambda one: f"{one['kind']}/{one['metadata']['name']}",
)
def test_a_manifest_fits_the_schema_of_the_oldest_kubernetes_we_support(manifest):
    assert kubernetes_validate.validate(manifest, OLDEST_KUBERNETES, strict=True) == OLDEST_KUBERNETES


def test_the_pod_has_the_ports_and_the_volume_that_its_worker_uses(monkeypatch):
    [container] = POD["containers"]
    sources = {"rulestream": files.env_file("k8s/base/settings.env"), "rulestream-api": {}}
    options = parsed(monkeypatch, container["args"], files.pod_environment(container, sources, "10.0.0.7"))
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert ports == {"http": options["port"], "metrics": options["metrics_port"]}
    assert (options["host"], options["metrics_host"]) == ("0.0.0.0", None)
    assert options["advertised_url"] == f"http://10.0.0.7:{options['port']}"
    assert {"name": "data", "mountPath": options["data_dir"]} in container["volumeMounts"]
    assert options["replication_factor"] == 3


def test_kubernetes_does_not_turn_the_service_into_a_port_setting():
    assert POD["enableServiceLinks"] is False


def test_the_grace_periods_fit_a_checkpoint():
    pause = POD["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert POD["terminationGracePeriodSeconds"] - pause >= 2 * SAVE_SECONDS
    assert int(SERVICES["worker-1"]["stop_grace_period"].removesuffix("s")) >= 2 * SAVE_SECONDS


@pytest.mark.parametrize("overlay", ["k8s", "k8s/trial"])
def test_the_image_tag_is_this_release(overlay):
    assert files.read(f"{overlay}/kustomization.yaml")["images"][0]["newTag"] == version("rulestream")


@pytest.mark.parametrize("name", ["worker-1", "worker-2", "traffic"])
def test_compose_points_its_commands_at_its_own_kafka(monkeypatch, name):
    options = parsed(monkeypatch, SERVICES[name]["command"], SERVICES[name].get("environment", {}))
    advertised = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"PLAINTEXT://{options['broker']}" in advertised


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert {port.rsplit(":", 2)[0] for port in ports} == {"127.0.0.1"}


def test_the_files_that_compose_mounts_exist():
    sources = [volume.split(":")[0] for service in SERVICES.values() for volume in service.get("volumes", ())]
    assert {(files.ROOT / source).is_file() for source in sources if source.startswith(".")} == {True}


def test_queries_name_only_metrics_that_a_worker_has():
    known = {family.name for family in Metrics().collect()}
    named = {name for name, _ in files.selectors() if name.startswith("rulestream_")}
    assert named and {re.sub("_(total|bucket)$", "", name) for name in named} <= known


def test_each_alert_has_advice_and_a_case_that_fires_it():
    names = [rule["alert"] for rule in files.alerts()]
    assert (
        re.findall(r"^## (Rulestream\w+)", (files.ROOT / "docs/alerts.md").read_text(), re.MULTILINE) == names
    )
    cases = [case for test in files.read(files.ALERT_TESTS)["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == set(names)


def test_the_reference_says_what_the_code_does():
    assert reference.PAGE.read_text() == reference.page(), "run `make reference` to write it again"
