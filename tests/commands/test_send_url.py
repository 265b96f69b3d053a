import pytest
from click.testing import CliRunner

from rulestream_service.cli import main
from tests.broker import free_port
from tests.commands.interrupting import interrupted_after
from tests.servers import Server, support

KEY = "the key"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = [f"--api-key={KEY}", "--max-body-kb=8", "--min-visitors=1"]
    with Server(tmp_path_factory.mktemp("send") / "data", *flags) as server:
        yield server.wait_ready()


def send(port, text, *flags, key=KEY):
    arguments = ["send", "-", f"--url=http://127.0.0.1:{port}", *flags]
    return CliRunner().invoke(main, arguments, input=text, env={"RULESTREAM_API_KEY": key})


def visits(count):
    rows = [f"u{n},{item},{1_700_000_000 + n}\n" for n in range(1, count + 1) for item in ("tea", "cup")]
    return "user,item,time\n" + "".join(rows)


def test_only_what_is_new_counts_through_an_interruption_growth_and_a_crash(server):
    with interrupted_after(120):
        assert send(server.port, visits(100), "--rate=5000").exit_code == 1
    assert support(server, "tea", "cup", KEY) == 50
    assert send(server.port, visits(150)).exit_code == 0
    assert support(server, "tea", "cup", KEY) == 150
    server.kill()
    server.start().wait_ready()
    told = send(server.port, visits(160)).stderr
    assert "Sent 20 events" in told
    assert "Left out 300 " in told
    assert support(server, "tea", "cup", KEY) == 160


def test_a_refusal_names_its_cause(server):
    assert "RULESTREAM_API_KEY" in send(server.port, visits(1), key="wrong").stderr
    assert "failed" in send(free_port(), visits(1)).stderr
    assert "exactly one of --broker, --url" in send(server.port, visits(1), "--broker=127.0.0.1:1").stderr
    assert "above --max-rating 5" in send(server.port, "user,item,rating\nu,a,9\n", "--max-rating=10").stderr
