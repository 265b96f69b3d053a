"""The manifests, against a real kube-apiserver with no nodes."""

import subprocess

import pytest
import trustme
import yaml

from tests.broker import free_port
from tests.deploy import files
from tests.deploy.tools import run, running, tool
from tests.workers import until

RESTRICTED = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """The command that reaches a throwaway API server, and no other cluster."""
    folder, port, authority = tmp_path_factory.mktemp("apiserver"), free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.private_key_pem.write_to_path(key := folder / "key.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(cert := folder / "tls.pem")
    (folder / "tokens").write_text(f"{folder.name}{port},tester,1,system:masters\n")
    (folder / "kubeconfig").touch()
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = f"""--data-dir={folder}/etcd --listen-client-urls={clients} --advertise-client-urls={clients}
        --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"""
    server = f"""--etcd-servers={clients} --bind-address=127.0.0.1 --secure-port={port}
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --tls-cert-file={cert} --tls-private-key-file={cert} --token-auth-file={folder}/tokens
        --service-account-key-file={key} --service-account-signing-key-file={key}
        --service-account-issuer=test --disable-admission-plugins=ServiceAccount"""
    client = f"""--kubeconfig={folder}/kubeconfig --server=https://127.0.0.1:{port} --cache-dir={folder}/cache
        --certificate-authority={folder}/ca.pem --token={folder.name}{port} --warnings-as-errors"""
    command = [tool("kubectl"), *client.split()]
    with (
        running(folder / "etcd.log", tool("etcd"), *etcd.split()),
        running(folder / "apiserver.log", tool("kube-apiserver"), *server.split()),
    ):
        ready = [*command, "get", "--raw=/readyz"]
        until(lambda: not subprocess.run(ready, capture_output=True).returncode, every=1)
        yield command


def restricted(kubectl, namespace):
    run(*kubectl, "create", "namespace", namespace)
    run(*kubectl, "label", "namespace", namespace, *RESTRICTED)
    return [*kubectl, "--namespace", namespace]


def pod_of(stateful_set):
    """The pod that its controller would make. The profile is enforced on pods, and only warns before."""
    spec = stateful_set["spec"]["template"]["spec"]
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    spec = spec | {"volumes": [*spec.get("volumes", ()), claim]}
    metadata = {"name": stateful_set["metadata"]["name"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize(("folder", "pods"), [("k8s", 1), ("k8s/trial", 2)])
def test_a_restricted_namespace_accepts_the_manifests_and_their_pods_with_no_warning(kubectl, folder, pods):
    there = restricted(kubectl, folder.replace("/", "-"))
    lines = run(*there, "apply", "--validate=strict", "-k", files.ROOT / folder).splitlines()
    assert {line.split()[-1] for line in lines} == {"created"}
    stateful_sets = yaml.safe_load(run(*there, "get", "statefulsets", "-o", "yaml"))["items"]
    made = run(*there, "create", "-f", "-", input=yaml.safe_dump_all(map(pod_of, stateful_sets)))
    assert [line.split()[-1] for line in made.splitlines()] == ["created"] * pods


def test_such_a_namespace_does_refuse_a_pod_that_may_run_as_root(kubectl):
    there, pod = restricted(kubectl, "control"), pod_of(files.find(files.manifests("base"), "StatefulSet"))
    del pod["spec"]["securityContext"]["runAsNonRoot"]
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        run(*there, "create", "-f", "-", input=yaml.safe_dump(pod))


def test_the_monitoring_component_builds_and_scrapes_a_port_that_a_service_has():
    objects = list(yaml.safe_load_all(run(tool("kubectl"), "kustomize", files.K8S / "components/monitoring")))
    monitor = files.find(objects, "ServiceMonitor")["spec"]
    service = files.find(files.manifests("base"), "Service", "rulestream-workers")
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "rulestream"
    assert "rulestream.json" in files.find(objects, "ConfigMap", "rulestream-dashboard")["data"]


def test_the_backup_component_builds_and_its_pods_are_not_behind_the_service():
    objects = list(yaml.safe_load_all(run(tool("kubectl"), "kustomize", files.K8S / "components/backup")))
    pod = files.find(objects, "CronJob", "rulestream-backup")["spec"]["jobTemplate"]["spec"]["template"]
    selector = files.find(files.manifests("base"), "Service")["spec"]["selector"]
    assert not selector.items() <= pod["metadata"]["labels"].items()
