"""One HTTP connection to a BMC. httptools parses what comes over it."""

import asyncio
import ssl
from collections.abc import Callable
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from monster.sources.bmc.errors import BadReply
from monster.sources.bmc.pins import fingerprint
from monster.sources.bmc.transport import TlsTransport

# The most that may come without any of a body, and that may wait to be read.
_MAX_HEAD_BYTES = _MAX_WAITING_BYTES = 2**18
_NOT_HTTP = "the BMC's reply is not valid HTTP: check its address, or restart it"


class Head(NamedTuple):
    status: int
    # By their names in lower case.
    headers: dict[str, str]


class Connection(asyncio.Protocol):
    """Takes one request at a time. A reply that fails raises ConnectionResetError or BadReply."""

    def __init__(self, tls: ssl.SSLSocket, on_first_reply: Callable[[], None] | None) -> None:
        self.fingerprint = fingerprint(tls.getpeercert(binary_form=True) or b"")
        self._on_first_reply = on_first_reply
        self._reply: _Reply | None = None
        self._transport = TlsTransport(tls, self)

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    async def ask(self, request: bytes) -> Head:
        if not self.is_open:
            raise ConnectionResetError
        reply = self._reply = _Reply()
        self._transport.write(request)
        while reply.head is None:
            await reply.wait()
        return reply.head

    async def read(self) -> bytes:
        """Gives what has come of the reply's body since the last call, or nothing at its end."""
        reply = self._reply
        assert reply
        while not reply.body and not reply.is_whole:
            await reply.wait()
        if len(reply.body) > _MAX_WAITING_BYTES:
            self._transport.resume_reading()
        data = bytes(reply.body)
        reply.body.clear()
        return data

    def rest(self) -> None:
        """Ends an exchange. The connection stays open only if it can take another request."""
        reply, self._reply = self._reply, None
        if reply:
            reply.end()
        if not (reply and reply.keeps_alive and not reply.body and not reply.is_invalid):
            self.abort()

    def abort(self) -> None:
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._reply is None:
            # It would be taken for the next reply.
            self.abort()
            return
        if self._on_first_reply:
            self._on_first_reply()
            self._on_first_reply = None
        self._reply.feed(data)
        if self._reply.is_invalid:
            self.abort()
        elif len(self._reply.body) > _MAX_WAITING_BYTES:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._reply:
            self._reply.end()


class _Reply:
    """A reply as it comes in. The parser calls the methods named on_."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.body = bytearray()
        self.is_whole = self.is_invalid = self.keeps_alive = False
        self._headers: dict[str, str] = {}
        self._bytes_without_body = 0
        self._news = asyncio.Event()
        self._parser: HttpResponseParser | None = HttpResponseParser(self)
        # BMCs are careless with these, and no proxy stands behind us that could read them otherwise.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    async def wait(self) -> None:
        if self.is_invalid:
            raise BadReply(_NOT_HTTP)
        if self._parser is None:
            raise ConnectionResetError
        self._news.clear()
        await self._news.wait()

    def feed(self, data: bytes) -> None:
        assert self._parser
        self._bytes_without_body += len(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self.is_invalid = True
        self.is_invalid |= self._bytes_without_body > _MAX_HEAD_BYTES
        self._news.set()

    def end(self) -> None:
        """Takes no more. A body of no stated length ends with its connection."""
        if self.head and not self.head.headers.keys() & {"content-length", "transfer-encoding"}:
            self.is_whole = True
        # The parser and this refer to each other.
        self._parser = None
        self._news.set()

    def on_message_begin(self) -> None:
        if self.is_whole:
            raise ValueError("a second reply to one request")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        assert self._parser
        headers, self._headers = self._headers, {}
        if (status := self._parser.get_status_code()) >= 200:
            self.head = Head(status, headers)

    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        self.body += body

    def on_message_complete(self) -> None:
        assert self._parser
        if self.head:
            self.is_whole, self.keeps_alive = True, self._parser.should_keep_alive()
