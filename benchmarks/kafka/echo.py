"""The floor for latency: bare aiokafka, copying each event to the recommendations topic."""

import sys

import msgspec
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


async def echo(broker, prefix):
    consumer = AIOKafkaConsumer(f"{prefix}.events", bootstrap_servers=broker, auto_offset_reset="earliest")
    async with consumer, AIOKafkaProducer(bootstrap_servers=broker, enable_idempotence=True) as producer:
        while True:
            for tp, records in (await consumer.getmany(timeout_ms=1000)).items():
                for record in records:
                    answer = msgspec.json.encode({"event": msgspec.json.decode(record.value)["id"]})
                    await producer.send(f"{prefix}.recommendations", answer, partition=tp.partition)


if __name__ == "__main__":
    uvloop.run(echo(*sys.argv[1:3]))
