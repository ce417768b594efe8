"""Reads /shares, which gives the accounts' lines of sshare."""

import dataclasses
import math
import re
from collections.abc import Iterator

import structlog
from msgspec.structs import replace
from pydantic import AliasPath, Field

from monster.records import FairShare
from monster.sources.slurm.client import Response
from monster.sources.slurm.reader import RecordReader, require_mostly_readable
from monster.sources.slurm.sentinels import SENTINELS_32
from monster.sources.slurm.values import Fraction, Integer, Name, Payload, Text, Words

_NO_VALUE = min(SENTINELS_32)
_LONGEST_MATCH = 2**16
_REPAIRS = (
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
    reader: RecordReader[FairShare | None, None] = RecordReader(
        "share", "id", SharePayload, SharePayload.record, essential=("name", "type")
    )
    reply = reader.read(dataclasses.replace(response, chunks=_repaired(response.chunks)))
    require_mostly_readable(reply, "shares")
    if reply.rejections:
        log.warning("left out fair shares", count=len(reply.rejections), first=reply.rejections[0].reason)
    accounts = {entry.record.account: entry.record for entry in reply.entries.values() if entry.record}
    # Only the classic algorithm gives root all the shares.
    classic = any(each.parent is None and each.normalized_shares == 1 for each in accounts.values())
    return tuple(replace(each, factor=_factor(each, classic=classic)) for each in accounts.values())


def _factor(account: FairShare, *, classic: bool) -> float | None:
    """Gives the fair-share factor.

    slurmrestd says 0 for none under Fair Tree and, before 25.11, for any under the classic algorithm.
    """
    shares, usage = account.normalized_shares, account.effective_usage
    if account.factor or not classic or shares is None or usage is None:
        return account.factor or None
    # As sshare works it out, at the default FairShareDampeningFactor.
    return math.exp2(-usage / shares) if shares else 0


def _repaired(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Rewrites the reply as it arrives, into valid JSON of the same layout as other endpoints'."""

    def repair(text: bytes) -> bytes:
        for pattern, replacement in _REPAIRS:
            text = pattern.sub(replacement, text)
        return text

    rest = b""
    for chunk in chunks:
        rest += chunk
        # No pattern goes on after an opening bracket.
        cut = max(rest.rfind(b"[") + 1, len(rest) - _LONGEST_MATCH)
        yield repair(rest[:cut])
        rest = rest[cut:]
    yield repair(rest)
