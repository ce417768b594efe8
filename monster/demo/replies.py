"""Whole slurmrestd replies about a simulated cluster."""

import re
from collections.abc import Iterable
from http import HTTPStatus

import msgspec

from monster.demo.api_versions import ApiVersion, Record, api_version_of
from monster.demo.cluster import Cluster
from monster.demo.job_replies import job_record, state_records
from monster.demo.jobs import Job
from monster.demo.node_replies import node_records, partition_records, reservation_records
from monster.demo.policy_replies import association_records, qos_records
from monster.demo.scheduler_replies import fair_shares, statistics
from monster.errors import MonsterError

JSON = "application/json"

_LISTS = {"nodes": node_records, "partitions": partition_records, "reservations": reservation_records}
_ONE_JOB = re.compile(r"job/([0-9]{1,10})(?:_([0-9]{1,10})|\+([0-9]{1,10}))?")


class ErrorReply(MonsterError):
    """slurmrestd would answer with an error. By default, the one for a path that it does not know."""

    def __init__(
        self,
        status: HTTPStatus = HTTPStatus.NOT_FOUND,
        body: bytes = b"Unable find requested URL. Please view /openapi/v3 for API reference.",
        content_type: str = "text/plain",
    ) -> None:
        super().__init__(f"the simulated slurmrestd answers {status.value} {status.phrase}")
        self.status, self.body, self.content_type = status, body, content_type


def reply(cluster: Cluster, endpoint: str, api_version: int, pretty: bool = False) -> bytes:
    """Gives the body for an endpoint such as ``nodes``, ``job/12`` or ``slurmdb/qos``, as of now."""
    api, endpoint = api_version_of(api_version), endpoint.strip("/")
    jobs: Iterable[Job] = cluster.jobs.records.values()

    def body(key: str, records: Iterable[Record], *time_fields: str, error: Record | None = None) -> bytes:
        times = dict.fromkeys(time_fields, api.number(0 if error else cluster.now))
        errors = [error] if error else []
        meta = _meta(cluster, api)
        if api.is_v38:
            return _encode({"meta": meta, "errors": errors, key: []}, key, records, pretty)
        return _encode(
            {key: [], **times, "meta": meta, "errors": errors, "warnings": []}, key, records, pretty
        )

    if endpoint == "ping":
        return body("pings", [api.record("ping", {})])
    if endpoint == "diag":
        return _object_reply({"statistics": statistics(cluster, api)}, cluster, api)
    if endpoint == "shares" and not api.is_v38:
        return _object_reply({"shares": fair_shares(cluster, api)}, cluster, api)
    if endpoint == "licenses":
        return body("licenses", [], "last_update")
    if endpoint == "slurmdb/associations":
        return body("associations", association_records(cluster, api))
    if endpoint == "slurmdb/qos":
        return body("QOS" if api.is_v38 else "qos", qos_records(api))
    if endpoint in _LISTS:
        return body(endpoint, _LISTS[endpoint](cluster, api), "last_update")
    if endpoint == "jobs/state" and not api.is_v38:
        return body("jobs", (record for job in jobs for record in state_records(job, api)))

    time_fields = ("last_backfill", "last_update")
    if match := _ONE_JOB.fullmatch(endpoint):
        jobs = _find(cluster, *match.groups())
        if not jobs:
            status, error = _unknown_job(endpoint.removeprefix("job/"), api)
            raise ErrorReply(status, body("jobs", [], *time_fields, error=error), JSON)
    elif endpoint != "jobs":
        raise ErrorReply
    return body("jobs", (job_record(job, cluster, api) for job in jobs), *time_fields)


def _object_reply(content: Record, cluster: Cluster, api: ApiVersion) -> bytes:
    return msgspec.json.encode({**content, "meta": _meta(cluster, api), "errors": []})


def _find(cluster: Cluster, job_id: str, task: str | None, offset: str | None) -> list[Job]:
    jobs = cluster.jobs.find(int(job_id) + int(offset or 0))
    if task is None:
        return jobs
    tasks = (job for job in jobs if job.array and job.array.job_id == int(job_id))
    return [job for job in tasks if int(task) == job.array_task_id or int(task) in job.waiting_tasks]


def _unknown_job(job_id: str, api: ApiVersion) -> tuple[HTTPStatus, Record]:
    error = {
        "description": f"Unable to {'find' if api.is_v38 else 'query'} JobId={job_id}",
        "error_number": 2017,
        "error": "Invalid job id specified",
        "source": "slurm_load_job" if api.is_v38 else "_handle_job_get",
    }
    return HTTPStatus.INTERNAL_SERVER_ERROR if api.is_v38 else HTTPStatus.NOT_FOUND, error


def _meta(cluster: Cluster, api: ApiVersion) -> Record:
    if api.is_v38:
        return api.record("meta", {})
    plugin = {
        "type": "openapi/slurmctld",
        "name": "Slurm OpenAPI slurmctld",
        "data_parser": f"data_parser/v0.0.{api.version}",
        "accounting_storage": "accounting_storage/slurmdbd",
    }
    version = {"major": "24", "micro": "5", "minor": "11"}
    slurm = {"version": version, "release": "24.11.5", "cluster": cluster.name}
    return api.record("meta", {"plugin": plugin, "slurm": slurm})


def _encode(envelope: Record, key: str, records: Iterable[Record], pretty: bool) -> bytes:
    # Encoding record by record keeps a large reply from ever existing as objects.
    encoded = [msgspec.Raw(msgspec.json.encode(record)) for record in records]
    text = msgspec.json.encode(envelope | {key: encoded})
    del encoded
    # slurmrestd escapes every slash.
    text = text.replace(b"/", b"\\/")
    return msgspec.json.format(text, indent=2) if pretty else text
