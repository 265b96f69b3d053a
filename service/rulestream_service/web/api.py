"""What every handler is given."""

import aiohttp

from rulestream.events import EventDecoder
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
        self.decode = EventDecoder(node.engine.settings).decode
        self.formats = Formats(server, node.engine.settings.field)
        key = {"Authorization": f"Bearer {settings.any_key}"} if settings.any_key else {}
        self.session = aiohttp.ClientSession(  # for calls to other workers
            headers={"Content-Type": "application/json", **key},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # each call sets its own
        )
        self._peers = Peers(settings, self.session)
        self.asker = Asker(node, self._peers)

    async def close(self) -> None:
        self._peers.close()
        await self.session.close()
