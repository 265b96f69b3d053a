"""What every handler is given."""

import aiohttp

from rulestream.events import Event, EventType
from rulestream.runtime.settings import ServerSettings
from rulestream_service.web.access import Access
from rulestream_service.web.asking import Asker
from rulestream_service.web.formats import Formats
from rulestream_service.web.node import Node
from rulestream_service.web.peers import Peers
from rulestream_service.web.settings import ApiSettings
from rulestream_service.web.waiting import WaitingPosts


class Api:
    def __init__(self, node: Node, settings: ApiSettings, server: ServerSettings) -> None:
        self.node = node
        self.settings = settings
        self.access = Access(settings)
        self.waiting = WaitingPosts()
        self._server = server
        self._fields = node.engine.settings.field
        self._formats = Formats(server, self._fields)
        key = {"Authorization": f"Bearer {settings.any_key}"} if settings.any_key else {}
        self.session = aiohttp.ClientSession(  # for calls to other workers
            headers={"Content-Type": "application/json", **key},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # each call sets its own
        )
        self._peers = Peers(settings, self.session)
        self.asker = Asker(node, self._peers)

    @property
    def formats(self) -> Formats:
        if self._fields != self.node.engine.settings.field:  # the deployment's are not this process's
            self._fields = self.node.engine.settings.field
            self._formats = Formats(self._server, self._fields)
        return self._formats

    def decode(self, raw: bytes, default_type: EventType | None = None) -> Event:
        """Check an event by the deployment's settings as they are now."""
        return self.node.engine.route.decoder.decode(raw, default_type)

    async def close(self) -> None:
        self._peers.close()
        await self.session.close()
