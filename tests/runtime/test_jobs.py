import asyncio
import threading

from rulestream.runtime.jobs import Jobs
from rulestream.runtime.local import LocalRuntime
from rulestream.settings import Settings
from rulestream.stages.stage import Output


def test_a_slow_older_fit_cannot_replace_a_newer_one_and_a_failed_one_stops_nothing():
    published, newer_has_run = [], threading.Event()

    def older():
        newer_has_run.wait(0.1)
        return ["older"]

    def newer():
        newer_has_run.set()
        return ["newer"]

    async def run_all():
        jobs = Jobs(published.extend)
        await asyncio.gather(*map(jobs.run, [older, lambda: 1 / 0, newer]))

    asyncio.run(run_all())
    assert published == ["older", "newer"]


def test_the_local_runtime_runs_fits_in_order_too():
    ran = []
    jobs = [lambda name=name: ran.append(name) or [] for name in ("older", "newer")]
    LocalRuntime(Settings()).settle(0.0, Output(jobs=jobs))
    assert ran == ["older", "newer"]
