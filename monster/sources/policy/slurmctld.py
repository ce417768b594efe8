"""Reads /licenses, and the settings in /conf that decide when a job starts."""

import contextlib
import json
from typing import Any

from pydantic import Field, JsonValue

from monster.records import License, SchedulerSetting
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import Envelope, error_for, start_of
from monster.sources.slurm.values import Name, Number, Payload, storable

_MAX_BYTES = 2**22
# Only these are kept, since others say how Slurm authenticates. DefMemPerCPU and MaxMemPerCPU are
# left out too: v0.0.45 gives MaxMemPerNode as MaxMemPerCPU, and neither of the other two at all.
_KEPT_PREFIXES = ("Priority", "Preempt", "Scheduler", "SelectType")
_KEPT = frozenset(
    {"AccountingStorageEnforce", "AccountingStorageTRES", "AccountingStoreFlags", "CompleteWait"}
    | {"DependencyParameters", "EnforcePartLimits", "FairShareDampeningFactor", "JobDefaults", "JobRequeue"}
    | {"KillWait", "LicenseParameters", "MaxArraySize", "MaxBatchRequeue", "MaxJobCount", "OverTimeLimit"}
    | {"ResumeTimeout", "ResvOverRun", "SuspendTime", "TopologyParam", "TopologyPlugin"}
)


class LicensePayload(Payload):
    name: Name = Field(validation_alias="LicenseName")
    total: Number = Field(None, validation_alias="Total")
    remote: bool | None = Field(None, validation_alias="Remote")


class ConfPayload(Envelope):
    slurm_conf: dict[str, JsonValue] | None = None


def parse_license(text: str) -> tuple[str, License]:
    payload = LicensePayload.model_validate_json(text)
    return payload.name, License(payload.total, payload.remote)


def read_settings(response: Response) -> dict[str, SchedulerSetting]:
    reply = ConfPayload()
    with contextlib.suppress(ValueError):
        reply = ConfPayload.model_validate_json(start_of(response, _MAX_BYTES).decode(errors="replace"))
    errors = [each for each in reply.errors or () if not each.about_accounting]
    if errors or not reply.slurm_conf:
        raise error_for(response, str(errors[0]) if errors else "it holds no settings")
    return {
        storable(name): SchedulerSetting(_as_text(value) or None)
        for name, value in reply.slurm_conf.items()
        if name in _KEPT or name.startswith(_KEPT_PREFIXES)
    }


def _as_text(value: Any) -> str:
    """Writes a value much as slurm.conf does: a list with commas, and yes or no."""
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict) and value.get("infinite"):
        return "UNLIMITED"
    if isinstance(value, dict) and "number" in value:
        return _as_text(value["number"]) if value.get("set", True) else ""
    if isinstance(value, str):
        return storable(value)
    return "" if value is None else json.dumps(value)
