"""The program of the process that polls the BMCs. It answers each order on its standard input with a poll."""

import asyncio
import contextlib
import gc
import os
import pickle
import signal
import socket
import sys
from collections.abc import Mapping
from typing import NoReturn

import msgspec
import structlog
import uvloop
from msgspec.structs import replace

from monster.collect.bmc.fleet import Fleet
from monster.collect.bmc.host import Shared
from monster.collect.bmc.outbox import PollClock
from monster.collect.bmc.process import LENGTH_BYTES, Answer, Order, framed
from monster.errors import MonsterError
from monster.records import BmcPoll
from monster.sources.bmc.connections import Connections

# On a busy machine, Slurm's polls come first.
_NICENESS = 10
# With the default of 700, a large fleet spends much of each poll on looking for garbage.
_ALLOCATIONS_PER_COLLECTION = 50_000
_MOST_LOG_LINES = 10


class Link:
    """This process's end of the socket. Its log goes to the collector too, with the next poll."""

    def __init__(self, orders: asyncio.StreamReader, answers: asyncio.StreamWriter) -> None:
        self._orders, self._answers = orders, answers
        # So that `drain` waits until all is sent.
        answers.transport.set_write_buffer_limits(0)
        self._log_lines: list[tuple[str, dict[str, str]]] = []
        structlog.configure(processors=[structlog.processors.format_exc_info, self._keep_log_line])

    async def receive(self) -> bytes:
        """Gives the next message, or an empty one once the socket is closed."""
        try:
            length = int.from_bytes(await self._orders.readexactly(LENGTH_BYTES))
            return await self._orders.readexactly(length)
        except (asyncio.IncompleteReadError, ConnectionError):
            return b""

    async def answer(self, poll: BmcPoll) -> None:
        lines, self._log_lines = self._log_lines, []
        if not self._answers.is_closing():
            self._answers.write(framed(msgspec.msgpack.encode(Answer(poll, lines))))
            with contextlib.suppress(ConnectionError):
                await self._answers.drain()

    def _keep_log_line(self, _: object, level: str, fields: Mapping[str, object]) -> NoReturn:
        line = level, {name: str(value) for name, value in fields.items()}
        # One fault would otherwise be logged for every BMC.
        if line not in self._log_lines and len(self._log_lines) < _MOST_LOG_LINES:
            self._log_lines.append(line)
        raise structlog.DropEvent


async def serve() -> None:
    """Answers until the collector closes the socket, and then logs out."""
    link = Link(*await asyncio.open_connection(sock=socket.socket(fileno=os.dup(sys.stdin.fileno()))))
    settings, data_dir = pickle.loads(await link.receive())
    shared = Shared(settings, PollClock())
    async with contextlib.AsyncExitStack() as stack:
        try:
            connections = await stack.enter_async_context(Connections(settings, data_dir, shared.clock))
            fleet = await stack.enter_async_context(contextlib.aclosing(Fleet(shared, connections)))
        except MonsterError as error:
            # It ends after saying so, and is tried again for the next poll.
            if message := await link.receive():
                await link.answer(msgspec.msgpack.decode(message, type=Order).blank.failed(str(error)))
            return
        await _answer_orders(link, fleet, shared.clock)


async def _answer_orders(link: Link, fleet: Fleet, clock: PollClock) -> None:
    order, next_order = None, asyncio.create_task(link.receive())
    while message := await next_order:
        order = msgspec.msgpack.decode(message, type=Order)
        clock.set(order.now, order.blank.time)
        reading = asyncio.create_task(_read(fleet, order))
        # No order comes during a poll, so this ends first only if the socket closes.
        next_order = asyncio.create_task(link.receive())
        await asyncio.wait([reading, next_order], return_when=asyncio.FIRST_COMPLETED)
        reading.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await reading
        await link.answer(fleet.take(order.blank))
    if order:
        leftover = fleet.take(replace(order.blank, time=max(int(clock()), order.blank.time + 1)))
        if leftover.samples or leftover.pushed_samples:
            await link.answer(leftover)


async def _read(fleet: Fleet, order: Order) -> None:
    if order.targets is not None:
        await fleet.set_targets(order.targets)
    await fleet.read(patient=order.patient)


if __name__ == "__main__":
    # systemd signals every process of a service, but this one is to end only after its collector.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(_NICENESS)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    uvloop.run(serve())
