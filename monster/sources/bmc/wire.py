"""Sends HTTP requests to one BMC, over a connection that is kept.

A general HTTP client takes more CPU and memory than 10,000 BMCs allow, and its proxies, cookies,
redirects and retries must not apply to them.
"""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from monster.sources.bmc.addresses import Address
from monster.sources.bmc.errors import BadReply, BmcUnavailable
from monster.sources.bmc.http_connection import Connection

MAX_REPLY_BYTES = 8 * 2**20
# The status of an error is what counts, so its body is not waited for long.
ERROR_BODY_SECONDS = 2


class Reply(NamedTuple):
    status: int
    # By their names in lower case.
    headers: Mapping[str, str]
    body: bytes

    def __repr__(self) -> str:
        return f"Reply({self.status})"


class Wire:
    def __init__(
        self, address: Address, connect: Callable[[], Awaitable[Connection]], timeout: float
    ) -> None:
        self.connection: Connection | None = None
        self.timeout = timeout
        self._connect = connect
        # No OData-Version, with which iLO 4 refuses some resources.
        self._headers = (
            f"Host: {address}\r\nUser-Agent: monster\r\nAccept-Encoding: identity\r\n"
            "Connection: keep-alive\r\n"
        )

    def compose(
        self, method: str, path: str, headers: str, body: bytes = b"", accept: str = "application/json"
    ) -> bytes:
        """Spells a request. Each line of `headers` ends with CRLF."""
        if body:
            headers += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        return f"{method} {path} HTTP/1.1\r\n{self._headers}Accept: {accept}\r\n{headers}\r\n".encode() + body

    async def open(self) -> Connection:
        if self.connection is None or not self.connection.is_open:
            self.connection = None
            self.connection = await self._connect()
        return self.connection

    async def send(self, method: str, path: str, headers: str = "") -> Reply:
        """Makes a request that is safe to repeat, as it is if the BMC has dropped the kept connection."""
        request = self.compose(method, path, headers)
        kept = self.connection
        try:
            return await self.exchange(request, self.timeout)
        except Dropped as dropped:
            if dropped.connection is not kept:
                raise
        return await self.exchange(request, self.timeout)

    async def exchange(self, request: bytes, seconds: float) -> Reply:
        """Makes a request once."""
        connection = await self.open()
        try:
            async with asyncio.timeout(seconds):
                status, headers = await connection.ask(request)
                body = await (_read(connection) if status == 200 else _read_if_possible(connection))
        except TimeoutError:
            raise no_reply(seconds) from None
        except OSError:
            raise Dropped(connection) from None
        finally:
            connection.rest()
        if status == 200 and headers.get("content-encoding", "").lower() in ("gzip", "deflate"):
            body = _decompress(body)
        return Reply(status, headers, body)

    def close(self) -> None:
        if self.connection is not None:
            self.connection.abort()
            self.connection = None


class Dropped(BmcUnavailable):
    def __init__(self, connection: Connection) -> None:
        message = "the BMC closed the connection before it had answered: if this lasts, restart the BMC"
        super().__init__("unreachable", message)
        self.connection = connection


def no_reply(seconds: float) -> BmcUnavailable:
    return BmcUnavailable(
        "unreachable", f"no reply within {seconds:g} s: restart the BMC, or raise bmc.timeout"
    )


async def _read_if_possible(connection: Connection) -> bytes:
    try:
        async with asyncio.timeout(ERROR_BODY_SECONDS):
            return await _read(connection)
    except (OSError, BadReply):
        return b""


async def _read(connection: Connection) -> bytes:
    chunks, size = [], 0
    while chunk := await connection.read():
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise _too_large()
        chunks.append(chunk)
    return b"".join(chunks)


def _decompress(body: bytes) -> bytes:
    """Unpacks what a BMC has compressed unasked."""
    try:
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_REPLY_BYTES + 1)
    except zlib.error:
        raise BadReply("the BMC's reply cannot be decompressed: update its firmware") from None
    if len(body) > MAX_REPLY_BYTES:
        raise _too_large()
    return body


def _too_large() -> BadReply:
    return BadReply(f"the BMC's reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
