"""The deployment files, read."""

import re
from pathlib import Path

import msgspec
import yaml

ROOT = Path(__file__).parents[2]
K8S = ROOT / "k8s"
ALERTS_FILE = K8S / "components/monitoring/alerts.yaml"
ALERT_TESTS = Path(__file__).with_name("alerts.test.yaml")
SELECTOR = re.compile(r"\b(rulestream_\w+|process_\w+|up)\b(\{[^}]*\})?")


def read(path):
    return yaml.safe_load((ROOT / path).read_text())


def manifests(folder):
    paths = [path for path in sorted((K8S / folder).glob("*.yaml")) if path.name != "kustomization.yaml"]
    return [one for path in paths for one in yaml.safe_load_all(path.read_text())]


def find(objects, kind, name="rulestream"):
    [found] = [one for one in objects if one["kind"] == kind and one["metadata"]["name"] == name]
    return found


def env_file(path):
    return dict(re.findall(r"^(\w+)=(.*)", (ROOT / path).read_text(), re.MULTILINE))


def instructions():
    """The Dockerfile, as pairs of an instruction and the rest of its line."""
    return re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)


def pod_environment(container, sources, pod_ip):
    """What the kubelet would set, given the data of each ConfigMap and Secret by name."""
    env = {}
    for source in container["envFrom"]:
        [reference] = source.values()
        env |= sources.get(reference["name"], {}) if reference.get("optional") else sources[reference["name"]]
    for entry in container["env"]:
        if "value" in entry:
            env[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], entry["value"])
        else:
            env[entry["name"]] = {"status.podIP": pod_ip}[entry["valueFrom"]["fieldRef"]["fieldPath"]]
    return env


def alerts():
    return [rule for group in read(ALERTS_FILE)["spec"]["groups"] for rule in group["rules"]]


def dashboard_targets():
    dashboard = msgspec.json.decode(ALERTS_FILE.with_name("dashboard.json").read_bytes())
    return [target for panel in dashboard["panels"] for target in panel["targets"]]


def selectors():
    """The metric name and the label matchers of every series that an alert or the dashboard asks for."""
    return sorted(
        {found for one in alerts() + dashboard_targets() for found in SELECTOR.findall(one["expr"])}
    )
