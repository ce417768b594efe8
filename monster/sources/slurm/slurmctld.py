"""Makes all the requests of one poll of slurmctld."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from monster.errors import SlurmError
from monster.records import Node, Partition, ReportedJob, Reservation, Sample
from monster.settings import SlurmSettings
from monster.sources.slurm.api import Api
from monster.sources.slurm.backoff import CircuitBreaker
from monster.sources.slurm.client import Client, SlurmUnreachable
from monster.sources.slurm.diag import read_diag
from monster.sources.slurm.jobs import JobPayload, JobPriority
from monster.sources.slurm.nodes import NodePayload, NodeReading
from monster.sources.slurm.partitions import PartitionPayload, ReservationPayload
from monster.sources.slurm.queue.tracker import QueueTracker
from monster.sources.slurm.reader import RecordReader, reply_keys, require_mostly_readable
from monster.sources.slurm.replies import NotOffered
from monster.sources.slurm.results import PollResults, R, Reply, V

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
        self._breaker, self._jobs_breaker = CircuitBreaker(interval), CircuitBreaker(interval)
        self._cluster_of_jobs: str | None = None
        self._nodes: RecordReader[Node, Sample] = RecordReader(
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
        self._partitions: RecordReader[Partition, None] = RecordReader(
            "partition",
            "name",
            PartitionPayload,
            PartitionPayload.record,
            lasting=reply_keys(PartitionPayload),
        )
        self._reservations: RecordReader[Reservation, None] = RecordReader(
            "reservation",
            "name",
            ReservationPayload,
            ReservationPayload.record,
            lasting=reply_keys(ReservationPayload),
        )
        jobs: RecordReader[ReportedJob, int | None] = RecordReader(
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

    def ask(self, now: int, *, jobs: bool = True) -> PollResults:
        """Polls every endpoint. A failure is noted in the results, and not raised."""
        results = PollResults()
        try:
            with self._breaker.attempt("slurmrestd"):
                self.api.discover()
                with ThreadPoolExecutor(1) as pool:
                    nodes = pool.submit(self._ask_about_nodes, results)
                    failure = self._ask_about_jobs(results, now, nodes.result) if jobs else None
                    # Jobs mean little without their nodes, so that failure is the one to report.
                    nodes.result()
                if failure:
                    results.errors.append(failure)
        except SlurmError as error:
            results.errors.append(str(error))
            # The trouble is not that of /jobs alone.
            self._jobs_breaker.reset()
        results.api_version = self.api.version_name
        if results.nodes:
            results.release = results.nodes.release
            results.cluster = results.nodes.cluster or self._cluster_of_jobs
        return results

    def refresh(self, now: int) -> None:
        """Fetches the stalest jobs, in the time between two polls."""
        self._queue.refresh(now)

    def close(self) -> None:
        self._client.close()

    def _ask_about_nodes(self, results: PollResults) -> dict[str, Node]:
        results.nodes = self._get_nodes()
        # Hidden partitions need a flag that older versions refuse.
        query = "?flags=ALL" if self.api.discover() >= 40 else ""
        results.partitions = self._get_optional(results, f"partitions{query}", self._partitions)
        results.reservations = self._get_optional(results, "reservations", self._reservations)
        return {name: entry.record for name, entry in results.nodes.entries.items()}

    def _ask_about_jobs(
        self, results: PollResults, now: int, nodes: Callable[[], dict[str, Node]]
    ) -> str | None:
        """Adds /diag and the jobs to the results. Gives the error, if the jobs could not be had."""
        diag = None
        with contextlib.suppress(SlurmError):
            diag = self.api.get("diag", read_diag)
            results.diagnostics = diag.counters
        try:
            with self._jobs_breaker.attempt("/jobs"):
                results.jobs = self._queue.poll(now, diag, nodes)
                results.queue_time, results.details_times = self._queue.read_times()
        except SlurmError as error:
            return str(error)
        return None

    def _get_nodes(self) -> Reply[Node, Sample]:
        try:
            return self._get_records("nodes", self._nodes)
        except NotOffered:
            if not self.api.rediscover():
                raise
            return self._get_records("nodes", self._nodes)

    def _get_records(self, endpoint: str, reader: RecordReader[R, V]) -> Reply[R, V]:
        reply = self.api.get(endpoint, reader.read)
        require_mostly_readable(reply, endpoint.partition("?")[0])
        reader.add_stand_ins(reply)
        reader.remember(reply.entries.values())
        return reply

    def _get_optional(
        self, results: PollResults, endpoint: str, reader: RecordReader[R, V]
    ) -> Reply[R, V] | None:
        """Gives None for an endpoint that fails, which spares the others as long as Slurm responds."""
        try:
            return self._get_records(endpoint, reader)
        except SlurmUnreachable:
            raise
        except NotOffered:
            return None
        except SlurmError as error:
            results.errors.append(str(error))
            return None

    def _job_record(self, payload: JobPayload) -> ReportedJob:
        # Before v0.0.40, only jobs carry the cluster's name.
        self._cluster_of_jobs = payload.cluster or self._cluster_of_jobs
        return payload.record()
