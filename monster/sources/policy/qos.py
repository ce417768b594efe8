"""Reads /slurmdb/vN/qos."""

import dataclasses
import itertools
import re
from typing import NamedTuple

from monster.records import Qos
from monster.sources.policy.limits import QosLimits
from monster.sources.policy.listings import Listing, ListingReader
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import start_of
from monster.sources.slurm.values import Fraction, Name, Number, Payload, Words, at_path

# Up to v0.0.38 the list's name is in capitals.
_OLD_KEY = re.compile(rb'"QOS"\s*:\s*\[')


class ListedQos(NamedTuple):
    id: int | None
    name: str
    qos: Qos


class QosPayload(Payload):
    name: Name
    id: Number = None
    priority: Number = None
    flags: Words = ()
    preempts: Words = at_path("preempt.list", default=())
    preempt_mode: Words = at_path("preempt.mode", default=())
    preempt_exempt_seconds: Number = at_path("preempt.exempt_time")
    grace_seconds: Number = at_path("limits.grace_time")
    usage_factor: Fraction = None
    usage_threshold: Fraction = None
    limit_factor: Fraction = at_path("limits.factor")


def read_qos(response: Response) -> Listing[ListedQos]:
    start = start_of(response, 2**12)
    whole = dataclasses.replace(response, chunks=itertools.chain([start], response.chunks))
    listing = ListingReader(_parse).read(whole, "QOS" if _OLD_KEY.search(start) else "qos")
    listing.records = [each for each in listing.records if "DELETED" not in each.qos.flags]
    return listing


def _parse(text: str) -> ListedQos:
    payload = QosPayload.model_validate_json(text)
    qos = Qos(
        *QosLimits.model_validate_json(text).columns(),
        priority=payload.priority,
        flags=tuple(sorted(payload.flags)),
        preempts=tuple(sorted(payload.preempts)),
        # slurmrestd says DISABLED where sacctmgr says that the cluster's mode holds.
        preempt_mode=tuple(sorted(set(payload.preempt_mode) - {"DISABLED"})),
        preempt_exempt_seconds=payload.preempt_exempt_seconds,
        grace_seconds=payload.grace_seconds,
        usage_factor=payload.usage_factor,
        usage_threshold=payload.usage_threshold,
        limit_factor=payload.limit_factor,
    )
    return ListedQos(payload.id, payload.name, qos)
