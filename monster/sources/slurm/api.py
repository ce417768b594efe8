"""Finds the API version to speak, and gets an endpoint in it."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

import structlog

from monster.errors import SlurmError
from monster.sources.slurm.client import Client, Response, SlurmUnreachable
from monster.sources.slurm.replies import NotOffered, TokenRefused, not_json_error, start_of

OLDEST, NEWEST = 36, 45
_MAX_SPECIFICATION_BYTES = 64 * 2**20

log = structlog.get_logger()
T = TypeVar("T")


class Api:
    def __init__(self, client: Client, pinned_version: str | None) -> None:
        self._client = client
        self._pinned = int(pinned_version.rpartition(".")[2]) if pinned_version else None
        self.version: int | None = self._pinned

    @property
    def version_name(self) -> str | None:
        return None if self.version is None else _name(self.version)

    def get(self, endpoint: str, read: Callable[[Response], T], plugin: str = "slurm") -> T:
        return self._authenticated(f"/{plugin}/{_name(self.discover())}/{endpoint}", read)

    def rediscover(self) -> bool:
        """Finds the version again, as after a Slurm upgrade. Says whether it changed."""
        before = self.version
        if self._pinned:
            # What was not found may only be a plugin, such as slurmdbd's.
            if self._offers(self._pinned):
                return False
            raise NotOffered(
                f"{self._client.url} does not offer {self.version_name}: unset slurm.api_version."
            )
        return self._find() != before

    def discover(self) -> int:
        """Gives the version to speak, and finds it first if it is not known."""
        return self.version or self._find()

    def _find(self) -> int:
        before = self.version
        self.version = next(filter(self._offers, range(NEWEST, OLDEST - 1, -1)), None) or self._newer()
        if self.version != before:
            log.info("found slurmrestd", url=self._client.url, api_version=self.version_name)
        return self.version

    def _authenticated(self, path: str, read: Callable[[Response], T], *, again: bool = True) -> T:
        """Tries once more if the token was refused and its source now has another."""
        tokens = self._client.tokens
        sent = tokens.headers()
        try:
            with self._client.get(path) as response:
                return read(response)
        except TokenRefused as error:
            tokens.forget()
            if again and tokens.headers() != sent:
                return self._authenticated(path, read, again=False)
            raise SlurmUnreachable(tokens.hidden_in(f"{error}. {self._token_remedy()}")) from None
        except SlurmError as error:
            error.args = (tokens.hidden_in(str(error)),)
            raise

    def _offers(self, version: int) -> bool:
        return self._authenticated(f"/slurm/{_name(version)}/ping", _answers_ping)

    def _newer(self) -> int:
        """Finds a version newer than any that monster knows, or raises NotOffered."""
        with self._client.get("/openapi/v3") as response:
            specification = start_of(response, _MAX_SPECIFICATION_BYTES)
        offered = sorted({int(n) for n in re.findall(rb"/slurm\\?/v0\.0\.(\d{1,3})\b", specification)})
        # The next release adds the least that is new.
        newer = [version for version in offered if version > NEWEST] or range(NEWEST + 1, NEWEST + 5)
        if found := next(filter(self._offers, newer), None):
            log.warning("this API version is newer than monster; trying it", api_version=_name(found))
            return found
        raise NotOffered(
            f"{self._client.url} offers {', '.join(map(_name, offered)) or 'no Slurm API'}, "
            f"and monster reads {_name(OLDEST)} to {_name(NEWEST)}. "
            "Check the address, and the plugins of 'slurmrestd -s list'."
        )

    def _token_remedy(self) -> str:
        tokens = self._client.tokens
        if not tokens.headers():
            return (
                "No token is set: run 'export $(scontrol token)', or set slurm.token_file or slurm.jwt_key."
            )
        if (expiry := tokens.expiry()) and 0 < expiry < time.time():
            when = datetime.fromtimestamp(expiry, UTC)
            expired = f"The token from {tokens.source} expired at {when}"
            if tokens.renewal and tokens.renewal.problem:
                expired += f", and was not renewed ({tokens.renewal.problem})"
            return f"{expired}: get another with 'scontrol token'."
        return f"Slurm refused the token from {tokens.source}: check it, slurm.user and Slurm's JWT key."


def _answers_ping(response: Response) -> bool:
    """Whether the version exists. A ping gives 200 for a bad token, and 500 on older releases."""
    body = start_of(response, 2**16)
    if response.status != 404 and not body.lstrip().startswith(b"{"):
        raise not_json_error(response, body[:200])
    return response.status != 404


def _name(version: int) -> str:
    return f"v0.0.{version}"
