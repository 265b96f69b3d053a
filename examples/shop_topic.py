"""The example shop's shelves by Kafka alone: requests go to one topic, and answers come from another."""

import asyncio


class TopicShelves:
    def __init__(self, client):
        self.client = client
        self.waiting = {}  # a future for each request whose page is being made

    async def follow(self, app):
        async def deliver():
            async for answer in answers:
                if (future := self.waiting.get(answer.event)) and not future.done():
                    future.set_result(answer)

        async with self.client.follow() as answers:
            task = asyncio.create_task(deliver())
            yield
            task.cancel()

    async def ashelves(self, requests, **shared):
        """Like the client's own, but a late answer is None, and shelves may share articles."""
        ids = [self.client.send({"type": "request", **shared, **own}) for own in requests]
        self.waiting.update({id: asyncio.get_running_loop().create_future() for id in ids})
        try:
            await asyncio.wait([self.waiting[id] for id in ids], timeout=self.client.timeout)
        finally:
            futures = [self.waiting.pop(id) for id in ids]
        return [future.result() if future.done() else None for future in futures]
