"""Whole slurmrestd replies about a simulated cluster."""

import re
from collections.abc import Iterable
from http import HTTPStatus

import msgspec

from monster.demo.cluster import Cluster
from monster.demo.dialects import Dialect, Record, dialect_of
from monster.demo.job_replies import job_record, state_records
from monster.demo.jobs import Job
from monster.demo.node_replies import node_records, partition_records, reservation_records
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
    """The body for an endpoint such as ``nodes`` or ``job/12``, at the cluster's current time."""
    dialect, endpoint = dialect_of(api_version), endpoint.strip("/")
    jobs: Iterable[Job] = cluster.jobs.records.values()

    def body(key: str, records: Iterable[Record], *stamps: str, error: Record | None = None) -> bytes:
        times = dict.fromkeys(stamps, dialect.number(0 if error else cluster.now))
        errors = [error] if error else []
        meta = _meta(cluster, dialect)
        if dialect.old:
            return _encode({"meta": meta, "errors": errors, key: []}, key, records, pretty)
        return _encode(
            {key: [], **times, "meta": meta, "errors": errors, "warnings": []}, key, records, pretty
        )

    if endpoint == "ping":
        return body("pings", [dialect.record("ping", {})])
    if endpoint == "diag":
        return _whole({"statistics": statistics(cluster, dialect)}, cluster, dialect)
    if endpoint == "shares" and not dialect.old:
        return _whole({"shares": fair_shares(cluster, dialect)}, cluster, dialect)
    if endpoint in _LISTS:
        return body(endpoint, _LISTS[endpoint](cluster, dialect), "last_update")
    if endpoint == "jobs/state" and not dialect.old:
        return body("jobs", (record for job in jobs for record in state_records(job, dialect)))

    stamps = ("last_backfill", "last_update")
    if match := _ONE_JOB.fullmatch(endpoint):
        jobs = _find(cluster, *match.groups())
        if not jobs:
            status, error = _unknown_job(endpoint.removeprefix("job/"), dialect)
            raise ErrorReply(status, body("jobs", [], *stamps, error=error), JSON)
    elif endpoint != "jobs":
        raise ErrorReply
    return body("jobs", (job_record(job, cluster, dialect) for job in jobs), *stamps)


def _whole(content: Record, cluster: Cluster, dialect: Dialect) -> bytes:
    return msgspec.json.encode({**content, "meta": _meta(cluster, dialect), "errors": []})


def _find(cluster: Cluster, job_id: str, task: str | None, offset: str | None) -> list[Job]:
    jobs = cluster.jobs.find(int(job_id) + int(offset or 0))
    if task is None:
        return jobs
    tasks = (job for job in jobs if job.array and job.array.job_id == int(job_id))
    return [job for job in tasks if int(task) == job.array_task_id or int(task) in job.waiting_tasks]


def _unknown_job(job_id: str, dialect: Dialect) -> tuple[HTTPStatus, Record]:
    error = {
        "description": f"Unable to {'find' if dialect.old else 'query'} JobId={job_id}",
        "error_number": 2017,
        "error": "Invalid job id specified",
        "source": "slurm_load_job" if dialect.old else "_handle_job_get",
    }
    return HTTPStatus.INTERNAL_SERVER_ERROR if dialect.old else HTTPStatus.NOT_FOUND, error


def _meta(cluster: Cluster, dialect: Dialect) -> Record:
    if dialect.old:
        return dialect.record("meta", {})
    plugin = {
        "type": "openapi/slurmctld",
        "name": "Slurm OpenAPI slurmctld",
        "data_parser": f"data_parser/v0.0.{dialect.version}",
        "accounting_storage": "accounting_storage/slurmdbd",
    }
    version = {"major": "24", "micro": "5", "minor": "11"}
    slurm = {"version": version, "release": "24.11.5", "cluster": cluster.name}
    return dialect.record("meta", {"plugin": plugin, "slurm": slurm})


def _encode(envelope: Record, key: str, records: Iterable[Record], pretty: bool) -> bytes:
    # Encoding record by record keeps a large reply from ever existing as objects.
    encoded = [msgspec.Raw(msgspec.json.encode(record)) for record in records]
    text = msgspec.json.encode(envelope | {key: encoded})
    del encoded
    # slurmrestd escapes every slash.
    text = text.replace(b"/", b"\\/")
    return msgspec.json.format(text, indent=2) if pretty else text
