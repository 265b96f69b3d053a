"""How to reach the Kafka cluster, and how a worker runs on it."""

import re
import socket
import ssl
from dataclasses import dataclass
from typing import Any

from rulestream.runtime.settings import ServerSettings
from rulestream.settings import Checked, SettingError, setting

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


class ClusterError(Exception):
    """Kafka cannot be reached, or is set up in a way that cannot work."""


@dataclass(frozen=True)
class KafkaSettings(Checked):
    broker: str = setting("127.0.0.1:9092", "HOST:PORT of a Kafka broker, or several split by commas.")
    topic_prefix: str = setting("rulestream", "What the names of the topics and the group start with.")
    partitions: int = setting(
        4, "Partitions of each topic: the most workers you can run. It cannot change.", least=1, most=1024
    )
    replication_factor: int | None = setting(
        None, "Copies of each new topic. Default: 3, or every broker of a smaller cluster.", least=1
    )
    retention_days: float = setting(7.0, "Days that new topics keep events and answers.", least=0.01)
    tls: bool = setting(False, "Connect with TLS. Giving a TLS file turns it on too.")
    tls_ca_file: str | None = setting(None, "PEM certificates to trust, in place of the system's.")
    tls_cert_file: str | None = setting(None, "PEM client certificate.")
    tls_key_file: str | None = setting(None, "PEM key of the client certificate.")
    sasl_mechanism: str | None = setting(None, "Log in to Kafka with SASL.", choices=MECHANISMS)
    sasl_username: str | None = setting(None, "The SASL user.")
    sasl_password: str | None = setting(None, "The SASL password. Prefer the variable.", secret=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for address in self.brokers:
            if not re.fullmatch(r"[^\s/]+:\d{1,5}", address):
                raise SettingError(f"--broker takes HOST:PORT, not {address!r}")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.topic_prefix):
            raise SettingError("--topic-prefix takes letters, digits, '.', '_' and '-'")
        login = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if any(login) and not all(login):
            raise SettingError("--sasl-mechanism, --sasl-username and --sasl-password go together")
        if self.tls_key_file and not self.tls_cert_file:
            raise SettingError("--tls-key-file needs --tls-cert-file")

    @property
    def brokers(self) -> list[str]:
        return [address.strip() for address in self.broker.split(",")]

    def topic(self, name: str) -> str:
        """Return a topic's full name: `topic("events")` is "rulestream.events"."""
        return f"{self.topic_prefix}.{name}"

    def connection(self) -> dict[str, Any]:
        """Return the arguments that connect any aiokafka producer, consumer or admin client."""
        context = self._tls_context()
        protocol = ("SASL_" if self.sasl_mechanism else "") + ("SSL" if context else "PLAINTEXT")
        return {
            "bootstrap_servers": self.brokers,
            "security_protocol": protocol,
            "ssl_context": context,
            "sasl_mechanism": self.sasl_mechanism or "PLAIN",
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password,
        }

    def _tls_context(self) -> ssl.SSLContext | None:
        if not (self.tls or self.tls_ca_file or self.tls_cert_file):
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca_file)
            if self.tls_cert_file:
                context.load_cert_chain(self.tls_cert_file, self.tls_key_file)
        except OSError as error:
            files = ", ".join(filter(None, (self.tls_ca_file, self.tls_cert_file, self.tls_key_file)))
            raise SettingError(f"cannot load the TLS files ({files}): {error}") from None
        return context


@dataclass(frozen=True)
class WorkerSettings(ServerSettings):
    advertised_url: str | None = setting(None, "Where other workers reach this API. Default: host and port.")
    standbys: int = setting(1, "Other workers that keep a warm copy of each partition.", least=0)
    session_timeout: float = setting(
        8.0, "Silent seconds after which a worker's partitions move.", least=1, most=120
    )
    checkpoint_seconds: float = setting(
        10.0, "Seconds between checkpoints: about what is answered again after a crash.", least=0.1, most=3600
    )
    rocksdb_mb: int = setting(128, "Memory for RocksDB, over all partitions together.", least=16)

    @property
    def url(self) -> str:
        if self.advertised_url:
            return self.advertised_url
        host = socket.gethostbyname(socket.gethostname()) if self.host in ("0.0.0.0", "::") else self.host
        return self.url_at(host)
