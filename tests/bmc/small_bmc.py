"""A small Redfish server on loopback, whose answers a test can replace byte by byte."""

import base64
import contextlib
import functools
import hashlib
import json
import secrets
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

import pytest
import trustme
import uvloop

from monster.settings import BmcSettings
from monster.sources.bmc.connections import Connections
from monster.sources.bmc.errors import BmcError

PASSWORD = "right-Pa55word"
ROOT = "/redfish/v1"
SESSIONS = f"{ROOT}/SessionService/Sessions"
SYSTEM = f"{ROOT}/Systems/1"
CHASSIS = f"{ROOT}/Chassis/1"
CA = trustme.CA()


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


def reply(status, body=b"", **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n{lines}\r\n".encode() + body


def link(path):
    return {"@odata.id": path}


@functools.cache
def _issue(name, serial):
    certificate = CA.issue_cert(name)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    der = ssl.PEM_cert_to_DER_cert(certificate.cert_chain_pems[0].bytes().decode())
    return context, hashlib.sha256(der).hexdigest()


class SmallBmc:
    def __init__(self, password=PASSWORD, name="127.0.0.1", hostname=None, tag="TAG0001"):
        self.password = password
        self.change_certificate(name, 0)
        self.requests, self.sessions, self.connections = [], {}, []
        self.failed_logins = self.logins = self.most_sessions = self.resumed = 0
        self.login_path = SESSIONS
        # Gives the bytes to answer a request with, or a generator of them, or None for the usual answer.
        # No bytes, or the end of a generator, closes the connection.
        self.intercept = lambda request: None
        self.tree = {
            ROOT: {"Systems": link(f"{ROOT}/Systems"), "Links": {"Sessions": link(SESSIONS)}},
            f"{ROOT}/Systems": {"Members": [link(SYSTEM)]},
            SYSTEM: {
                **link(SYSTEM),
                "Id": "1",
                "Model": "R750",
                "SerialNumber": tag,
                "HostName": hostname,
                "PowerState": "On",
                "Links": {"Chassis": [link(CHASSIS)]},
            },
            CHASSIS: {
                **link(CHASSIS),
                "Power": link(f"{CHASSIS}/Power"),
                "Thermal": link(f"{CHASSIS}/Thermal"),
            },
            f"{CHASSIS}/Power": {"PowerControl": [{"PowerConsumedWatts": 252}]},
            f"{CHASSIS}/Thermal": {"Temperatures": [{"Name": "Inlet Temp", "ReadingCelsius": 21.5}]},
        }
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def change_certificate(self, name="127.0.0.1", serial=1):
        self.context, self.sha256 = _issue(name, serial)

    def drop_connections(self):
        for connection in self.connections:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def stop(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop_connections()

    def answer(self, request):
        path = request.path.rstrip("/")
        if request.method == "POST":
            return self._log_in(request) if path == self.login_path else reply(405)
        if path != ROOT and not self._knows(request.headers):
            return reply(401)
        if request.method == "DELETE":
            self.sessions = {token: where for token, where in self.sessions.items() if where != path}
            return reply(200)
        return reply(200, self.tree[path]) if path in self.tree else reply(404)

    def _knows(self, headers):
        if basic := headers.get("Authorization"):
            return self._accepts(base64.b64decode(basic.split()[1]).decode().partition(":")[2])
        return headers.get("X-Auth-Token") in self.sessions

    def _accepts(self, password):
        self.failed_logins += password != self.password
        return password == self.password

    def _log_in(self, request):
        if not self._accepts(json.loads(request.body)["Password"]):
            return reply(401)
        self.logins += 1
        token, where = secrets.token_hex(16), f"{self.login_path}/{self.logins}"
        self.sessions[token] = where
        self.most_sessions = max(self.most_sessions, len(self.sessions))
        return reply(201, X_Auth_Token=token, Location=where)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept(), daemon=True).start()

    def _serve(self, plain, peer):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError, ValueError), self.context.wrap_socket(plain, True) as connection:
            self.connections.append(connection)
            self.resumed += connection.session_reused
            _Handler(connection, peer, self)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), body)
        self.server.requests.append(request)
        answer = self.server.intercept(request)
        answer = self.server.answer(request) if answer is None else answer
        for part in [answer] if isinstance(answer, bytes) else answer:
            self.wfile.write(part)
        self.close_connection = not answer or not isinstance(answer, bytes)

    do_POST = do_DELETE = do_GET


class Site:
    """Some BMCs, with a data directory and a clock."""

    def __init__(self, folder):
        self.folder, self.bmcs, self.now = folder, [], 1_800_000_000.0
        self.ca_file = folder / "ca.pem"
        CA.cert_pem.write_to_path(self.ca_file)

    def add(self, **options):
        self.bmcs.append(SmallBmc(**options))
        return self.bmcs[-1]

    def run(self, work, **settings):
        """Runs `work(client_of)` as one run of a collector would."""
        given = {"user": "monster", "password": PASSWORD, "ca_file": self.ca_file} | settings
        checked = BmcSettings(**given)

        async def main():
            async with Connections(checked, self.folder / "data", lambda: self.now) as self.connections:
                access = checked.access()
                return await work(lambda bmc, name=None: self.connections.client(bmc.address, name, access))

        return uvloop.run(main())

    def read(self, bmc, path=SYSTEM, **settings):
        return self.run(lambda client_of: outcome(client_of(bmc), path), **settings)


async def outcome(client, path=SYSTEM):
    """Gives the decoded resource, or the error."""
    try:
        return json.loads(await client.get(path))
    except BmcError as error:
        return error


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    for bmc in site.bmcs:
        bmc.stop()
