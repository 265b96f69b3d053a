"""What hosted clusters ask of a client."""

import asyncio
import ssl
from base64 import urlsafe_b64decode
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.protocol.api import Request
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from rulestream.runtime.kafka.outbox import new_producer
from rulestream.runtime.kafka.private_aiokafka import describe_topics
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import admin_client, ensure_topics
from rulestream.settings import SettingError


def test_topic_settings_can_be_changed_or_left_out(kafka):
    async def settings_of(name):
        async with admin_client(kafka) as admin:
            (reply,) = await admin.describe_configs(
                [ConfigResource(ConfigResourceType.TOPIC, kafka.topic(name))]
            )
        return {key: value for key, value, *_ in reply.resources[0][-1]}

    own = {"model:segment.ms": "7200000", "segment.ms": "3600000", "segment.bytes": ""}
    asyncio.run(ensure_topics(replace(kafka, topic_config=own), ("events", "model")))
    events, model = (asyncio.run(settings_of(name)) for name in ("events", "model"))
    assert (events["segment.ms"], model["segment.ms"]) == ("3600000", "7200000")
    assert model["segment.bytes"] == events["segment.bytes"]  # the broker's own
    with pytest.raises(ClusterError, match="--topic-config"):
        asyncio.run(ensure_topics(replace(kafka, topic_config={"segment.ms": "soon"}), ("visit",)))


def test_topics_are_told_apart_on_a_broker_that_offers_no_metadata_v10(kafka, monkeypatch):
    prepare = Request.prepare
    monkeypatch.setattr(Request, "prepare", lambda self, versions: prepare(self, versions | {3: (0, 9)}))

    async def described():
        await ensure_topics(kafka, ("events", "clicks"))
        async with new_producer(kafka) as producer:
            return await describe_topics(
                producer, [kafka.topic(name) for name in ("events", "clicks", "none")]
            )

    events, clicks = asyncio.run(described()).values()
    assert events.id != clicks.id
    assert events.partitions == clicks.partitions == 2


def test_an_msk_login_is_a_url_signed_for_the_brokers_region(monkeypatch):
    keys = {"ACCESS_KEY_ID": "AKIDEXAMPLE", "SECRET_ACCESS_KEY": "invented", "EC2_METADATA_DISABLED": "true"}
    for name, value in keys.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    kafka = KafkaSettings(
        broker="b-1.shop.c2.kafka.eu-west-1.amazonaws.com:9098", sasl_mechanism="AWS_MSK_IAM"
    )
    connection = kafka.connection()
    assert (connection["security_protocol"], connection["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    url = urlsafe_b64decode(asyncio.run(connection["sasl_oauth_token_provider"].token()) + "==").decode()
    assert url.startswith("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect")
    assert "AKIDEXAMPLE" in url


@pytest.mark.parametrize(
    "login",
    [
        {"sasl_mechanism": "AWS_MSK_IAM"},
        {"sasl_mechanism": "OAUTHBEARER"},
        {"sasl_mechanism": "OAUTHBEARER", "oauth_token_url": "https://login.example/token"},
        {"oauth_token_file": "token"},
    ],
)
def test_half_a_login_is_refused(login):
    with pytest.raises(SettingError, match="--sasl-mechanism"):
        KafkaSettings(**login)


def certificate(name, key, issuer, issuers_key, extension):
    """As Strimzi makes them: with no key identifiers."""
    subject, signer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, issuer))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(signer, subject, key.public_key(), 1 + len(name), now - day, now + day)
    return builder.add_extension(extension, True).sign(issuers_key, SHA256()).public_bytes(Encoding.PEM)


def shake_hands(client, server, host):
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ours, theirs = (
        client.wrap_bio(down, up, server_hostname=host),
        server.wrap_bio(up, down, server_side=True),
    )
    for side in (ours, theirs):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    ours.do_handshake()


def test_strimzis_certificates_are_trusted_under_python_313s_defaults(tmp_path, monkeypatch):
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca, own = tmp_path / "ca.pem", tmp_path / "broker.pem"
    ca.write_bytes(certificate("ca", authority, "ca", authority, x509.BasicConstraints(True, None)))
    own.write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        + certificate("kafka", key, "ca", authority, x509.SubjectAlternativeName([x509.DNSName("kafka")]))
    )
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(own)

    def strict(default=ssl.create_default_context, **files):
        context = default(**files)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    with pytest.raises(ssl.SSLCertVerificationError, match=r"Key Identifier|key usage"):
        shake_hands(strict(cafile=ca), server, "kafka")
    ours = KafkaSettings(tls_ca_file=str(ca)).connection()["ssl_context"]
    shake_hands(ours, server, "kafka")
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(ours, server, "another")
