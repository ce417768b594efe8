"""/shares: the accounts' lines of sshare. It lists every association, so it is read rarely and apart."""

import dataclasses
import math
import re
import threading
from collections.abc import Iterator
from typing import NamedTuple

import structlog
from msgspec.structs import replace
from pydantic import AliasPath, Field

from monster.errors import SlurmError
from monster.records import FairShare
from monster.slurm.api import Api
from monster.slurm.client import STOPPED, Response
from monster.slurm.reader import Reader, require_mostly_readable
from monster.slurm.replies import NotOffered
from monster.slurm.values import Fraction, Integer, Name, Payload, Text, Words

# Slurm's own default for working the figures out, PriorityCalcPeriod.
PERIOD_SECONDS = 300
_NO_VALUE = 2**32 - 2
_LONGEST_MATCH = 2**16
_MENDS = (
    # The list is nested one level deeper than that of any other endpoint.
    (re.compile(rb'"shares"\s*:\s*\{\s*("shares"\s*:\s*\[)'), rb"\1"),
    (re.compile(rb'("total_shares"\s*:\s*\d+)\s*\}'), rb"\1"),
    # Up to v0.0.41 these stand bare, which is not JSON.
    (re.compile(rb'"(?<=\w"):\s*-?(?:Infinity|NaN)'), rb'":null'),
)

log = structlog.get_logger()


class SharePayload(Payload):
    id: Integer
    name: Name
    parent: Text = None
    type: Words
    shares_normalized: Fraction = None
    effective_usage: Fraction = None
    factor: Fraction = Field(None, validation_alias=AliasPath("fairshare", "factor"))

    def record(self) -> FairShare | None:
        if "USER" in self.type:
            return None
        figures = (self.shares_normalized, self.effective_usage, self.factor)
        known = (each if each is not None and 0 <= each < _NO_VALUE else None for each in figures)
        return FairShare(self.name, self.parent, *known)


def read_shares(response: Response) -> tuple[FairShare, ...]:
    reader: Reader[FairShare | None, None] = Reader(
        "share", "id", SharePayload, SharePayload.record, essential=("name", "type")
    )
    reply = reader.read(dataclasses.replace(response, chunks=_mended(response.chunks)))
    require_mostly_readable(reply, "shares")
    if reply.rejections:
        log.warning("left out fair shares", count=len(reply.rejections), first=reply.rejections[0].reason)
    accounts = {entry.record.account: entry.record for entry in reply.entries.values() if entry.record}
    # Only the classic algorithm gives root all the shares.
    classic = any(each.parent is None and each.normalized_shares == 1 for each in accounts.values())
    return tuple(replace(each, factor=_factor(each, classic=classic)) for each in accounts.values())


def _factor(account: FairShare, *, classic: bool) -> float | None:
    """slurmrestd says 0 for none under Fair Tree and, before 25.11, for any under the classic algorithm."""
    shares, usage = account.normalized_shares, account.effective_usage
    if account.factor or not classic or shares is None or usage is None:
        return account.factor or None
    # As sshare works it out, at the default FairShareDampeningFactor.
    return math.exp2(-usage / shares) if shares else 0


def _mended(chunks: Iterator[bytes]) -> Iterator[bytes]:
    def mend(text: bytes) -> bytes:
        for pattern, replacement in _MENDS:
            text = pattern.sub(replacement, text)
        return text

    rest = b""
    for chunk in chunks:
        rest += chunk
        # No pattern goes on after an opening bracket.
        cut = max(rest.rfind(b"[") + 1, len(rest) - _LONGEST_MATCH)
        yield mend(rest[:cut])
        rest = rest[cut:]
    yield mend(rest)


class _Reading(NamedTuple):
    time: int
    accounts: tuple[FairShare, ...]


class SharesWatch:
    """Asks in a thread of its own. A poll waits for the answer for `patience` seconds at most."""

    def __init__(self, api: Api, interval: int, patience: float) -> None:
        self._api, self._patience = api, patience
        self._lifetime = 2 * (PERIOD_SECONDS + interval)
        self._asked: int | None = None
        self._thread: threading.Thread | None = None
        self._reading: _Reading | None = None
        self._taken: _Reading | None = None

    def ask_if_due(self, now: int) -> None:
        recent = self._asked is not None and abs(now - self._asked) < PERIOD_SECONDS
        if not recent and not (self._thread and self._thread.is_alive()):
            self._asked = now
            self._thread = threading.Thread(target=self._ask, args=[now], daemon=True)
            self._thread.start()

    def current(self, now: float) -> tuple[FairShare, ...] | None:
        return self._if_recent(self._reading, now)

    def take_new(self, now: int) -> tuple[FairShare, ...] | None:
        """Gives each answer once, so that it is stored once."""
        if self._thread:
            self._thread.join(self._patience)
        before = self._taken
        self._taken = self._reading
        return None if self._taken is before else self._if_recent(self._taken, now)

    def _if_recent(self, reading: _Reading | None, now: float) -> tuple[FairShare, ...] | None:
        return reading.accounts if reading and abs(now - reading.time) <= self._lifetime else None

    def _ask(self, now: int) -> None:
        reading = None
        try:
            reading = _Reading(now, self._api.get("shares", read_shares))
        except NotOffered:
            pass
        except SlurmError as error:
            if str(error) != STOPPED:
                log.warning("fair shares are missing until the next try", error=str(error))
        finally:
            self._reading = reading
