"""The HTTP endpoint that Prometheus scrapes."""

import contextlib
import gzip
import re
import socket
import threading
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import structlog
from prometheus_client.exposition import gzip_accepted

from monster.errors import SettingsError

_ADDRESS = re.compile(r"(?:(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})", re.ASCII)
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"

log = structlog.get_logger()


def parse_address(address: str) -> tuple[str, int]:
    """Splits --metrics into a host and a port.

    The series name users and accounts, so only a host that is spelt out opens them to the network.
    """
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"]) < 2**16:
        raise SettingsError(
            f"--metrics {address!r} is not an address: write PORT, HOST:PORT or [IPV6]:PORT, "
            "with a port from 1 to 65535"
        )
    return found["ipv6"] or found["host"] or "127.0.0.1", int(found["port"])


class Endpoint(ThreadingTCPServer):
    """The HTTP server. It takes its port at once, and answers while `serving`."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64
    text: Callable[[], bytes]

    def __init__(self, address: str) -> None:
        host, port = parse_address(address)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        url_host = f"[{host}]" if ":" in host else host
        self.url = f"http://{url_host}:{port}/metrics"
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise SettingsError(
                f"cannot serve metrics at {self.url}: {error.strerror}. "
                "Give --metrics a free port, and an address of this machine."
            ) from None

    @contextlib.contextmanager
    def serving(self, text: Callable[[], bytes]) -> Iterator[None]:
        self.text = text
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.2}, daemon=True).start()
        log.info("serving metrics", url=self.url)
        try:
            yield
        finally:
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    # Seconds for which a client that sends or takes nothing keeps its thread.
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND, explain="The metrics are at /metrics")
            return
        body = self.server.text()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", _TEXT_FORMAT)
        if gzip_accepted(self.headers.get("Accept-Encoding", "")):
            body = gzip.compress(body, compresslevel=1)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, where the default writes a line for each scrape."""
