"""How to reach the Kafka cluster, and how a worker runs on it."""

import re
import socket
import ssl
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rulestream.runtime.settings import ServerSettings
from rulestream.settings import Checked, SettingError, setting

if TYPE_CHECKING:
    from rulestream.runtime.kafka.logins import Tokens

OAUTH, MSK_IAM = "OAUTHBEARER", "AWS_MSK_IAM"
MAX_PARTITIONS = 1024
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", OAUTH, MSK_IAM)
COMPRESSIONS = ("snappy", "gzip", "lz4", "zstd", "none")  # aiokafka runs lz4 at 25 times the cost of snappy


class ClusterError(Exception):
    """Kafka cannot be reached, or is set up in a way that cannot work."""


@dataclass(frozen=True)
class KafkaSettings(Checked):
    broker: str = setting("127.0.0.1:9092", "HOST:PORT of a Kafka broker, or several split by commas.")
    topic_prefix: str = setting("rulestream", "What the names of the topics and the group start with.")
    partitions: int = setting(
        4,
        "Partitions of each topic: the most workers you can run. Only a restore changes it.",
        least=1,
        most=MAX_PARTITIONS,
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
    sasl_username: str | None = setting(None, "The SASL user, or the OAuth client's id.")
    sasl_password: str | None = setting(
        None, "The SASL password, or the OAuth client's secret. Prefer the variable.", secret=True
    )
    sasl_extension: dict[str, str] = setting({}, "NAME=VALUE: sent with an OAUTHBEARER login.")
    oauth_token_url: str | None = setting(None, "The OAuth server's token endpoint, for OAUTHBEARER.")
    oauth_scope: str | None = setting(None, "The scope to ask that endpoint for.")
    oauth_token_file: str | None = setting(None, "A file with a token, in place of --oauth-token-url.")
    aws_region: str | None = setting(None, "The region for AWS_MSK_IAM. Default: the one in --broker.")
    compression: str = setting("snappy", "How to compress what is written to Kafka.", choices=COMPRESSIONS)
    topic_config: dict[str, str] = setting(
        {}, "NAME=VALUE: a setting of new topics. NAME= leaves one out, and model:NAME is for one topic."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for address in self.brokers:
            if not re.fullmatch(r"[^\s/]+:\d{1,5}", address):
                raise SettingError(f"--broker takes HOST:PORT, not {address!r}")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.topic_prefix):
            raise SettingError("--topic-prefix takes letters, digits, '.', '_' and '-'")
        self._check_login()
        if self.tls_key_file and not self.tls_cert_file:
            raise SettingError("--tls-key-file needs --tls-cert-file")

    def _check_login(self) -> None:
        if (self.sasl_mechanism == OAUTH) != bool(self.oauth_token_url or self.oauth_token_file):
            raise SettingError(f"--sasl-mechanism {OAUTH} goes with --oauth-token-url or --oauth-token-file")
        if self.sasl_mechanism == MSK_IAM and not self.region:
            raise SettingError(f"--sasl-mechanism {MSK_IAM} needs --aws-region")
        login = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if any(login) and not (all(login) or self.sasl_mechanism == MSK_IAM or self.oauth_token_file):
            raise SettingError("--sasl-mechanism, --sasl-username and --sasl-password go together")

    @property
    def region(self) -> str | None:
        named = re.search(r"\.([a-z0-9-]+)\.amazonaws\.com", self.broker)
        return self.aws_region or (named[1] if named else None)

    @cached_property
    def tokens(self) -> "Tokens | None":
        """What gives each connection its token, if the login is by one."""
        if self.sasl_mechanism not in (OAUTH, MSK_IAM):
            return None
        from rulestream.runtime.kafka.logins import token_provider

        return token_provider(self)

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
            "sasl_mechanism": OAUTH if self.tokens else self.sasl_mechanism or "PLAIN",
            "sasl_oauth_token_provider": self.tokens,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password,
        }

    def _tls_context(self) -> ssl.SSLContext | None:
        if not (self.tls or self.tls_ca_file or self.tls_cert_file or self.sasl_mechanism == MSK_IAM):
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca_file)
            if self.tls_ca_file:
                # Python 3.13 began to ask for extensions that Strimzi's certificates lack. The chain and
                # the host's name are checked all the same.
                context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if self.tls_cert_file:
                context.load_cert_chain(self.tls_cert_file, self.tls_key_file)
        except OSError as error:
            files = ", ".join(filter(None, (self.tls_ca_file, self.tls_cert_file, self.tls_key_file)))
            raise SettingError(f"cannot load the TLS files ({files}): {error}") from None
        return context


@dataclass(frozen=True)
class WorkerSettings(ServerSettings):
    input: dict[str, str] = setting(
        {}, "TOPIC=FORMAT: also read this existing topic, in this format.", bare="rulestream"
    )
    input_from: str = setting(
        "start", "Where to begin in an --input topic that is new to the workers.", choices=("start", "end")
    )
    advertised_url: str | None = setting(None, "Where other workers reach this API. Default: host and port.")
    standbys: int = setting(1, "Other workers that keep a warm copy of each partition.", least=0)
    session_timeout: float = setting(
        8.0, "Silent seconds after which a worker's partitions move.", least=1, most=120
    )
    checkpoint_seconds: float = setting(
        10.0, "Seconds between checkpoints: about what is answered again after a crash.", least=0.1, most=3600
    )
    log_lists: bool = setting(False, "Write every list that is served over HTTP to the `lists` topic.")
    rocksdb_mb: int = setting(128, "Memory for RocksDB, over all partitions together.", least=16)

    def __post_init__(self) -> None:
        super().__post_init__()
        for topic in self.input:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
                raise SettingError(f"--input takes TOPIC=FORMAT, and {topic!r} is no topic's name")

    @property
    def mapping_files(self) -> tuple[str, ...]:
        return (*self.mappings, *self.input.values())

    @property
    def url(self) -> str:
        if self.advertised_url:
            return self.advertised_url
        host = socket.gethostbyname(socket.gethostname()) if self.host in ("0.0.0.0", "::") else self.host
        return self.url_at(host)
