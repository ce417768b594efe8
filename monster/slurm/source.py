"""Everything that one poll asks of slurmrestd."""

from collections.abc import Callable
from typing import Any

from monster.errors import SlurmError
from monster.records import Node, Partition, ReportedJob, Reservation, Sample
from monster.settings import SlurmSettings
from monster.slurm.answers import Answers, R, Reply, V
from monster.slurm.api import Api
from monster.slurm.client import Client, SlurmUnreachable
from monster.slurm.jobs import JobPayload, JobPriority
from monster.slurm.nodes import NodePayload, NodeReading
from monster.slurm.partitions import PartitionPayload, ReservationPayload
from monster.slurm.reader import Reader
from monster.slurm.replies import NotOffered


class Source:
    def __init__(self, settings: SlurmSettings) -> None:
        self._client = Client(settings)
        self.url = self._client.url
        self._api = Api(self._client, settings.api_version)
        self._cluster_of_jobs: str | None = None
        self._nodes: Reader[Node, Sample] = Reader(
            "node", "name", NodePayload, NodePayload.record, NodeReading, NodeReading.sample
        )
        self._partitions: Reader[Partition, None] = Reader(
            "partition", "name", PartitionPayload, PartitionPayload.record
        )
        self._reservations: Reader[Reservation, None] = Reader(
            "reservation", "name", ReservationPayload, ReservationPayload.record
        )
        self._jobs: Reader[ReportedJob, int | None] = Reader(
            "job", "job_id", JobPayload, self._job_record, JobPriority, lambda payload, _: payload.priority
        )

    def ask(self) -> Answers:
        answers = Answers()
        try:
            # Jobs mean little without their nodes, so a failure here ends the poll.
            answers.nodes = self._ask_nodes()
            # Hidden partitions need a flag that older versions refuse.
            query = "?flags=ALL" if self._api.discover() >= 40 else ""
            answers.partitions = _attempt(
                answers, lambda: self._optional(f"partitions{query}", self._partitions)
            )
            answers.reservations = _attempt(
                answers, lambda: self._optional("reservations", self._reservations)
            )
            answers.jobs = _attempt(answers, lambda: self._all("jobs", self._jobs))
        except SlurmError as error:
            answers.errors.append(str(error))
        answers.api_version = self._api.version_name
        if answers.nodes:
            answers.release = answers.nodes.release
            answers.cluster = answers.nodes.cluster or self._cluster_of_jobs
        return answers

    def close(self) -> None:
        self._client.close()

    def _ask_nodes(self) -> Reply[Node, Sample]:
        try:
            return self._all("nodes", self._nodes)
        except NotOffered:
            if self._api.version is None or not self._api.rediscover():
                raise
            return self._all("nodes", self._nodes)

    def _all(self, endpoint: str, reader: Reader[R, V]) -> Reply[R, V]:
        reply = self._api.get(endpoint, reader.read)
        reader.remember(reply.entries.values())
        return reply

    def _optional(self, endpoint: str, reader: Reader[R, V]) -> Reply[R, V] | None:
        try:
            return self._all(endpoint, reader)
        except NotOffered:
            return None

    def _job_record(self, payload: JobPayload) -> ReportedJob:
        # Before v0.0.40, only jobs carry the cluster's name.
        self._cluster_of_jobs = payload.cluster or self._cluster_of_jobs
        return payload.record()


def _attempt(answers: Answers, ask: Callable[[], Any]) -> Any:
    """One endpoint's failure spares the others, as long as Slurm answers at all."""
    try:
        return ask()
    except SlurmUnreachable:
        raise
    except SlurmError as error:
        answers.errors.append(str(error))
        return None
