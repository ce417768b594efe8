"""The connections of one simulated BMC, and the faults that strike them."""

import asyncio
import contextlib
import itertools
import random
import ssl
from collections.abc import Callable, Coroutine
from ipaddress import ip_address
from typing import Any

from monster.demo.bmc import wire
from monster.demo.bmc.simulated import SimulatedBmc
from monster.demo.bmc.telemetry import REPORT_IDS
from monster.demo.bmc.wire import Reply, Request

_HUGE_MIB = 1024


class Listener:
    """Serves a BMC on the running loop. Its plain methods are for other threads, and wait for the loop."""

    def __init__(
        self, bmc: SimulatedBmc, host: str, port: int, context: ssl.SSLContext, certify: Callable[[], None]
    ) -> None:
        if not ip_address(host).is_loopback:
            raise ValueError(f"a simulated BMC listens only on loopback, not on {host}")
        self.port = port
        self.writers: set[asyncio.StreamWriter] = set()
        self._bmc, self._host, self._context, self._certify = bmc, host, context, certify
        self._loop = asyncio.get_running_loop()
        self._server: asyncio.Server | None = None
        self._streams_end = asyncio.Event()

    async def open(self) -> None:
        if self._server is None:
            self._server = await asyncio.start_server(self._serve, self._host, self.port, ssl=self._context)
            self.port = self._server.sockets[0].getsockname()[1]

    async def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None
        await self._drop_connections()

    def follow_fault(self) -> None:
        self._wait_for(self.obey_fault())

    async def obey_fault(self) -> None:
        await (self.close() if self._bmc.fault == "dead" and not self._bmc.fault_paths else self.open())

    def drop_connections(self) -> None:
        self._wait_for(self._drop_connections())

    def end_streams(self) -> None:
        self._wait_for(self._end_streams())

    def replace_certificate(self) -> None:
        self._certify()
        self.drop_connections()

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _drop_connections(self) -> None:
        writers, self.writers = self.writers, set()
        for writer in writers:
            writer.transport.abort()
        await self._end_streams()
        # So that a client's next request finds its connection closed, and does not race with the closing.
        await asyncio.gather(*(writer.wait_closed() for writer in writers), return_exceptions=True)

    async def _end_streams(self) -> None:
        self._streams_end.set()
        self._streams_end = asyncio.Event()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        bmc = self._bmc
        bmc.connections += 1
        self.writers.add(writer)
        try:
            # Cancellation is how the loop ends. A client may leave, or send nonsense, at any time.
            with contextlib.suppress(OSError, EOFError, ValueError, asyncio.CancelledError):
                request = await wire.read_request(reader)
                while await self._respond(request, reader, writer):
                    async with asyncio.timeout(None if bmc.keep_alive else bmc.idle_seconds):
                        request = await wire.read_request(reader)
        finally:
            self.writers.discard(writer)
            writer.close()

    async def _respond(
        self, request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        """Answers a request, and says whether the connection stays open."""
        bmc = self._bmc
        fault = bmc.note(request)
        if latency := bmc.latency:
            await asyncio.sleep(latency if isinstance(latency, int | float) else random.uniform(*latency))
        if fault == "hang":
            await reader.read()
        if fault in ("hang", "dead", "drop") or writer.is_closing():
            return False
        now = bmc.clock() + bmc.clock_offset
        if fault == "huge":
            await _flood(writer, now)
            return False
        reply = self._faulty_reply(fault, request) or bmc.answer(request)
        if reply is None:
            await self._stream(writer, now, reports="MetricReport" in request.query.get("$filter", ""))
            return False
        head = wire.head(reply.status, now, f"Content-Length: {len(reply.body)}", *reply.headers)
        writer.write(head + (reply.body[: len(reply.body) // 2] if fault == "truncate" else reply.body))
        return fault != "truncate" and request.headers.get("connection", "").lower() != "close"

    def _faulty_reply(self, fault: str | None, request: Request) -> Reply | None:
        if fault == "garbage":
            return Reply(200, b"<html>\xff\x00 Please wait while the controller starts")
        if fault == "error":
            return wire.refusal(500, "InternalError", "The request failed due to an internal service error.")
        if fault == "redirect":
            return Reply(307, headers=(f"Location: https://{self._bmc.redirect_to}{request.path}",))
        return None

    async def _stream(self, writer: asyncio.StreamWriter, now: float, *, reports: bool) -> None:
        """Pushes metric reports until told to end. As on an iDRAC, a stream's filter must ask for them."""
        bmc, end, ids = self._bmc, self._streams_end, itertools.count(1)
        bmc.streams += 1
        headers = "Transfer-Encoding: chunked", "Connection: close"
        writer.write(wire.head(200, now, *headers, content_type="text/event-stream"))
        while not (end.is_set() or writer.is_closing()):
            # A stream of a BMC that hangs stays open, and silent.
            for report in REPORT_IDS if reports and (bmc.fault != "hang" or bmc.fault_paths) else ():
                writer.write(wire.chunk(b"id: %d\ndata: %b\n\n" % (next(ids), bmc.metric_report(report))))
            await writer.drain()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(end.wait(), bmc.report_seconds)
        if not writer.is_closing():
            writer.write(wire.chunk(b""))


async def _flood(writer: asyncio.StreamWriter, now: float) -> None:
    """Sends a JSON document that does not state its length, until the client has had enough."""
    writer.write(wire.head(200, now, "Transfer-Encoding: chunked") + wire.chunk(b'{"Name":"'))
    mebibyte = wire.chunk(b"x" * 2**20)
    for _ in range(_HUGE_MIB):
        if writer.is_closing():
            return
        writer.write(mebibyte)
        await writer.drain()
        # Draining does not yield while the client keeps up.
        await asyncio.sleep(0)
