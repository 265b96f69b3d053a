from click.testing import CliRunner

from rulestream_service.cli import main


def test_the_demo_learns_explains_and_picks_up_a_new_product():
    result = CliRunner().invoke(main, ["demo"], env={"COLUMNS": "150"})
    assert result.exit_code == 0, result.output
    assert "generated" in result.output
    rates = [
        int(line.split("%")[0].split()[-1]) for line in result.output.splitlines() if "up to event" in line
    ]
    assert rates[0] < 30 < 60 < rates[-1]
    assert "went on to it from Alpine tent" in result.output
    assert result.output.count("Alpine solar charger") == 2
