"""A broker of its own, with a port that needs both TLS and a login."""

import asyncio
import json
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import nullcontext
from dataclasses import replace

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import ensure_topics
from tests.broker import LocalBroker, free_port
from tests.inputs.services import serving
from tests.servers import call
from tests.workers import Tail, Worker, click, produce, until

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="hunter2";'
TOKEN_LOGIN = (
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
    'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
)


@pytest.fixture(scope="module")
def secured(start_broker, tmp_path_factory):
    folder, authority, port = tmp_path_factory.mktemp("tls"), trustme.CA(), free_port()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # the only form Java reads
    (folder / "broker.pem").write_bytes(pem + certificate.cert_chain_pems[0].bytes())
    config = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": TOKEN_LOGIN,
        # So that the broker hangs up when a token expires.
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 60_000,
        "listener.name.sasl_ssl.plain.sasl.jaas.config": LOGIN,
    }
    with start_broker(
        lambda: nullcontext(LocalBroker(listeners={"SASL_SSL": port}, config=config))
    ) as broker:
        login = {"sasl_mechanism": "PLAIN", "sasl_username": "shop", "sasl_password": "hunter2"}
        yield (
            broker,
            KafkaSettings(
                broker=f"127.0.0.1:{port}", partitions=2, tls_ca_file=str(folder / "ca.pem"), **login
            ),
        )


def test_a_worker_logs_in_over_tls_and_outlasts_a_broker_restart(secured, tmp_path, monkeypatch):
    broker, kafka = secured
    plain = KafkaSettings(broker=broker.address, partitions=2)
    for name in ("tls_ca_file", "sasl_mechanism", "sasl_username", "sasl_password"):
        monkeypatch.setenv(f"RULESTREAM_{name.upper()}", getattr(kafka, name))
    with Worker(kafka, tmp_path / "data") as worker:
        worker.wait_ready()
        produce(plain, [click("ann", "tent", id="before")])
        with Tail(plain) as tail:
            tail.answer("before")
        broker.stop()
        assert worker.get("/healthz")
        until(lambda: call(worker, "/v1/cluster")[1]["workers"][0]["kafka_down"])
        broker.start()
        produce(plain, [click("ann", "stove", id="after")])
        with Tail(plain) as tail:
            assert tail.answer("after")["seq"] > tail.answer("before")["seq"]
        until(lambda: not call(worker, "/v1/cluster")[1]["workers"][0]["kafka_down"])
    assert "hunter2" not in worker.log.read_text() + repr(kafka)


@pytest.mark.parametrize("wrong", [{"sasl_password": "guess"}, {"tls_ca_file": None, "tls": True}])
def test_a_wrong_password_or_an_untrusted_broker_is_refused(secured, wrong):
    with pytest.raises(ClusterError, match=r"login|TLS and SASL"):
        asyncio.run(ensure_topics(replace(secured[1], **wrong)))


def token(seconds, scope="kafka"):
    """An unsigned JWT, whose times and scope Kafka's own validator checks."""
    claims = {"sub": "shop", "scope": scope, "iat": time.time() - 1, "exp": time.time() + seconds}
    parts = (
        urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
        for part in ({"alg": "none"}, claims)
    )
    return ".".join([*parts, ""])


def test_a_worker_logs_in_with_oauth_and_outlasts_its_tokens(secured, tmp_path, monkeypatch):
    broker, kafka = secured
    kafka = replace(kafka, topic_prefix="oauth")
    plain = KafkaSettings(broker=broker.address, topic_prefix="oauth", partitions=2)
    monkeypatch.setenv("RULESTREAM_SASL_PASSWORD", "hunter2")
    with serving({"/token": lambda: {"access_token": token(5), "expires_in": 5}}) as server:
        flags = [f"--tls-ca-file={kafka.tls_ca_file}", "--sasl-mechanism=OAUTHBEARER", "--sasl-username=shop"]
        flags += [f"--oauth-token-url={server.url}/token", "--oauth-scope=kafka"]
        with Worker(kafka, tmp_path / "data", *flags) as worker, Tail(plain) as tail:
            worker.wait_ready()
            time.sleep(5)
            produce(plain, [click("ann", "tent", id="later")])
            assert tail.answer("later")["user"] == "ann"
    login = f"Basic {b64encode(b'shop:hunter2').decode()}"
    assert server.asked[:2] == [("/token", login, b"grant_type=client_credentials&scope=kafka")] * 2
    assert "hunter2" not in worker.log.read_text()


def test_a_token_may_be_in_a_file_and_a_bad_or_missing_one_is_refused(secured, tmp_path):
    file = tmp_path / "token"

    def connect():
        login = {"sasl_mechanism": "OAUTHBEARER", "oauth_token_file": str(file), "sasl_password": None}
        return asyncio.run(ensure_topics(replace(secured[1], **login), ("events",)))

    with pytest.raises(ClusterError, match=r"no token to log in.*No such file"):
        connect()
    file.write_text(token(60, scope="mail"))
    with pytest.raises(ClusterError, match=r"refused the login's token.*insufficient_scope"):
        connect()
    file.write_text(token(60) + "\n")
    assert connect() == {"events": 2}
