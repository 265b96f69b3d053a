import pytest

from tests.servers import Server


@pytest.fixture(scope="session")
def open_server(tmp_path_factory):
    """`serve` with default settings. Tests share it, so each uses its own ids."""
    with Server(tmp_path_factory.mktemp("open") / "data") as server:
        yield server.wait_ready()


@pytest.fixture(scope="session")
def locked_server(tmp_path_factory):
    flags = [
        "--api-key=write-secret",
        "--read-key=read-secret",
        "--field=item=product.id",
        "--session-gap=0.2",
    ]
    with Server(tmp_path_factory.mktemp("locked") / "data", *flags) as server:
        yield server.wait_ready()
