"""Reads a stream of server-sent events."""

import asyncio
from collections.abc import AsyncIterator

from monster.sources.bmc.errors import BadReply
from monster.sources.bmc.http_connection import Connection
from monster.sources.bmc.wire import MAX_REPLY_BYTES

SILENCE_SECONDS = 300


async def read_events(connection: Connection) -> AsyncIterator[bytes]:
    """Yields the data of each event, and raises when the stream ends."""
    data: list[bytes] = []
    line = bytearray()
    size = 0
    after_return = False
    while chunk := await _next_chunk(connection):
        if after_return:
            chunk = chunk.removeprefix(b"\n")
        after_return = chunk.endswith(b"\r")
        for piece in chunk.splitlines(keepends=True):
            if (size := size + len(piece)) > MAX_REPLY_BYTES:
                raise BadReply(f"a pushed report is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
            line += piece
            if not piece.endswith((b"\n", b"\r")):
                continue
            text, line = bytes(line).rstrip(b"\r\n"), bytearray()
            if text.startswith(b"data:"):
                data.append(text[5:].removeprefix(b" "))
            elif not text:
                if any(data):
                    yield b"\n".join(data)
                data, size = [], 0
            elif not data:
                size = 0
    raise BadReply("the BMC ended the telemetry stream")


async def _next_chunk(connection: Connection) -> bytes:
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            return await connection.read()
    except TimeoutError:
        raise BadReply(
            f"the telemetry stream was silent for {SILENCE_SECONDS:g} s: enable metric reports on the BMC"
        ) from None
    except OSError:
        return b""
