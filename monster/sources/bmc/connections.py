"""Gives out a client for each BMC, and holds what the clients share."""

import asyncio
import contextlib
import resource
import ssl
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

import structlog

from monster.errors import SettingsError
from monster.settings import BmcAccess, BmcSettings
from monster.sources.bmc.addresses import Address, parse_address
from monster.sources.bmc.client import Client
from monster.sources.bmc.errors import BmcUnavailable
from monster.sources.bmc.gate import Gate
from monster.sources.bmc.logins import Login
from monster.sources.bmc.pins import Pins
from monster.sources.bmc.refusals import Refusals
from monster.sources.bmc.tls import tls_context
from monster.sources.bmc.trust import Connector
from monster.sources.bmc.wire import Wire

_MAX_OPEN_FILES = 2**18
# Logouts begin in batches, so that the handshakes of a large fleet do not all time out together.
_LOGOUTS_AT_ONCE = 50


class Connections:
    """Logs out of every BMC on exit. `clock` gives Unix time, by which the pauses of logins are measured."""

    def __init__(self, settings: BmcSettings, data_dir: Path, clock: Callable[[], float]) -> None:
        self.pins = Pins(settings.pins_file or data_dir / "bmc" / "pins")
        self._refusals = Refusals(data_dir / "bmc" / "refusals.json")
        self._timeout = settings.timeout
        self._clock = clock
        self._clients: dict[tuple[Address, BmcAccess], Client] = {}
        self._contexts: dict[tuple[bool, Path | None, bool], ssl.SSLContext] = {}
        self._gates: dict[tuple[str, str], Gate] = {}

    async def __aenter__(self) -> Self:
        _raise_open_file_limit()
        self.pins.refresh()
        try:
            self._refusals.open()
        except OSError as error:
            raise SettingsError(
                f"cannot use {error.filename}, where refused BMC passwords are noted: {error.strerror}. "
                "Run this as the collector's user, or set data_dir."
            ) from None
        return self

    async def __aexit__(self, *_: object) -> None:
        async with asyncio.TaskGroup() as logouts:
            for count, client in enumerate(self._clients.values(), 1):
                logouts.create_task(client.close())
                if count % _LOGOUTS_AT_ONCE == 0:
                    await asyncio.sleep(0)

    def client(self, address: str, bmc_name: str | None, access: BmcAccess) -> Client:
        """Gives the same client to all nodes of a BMC. Raises the problem "mapping" for a bad address."""
        key = parse_address(address), access
        if key not in self._clients:
            self._clients[key] = self._new_client(*key, bmc_name)
        return self._clients[key]

    def refresh(self) -> None:
        """Takes up the pins and refusals that a command has changed."""
        self._refusals.refresh()
        try:
            if not self.pins.refresh():
                return
        except SettingsError as error:
            structlog.get_logger().warning("the pins stay as they were", why=str(error))
            return
        for client in self._clients.values():
            client.drop_if_untrusted()

    def _new_client(self, address: Address, access: BmcAccess, bmc_name: str | None) -> Client:
        connector = Connector(
            address,
            bmc_name,
            verify=access.verify,
            context=partial(self._context, access),
            pins=self.pins,
            timeout=self._timeout,
        )
        wire = Wire(address, connector.connect, self._timeout)
        return Client(connector, wire, Login(address, access, wire, self._gate, self._clock))

    def _context(self, access: BmcAccess, verify: bool) -> ssl.SSLContext:
        key = verify, access.ca_file if verify else None, access.old_tls
        if key not in self._contexts:
            try:
                self._contexts[key] = tls_context(verify=verify, ca_file=key[1], old_tls=access.old_tls)
            except SettingsError as error:
                raise BmcUnavailable("certificate", str(error)) from None
        return self._contexts[key]

    def _gate(self, user: str, password: str) -> Gate:
        if (user, password) not in self._gates:
            self._gates[user, password] = Gate(
                self._refusals, self._refusals.key(user, password), self._clock
            )
        return self._gates[user, password]


def _raise_open_file_limit() -> None:
    """Makes room for a connection to each BMC. The usual limit is 1,024 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MAX_OPEN_FILES)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
