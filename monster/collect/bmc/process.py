"""Starts the process that polls the BMCs, and asks it for polls.

Thousands of TLS connections would otherwise hold Python's global lock while Slurm is polled. The process ends
when its socket closes, so it logs out even of a collector that was killed. Its settings, with the passwords,
go through that socket too.
"""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec
import structlog

from monster.errors import MonsterError
from monster.records import BmcPoll
from monster.settings import BmcSettings
from monster.sources.bmc.targets import Target

# In seconds: how far a poll may run over its interval, and how long logging out may take.
_LONGEST_OVERRUN, _LONGEST_LOGOUT = 120, 45

# With the usual four threads, a few names that take long to resolve would hold up all others.
_DNS_THREADS = {"UV_THREADPOOL_SIZE": "64"}
# Each message begins with its length, in this many bytes.
LENGTH_BYTES = 8
_NO_ANSWER = (msgspec.DecodeError, OSError)

log = structlog.get_logger()


class Order(msgspec.Struct):
    """Asks for one poll."""

    blank: BmcPoll
    now: float
    # None if they are as in the last order.
    targets: Sequence[Target] | None
    # Whether to wait for every BMC, as no poll follows.
    patient: bool


class Answer(msgspec.Struct):
    poll: BmcPoll
    # For the collector's log: each line's level, and its fields.
    log_lines: list[tuple[str, dict[str, str]]]


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(LENGTH_BYTES) + message


class FleetProcess:
    def __init__(self, settings: BmcSettings, data_dir: Path) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                # It imports from where this process does, and not from the working directory.
                [sys.executable, "-P", "-m", "monster.collect.bmc"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))} | _DNS_THREADS,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                # Ctrl-C is for the collector, which then closes the socket.
                start_new_session=True,
            )
        self._socket.sendall(framed(pickle.dumps((settings, data_dir))))
        self._targets: Sequence[Target] | None = None
        self._answers, self._reading = self._socket.makefile("rb"), threading.Lock()
        # What the BMCs said between the last poll and the end.
        self.leftover: BmcPoll | None = None

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def poll(self, blank: BmcPoll, now: float, targets: Sequence[Target], *, patient: bool) -> BmcPoll:
        """Raises MonsterError if the process has failed, after which `has_ended` is true."""
        order = Order(blank, now, None if targets is self._targets else targets, patient)
        self._targets = targets
        with self._reading, contextlib.suppress(*_NO_ANSWER):
            self._socket.sendall(framed(msgspec.msgpack.encode(order)))
            return self._receive(None if patient else blank.interval_seconds + _LONGEST_OVERRUN)
        self.end()
        raise MonsterError(
            f"the process that polls the BMCs ended with status {self._process.returncode}, and is "
            "started again for the next poll. If this recurs, check the free memory and the log."
        )

    def end(self) -> None:
        """Has it give up the poll under way and log out, and waits for that. Any thread may call this."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        killer = threading.Timer(_LONGEST_LOGOUT, self._process.kill)
        killer.start()
        with self._reading:
            with contextlib.suppress(*_NO_ANSWER):
                self.leftover = self._receive(None)
            self._process.wait()
            killer.cancel()
            self._answers.close()
            self._socket.close()

    def _receive(self, seconds: float | None) -> BmcPoll:
        self._socket.settimeout(seconds)
        length = int.from_bytes(self._answers.read(LENGTH_BYTES))
        answer = msgspec.msgpack.decode(self._answers.read(length), type=Answer)
        for level, fields in answer.log_lines:
            getattr(log, level)(**fields)
        return answer.poll
