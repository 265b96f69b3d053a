"""The image's steps, and workers started from it as the manifest and the Compose file say."""

import os
import re
import stat

import msgspec
import pytest
import yaml

from tests.deploy import files
from tests.deploy.image import Container, build
from tests.deploy.tools import run, tool
from tests.servers import call, clicks, items_of, support
from tests.workers import until

pytestmark = pytest.mark.timeout(1200)

KEY = "a-key-for-this-test"
OLD_PROCESSOR = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return build(tmp_path_factory.mktemp("image"))


def compose_config():
    """The Compose file as Compose reads it. A warning would come first, and not be JSON."""
    command = [tool("docker-compose"), "config", "--format=json"]
    return msgspec.json.decode(run(*command, cwd=files.ROOT, env={"PATH": os.environ["PATH"]}))


def kernel_folders(container):
    return set(re.findall(r"\[cache\] data loaded from '/tmp/([^/]+)", container.log.read_text()))


def assert_started_warm(container):
    assert kernel_folders(container)
    compiled = re.findall(r"\[cache\] data saved to '.*/(.*)'", container.log.read_text())
    assert not compiled, "warm_up() in runtime/kernels.py must reach these kernels"


def test_hadolint_finds_nothing():
    assert run(tool("hadolint"), "--failure-threshold=style", files.ROOT / "Dockerfile") == ""


def test_compose_reads_its_file_with_no_warning():
    assert compose_config()["services"]["kafka"]["environment"]["KAFKA_PROCESS_ROLES"] == "broker,controller"


def test_any_user_can_read_the_image(image):
    assert [path for path in (image.root / "opt").rglob("*") if not path.lstat().st_mode & stat.S_IROTH] == []


def test_the_pod_of_the_manifest_starts_warm_learns_and_stops_cleanly(image, kafka, tmp_path):
    objects = list(yaml.safe_load_all(run(tool("kubectl"), "kustomize", files.K8S / "trial")))
    pod = files.find(objects, "StatefulSet")["spec"]["template"]["spec"]
    [spec], user = pod["containers"], pod["securityContext"]
    assert image.user == f"{user['runAsUser']}:{user['runAsGroup']}"
    sources = {one["metadata"]["name"]: one["data"] for one in objects if one["kind"] == "ConfigMap"}
    env = files.pod_environment(spec, sources | {"rulestream-api": {"RULESTREAM_API_KEY": KEY}}, "127.0.0.1")
    writable = [mount["mountPath"] for mount in spec["volumeMounts"] if not mount.get("readOnly")]
    with Container(image, kafka, tmp_path / "pod", spec["args"], env, writable) as worker:
        worker.wait_ready()
        for probe in (spec[f"{kind}Probe"]["httpGet"] for kind in ("startup", "readiness", "liveness")):
            assert (probe["port"], worker.get(probe["path"])) == ("metrics", "ok\n")
        look = "id -u; find / -maxdepth 1 -type d -writable ! -path /proc 2>/dev/null | sort"
        assert run(*worker.enter, "sh", "-c", look).split() == ["10001", "/data", "/tmp"]

        events = [{"type": "item", "item": item} for item in ("private-tea", "private-jam")]
        events += clicks("private-ann", "private-tea", "private-jam")
        assert call(worker, "/v1/events", events)[0] == 401
        assert call(worker, "/v1/events", events, KEY)[0] == 202
        until(lambda: support(worker, "private-tea", "private-jam", KEY) == 1)
        assert worker.stop() == 0
        worker.start().wait_ready()
        request = {"user": "private-bob", "items": ["private-tea"]}
        assert items_of(call(worker, "/v1/recommend", request, KEY)[1]) == ["private-jam"]
    assert_started_warm(worker)
    assert list(worker.folders["/data"].rglob("CURRENT")), "RocksDB is not on the volume"
    lines = [line for line in worker.log.read_text().splitlines() if not line.startswith("[cache]")]
    assert lines and all(msgspec.json.decode(line)["level"] and "private-" not in line for line in lines)


def test_the_services_of_compose_start_warm_on_new_and_old_processors(image, kafka, tmp_path):
    services = compose_config()["services"]

    def container(name, **more):
        service = services[name]
        arguments = [word.replace("kafka:19092", kafka.broker) for word in service["command"]]
        writable = service["tmpfs"] + [volume["target"] for volume in service.get("volumes", ())]
        env = service.get("environment", {}) | more
        return Container(image, kafka, tmp_path / name, arguments, env, writable)

    with (
        container("worker-1") as new,
        container("worker-2", **OLD_PROCESSOR) as old,
        container("traffic") as traffic,
    ):
        for worker in (new, old):
            worker.wait_ready()
            until(lambda worker=worker: worker.metrics().get("hit_rate/all", 0) > 0.3, every=1)
            _, *check = services["worker-1"]["healthcheck"]["test"]
            run(*worker.enter, *(word.replace("9464", str(worker.metrics_port)) for word in check))
            assert len(items_of(call(worker, "/v1/recommend", {"user": "ann"}, "demo")[1])) == 10
        until(lambda: new.metrics()["events_total/click"] > 3000, every=1)
        assert [one.stop() for one in (traffic, new, old)] == [0, 0, 0]
    assert_started_warm(new)
    assert_started_warm(old)
    assert kernel_folders(old) == {"kernels-generic"}
