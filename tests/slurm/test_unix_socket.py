import contextlib
import socketserver
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

from monster.settings import SlurmSettings
from monster.sources.slurm.client import Client


def test_requests_at_the_same_time_keep_their_connections_and_log_nothing(caplog):
    both_asked, connections = threading.Barrier(2), set()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            connections.add(self)
            both_asked.wait(30)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")

    def get(path):
        with client.get(path) as response:
            return b"".join(response.chunks)

    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/socket", Handler) as server,
        contextlib.closing(Client(SlurmSettings(url=f"unix://{folder}/socket"))) as client,
        ThreadPoolExecutor(2) as pool,
    ):
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        bodies = [list(pool.map(get, ["/nodes", "/jobs"])) for _ in range(2)]
        server.shutdown()
    assert bodies == [[b"{}", b"{}"]] * 2
    assert (caplog.messages, len(connections)) == ([], 2)
