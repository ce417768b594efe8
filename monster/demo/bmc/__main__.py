"""Serves a fleet of simulated Dell BMCs for benchmarks, until its standard input closes."""

import argparse
import contextlib
import multiprocessing
import resource
import socket
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from monster.demo.bmc.certificates import Authority
from monster.demo.bmc.machine import Machine
from monster.demo.bmc.serving import hosts_csv, listening, loopback_hosts
from monster.demo.bmc.simulated import PASSWORD, USER, SimulatedBmc

_MAX_COUNT = 10_000
# Each BMC takes a file to listen, and one for each connection.
_BMCS_PER_WORKER = 2500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Log in as {USER}, with {PASSWORD}.")
    parser.add_argument("--count", type=int, required=True, help="of BMCs, for node00001 and so on")
    parser.add_argument("--folder", type=Path, required=True, help="where hosts.csv and ca.pem are written")
    parser.add_argument(
        "--latency", type=float, nargs=2, metavar=("LOW", "HIGH"), help="seconds for an answer"
    )
    parser.add_argument("--drop-idle", action="store_true", help="end connections between polls")
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    options = parser.parse_args()
    if not 1 <= options.count <= _MAX_COUNT:
        parser.error(f"--count must be from 1 to {_MAX_COUNT}")
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    options.folder.mkdir(parents=True, exist_ok=True)

    hosts = loopback_hosts(options.count)
    port = options.port or _free_port(hosts[0])
    bmcs = []
    for number, host in enumerate(hosts, 1):
        machine = Machine(number, hostname=f"node{number:05}")
        bmcs.append(SimulatedBmc([machine], latency=options.latency or 0, keep_alive=not options.drop_idle))
        bmcs[-1].address = f"{host}:{port}"
    mapping = hosts_csv(bmcs, (bmc.machines[0].hostname for bmc in bmcs))
    (options.folder / "hosts.csv").write_text(mapping, encoding="utf-8")
    _serve(bmcs, hosts, port, Authority(options.folder))


def _free_port(host: str) -> int:
    with socket.create_server((host, 0)) as probe:
        return int(probe.getsockname()[1])


def _serve(bmcs: Sequence[SimulatedBmc], hosts: Sequence[str], port: int, authority: Authority) -> None:
    forking = multiprocessing.get_context("fork")
    pipes: list[Connection] = []
    workers = []

    def work(share: slice, pipe: Connection) -> None:
        # Only the parent may hold the other ends, so that a worker ends with it however that ends.
        for other in pipes:
            other.close()
        with (
            listening(bmcs[share], hosts[share], port, authority),
            contextlib.suppress(EOFError, KeyboardInterrupt),
        ):
            pipe.send("ready")
            pipe.recv()

    try:
        for first in range(0, len(bmcs), _BMCS_PER_WORKER):
            ours, theirs = forking.Pipe()
            pipes.append(ours)
            workers.append(
                forking.Process(target=work, args=(slice(first, first + _BMCS_PER_WORKER), theirs))
            )
            workers[-1].start()
            theirs.close()
        for pipe in pipes:
            pipe.recv()
        sys.stdout.write("ready\n")
        sys.stdout.flush()
        sys.stdin.read()
    finally:
        for pipe in pipes:
            pipe.close()
        for worker in workers:
            worker.join()


if __name__ == "__main__":
    main()
