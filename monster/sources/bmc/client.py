"""Reads one BMC."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from urllib.parse import unquote

from monster.sources.bmc.addresses import path_on
from monster.sources.bmc.errors import BadReply, BmcError, Missing
from monster.sources.bmc.http_connection import Connection
from monster.sources.bmc.logins import MAX_REDIRECTS, REDIRECTS, Login
from monster.sources.bmc.stream import read_events
from monster.sources.bmc.trust import Connector
from monster.sources.bmc.wire import Dropped, Reply, Wire, no_reply

LOGOUT_SECONDS = 8


class Client:
    """Makes one request at a time, with one login. `Connections` gives it out."""

    def __init__(self, connector: Connector, wire: Wire, login: Login) -> None:
        self.address = connector.address
        self._connector = connector
        self._wire = wire
        self._login = login
        self._turn = asyncio.Lock()
        self._get = partial(wire.send, "GET")

    async def get(self, link: str) -> bytes:
        """Gives the body of a resource, or raises a BmcError."""
        return self._login.redactor.body((await self._follow(link, self._get)).body)

    async def stream(self, link: str) -> AsyncGenerator[bytes | None, None]:
        """Yields None once the stream is open, and then each event's data. It ends with a BmcError."""
        opened: list[Connection] = []
        with contextlib.ExitStack() as stack:

            async def open_stream(path: str, header: str) -> Reply:
                stack.close()
                connection = await self._connector.connect()
                stack.callback(connection.abort)
                try:
                    async with asyncio.timeout(self._wire.timeout):
                        request = self._wire.compose("GET", path, header, accept="text/event-stream")
                        head = await connection.ask(request)
                except TimeoutError:
                    raise no_reply(self._wire.timeout) from None
                except OSError:
                    raise Dropped(connection) from None
                opened.append(connection)
                return Reply(head.status, head.headers, b"")

            await self._follow(link, open_stream)
            yield None
            async for data in read_events(opened[-1]):
                yield self._login.redactor.body(data)

    async def check_certificate(self) -> None:
        """Connects, and sends nothing. Raises Untrusted, with the fingerprint, or another BmcError."""
        async with self._turn:
            await self._wire.open()

    def forgive(self) -> None:
        """Has a refused password tried again at once."""
        self._login.forgive()

    def rename(self, bmc_name: str | None) -> None:
        """Takes up the name that the mapping now gives the BMC."""
        self._connector.rename(bmc_name)

    def drop_if_untrusted(self) -> None:
        """Closes the kept connection if its certificate is no longer pinned."""
        self._connector.forget_session()
        connection = self._wire.connection
        if connection is not None and not self._connector.still_trusts(connection):
            self._wire.close()

    async def close(self) -> None:
        """Logs out, if that can be done soon. A later request logs in again."""
        try:
            with contextlib.suppress(BmcError, TimeoutError):
                async with asyncio.timeout(LOGOUT_SECONDS), self._turn:
                    await self._login.log_out()
        finally:
            self._wire.close()

    async def _follow(self, link: str, send: Callable[[str, str], Awaitable[Reply]]) -> Reply:
        first = path = path_on(self.address, link)
        async with self._turn:
            for _ in range(MAX_REDIRECTS + 1):
                reply = await self._login.request(path, partial(send, path))
                if reply.status == 200:
                    return reply
                if reply.status not in REDIRECTS or not (link := reply.headers.get("location", "")):
                    raise self._failure(first, reply.status)
                if not link.startswith("/") and ":" not in link.partition("/")[0]:
                    link = f"{path.partition('?')[0].rpartition('/')[0]}/{link}"
                path = path_on(self.address, link)
        raise BadReply(f"{self._shown(first)} is redirected more than {MAX_REDIRECTS} times")

    def _failure(self, path: str, status: int) -> BadReply:
        if status in (404, 410):
            return Missing(f"the BMC has no {self._shown(path)}")
        if status in (401, 403):
            return BadReply(
                f"the account may not read {self._shown(path)} (HTTP {status}): check its role, "
                "whether its password has expired, and the BMC's licence"
            )
        return BadReply(f"the BMC answers HTTP {status} for {self._shown(path)}")

    def _shown(self, path: str) -> str:
        text = self._login.redactor.text(unquote(path.partition("?")[0]))
        return "".join(each if each.isprintable() else "?" for each in text[:200])
