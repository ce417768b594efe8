"""Remembers, in the data directory, which passwords were refused and until when they are not to be tried."""

import contextlib
import hashlib
import secrets
from collections.abc import Iterator
from pathlib import Path

import msgspec
import structlog

from monster.sources.bmc.files import SharedFile

_KEPT_SECONDS = 7 * 86_400


class Pause(msgspec.Struct):
    """Follows `count` refusals in a row."""

    count: int = 0
    start: float = 0
    seconds: float = 0

    def holds(self, now: float) -> bool:
        # If the clock is set far back, the pause does not last until it has caught up.
        return abs(now - self.start) < self.seconds


class Refused(msgspec.Struct):
    """The refusals of one password."""

    fleet: Pause = msgspec.field(default_factory=Pause)
    bmcs: dict[str, Pause] = {}
    # A few BMCs that accept it all the same, on which a new process can try it safely.
    accepting: list[str] = []


class Refusals:
    def __init__(self, path: Path) -> None:
        self._file = SharedFile(path, 0o600)
        self._by_key: dict[str, Refused] = {}
        self._salt_file = SharedFile(path.with_name("salt"), 0o600)
        self._salt = b""

    def open(self) -> None:
        """Raises OSError if refusals cannot be kept, so that no password is tried without that."""
        with self._salt_file.locked():
            self._salt = self._salt_file.read_if_changed() or self._salt
            if not self._salt:
                self._salt = secrets.token_hex(16).encode()
                self._salt_file.write(self._salt)
        self._load()

    def key(self, user: str, password: str) -> str:
        """Tells a password from the next one, by 16 bits of a hash: too few to find it from."""
        secret = f"{user}\0{password}".encode(errors="replace")
        return f"{user}/{hashlib.scrypt(secret, salt=self._salt, n=2**10, r=8, p=1, dklen=2).hex()}"

    def get(self, key: str) -> Refused | None:
        return self._by_key.get(key)

    def refresh(self) -> None:
        """Takes up what another process has written."""
        with contextlib.suppress(OSError):
            self._load()

    @contextlib.contextmanager
    def change(self, key: str, now: float) -> Iterator[Refused]:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                stack.enter_context(self._file.locked())
                self._load()
            yield self._by_key.setdefault(key, Refused())
            self._by_key = {
                key: each
                for key, each in self._by_key.items()
                if any(p.count and now - p.start < _KEPT_SECONDS for p in (each.fleet, *each.bmcs.values()))
            }
            try:
                self._file.write(msgspec.json.encode(self._by_key))
            except OSError as error:
                structlog.get_logger().warning(
                    "a restart will forget refused BMC passwords",
                    file=str(self._file.path),
                    why=error.strerror,
                )

    def _load(self) -> None:
        if (content := self._file.read_if_changed()) is not None:
            # A damaged file is replaced at the next refusal.
            with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                self._by_key = msgspec.json.decode(content or b"{}", type=dict[str, Refused])
