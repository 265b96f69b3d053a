from dataclasses import replace

from tests.chaos.run import run


def test_counts_stay_exact_and_every_event_is_answered_through_faults(kafka, tmp_path):
    faults = ["kill", "pause", "kill_and_wipe", "scale_down"]
    outcome = run(replace(kafka, partitions=4), tmp_path, faults, workers=2)
    assert outcome.lines > 1000
    assert outcome.wrong == {}
