"""Serves simulated BMCs with TLS, each at a loopback address of its own."""

import asyncio
import contextlib
import csv
import functools
import io
import os
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import uvloop

from monster.demo.bmc.certificates import Authority
from monster.demo.bmc.listener import Listener
from monster.demo.bmc.simulated import SimulatedBmc

# In a larger fleet, BMCs share certificates, since signing and loading one takes milliseconds.
_MAX_CERTIFICATES = 100


@dataclass(frozen=True)
class ServedBmcs:
    bmcs: Sequence[SimulatedBmc]
    ca_file: Path

    def hosts_csv(self, node_names: Iterable[str]) -> str:
        """Writes the mapping that gives these names to the machines, in their order."""
        return hosts_csv(self.bmcs, node_names)


def hosts_csv(bmcs: Sequence[SimulatedBmc], node_names: Iterable[str]) -> str:
    places = [
        (bmc.address, machine.service_tag, system if len(bmc.machines) > 1 else "")
        for bmc in bmcs
        for machine, system in zip(bmc.machines, bmc.system_ids, strict=True)
    ]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("hostname", "bmc", "bmc_address", "service_tag", "bmc_system"))
    writer.writerows((name, f"bmc-{name}", *place) for name, place in zip(node_names, places, strict=True))
    return text.getvalue()


def loopback_hosts(count: int) -> list[str]:
    """Gives addresses that other processes are unlikely to use at the same time."""
    return [f"127.{1 + os.getpid() % 250}.{number // 250}.{1 + number % 250}" for number in range(count)]


@contextlib.contextmanager
def serve_bmcs(
    bmcs: Sequence[SimulatedBmc], *, clock: Callable[[], float] = time.time, host: str | None = None
) -> Iterator[ServedBmcs]:
    """Serves BMCs from a thread. With `host`, all are at that loopback address, on different ports."""
    for bmc in bmcs:
        bmc.clock = clock
        for machine in bmc.machines:
            machine.clock = clock
    with tempfile.TemporaryDirectory(prefix="bmcs") as folder:
        authority = Authority(Path(folder))
        with listening(bmcs, [host] * len(bmcs) if host else loopback_hosts(len(bmcs)), 0, authority):
            yield ServedBmcs(bmcs, authority.ca_file)


@contextlib.contextmanager
def listening(
    bmcs: Sequence[SimulatedBmc], hosts: Sequence[str], port: int, authority: Authority
) -> Iterator[None]:
    started: Future[Callable[[], object]] = Future()

    async def serve() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        try:
            await _open(bmcs, hosts, port, authority)
            started.set_result(functools.partial(loop.call_soon_threadsafe, stop.set))
            await stop.wait()
        except Exception as error:
            started.set_exception(error)
        finally:
            for bmc in bmcs:
                if listener := bmc.listener:
                    bmc.listener = None
                    await listener.close()

    thread = threading.Thread(target=lambda: uvloop.run(serve()), name="simulated BMCs", daemon=True)
    thread.start()
    stop_serving = started.result()
    try:
        yield
    finally:
        stop_serving()
        thread.join()


async def _open(bmcs: Sequence[SimulatedBmc], hosts: Sequence[str], port: int, authority: Authority) -> None:
    sharing = len(bmcs) // (_MAX_CERTIFICATES + 1) + 1
    for first in range(0, len(bmcs), sharing):
        context, own_hosts = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), hosts[first : first + sharing]
        context.num_tickets = 0
        certify = functools.partial(authority.certify, context, own_hosts)
        certify()
        for bmc, host in zip(bmcs[first : first + sharing], own_hosts, strict=True):
            bmc.listener = listener = Listener(bmc, host, port, context, certify)
            await listener.open()
            bmc.address = f"{host}:{listener.port}"
    # Only now, or another BMC could be given the port of a dead one.
    for bmc in bmcs:
        if bmc.listener:
            await bmc.listener.obey_fault()
