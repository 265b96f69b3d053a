"""A real Debezium follows a PostgreSQL table, and the lists follow Debezium."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.broker import JAVA, free_port, maven_jars
from tests.deploy.tools import run, running, tool
from tests.inputs.topics import fill
from tests.servers import call, clicks, items_of
from tests.workers import Worker, until

VERSION = "3.0.8.Final"
TABLE = """
CREATE TABLE products (
  sku text PRIMARY KEY, title text NOT NULL, price numeric(8, 2), weight numeric, stock int);
INSERT INTO products VALUES
  ('kettle', 'Kettle', 30, 1.25, 5), ('mug', 'Mug', 4.50, 0.3, 5), ('teapot', 'Teapot', 19.99, 0.8, 5);
"""


@contextmanager
def postgres():
    """Yield a port and a function that runs SQL. PostgreSQL will not run as root."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    programs = debians[-1] if debians else Path(tool("initdb")).resolve().parent
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        control = [programs / "pg_ctl", "-D", f"{folder}/data", "-l", f"{folder}/log", "-w"]
        options = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c wal_level=logical"
        run(programs / "initdb", "-D", f"{folder}/data", "-U", "shop", "-A", "trust", user=user, cwd=folder)
        run(*control, "-o", options, "start", user=user, cwd=folder)
        try:
            yield (
                port,
                lambda sql: run(programs / "psql", f"postgres://shop@127.0.0.1:{port}/postgres", "-c", sql),
            )
        finally:
            run(*control, "-m", "immediate", "stop", user=user, cwd=folder)


@pytest.mark.timeout(900)
def test_a_deleted_product_leaves_the_lists(kafka, tmp_path):
    artifacts = (f"io.debezium:debezium-{name}:{VERSION}" for name in ("embedded", "connector-postgres"))
    jars = maven_jars(f"debezium-{VERSION}", *artifacts)
    prefix = f"shop-{kafka.topic_prefix}"
    topic = f"{prefix}.public.products"
    fill(kafka, topic, [])
    with postgres() as (port, sql), Worker(kafka, tmp_path / "data", f"--input={topic}=debezium") as worker:
        sql(TABLE)
        connector = {
            "name": "shop",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": port,
            "database.user": "shop",
            "database.dbname": "postgres",
            "topic.prefix": prefix,
            "offset.storage.file.filename": tmp_path / "offsets",
        }
        (tmp_path / "connector").write_text("".join(f"{key}={value}\n" for key, value in connector.items()))
        relay = [*JAVA, "-cp", f"{jars}/*", Path(__file__).with_name("Relay.java")]

        def offered(**request):
            return set(items_of(call(worker, "/v1/recommend", {"items": ["kettle"], **request})[1]))

        with running(tmp_path / "debezium.log", *relay, tmp_path / "connector", kafka.broker):
            worker.wait_ready()
            call(worker, "/v1/events", clicks("ann", "kettle", "mug", "teapot"))
            until(lambda: offered(where={"price": {"max": 20}}) == {"mug", "teapot"}, every=0.5)
            assert offered(where={"price": 4.5, "weight": 0.3}) == {"mug"}
            sql("DELETE FROM products WHERE sku = 'mug'")
            until(lambda: offered() == {"teapot"}, every=0.5)
            sql("UPDATE products SET stock = 0 WHERE sku = 'teapot'")
            sql("INSERT INTO products VALUES ('mug', 'Mug')")
            until(lambda: offered() == {"mug"}, every=0.5)
        metrics = worker.metrics()
        assert metrics[f"skipped_total/{topic}"] == 1  # the tombstone
        assert not any(count for name, count in metrics.items() if name.startswith("rejected_total"))
