"""Finds the API version to speak, and gets an endpoint in it."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

import structlog

from monster.slurm.client import Client, Response, SlurmUnreachable
from monster.slurm.replies import NotOffered, TokenRefused, refusal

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

    def get(self, endpoint: str, read: Callable[[Response], T]) -> T:
        """Tries once more if the token was refused and its source now has another."""
        tokens = self._client.tokens
        sent = tokens.headers()
        try:
            try:
                return self._get(endpoint, read)
            except TokenRefused:
                tokens.forget()
                if tokens.headers() == sent:
                    raise
                return self._get(endpoint, read)
        except TokenRefused as error:
            raise SlurmUnreachable(f"{error}. {self._token_remedy()}") from None

    def rediscover(self) -> bool:
        """After a Slurm upgrade. Says whether the version changed."""
        before, self.version = self.version, self._pinned
        return self.discover() != before

    def discover(self) -> int:
        if self.version is None:
            self.version = next(filter(self._offers, range(NEWEST, OLDEST - 1, -1)), None) or self._newer()
            log.info("found slurmrestd", url=self._client.url, api_version=self.version_name)
        return self.version

    def _get(self, endpoint: str, read: Callable[[Response], T]) -> T:
        with self._client.get(f"/slurm/{_name(self.discover())}/{endpoint}") as response:
            return read(response)

    def _offers(self, version: int) -> bool:
        """A ping's own verdict means little: it gives 200 for a bad token, and 500 on older releases."""
        with self._client.get(f"/slurm/{_name(version)}/ping") as response:
            body = _start_of(response, 2**16)
        if response.status != 404 and not body.lstrip().startswith(b"{"):
            page = body.lstrip().startswith(b"<")
            raise refusal(response, "an HTML page" if page else body[:200].decode(errors="replace").strip())
        return response.status != 404

    def _newer(self) -> int:
        with self._client.get("/openapi/v3") as response:
            specification = _start_of(response, _MAX_SPECIFICATION_BYTES)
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
            return f"The token from {tokens.source} expired at {when}: get another with 'scontrol token'."
        return f"Slurm refused the token from {tokens.source}: check it, and slurm.user."


def _name(version: int) -> str:
    return f"v0.0.{version}"


def _start_of(response: Response, limit: int) -> bytes:
    body = bytearray()
    for chunk in response.chunks:
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body)
