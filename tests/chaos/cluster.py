"""Some workers, and the things that can happen to them and to their topics."""

import re
import signal
import time
from contextlib import ExitStack
from itertools import count

from aiokafka.admin import RecordsToDelete
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.chaos import checks
from tests.workers import (
    Worker,
    administer,
    click,
    create_topic,
    delete_topic,
    frozen,
    produce,
    topic_exists,
    until,
)

SESSION_TIMEOUT = 2
OWN_FLAGS = [f"--session-timeout={SESSION_TIMEOUT}", "--checkpoint-seconds=2"]
COMPACT_WITHIN_MS = 15_000


class Cluster(ExitStack):
    """Each public method but those that wait is a fault. `load` must be set before any strikes."""

    def __init__(self, kafka, folder, settings, program, chance, broker=None):
        super().__init__()
        self._kafka, self._folder, self._settings, self._program = kafka, folder, settings, program
        self._chance, self._broker = chance, broker
        self._numbers = count()
        self.workers = []
        self.load = None
        self.deleted_unread = 0

    def wait_ready(self):
        """A worker that has ended by itself fails the run."""
        until(lambda: all(worker.is_ready() for worker in self.workers), every=0.2)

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
        time.sleep(SESSION_TIMEOUT + self._chance.uniform(1, 3))
        worker.process.send_signal(signal.SIGCONT)

    def scale_up(self):
        folder = self._folder / f"worker-{next(self._numbers)}"
        worker = Worker(self._kafka, folder, *OWN_FLAGS, *self._settings, program=self._program)
        self.workers.append(self.enter_context(worker))

    def scale_down(self):
        (worker := self._victim()).wait_ready()
        assert worker.stop() == 0
        self.workers.remove(worker)

    def restart_broker(self):
        self.wait_ready()  # a worker that finds no broker at its start rightly refuses to run
        self._broker.stop()
        self._broker.start()

    def leave_out_settings(self):
        """The worker must take the deployment's."""
        self._crash_into()

    def change_max_session(self):
        self._crash_into(f"--max-session={self._chance.choice((64, 80, 96))}")

    def _crash_into(self, *settings):
        (worker := self._victim()).kill()
        worker.configure(*OWN_FLAGS, *settings, program=self._program)
        worker.start()

    def remake_input(self):
        """It is read to its end first, as no one could count what a deleted topic held."""
        with self.load.paused():
            checks.wait_until_routed(self._kafka)
            delete_topic(self._kafka, "events")
            until(lambda: not topic_exists(self._kafka, "events"))
            create_topic(self._kafka, "events", self._chance.randint(3, 8))

    def expire_unread(self):
        """Retention overtakes the workers. Each deleted record must be reported once."""
        doomed = self._chance.randint(1, 500)
        with self.load.paused():
            tps = checks.wait_until_routed(self._kafka)
            with frozen(*self.workers):
                produce(self._kafka, [click(f"doomed {n}", "doomed") for n in range(doomed)])
                everything = dict.fromkeys(tps, RecordsToDelete(-1))
                administer(self._kafka, lambda admin: admin.delete_records(everything))
        self.deleted_unread += doomed
        until(lambda: self.reported_expired() >= self.deleted_unread, every=0.2)  # a kill would lose the line

    def reported_expired(self):
        logs = "".join(log.read_text() for log in self._folder.glob("worker-*.log"))
        return sum(map(int, re.findall(r"(\d+) records of \S+ expired", logs)))

    def delete_model(self):
        delete_topic(self._kafka, "model")
        until(lambda: self._hasten_compaction(["model"]), every=0.5)

    def keep_compacting(self):
        until(lambda: self._hasten_compaction(["model", "visit-changelog", "count-changelog"]), every=0.5)

    def _hasten_compaction(self, names):
        """Return False if a topic does not exist."""
        setting = AlterConfigOpType.SET
        entry = ConfigEntry("max.compaction.lag.ms", str(COMPACT_WITHIN_MS), incremental_operation=setting)
        topics = [
            ConfigResource("topic", self._kafka.topic(name), incremental_configs=[entry]) for name in names
        ]
        admin = AdminClient({"bootstrap.servers": self._kafka.broker, "log_level": 0})
        return not any(done.exception() for done in admin.incremental_alter_configs(topics).values())
