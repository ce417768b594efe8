"""A simulated cluster behind HTTP, on the loopback interface."""

import contextlib
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from monster.demo.api_versions import API_VERSIONS, api_version_of
from monster.demo.cluster import Cluster
from monster.demo.replies import JSON, ErrorReply, reply

_PATH = re.compile(r"/slurm(db)?/v0\.0\.([0-9]{2})/(.*)")
_REQUESTS_KEPT = 10_000


class Server(ThreadingHTTPServer):
    """The simulated slurmrestd.

    `requests` holds the latest paths asked for. `api_versions` may be changed, as by an upgrade.
    """

    def __init__(
        self, cluster: Cluster, clock: Callable[[], float], api_versions: Sequence[int], pretty: bool
    ) -> None:
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api_versions = api_versions
        self.requests: deque[str] = deque(maxlen=_REQUESTS_KEPT)
        self._cluster = cluster
        self._clock = clock
        self._pretty = pretty
        self._lock = threading.Lock()

    def answer(self, path: str) -> bytes:
        with self._lock:
            self.requests.append(path)
            self._cluster.advance(int(self._clock()))
            match = _PATH.fullmatch(path)
            if not match or int(match[2]) not in set(self.api_versions).intersection(API_VERSIONS):
                raise ErrorReply
            endpoint = f"slurmdb/{match[3]}" if match[1] else match[3]
            return reply(self._cluster, endpoint, int(match[2]), self._pretty)

    def server_close(self) -> None:
        super().server_close()
        # A kept-alive connection would otherwise go on being served.
        for connection in self.connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            # A client that hangs up is not the server's failure.
            with contextlib.suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        try:
            self._send(HTTPStatus.OK, self.server.answer(self.path.partition("?")[0]), JSON)
        except ErrorReply as error:
            self._send(error.status, error.body, error.content_type)

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, where the default writes a line to stderr for each request."""

    def _send(self, status: HTTPStatus, body: bytes, content_type: str) -> None:
        self.send_response_only(status)
        if status != HTTPStatus.OK:
            self.send_header("Connection", "Close")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def serve(
    cluster: Cluster,
    *,
    clock: Callable[[], float] = time.time,
    api_versions: Sequence[int] = (40, 41, 42),
    pretty: bool = False,
) -> Iterator[Server]:
    """Serves the cluster on a free port. Each request first advances it to `clock()`."""
    for version in api_versions:
        api_version_of(version)  # refuses a version that the simulator does not speak
    with Server(cluster, clock, api_versions, pretty) as server:
        # The interval is how long stopping can take.
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
