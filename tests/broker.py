"""A throwaway real Kafka broker. `python -m tests.broker PORT` runs one until it is stopped."""

import fcntl
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

VERSION = "4.1.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rulestream"
# Quick to start and small. The benchmarks ask for a broker that is fast once it is warm.
JAVA = ["java", *os.environ.get("KAFKA_JVM", "-Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1").split()]
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>rulestream</groupId><artifactId>tests</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
KRAFT = {"process.roles": "broker,controller", "node.id": 1, "controller.listener.names": "CONTROLLER"}
# For a broker in Docker too. By default, Kafka's own topics want three replicas.
SINGLE_NODE = {
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.index.size.max.bytes": 1 << 20,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 32 << 20,
}
# Test processes that run side by side each draw from their own share of the ports.
_PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(20_000 + _PROCESS, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
_PORTS = cycle(random.sample(_SHARE, len(_SHARE)))


class NoBrokerError(Exception):
    pass


def free_port():
    """Below the range that outgoing connections take theirs from, so that it is still free later."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def maven_jars(name, *artifacts):
    """Fetch each GROUP:ARTIFACT:VERSION with all it needs, once for all checkouts, and return the folder."""
    jars = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as project:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            wanted = (*artifacts, "org.slf4j:slf4j-simple:1.7.36")
            dependencies = "".join(DEPENDENCY.format(*artifact.split(":")) for artifact in wanted)
            Path(project, "pom.xml").write_text(POM.format(dependencies))
            subprocess.run(["mvn", "-q", "-B", "dependency:copy-dependencies"], cwd=project, check=True)
            Path(project, "target", "dependency").rename(jars)
    return jars


def _jars():
    name = f"kafka-{VERSION}"
    if not shutil.which("java") or not ((CACHE / name).exists() or shutil.which("mvn")):
        raise NoBrokerError("no Kafka: install Java 17+ and Maven, or start Docker, or set KAFKA_BOOTSTRAP")
    return maven_jars(name, f"org.apache.kafka:kafka_2.13:{VERSION}")


class LocalBroker:
    """Apache Kafka on this machine's JVM, on loopback. `listeners` adds ports by security protocol."""

    def __init__(self, port=None, listeners=None, config=None):
        self._java = [*JAVA, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{_jars()}/*"]
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._folder = Path(tempfile.mkdtemp(prefix="rulestream-kafka-"))
        self._properties = self._folder / "server.properties"
        ports = {"PLAINTEXT": self.port, **(listeners or {}), "CONTROLLER": free_port()}
        properties = {
            **KRAFT,
            **SINGLE_NODE,
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in ports
            ),
            "controller.quorum.voters": f"1@127.0.0.1:{ports['CONTROLLER']}",
            "log.dirs": self._folder / "data",
            **(config or {}),
        }
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def __enter__(self):
        formatting = ["kafka.tools.StorageTool", "format", "-t", "rulestream-throwaway-A", "-c"]
        subprocess.run([*self._java, *formatting, self._properties], check=True, stdout=subprocess.DEVNULL)
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self._folder)

    def start(self):
        log = self._folder / "broker.log"
        with open(log, "w") as output:
            command = [*self._java, "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"]
            self.process = subprocess.Popen(
                [*command, "kafka.Kafka", self._properties], stdout=output, stderr=output
            )
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def stop(self):
        self.process.terminate()
        self.process.wait()


def _docker_answers():
    return shutil.which("docker") and not subprocess.run(["docker", "info"], capture_output=True).returncode


def container_environment():
    """The image turns each KAFKA_ variable into the broker setting of that name."""
    return {f"KAFKA_{key.upper().replace('.', '_')}": str(value) for key, value in SINGLE_NODE.items()}


@contextmanager
def throwaway_broker(port=None):
    """Yield the address of a new broker: in Docker if that answers, else on the local JVM."""
    if _docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer().with_kraft().with_envs(**container_environment())
        with container.with_bind_ports(container.port, ("127.0.0.1", port or free_port())):
            yield container.get_bootstrap_server()
    else:
        with LocalBroker(port) as broker:
            yield broker.address


@contextmanager
def any_broker():
    """Yield the address in KAFKA_BOOTSTRAP, else that of a new broker."""
    if address := os.environ.get("KAFKA_BOOTSTRAP"):
        yield address
    else:
        with throwaway_broker() as address:
            yield address


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), throwaway_broker(int(sys.argv[1])) as address:
            print(f"Kafka is listening on {address}. Ctrl-C stops it and deletes its data.", flush=True)
            signal.pause()
    except (NoBrokerError, RuntimeError) as error:
        sys.exit(str(error))
