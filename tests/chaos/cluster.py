"""Some workers, and the things that can happen to them."""

import signal
import time
from contextlib import ExitStack
from itertools import count

from tests.workers import Worker, until

SESSION_TIMEOUT = 2


class Cluster(ExitStack):
    def __init__(self, kafka, folder, flags, program, chance, broker=None):
        super().__init__()
        flags = [f"--session-timeout={SESSION_TIMEOUT}", "--checkpoint-seconds=2", *flags]
        self._new = (Worker(kafka, folder / f"worker-{n}", *flags, program=program) for n in count())
        self._chance, self._broker = chance, broker
        self.workers = []

    def wait_ready(self):
        """A worker that has ended by itself fails the run."""
        until(lambda: all(worker.is_ready() for worker in self.workers))

    def _victim(self):
        return self._chance.choice(self.workers)

    def kill(self):
        (worker := self._victim()).kill()
        worker.start()

    def kill_and_wipe(self):
        (worker := self._victim()).kill(wipe=True)
        worker.start()

    def pause(self):
        """The worker wakes up believing that it still owns its partitions."""
        (worker := self._victim()).process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_TIMEOUT + self._chance.uniform(1, 4))
        worker.process.send_signal(signal.SIGCONT)

    def scale_up(self):
        self.workers.append(self.enter_context(next(self._new)))

    def scale_down(self):
        (worker := self._victim()).wait_ready()
        assert worker.stop() == 0
        self.workers.remove(worker)

    def restart_broker(self):
        self.wait_ready()  # a worker that finds no broker at its start rightly refuses to run
        self._broker.stop()
        self._broker.start()
