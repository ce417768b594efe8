"""Gets the token from a key, a command, a file or SLURM_JWT."""

import os
import re
import subprocess
import threading
import time
from pathlib import Path

import jwt

from monster.errors import SlurmError
from monster.settings import SlurmSettings, current_user
from monster.sources.slurm.renewal import find_renewal
from monster.sources.slurm.token_text import expiry_of, find_token, user_of

_MINTED_SECONDS = 1800
_COMMAND_SECONDS = 30


class Tokens:
    def __init__(self, settings: SlurmSettings) -> None:
        self._settings = settings
        self._token = ""
        self._headers: dict[str, str] = {}
        self._good_until = 0.0
        self._lock = threading.Lock()
        self._source_setting = next(
            (name for name in ("jwt_key", "token_command", "token_file") if getattr(settings, name)), None
        )
        if settings.jwt_key:
            self._user_to_sign_for = settings.user or current_user("set slurm.user")
        self.renewal = None if self._source_setting else find_renewal(settings)

    @property
    def source(self) -> str:
        return f"slurm.{self._source_setting}" if self._source_setting else self._settings.token_variable

    def headers(self) -> dict[str, str]:
        """Gives the headers that log in, with a token that is fetched again when it is due."""
        with self._lock:
            now = time.time()
            if now >= self._good_until:
                self._token = self._fetch()
                self._headers = self._headers_for(self._token) if self._token else {}
                expiry = self.expiry()
                costly = self._settings.token_command or self._settings.jwt_key
                # Halfway to the expiry leaves room for clock skew. A file is cheap to read again.
                self._good_until = (now + expiry) / 2 if costly and expiry else now + 1
            return self._headers

    def _headers_for(self, token: str) -> dict[str, str]:
        # slurmrestd refuses a request that has both.
        headers = (
            {"Authorization": f"Bearer {token}"} if self._settings.bearer else {"X-SLURM-USER-TOKEN": token}
        )
        # Slurm 22.05 and older need the name, but a wrong guess is refused by every release.
        if user := self._settings.user or user_of(token):
            headers["X-SLURM-USER-NAME"] = user
        return headers

    def hidden_in(self, text: str) -> str:
        """Takes the token out of a text. A proxy's error may quote it, and a message may cut that short."""
        if len(self._token) <= 5:
            return text
        return re.sub(rf"{re.escape(self._token[:12])}[\w.~+/=-]*", "(token)", text)

    def forget(self) -> None:
        """After a refusal, has the next request ask the source again."""
        self._good_until = 0.0
        if self.renewal:
            self.renewal.bring_forward()

    def expiry(self) -> int | None:
        return expiry_of(self._token)

    def _fetch(self) -> str:
        settings = self._settings
        if settings.jwt_key:
            return _mint(self._read(settings.jwt_key), self._user_to_sign_for)
        if self.renewal:
            return self.renewal.token()
        if settings.token_command:
            text = _run(settings.token_command)
        elif settings.token_file:
            text = self._read(settings.token_file).decode("utf-8-sig", "replace")
        elif not (text := os.environ.get(settings.token_variable, "")):
            # On a Unix socket, slurmrestd may know the caller without one.
            return ""
        if not (token := find_token(text)):
            raise SlurmError(f"{self.source} gives no token: it should give what 'scontrol token' prints")
        return token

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
