"""Opens connections to a BMC, and gives out only those whose certificate is trusted."""

import asyncio
import contextlib
import os
import socket
import ssl
from collections.abc import Callable

from monster.records import Problem
from monster.sources.bmc.addresses import Address, parse_address
from monster.sources.bmc.errors import BmcError, BmcUnavailable
from monster.sources.bmc.http_connection import Connection
from monster.sources.bmc.pins import Pins
from monster.sources.bmc.transport import open_tls

CONNECT_SECONDS = 10
# A resumed TLS session costs a third of a full handshake, but does not show a new certificate.
MAX_RESUMPTIONS = 10
# OpenSSL's codes for a certificate that is good, but for another name or address.
_OTHER_NAME = (62, 64)


class Untrusted(BmcUnavailable):
    """The BMC's certificate is neither verified nor pinned."""

    def __init__(self, problem: Problem, message: str, fingerprint: str) -> None:
        super().__init__(problem, message)
        self.fingerprint = fingerprint


class Connector:
    """Connects to one BMC. `context` gives the TLS context that does or does not verify."""

    def __init__(
        self,
        address: Address,
        bmc_name: str | None,
        *,
        verify: bool,
        context: Callable[[bool], ssl.SSLContext],
        pins: Pins,
        timeout: float,
    ) -> None:
        self.address = address
        self.rename(bmc_name)
        self._verify = verify
        self._context = context
        self._pins = pins
        self._seconds = min(timeout, CONNECT_SECONDS)
        self._verified = False
        # Sessions are kept only for a BMC that drops its connections.
        self._connections = 0
        self._resumes = True
        self._sessions: dict[tuple[str, bool], ssl.SSLSession | None] = {}

    async def connect(self) -> Connection:
        self._connections += 1
        if self._connections % MAX_RESUMPTIONS == 0:
            self.forget_session()
        try:
            return await self._connect()
        except OSError as error:
            raise BmcUnavailable("unreachable", self._describe(error)) from None

    def rename(self, bmc_name: str | None) -> None:
        """Sets the name, beside the address, that a verified certificate may be for."""
        # The one that last worked is first.
        self._names = [self.address.host]
        with contextlib.suppress(BmcError):
            if bmc_name and (name := parse_address(bmc_name).host) != self.address.host:
                self._names.append(name)

    def forget_session(self) -> None:
        self._sessions.clear()

    def still_trusts(self, connection: Connection) -> bool:
        return not self._verify or self._verified or connection.fingerprint == self._pins.get(self.address)

    async def _connect(self) -> Connection:
        if not self._verify:
            return await self._open(self.address.host, verify=False)
        pin, seen = self._pins.get(self.address), None
        if pin and not self._verified:
            connection = await self._open(self.address.host, verify=False)
            if (seen := connection.fingerprint) == pin:
                return connection
            connection.abort()
        try:
            return await self._open_verified()
        except ssl.SSLCertVerificationError as error:
            self._verified = False
            reason = "it is for another name" if error.verify_code in _OTHER_NAME else error.verify_message
        if seen is None:
            connection = await self._open(self.address.host, verify=False)
            if (seen := connection.fingerprint) == pin:
                return connection
            connection.abort()
        raise _untrusted(seen, reason, pinned=pin is not None)

    async def _open_verified(self) -> Connection:
        names = self._names
        try:
            connection = await self._open(names[0], verify=True)
        except ssl.SSLCertVerificationError as error:
            if error.verify_code not in _OTHER_NAME or len(names) == 1:
                raise
            connection = await self._open(names[1], verify=True)
            names.reverse()
        self._verified = True
        return connection

    async def _open(self, name: str, *, verify: bool) -> Connection:
        session = self._sessions.pop((name, verify), None)
        try:
            async with asyncio.timeout(self._seconds):
                tls = await open_tls(self.address, self._context(verify), name, session)
        except (ssl.SSLError, ConnectionResetError) as error:
            if session is None or isinstance(error, ssl.SSLCertVerificationError):
                raise
            connection = await self._open(name, verify=verify)
            self._resumes = False
            return connection

        def keep_session() -> None:
            # Only a trusted connection gets a reply. TLS 1.3 sends its ticket just before that.
            if self._resumes:
                self._sessions[name, verify] = session if tls.session_reused else tls.session

        return Connection(tls, keep_session if self._connections > 2 else None)

    def _describe(self, error: OSError) -> str:
        if isinstance(error, TimeoutError):
            return f"no connection within {self._seconds:g} s: check the BMC's address, power and network"
        if isinstance(error, socket.gaierror):
            return "the BMC's name does not resolve: correct it, or give bmc_address in the mapping"
        if isinstance(error, ssl.SSLError | ConnectionResetError):
            return (
                f"the TLS handshake failed ({getattr(error, 'reason', None) or 'closed by the BMC'}): "
                "check that the port speaks HTTPS. An old BMC may need old_tls = true"
            )
        reason = os.strerror(error.errno).lower() if error.errno else "no address of it answers"
        return f"cannot connect ({reason}): check the BMC's address, power and network"


def _untrusted(seen: str, reason: str, *, pinned: bool) -> Untrusted:
    if pinned:
        message = (
            "the certificate is not the pinned one, so no password was sent. If the change is expected, "
            "name the node: `monster bmc check --trust NODE`"
        )
        return Untrusted("changed certificate", message, seen)
    message = (
        f"the certificate is not trusted ({reason}), so no password was sent: "
        "pin it with `monster bmc check --trust`, or set bmc.ca_file"
    )
    return Untrusted("certificate", message, seen)
