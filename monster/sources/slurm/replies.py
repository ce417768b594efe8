"""Splits a reply into its records as it arrives, and tells an error from an empty cluster."""

import contextlib
import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
from pydantic import AliasChoices, AliasPath, Field, ValidationError, field_validator

from monster.errors import SlurmError
from monster.sources.slurm.client import Response, SlurmStrained
from monster.sources.slurm.private_data import BECOME_OPERATOR
from monster.sources.slurm.values import Payload, Text, storable

MAX_RECORDS = 2_000_000
# A job on 10,000 nodes of 128 cores each is about 170 MiB.
MAX_RECORD_BYTES = 256 * 2**20
_BATCH_BYTES = 2**19
# What old versions of /slurmdb call an empty list.
_NOTHING_FOUND = 9003
_ACCESS_DENIED = 2002
_RESULT_TOO_LARGE, _RANGE_TOO_WIDE = 7006, 7007
_MAX_PAGE_BYTES = 2**16
# A proxy that re-encodes replies may spell an invalid byte as half a surrogate pair, which msgspec refuses.
_HALF_SURROGATE = re.compile(rb"\\(?:(?P<kept>\\|u[dD][89abAB]..\\u[dD][c-fC-F]..)|u[dD][89a-fA-F]..)")


class NotOffered(SlurmError):
    """404: this server has no such API version, endpoint or job."""


class TokenRefused(SlurmError):
    """Slurm, or a proxy in front of it, does not accept the token."""


class TooMuchAsked(SlurmError):
    """slurmdbd refuses a period as too long or too full, and would give a shorter one."""


class Problem(Payload):
    """An error or a warning in a reply."""

    description: Text = None
    error: Text = None
    source: Text = None
    number: int | None = Field(None, validation_alias=AliasChoices("error_number", "errno"))

    @property
    def about_accounting(self) -> bool:
        """Whether it is about slurmdbd, which some releases report on every path, beside good data."""
        return "slurmdb" in f"{self.source} {self.description}".lower()

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.description, self.error))) or f"error {self.number}"


class Envelope(Payload):
    """All of a reply but its records."""

    cluster: Text = Field(None, validation_alias=AliasPath("meta", "slurm", "cluster"))
    release: Text = Field(
        None,
        validation_alias=AliasChoices(
            AliasPath("meta", "slurm", "release"), AliasPath("meta", "Slurm", "release")
        ),
    )
    errors: list[Problem] | None = None
    warnings: list[Problem] | None = None

    @field_validator("errors")
    @classmethod
    def _real_errors(cls, errors: list[Problem] | None) -> list[Problem]:
        return [error for error in errors or () if error.number != _NOTHING_FOUND]


class Splitter:
    """Hands out the elements of one top-level list in batches, so that no reply is ever held whole."""

    def __init__(self, key: str, element: Any, *, accounting_errors_hide_data: bool = True) -> None:
        self._key = key
        self._strict = accounting_errors_hide_data
        self._opening = re.compile(rb'"%s"\s*:\s*\[\s*(\{\s*"\w+")' % key.encode())
        self._batch = msgspec.json.Decoder(list[element])
        fields = [(name, msgspec.Raw, msgspec.Raw()) for name in ("meta", "errors", "warnings")]
        self._whole = msgspec.json.Decoder(
            msgspec.defstruct(
                "Whole", [("records", list[element] | None, None), *fields], rename={"records": key}
            )
        )

    def first_keys(self, start: bytes) -> list[str]:
        """Gives the keys of the first record, if the start of a reply holds all of it."""
        with contextlib.suppress(ValueError, RecursionError):
            if found := self._opening.search(start):
                return list(
                    json.JSONDecoder().raw_decode(start[found.start(1) :].decode(errors="replace"))[0]
                )
        return []

    def split(self, response: Response, take: Callable[[Sequence[Any]], None]) -> Envelope:
        """Calls `take` with each batch. If this then raises, the batches were not the whole truth."""
        # `head` is all that precedes the first record, and `opening` is how that record begins.
        head, buffer, taken = b"", bytearray(), 0
        opening, wanted = b"", _BATCH_BYTES
        for chunk in response.chunks:
            buffer += chunk
            if len(buffer) > _MAX_PAGE_BYTES and not head and not buffer[:256].lstrip().startswith(b"{"):
                break
            if len(buffer) > MAX_RECORD_BYTES:
                raise SlurmError(f"{response.path} holds a record of over {MAX_RECORD_BYTES >> 20} MiB")
            if len(buffer) < wanted:
                continue
            if not head and (found := self._opening.search(buffer)):
                head, opening = bytes(buffer[: found.start(1)]), bytes(found[1])
                del buffer[: len(head)]
            batch, end = self._whole_records(buffer, opening) if head else ([], 0)
            take(batch)
            taken += len(batch)
            if taken > MAX_RECORDS:
                raise SlurmStrained(f"{response.path} holds over {MAX_RECORDS:,} records, which is the limit")
            del buffer[:end]
            # Doubling keeps the retries linear when no cut is found.
            wanted = _BATCH_BYTES if batch else 2 * len(buffer)
        try:
            whole: Any = self._whole.decode(_HALF_SURROGATE.sub(_without_half_surrogate, head + buffer))
            parts = {name: part for name in ("meta", "errors", "warnings") if (part := getattr(whole, name))}
            envelope = Envelope.model_validate_json(msgspec.json.encode(parts).decode(errors="replace"))
        except (msgspec.DecodeError, ValidationError, RecursionError, UnicodeError) as error:
            raise not_json_error(response, bytes((head or buffer)[:200]), error) from None
        self._raise_if_failed(
            response, envelope, None if whole.records is None else taken + len(whole.records)
        )
        take(whole.records)
        return envelope

    def _whole_records(self, buffer: bytearray, opening: bytes) -> tuple[list[Any], int]:
        """Cuts where the last record seems to open. The cut was right if what precedes it is valid JSON."""
        end = buffer.rfind(opening)
        # A nested object may open just as a record does, but after a colon.
        while end > 0 and not buffer[max(end - 64, 0) : end].rstrip().endswith(b","):
            end = buffer.rfind(opening, 0, end)
        if end <= 0:
            return [], 0
        comma = buffer.rfind(b",", 0, end)
        try:
            return self._batch.decode(b"".join((b"[", memoryview(buffer)[:comma], b"]"))), end
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return [], 0

    def _raise_if_failed(self, response: Response, envelope: Envelope, count: int | None) -> None:
        errors = envelope.errors or []
        only_accounting = bool(errors) and all(error.about_accounting for error in errors)
        if count and (response.status == 200 or only_accounting):
            return
        if count == 0 and only_accounting and not self._strict:
            return
        if errors or response.status != 200:
            detail = "; ".join(map(str, errors[:3]))
            raise error_for(response, detail, {error.number for error in errors})
        unchanged = [warning for warning in envelope.warnings or () if "change" in str(warning)]
        if count is None or unchanged:
            raise error_for(response, str(unchanged[0]) if unchanged else f"it holds no list of {self._key}")


def error_for(response: Response, detail: str, numbers: Collection[int | None] = ()) -> SlurmError:
    """Chooses the error and its remedy. Slurm's numbers come first, since statuses differ by release."""
    status = response.status
    path = response.path.partition("?")[0]
    message = f"{path} answered {status}" + (f" ({storable(detail)[:300]})" if detail else "")
    if _RESULT_TOO_LARGE in numbers or _RANGE_TOO_WIDE in numbers:
        return TooMuchAsked(f"{message}. Raise MaxQueryTimeRange in slurmdbd.conf, or {BECOME_OPERATOR}")
    if _ACCESS_DENIED in numbers:
        return SlurmError(f"{message}. PrivateData keeps this from ordinary users, so {BECOME_OPERATOR}")
    if status in (401, 403, 511) or "authentication" in detail.lower():
        return TokenRefused(message)
    if status == 404:
        return NotOffered(f"{message}. Check that the address is slurmrestd's.")
    if "query partitions" in detail and path.endswith("/nodes"):
        # slurmrestd has been given the nodes, and does not pass on why it was then refused their partitions.
        return SlurmError(f"{message}. If PrivateData includes partitions, {BECOME_OPERATOR}")
    if status >= 500 and path.startswith("/slurmdb/"):
        return SlurmStrained(f"{message}. Check that slurmdbd runs ('sacctmgr show cluster').")
    if status >= 500:
        # Slurm 22.05 gives one answer for a stopped controller and for a bad token.
        return SlurmStrained(
            f"{message}. Check that slurmctld runs ('scontrol ping') and that the token is valid."
        )
    return SlurmError(f"{message}. Check slurmrestd's log, and any proxy or cache in front of it.")


def _without_half_surrogate(escape: re.Match[bytes]) -> bytes:
    return escape[0] if escape["kept"] else rb"\ufffd"


def not_json_error(response: Response, start: bytes, error: Exception | None = None) -> SlurmError:
    """Gives the error for a reply that is not slurmrestd's JSON and begins with `start`."""
    text = " ".join(start.decode(errors="replace").split())
    if text.startswith("<"):
        # A proxy's page may quote the request, token and all.
        return error_for(response, "an HTML page, not slurmrestd's JSON")
    if isinstance(error, RecursionError):
        return error_for(response, "JSON that is nested too deeply")
    if error and text.startswith(("{", "[")):
        return error_for(
            response, f"JSON that is cut short or not slurmrestd's: {str(error).splitlines()[0]}"
        )
    return error_for(response, text or "nothing")


def start_of(response: Response, limit: int) -> bytes:
    """Reads a reply until it has at least `limit` bytes, or ends."""
    body = bytearray()
    for chunk in response.chunks:
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body)
