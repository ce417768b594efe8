"""Sends HTTP requests to one BMC, over a connection that is kept.

aiohttp parses the replies. Its ClientSession is left out: it would double the CPU of a request,
and its proxies, cookies, redirects and retries must not apply to BMCs.
"""

import asyncio
import ssl
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from aiohttp import ClientError, EofStream, StreamReader
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, RawResponseMessage

from monster.sources.bmc.addresses import Address
from monster.sources.bmc.errors import BadReply, BmcUnavailable
from monster.sources.bmc.pins import fingerprint
from monster.sources.bmc.transport import TlsTransport

MAX_REPLY_BYTES = 8 * 2**20
# The status of an error is what counts, so its body is not waited for long.
ERROR_BODY_SECONDS = 2
BROKEN = (ClientError, EofStream, HttpProcessingError, OSError)


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def __repr__(self) -> str:
        return f"Reply({self.status})"


class Connection(ResponseHandler):
    """A TLS connection, on which one request is made at a time."""

    def __init__(self, tls: ssl.SSLSocket, on_first_reply: Callable[[], None] | None) -> None:
        super().__init__(asyncio.get_running_loop())
        self.set_response_params(read_until_eof=True, auto_decompress=False)
        self.fingerprint = fingerprint(tls.getpeercert(binary_form=True) or b"")
        self._awaits_head = False
        self._asked = False
        self._on_first_reply = on_first_reply
        TlsTransport(tls, self)

    def data_received(self, data: bytes) -> None:
        if data and not self._asked:
            # It would be taken for the next reply, and could pile up without limit.
            self.abort()
            return
        if self._on_first_reply:
            self._on_first_reply()
            self._on_first_reply = None
        if self._awaits_head and (end := data.find(b"\r\n\r\n") + 4) >= 4:
            # The parser loses a head that it gets together with a broken body.
            self._awaits_head = False
            super().data_received(data[:end])
            data = data[end:]
        super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        content = self._payload
        super().connection_lost(exc)
        if content is not None and not content.is_eof():
            # After a broken chunk, the parser would leave the reader waiting.
            content.set_exception(ConnectionResetError())

    async def ask(self, request: bytes) -> tuple[RawResponseMessage, StreamReader]:
        if self.transport is None or self.transport.is_closing():
            raise ConnectionResetError
        self._asked = self._awaits_head = True
        self.transport.write(request)
        while (reply := await self.read())[0].code < 200:
            pass
        return reply

    def rest(self) -> None:
        self._asked = False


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
        if self.connection is None or not self.connection.is_connected():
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
        keep = False
        try:
            async with asyncio.timeout(seconds):
                head, content = await connection.ask(request)
                body = await (_read(content) if head.code == 200 else read_if_possible(content))
            keep = not connection.should_close
        except TimeoutError:
            raise no_reply(seconds) from None
        except HttpProcessingError:
            raise BadReply("the BMC's reply is not valid HTTP: check its address, or restart it") from None
        except BROKEN:
            raise Dropped(connection) from None
        finally:
            connection.rest()
            if not keep:
                self.close()
        if head.compression and head.code == 200:
            body = _decompress(body)
        return Reply(head.code, head.headers, body)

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


async def read_if_possible(content: StreamReader) -> bytes:
    try:
        async with asyncio.timeout(ERROR_BODY_SECONDS):
            return await _read(content)
    except (*BROKEN, BadReply):
        return b""


async def _read(content: StreamReader) -> bytes:
    chunks, size = [], 0
    while chunk := await content.readany():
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
