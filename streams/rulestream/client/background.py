"""An event loop on a thread of its own, which serves sync and async callers alike."""

import asyncio
import selectors
import threading
from collections.abc import Callable, Coroutine
from multiprocessing.util import Finalize
from typing import Any


class _Loop(asyncio.SelectorEventLoop):
    """It shares no epoll set with a forked child, and needs no thread pool, which is gone at exit."""

    def __init__(self) -> None:
        super().__init__(selectors.PollSelector())

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        async def call() -> Any:
            return func(*args)

        return self.create_task(call())


class Background:
    """Runs `main` until it is stopped. `at_exit` is called when the process ends."""

    def __init__(self, main: Coroutine[Any, Any, None], at_exit: Callable[[], None]) -> None:
        runner = asyncio.Runner(loop_factory=_Loop)
        self.loop = runner.get_loop()
        self._task = self.loop.create_task(main)

        def run() -> None:
            with runner:
                runner.run(asyncio.wait([self._task]))

        self._thread = threading.Thread(target=run, name="rulestream-client", daemon=True)
        self._thread.start()
        Finalize(None, at_exit, exitpriority=0)  # unlike atexit, it also runs in multiprocessing's children

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self._task.cancel)
        if self._thread is not threading.current_thread():
            self._thread.join(1)
