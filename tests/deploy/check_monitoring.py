"""The alerts and the dashboard, against promtool and a real Prometheus that scrapes a busy worker."""

import re
import shutil
import urllib.parse
import urllib.request

import msgspec
import pytest
import yaml
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.broker import free_port
from tests.deploy import files
from tests.deploy.tools import run, running, tool
from tests.servers import call
from tests.workers import RULESTREAM, Worker, click, cluster_flags, produce, until


@pytest.fixture
def rules(tmp_path):
    """The rule file, made by the command in the Compose file."""
    [command] = files.read("docker-compose.yml")["services"]["prometheus"]["command"]
    shutil.copy(files.ALERTS_FILE, tmp_path)
    run("sh", "-c", re.sub("/etc/prometheus/|/tmp/", "", command.split("&&")[0]), cwd=tmp_path)
    return tmp_path / "rules.yaml"


class Prometheus:
    """It has Compose's configuration, with our worker as its target and a faster beat."""

    def __init__(self, rules, worker):
        config, folder = files.read("docker/prometheus.yml"), rules.parent
        config |= {"rule_files": [str(rules)], "global": dict.fromkeys(config["global"], "1s")}
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{worker.metrics_port}"]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._address = f"127.0.0.1:{free_port()}"
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
        flags.append(f"--web.listen-address={self._address}")
        self.running = running(folder / "prometheus.log", tool("prometheus"), *flags)

    def get(self, path, **query):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(query)}"
        with urllib.request.urlopen(url, timeout=10) as page:
            return msgspec.json.decode(page.read())["data"]

    def query(self, query):
        query = query.replace("$namespace", "compose").replace("$__rate_interval", "1m")
        return self.get("query", query=query)["result"]


def lose_records(kafka, worker):
    """Delete events while the worker is stopped, as retention would."""
    produce(kafka, [click("ann", "tea")])
    until(lambda: worker.metrics()["answers_total"])
    worker.stop()
    produce(kafka, [click("ann", "jam")] * 10)
    admin = AdminClient({"bootstrap.servers": kafka.broker})
    ends = [TopicPartition(kafka.topic("events"), p, OFFSET_END) for p in range(kafka.partitions)]
    for deletion in admin.delete_records(ends).values():
        deletion.result()
    worker.start().wait_ready()


def test_promtool_fires_each_alert_at_its_threshold(rules):
    assert f"{len(files.alerts())} rules found" in run(tool("promtool"), "check", "rules", rules)
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", shutil.copy(files.ALERT_TESTS, rules.parent))


def test_every_query_finds_its_series_under_load(kafka, rules, tmp_path):
    traffic = [*RULESTREAM, "demo", "--rate=1000", *cluster_flags(kafka)]
    with Worker(kafka, tmp_path / "worker", "--budget-ms=0.01") as worker:
        prometheus = Prometheus(rules, worker)
        lose_records(kafka, worker.wait_ready())
        with prometheus.running, running(tmp_path / "traffic.log", *traffic):
            call(worker, "/v1/events", {"type": "placement", "placement": "home", "variants": {"ours": {}}})
            until(lambda: "list" in call(worker, "/v1/recommend", {"user": "ann", "placement": "home"})[1])
            until(lambda: worker.metrics()["events_total/click"] > 15_000, every=1)
            until(lambda: prometheus.query("rate(rulestream_hits_total[1m]) > 0"), every=1)

            assert [one for one in files.selectors() if not prometheus.query("".join(one))] == []
            for target in files.dashboard_targets():
                series = prometheus.query(target["expr"])
                labels = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
                assert series, target
                assert all(one["value"][1] != "NaN" and labels <= set(one["metric"]) for one in series), (
                    target
                )
            [group] = prometheus.get("rules")["groups"]
            assert {rule["health"] for rule in group["rules"]} == {"ok"}
            assert [rule["name"] for rule in group["rules"] if rule["state"] == "firing"] == [
                "RulestreamRecordsExpired"
            ]
