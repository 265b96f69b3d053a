"""A broker of its own, with a port that needs both TLS and a password."""

import asyncio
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
from tests.workers import Tail, Worker, click, produce

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="hunter2";'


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
        "sasl.enabled.mechanisms": "PLAIN",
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
        broker.start()
        produce(plain, [click("ann", "stove", id="after")])
        with Tail(plain) as tail:
            assert tail.answer("after")["seq"] > tail.answer("before")["seq"]
    assert "hunter2" not in worker.log.read_text() + repr(kafka)


@pytest.mark.parametrize("wrong", [{"sasl_password": "guess"}, {"tls_ca_file": None, "tls": True}])
def test_a_wrong_password_or_an_untrusted_broker_is_refused(secured, wrong):
    with pytest.raises(ClusterError, match=r"login|TLS and SASL"):
        asyncio.run(ensure_topics(replace(secured[1], **wrong)))
