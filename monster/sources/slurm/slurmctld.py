"""Everything that one poll asks of slurmrestd."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from monster.errors import SlurmError
from monster.records import Node, Partition, ReportedJob, Reservation, Sample
from monster.settings import SlurmSettings
from monster.sources.slurm.answers import Answers, R, Reply, V
from monster.sources.slurm.api import Api
from monster.sources.slurm.backoff import Patience
from monster.sources.slurm.client import Client, SlurmUnreachable
from monster.sources.slurm.diag import read_diag
from monster.sources.slurm.jobs import JobPayload, JobPriority
from monster.sources.slurm.nodes import NodePayload, NodeReading
from monster.sources.slurm.partitions import PartitionPayload, ReservationPayload
from monster.sources.slurm.queue.tracker import QueueTracker
from monster.sources.slurm.reader import Reader, reply_keys, require_mostly_readable
from monster.sources.slurm.replies import NotOffered

# Without these a node would count as smaller than it is.
_NODE_SIZE = ("cpus", "effective_cpus", "real_memory", "specialized_memory", "gres", "partitions")
# These number the CPUs that jobs hold.
_NODE_TOPOLOGY = ("sockets", "cores", "threads")


class Slurmctld:
    def __init__(self, settings: SlurmSettings, interval: int) -> None:
        self._client = Client(settings)
        self.url = self._client.url
        self.tokens = self._client.tokens
        self.api = Api(self._client, settings.api_version)
        self._patience, self._patience_for_jobs = Patience(interval), Patience(interval)
        self._cluster_of_jobs: str | None = None
        self._nodes: Reader[Node, Sample] = Reader(
            "node",
            "name",
            NodePayload,
            NodePayload.record,
            NodeReading,
            NodeReading.sample,
            essential=("state", "state_flags"),
            lasting=_NODE_SIZE + _NODE_TOPOLOGY,
            to_partial_record=NodePayload.record,
        )
        self._partitions: Reader[Partition, None] = Reader(
            "partition",
            "name",
            PartitionPayload,
            PartitionPayload.record,
            lasting=reply_keys(PartitionPayload),
        )
        self._reservations: Reader[Reservation, None] = Reader(
            "reservation",
            "name",
            ReservationPayload,
            ReservationPayload.record,
            lasting=reply_keys(ReservationPayload),
        )
        jobs: Reader[ReportedJob, int | None] = Reader(
            "job",
            "job_id",
            JobPayload,
            self._job_record,
            JobPriority,
            lambda payload, _: payload.priority,
            essential=("submit_time", "job_state"),
            to_partial_record=JobPayload.record,
        )
        self._queue = QueueTracker(self.api, jobs, interval, settings.max_staleness)

    def ask(self, now: int, *, jobs: bool = True) -> Answers:
        answers = Answers()
        try:
            with self._patience.attempt("slurmrestd"):
                self.api.discover()
                with ThreadPoolExecutor(1) as meanwhile:
                    nodes = meanwhile.submit(self._ask_about_nodes, answers)
                    failure = self._ask_about_jobs(answers, now, nodes.result) if jobs else None
                    # Jobs mean little without their nodes, so that failure is the one to report.
                    nodes.result()
                answers.errors += [failure] if failure else []
        except SlurmError as error:
            answers.errors.append(str(error))
            # The trouble is not that of /jobs alone.
            self._patience_for_jobs.forgive()
        answers.api_version = self.api.version_name
        if answers.nodes:
            answers.release = answers.nodes.release
            answers.cluster = answers.nodes.cluster or self._cluster_of_jobs
        return answers

    def refresh(self, now: int) -> None:
        """Work for the time between two polls."""
        self._queue.refresh(now)

    def close(self) -> None:
        self._client.close()

    def _ask_about_nodes(self, answers: Answers) -> dict[str, Node]:
        answers.nodes = self._ask_nodes()
        # Hidden partitions need a flag that older versions refuse.
        query = "?flags=ALL" if self.api.discover() >= 40 else ""
        answers.partitions = self._optional(answers, f"partitions{query}", self._partitions)
        answers.reservations = self._optional(answers, "reservations", self._reservations)
        return {name: entry.record for name, entry in answers.nodes.entries.items()}

    def _ask_about_jobs(self, answers: Answers, now: int, nodes: Callable[[], dict[str, Node]]) -> str | None:
        diag = None
        with contextlib.suppress(SlurmError):
            diag = self.api.get("diag", read_diag)
            answers.diagnostics = diag.counters
        try:
            with self._patience_for_jobs.attempt("/jobs"):
                answers.jobs = self._queue.poll(now, diag, nodes)
                answers.queue_time, answers.details_times = self._queue.read_times()
        except SlurmError as error:
            return str(error)
        return None

    def _ask_nodes(self) -> Reply[Node, Sample]:
        try:
            return self._all("nodes", self._nodes)
        except NotOffered:
            if not self.api.rediscover():
                raise
            return self._all("nodes", self._nodes)

    def _all(self, endpoint: str, reader: Reader[R, V]) -> Reply[R, V]:
        reply = self.api.get(endpoint, reader.read)
        require_mostly_readable(reply, endpoint.partition("?")[0])
        reader.add_stand_ins(reply)
        reader.remember(reply.entries.values())
        return reply

    def _optional(self, answers: Answers, endpoint: str, reader: Reader[R, V]) -> Reply[R, V] | None:
        """One endpoint's failure spares the others, as long as Slurm answers at all."""
        try:
            return self._all(endpoint, reader)
        except SlurmUnreachable:
            raise
        except NotOffered:
            return None
        except SlurmError as error:
            answers.errors.append(str(error))
            return None

    def _job_record(self, payload: JobPayload) -> ReportedJob:
        # Before v0.0.40, only jobs carry the cluster's name.
        self._cluster_of_jobs = payload.cluster or self._cluster_of_jobs
        return payload.record()
