"""Guards standard input, output and error against being closed or full, or unable to encode a character."""

import io
import os
import sys
from typing import Any, TextIO

from monster.errors import MonsterError


class _Stdout(io.FileIO):
    """Reports the first write that fails, and drops all later ones."""

    _failed = False

    def write(self, data: Any) -> int:
        if self._failed:
            return len(data)
        try:
            return super().write(data)
        except OSError as error:
            self._failed = True
            if isinstance(error, BrokenPipeError):
                raise
            raise MonsterError(f"cannot write to standard output: {error.strerror}") from None


class _Stderr(io.FileIO):
    """Drops what cannot be written, since a full disk under the log is no reason to stop collecting."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def guard_streams() -> None:
    """Replaces the standard streams by ones that never end a command with a traceback."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:
            # This takes the closed number, which a socket would otherwise get. Writing to it fails.
            os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)))
    sys.stdout = _as_text(_Stdout(1, "w", closefd=False), like=sys.stdout)
    sys.stderr = _as_text(_Stderr(2, "w", closefd=False), like=sys.stderr)


def write_utf8() -> None:
    """Makes standard output UTF-8 in any locale, for what a program will read."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def _as_text(raw: io.FileIO, like: TextIO | None) -> TextIO:
    promptly = isinstance(like, io.TextIOWrapper) and (like.line_buffering or like.write_through)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), like.encoding if like else None, "backslashreplace", line_buffering=promptly
    )
