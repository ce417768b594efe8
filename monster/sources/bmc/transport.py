"""Carries a connection over a TLS socket, for the event loop.

The loop's own TLS keeps buffers for each idle connection, which for 10,000 BMCs would be more than 1 GB.
"""

import asyncio
import contextlib
import socket
import ssl

from monster.sources.bmc.addresses import Address

_RECORD_BYTES = 2**14
# Other connections get their turn after so many records.
_RECORDS_AT_ONCE = 8


async def open_tls(
    address: Address, context: ssl.SSLContext, name: str, session: ssl.SSLSession | None
) -> ssl.SSLSocket:
    """Connects, and makes the handshake. `name` is the one that a verified certificate must have."""
    plain = await _open_tcp(address)
    with contextlib.ExitStack() as on_failure, plain:
        tls = context.wrap_socket(
            plain, server_hostname=name.rstrip("."), do_handshake_on_connect=False, session=session
        )
        on_failure.callback(tls.close)
        while True:
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                await _readable(tls)
            else:
                on_failure.pop_all()
                return tls


async def _open_tcp(address: Address) -> socket.socket:
    loop = asyncio.get_running_loop()
    failure = OSError()
    for family, _, _, _, place in await loop.getaddrinfo(*address, type=socket.SOCK_STREAM):
        with contextlib.ExitStack() as on_failure:
            try:
                plain = on_failure.enter_context(socket.socket(family))
                plain.setblocking(False)
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await loop.sock_connect(plain, place)
            except OSError as error:
                failure = error
            else:
                on_failure.pop_all()
                return plain
    raise failure


async def _readable(tls: ssl.SSLSocket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(tls.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(tls.fileno())


class TlsTransport(asyncio.Transport):
    """It has no write buffer, since a request is small and follows the reply to the last."""

    def __init__(self, tls: ssl.SSLSocket, protocol: asyncio.Protocol) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._tls = tls
        self._protocol = protocol
        self._closed = False
        protocol.connection_made(self)
        self.resume_reading()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        try:
            self._tls.sendall(data)
        except OSError:
            self.close()

    def pause_reading(self) -> None:
        if not self._closed:
            self._loop.remove_reader(self._tls.fileno())

    def resume_reading(self) -> None:
        if not self._closed:
            self._loop.add_reader(self._tls.fileno(), self._read)

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        if not self._closed:
            self.pause_reading()
            self._closed = True
            with contextlib.suppress(OSError, ValueError):
                self._tls.unwrap()  # Says goodbye, without waiting for the answer.
            self._tls.close()
            self._loop.call_soon(self._protocol.connection_lost, None)

    abort = close

    def _read(self) -> None:
        """Reads whole records, so that OpenSSL holds back nothing for which the socket would not wake us."""
        records, ended = [], False
        try:
            for _ in range(_RECORDS_AT_ONCE):
                records.append(record := self._tls.read(_RECORD_BYTES))
                ended = not record
                if len(record) < _RECORD_BYTES:
                    break
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            pass
        except OSError:
            ended = True
        if data := b"".join(records):
            self._protocol.data_received(data)
        if ended:
            self.close()
