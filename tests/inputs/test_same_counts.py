"""The same traffic gives the same counts in every format: from a file, over HTTP, and from a topic."""

import json

import pytest
from click.testing import CliRunner
from confluent_kafka.admin import AdminClient

from rulestream_service.cli import main
from tests.inputs.services import SCHEMAS, serving
from tests.inputs.topics import fill
from tests.inputs.writers import SECRET, WRITERS, segment, segment_avro_file, traffic, with_noise, written
from tests.servers import call
from tests.workers import Tail, Worker, cluster_flags, until


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def as_records(way, events):
    return written(way, events if way == "native" else with_noise(events))


def as_file(way, events):
    return segment_avro_file(with_noise(events)) if way == "avro" else b"\n".join(as_records(way, events))


def counts_of(folder, way, events, *flags):
    (folder / "traffic").write_bytes(as_file(way, events))
    result = run("counts", folder / "traffic", *flags)
    assert "refused" not in result.stderr
    return result.stdout


@pytest.mark.parametrize("way", [way for way in WRITERS if way != "native"])
def test_a_file_gives_the_same_counts_with_or_without_its_format_named(tmp_path, way):
    expected = counts_of(tmp_path, "native", traffic())
    assert expected.count("\n") >= 12
    assert counts_of(tmp_path, way, traffic()) == expected
    assert counts_of(tmp_path, way, traffic(), "--format", WRITERS[way][1]) == expected


def test_topics_and_posts_give_those_counts_through_a_registrys_outage_and_a_crash(kafka, tmp_path):
    """Each way in has visitors and items of its own, so that one worker serves for all."""
    topics = {way: f"theirs-{kafka.topic_prefix}-{way}" for way in WRITERS}
    for way, topic in topics.items():
        fill(kafka, topic, as_records(way, traffic(f"{way}-topic-")), partitions=3)
    broken = segment({"type": "click", "action": "view", "session": "s", "id": "e", "time": 1})
    fill(kafka, topics["segment"], [None, SECRET.encode(), json.dumps(broken).encode()])
    everything = [event for way in WRITERS for by in ("topic", "post") for event in traffic(f"{way}-{by}-")]
    expected = counts_of(tmp_path, "native", everything)

    with serving(SCHEMAS) as registry:
        registry.down = True
        flags = [
            f"--input={topic}={WRITERS[way][1]}".removesuffix("=rulestream") for way, topic in topics.items()
        ]
        flags += [f"--schema-registry={registry.url}", "--checkpoint-seconds=0.5", "--session-timeout=2"]
        with Worker(kafka, tmp_path / "data", *flags) as worker:
            worker.wait_ready().wait_for_log("the schema registry at")
            framed = written("avro", traffic("avro-post-"))
            assert call(worker, "/v1/events?format=segment", framed[0])[0] == 503
            for way, (_, format) in WRITERS.items():
                events = traffic(f"{way}-post-")
                body = json.dumps(events).encode() if way == "native" else as_file(way, events)
                status, told = call(worker, f"/v1/events?format={format}", body)
                assert (status, told["accepted"]) == (202, len(events))
                assert told.get("skipped", 0) == (way != "native") * len(events)
            skipped = f"skipped_total/{topics['segment']}"
            until(lambda: worker.metrics().get(skipped) == len(events) + 1)
            assert worker.metrics()["registry_failures_total"] > 0
            worker.kill()
            registry.down = False
            worker.start().wait_ready()
            until(lambda: run("counts", *cluster_flags(kafka)).stdout == expected, 60, every=1)
            assert call(worker, f"/v1/events?format={tmp_path}/mine.toml", {})[0] == 400

        peeked = run("peek", topics["avro"], "--broker", kafka.broker, "--schema-registry", registry.url)
        assert f"--input {topics['avro']}=segment --schema-registry {registry.url}" in peeked.stdout
        assert '-> {"type":"click"' in peeked.stdout

    with Tail(kafka, "rejected") as tail:
        rejected = tail.messages(2)
    assert {dict(message.headers())["rulestream-cause"] for message in rejected} == {
        b"not_json",
        b"missing_field",
    }
    with Tail(kafka, "events") as tail:
        ours = rejected + tail.messages(len(everything) // 2)
    assert not any(SECRET.encode() in (message.value() or b"") + (message.key() or b"") for message in ours)


def test_a_topic_can_be_read_from_its_end_and_a_missing_one_is_waited_for_but_never_made(kafka, tmp_path):
    old, late = f"old-{kafka.topic_prefix}", f"late-{kafka.topic_prefix}"
    fill(kafka, old, written("segment", traffic("backlog-", 3)))
    flags = [f"--input={old}=segment", f"--input={late}=ga4", "--input-from=end", "--checkpoint-seconds=0.5"]
    with Worker(kafka, tmp_path / "data", *flags, "--compression=gzip") as worker:
        worker.wait_ready()
        assert late not in AdminClient({"bootstrap.servers": kafka.broker}).list_topics().topics
        fill(kafka, old, written("segment", traffic("new-", 3)))
        fill(kafka, late, written("ga4", traffic("late-", 3)))
        expected = counts_of(tmp_path, "native", traffic("new-", 3) + traffic("late-", 3))
        until(lambda: run("counts", *cluster_flags(kafka)).stdout == expected, 60, every=1)


def test_peek_finds_the_fields_of_a_topic_in_a_shape_of_its_own(kafka):
    topic = f"own-{kafka.topic_prefix}"
    fill(kafka, topic, [])
    assert "holds no records" in CliRunner().invoke(main, ["peek", topic, "--broker", kafka.broker]).stderr
    fill(kafka, topic, [b'{"customer_id": 7, "data": {"sku": "pan"}}'])
    shown = run("peek", topic, "--broker", kafka.broker).stdout
    assert '-> {"type":"click","user":"7","item":"pan"}' in shown
    assert shown.endswith("--field user=customer_id --field item=data.sku\n")
