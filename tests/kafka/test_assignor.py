import asyncio
import random
from types import SimpleNamespace

from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings


def test_every_partition_has_one_owner_however_an_input_is_made_anew(tmp_path):
    async def assignors():
        workers = [
            WorkerSettings(data_dir=str(tmp_path), advertised_url=f"http://w{n}:8080") for n in range(4)
        ]
        return {worker.url: App(KafkaSettings(), worker).faust.assignor for worker in workers}

    everyone = asyncio.run(assignors())
    chance = random.Random(0)
    counts = {"events": 8, "visit": 6}
    cluster = SimpleNamespace(partitions_for_topic=lambda topic: set(range(counts[topic])))
    for _ in range(100):
        counts["events"] = chance.randint(1, 12)
        members = dict(chance.sample(list(everyone.items()), chance.randint(1, 4)))
        joined = {name: assignor.metadata(set(counts)) for name, assignor in members.items()}
        for name, assignment in next(iter(members.values())).assign(cluster, joined).items():
            members[name].on_assignment(assignment)
        owned = [tuple(tp) for assignor in members.values() for tp in assignor.assigned_actives()]
        assert sorted(owned) == [(topic, n) for topic, count in counts.items() for n in range(count)]
