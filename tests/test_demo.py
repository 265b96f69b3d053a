from click.testing import CliRunner

from rulestream_service.cli import main
from tests.servers import Server, call
from tests.workers import until


def test_the_demo_learns_explains_and_picks_up_a_new_product():
    result = CliRunner().invoke(main, ["demo"], env={"COLUMNS": "150"})
    assert result.exit_code == 0, result.output
    assert "generated" in result.output
    rates = [
        int(line.split("%")[0].split()[-1]) for line in result.output.splitlines() if "up to event" in line
    ]
    assert rates[0] + 5 < rates[-1] and rates[-1] > 70
    assert "went on to it from Alpine tent" in result.output
    assert result.output.count("Alpine solar charger") == 2


def test_the_served_demo_runs_an_experiment_on_shoppers_who_are_said_to_be_simulated(tmp_path):
    def variants():
        found = [report["variants"] for report in call(server, "/v1/report")[1].values()]
        return found and found[0]["rulestream"]["clicks"] > 100 and found[0]

    with Server(tmp_path / "demo", command=["demo", "--serve", "--rate=3000"]) as server:
        server.wait_ready()
        found = until(variants, every=0.3)
    assert found["rulestream"]["click_through"] > found["best sellers"]["click_through"] > 0
    assert found["rulestream"]["revenue_after_click"] > 0
    assert "The shoppers are simulated" in server.log.read_text()
