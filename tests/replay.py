"""A server that plays back given replies, and small replies made from recorded ones."""

import copy
import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.recordings import files, recorded

ENDPOINTS = ("ping", "jobs", "nodes", "partitions", "reservations")
T0 = 1_800_000_000


class Replay:
    """`replies` maps a path to a JSON body, a (status, body) pair or a function of the request handler."""

    def __init__(self, tls=None):
        self.replies, self.requests = {}, []
        replay = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                replay.requests.append((self.path, dict(self.headers)))
                reply = replay.replies.get(self.path.partition("?")[0], (404, b"Unable find requested URL."))
                if callable(reply) and (reply := reply(self)) is None:
                    self.close_connection = True
                    return
                status, body = reply if isinstance(reply, tuple) else (200, reply)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.version = 42

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def __setitem__(self, endpoint, reply):
        self.replies[f"/slurm/v0.0.{self.version}/{endpoint}"] = reply

    def __getitem__(self, endpoint):
        return self.replies[f"/slurm/v0.0.{self.version}/{endpoint}"]

    def play(self, release, moment, version):
        self.replies, self.version = {}, version
        for endpoint in ENDPOINTS:
            if body := files().get(f"{release}/{moment}/v0.0.{version}/{endpoint}.json"):
                self[endpoint] = body
        return int(recorded(f"{release}/{moment}/truth/date.txt"))

    def show(self, *, jobs=(), nodes=None, partitions=(), reservations=(), version=42, cluster="lab"):
        self.replies, self.version = {}, version
        meta = {"meta": {"slurm": {"cluster": cluster, "release": "24.11.5"}}, "errors": []}
        nodes = [node("n1"), node("n2")] if nodes is None else nodes
        lists = zip(ENDPOINTS, ([], jobs, nodes, partitions, reservations), strict=True)
        for endpoint, records in lists:
            self[endpoint] = {endpoint: list(records), **meta}


@functools.cache
def _template(endpoint, name):
    reply = json.loads(recorded(f"24.11.5/a/v0.0.42/{endpoint}.json").decode(errors="replace"))
    return next(record for record in reply[endpoint] if record["name"] == name)


def _filled(template, fields):
    record = copy.deepcopy(template)
    for key, value in fields.items():
        wrapped = (
            isinstance(record.get(key), dict) and "number" in record[key] and isinstance(value, int | None)
        )
        record[key] = (
            {"set": value is not None, "infinite": False, "number": value or 0} if wrapped else value
        )
    return record


def node(name, **fields):
    """Idle, with 8 CPUs and 16,000 MiB."""
    idle = {"hostname": name, "state": ["IDLE"], "alloc_cpus": 0, "alloc_memory": 0, "partitions": ["batch"]}
    return _filled(_template("nodes", "cpu-8"), {"name": name, **idle, **fields})


def partition(name, nodes, memory_per_cpu=None, **fields):
    record = _filled(_template("partitions", "batch"), {"name": name, **fields})
    record["nodes"]["configured"] = nodes
    record["defaults"]["partition_memory_per_cpu"] = {
        "set": bool(memory_per_cpu),
        "number": memory_per_cpu or 0,
    }
    return record


def pending(job_id, **fields):
    return _filled(_template("jobs", "held"), {"job_id": job_id, "submit_time": T0 - 100, **fields})


def job(job_id, on=None, **fields):
    """Running since T0 - 50. `on` maps each node to its CPUs; each CPU comes with 500 MiB."""
    on = on or {"n1": 2}
    cpus = sum(on.values())
    shares = [
        {"name": name, "cpus": {"count": count}, "memory": {"allocated": 500 * count}}
        for name, count in on.items()
    ]
    running = {
        "job_id": job_id,
        "submit_time": T0 - 100,
        "start_time": T0 - 50,
        "end_time": T0 + 9000,
        "nodes": ",".join(on),
        "node_count": len(on),
        "cpus": cpus,
        "tres_alloc_str": f"cpu={cpus},mem={500 * cpus}M,node={len(on)}",
        "job_resources": {"nodes": {"list": ",".join(on), "allocation": shares}},
    }
    return _filled(_template("jobs", "shared-1"), running | fields)


def diag(now, starts=0):
    return {"statistics": {"jobs_started": starts, "req_time": now, "req_time_start": 1}}


def recorded_error(release, name):
    head, _, body = recorded(f"{release}/errors/{name}.http").partition(b"\r\n\r\n")
    return int(head.split()[1]), body
