"""Where the token comes from: a key, a command, a file or SLURM_JWT."""

import getpass
import os
import re
import subprocess
import threading
import time
from pathlib import Path
from typing import Any

import jwt

from monster.errors import SlurmError
from monster.settings import SlurmSettings

_MINTED_SECONDS = 1800
_COMMAND_SECONDS = 30
_TOKEN = re.compile(
    r"^\s*(?:export\s+)?(?:SLURM_JWT=)?['\"]?([\w.~+/=-]+)['\"]?\s*$", re.ASCII | re.MULTILINE
)


class Tokens:
    def __init__(self, settings: SlurmSettings) -> None:
        self._settings = settings
        self._headers: dict[str, str] = {}
        self._good_until = 0.0
        self._lock = threading.Lock()

    @property
    def source(self) -> str:
        names = (name for name in ("jwt_key", "token_command", "token_file") if getattr(self._settings, name))
        return next((f"slurm.{name}" for name in names), self._settings.token_variable)

    def headers(self) -> dict[str, str]:
        with self._lock:
            return self._current_headers()

    def _current_headers(self) -> dict[str, str]:
        now = time.time()
        if now >= self._good_until:
            token = self._fetch()
            claims = _claims(token)
            # Slurm 22.05 and older refuse a token that comes without a user name.
            user = self._settings.user or claims.get("sun") or claims.get("username") or getpass.getuser()
            self._headers = {"X-SLURM-USER-TOKEN": token, "X-SLURM-USER-NAME": str(user)} if token else {}
            expiry = claims.get("exp")
            renewable = self._settings.token_command or self._settings.jwt_key
            # Halfway to the expiry leaves room for clock skew. A file is cheap to read again.
            self._good_until = (now + expiry) / 2 if renewable and isinstance(expiry, int) else now + 1
        return self._headers

    def hidden_in(self, text: str) -> str:
        """A proxy's error may quote the request, and a message may cut that short."""
        token = self._headers.get("X-SLURM-USER-TOKEN")
        return (
            re.sub(rf"{re.escape(token[:12])}[\w.~+/=-]*", "(token)", text)
            if token and len(token) > 5
            else text
        )

    def forget(self) -> None:
        self._good_until = 0.0

    def expiry(self) -> int | None:
        expiry = _claims(self._headers.get("X-SLURM-USER-TOKEN", "")).get("exp")
        return expiry if isinstance(expiry, int) else None

    def _fetch(self) -> str:
        settings = self._settings
        if settings.jwt_key:
            return _mint(self._read(settings.jwt_key), settings.user or getpass.getuser())
        if settings.token_command:
            text = _run(settings.token_command)
        elif settings.token_file:
            text = self._read(settings.token_file).decode("utf-8-sig", "replace")
        elif not (text := os.environ.get(settings.token_variable, "")):
            # On a Unix socket, slurmrestd may know the caller without one.
            return ""
        if not (found := _TOKEN.findall(text)):
            raise SlurmError(f"{self.source} gives no token: it should give what 'scontrol token' prints")
        return str(max(found, key=len))

    def _read(self, path: Path) -> bytes:
        try:
            return path.read_bytes()
        except OSError as error:
            raise SlurmError(f"cannot read {path}: {error.strerror}. Check {self.source}.") from None


def _mint(key: bytes, user: str) -> str:
    now = int(time.time())
    try:
        return jwt.encode({"iat": now, "exp": now + _MINTED_SECONDS, "sun": user}, key, "HS256")
    except jwt.InvalidKeyError:
        raise SlurmError("slurm.jwt_key must be the HS256 key named by jwt_key= in slurm.conf") from None


def _run(command: str) -> str:
    try:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"slurm.token_command took over {_COMMAND_SECONDS} s: run it by hand") from None
    if done.returncode:
        # Its output is left out, since it may hold a secret.
        raise SlurmError(f"slurm.token_command exited with status {done.returncode}: run it by hand")
    return done.stdout.decode(errors="replace")


def _claims(token: str) -> dict[str, Any]:
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        return {}
