"""Reads the limits of associations and QOS, under the names that sacctmgr has for them."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from monster.sources.slurm.values import Number, Payload, Text, at_path

_UNKNOWN: Literal["unknown"] = "unknown"


def _unknown_if_unreadable(value: Any, read: ValidatorFunctionWrapHandler) -> Any:
    try:
        return read(value)
    except ValidationError:
        return _UNKNOWN


class TresLimit(Payload):
    type: Text
    name: Text = None
    count: Number


# None is unlimited.
Limit = Annotated[Number, WrapValidator(_unknown_if_unreadable)]
TresLimits = Annotated[list[TresLimit] | None, WrapValidator(_unknown_if_unreadable)]


def _at(path: str) -> Any:
    """Declares a limit, which is unknown where a version of the API lacks it."""
    return at_path(path, default=_UNKNOWN)


class Limits(Payload):
    def columns(self) -> tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]]:
        """Gives the three fields of `Limited`."""
        limits = sorted(self._limits(), key=lambda limit: limit[:2])
        names, tres, values = zip(*limits, strict=True) if limits else ((), (), ())
        return names, tres, values

    def _limits(self) -> Iterator[tuple[str, str | None, int | None]]:
        for name, value in vars(self).items():
            if isinstance(value, list):
                for each in value:
                    if each.count is not None:
                        yield name, "/".join(filter(None, (each.type, each.name))), each.count
            elif value is not None:
                yield name, None, None if value is _UNKNOWN else value


# slurmrestd's paths do not always say what a limit means. Each is tested against sacctmgr.
class AssociationLimits(Limits):
    GrpJobs: Limit = _at("max.jobs.per.count")
    GrpJobsAccrue: Limit = _at("max.jobs.per.accruing")
    GrpSubmitJobs: Limit = _at("max.jobs.per.submitted")
    GrpTRES: TresLimits = _at("max.tres.total")
    GrpTRESMins: TresLimits = _at("max.tres.group.minutes")
    GrpTRESRunMins: TresLimits = _at("max.tres.group.active")
    GrpWall: Limit = _at("max.per.account.wall_clock")
    MaxJobs: Limit = _at("max.jobs.active")
    MaxJobsAccrue: Limit = _at("max.jobs.accruing")
    MaxSubmitJobs: Limit = _at("max.jobs.total")
    MaxTRESMinsPerJob: TresLimits = _at("max.tres.minutes.per.job")
    MaxTRESPerJob: TresLimits = _at("max.tres.per.job")
    MaxTRESPerNode: TresLimits = _at("max.tres.per.node")
    MaxWall: Limit = _at("max.jobs.per.wall_clock")
    MinPrioThreshold: Limit = _at("min.priority_threshold")


class QosLimits(Limits):
    GrpJobs: Limit = _at("limits.max.active_jobs.count")
    GrpJobsAccrue: Limit = _at("limits.max.active_jobs.accruing")
    GrpSubmitJobs: Limit = _at("limits.max.jobs.count")
    GrpTRES: TresLimits = _at("limits.max.tres.total")
    GrpTRESMins: TresLimits = _at("limits.max.tres.minutes.total")
    GrpTRESRunMins: TresLimits = _at("limits.max.tres.minutes.per.qos")
    GrpWall: Limit = _at("limits.max.wall_clock.per.qos")
    MaxJobsAccruePerAccount: Limit = _at("limits.max.accruing.per.account")
    MaxJobsAccruePerUser: Limit = _at("limits.max.accruing.per.user")
    MaxJobsPerAccount: Limit = _at("limits.max.jobs.active_jobs.per.account")
    MaxJobsPerUser: Limit = _at("limits.max.jobs.active_jobs.per.user")
    MaxSubmitJobsPerAccount: Limit = _at("limits.max.jobs.per.account")
    MaxSubmitJobsPerUser: Limit = _at("limits.max.jobs.per.user")
    MaxTRESMinsPerJob: TresLimits = _at("limits.max.tres.minutes.per.job")
    MaxTRESPerAccount: TresLimits = _at("limits.max.tres.per.account")
    MaxTRESPerJob: TresLimits = _at("limits.max.tres.per.job")
    MaxTRESPerNode: TresLimits = _at("limits.max.tres.per.node")
    MaxTRESPerUser: TresLimits = _at("limits.max.tres.per.user")
    MaxTRESRunMinsPerAccount: TresLimits = _at("limits.max.tres.minutes.per.account")
    MaxTRESRunMinsPerUser: TresLimits = _at("limits.max.tres.minutes.per.user")
    MaxWall: Limit = _at("limits.max.wall_clock.per.job")
    MinPrioThreshold: Limit = _at("limits.min.priority_threshold")
    MinTRESPerJob: TresLimits = _at("limits.min.tres.per.job")
