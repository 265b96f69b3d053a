"""The runtime of `serve`, in the test's own process."""

import asyncio
from contextlib import asynccontextmanager

import msgspec

from rulestream.runtime.durable import DurableRuntime
from rulestream.settings import Settings


@asynccontextmanager
async def running(folder, settings=None):
    """Yield a function that posts events. Its attribute `runtime` is the runtime."""
    runtime = DurableRuntime(settings or Settings(min_visitors=1), folder)
    task = asyncio.create_task(runtime.run())
    while not (runtime.ready or task.done()):
        await asyncio.sleep(0.01)

    def post(events):
        return runtime.publish((None, msgspec.json.encode(event)) for event in events)

    post.runtime = runtime
    try:
        yield post
    finally:
        runtime.stop()
        await task
