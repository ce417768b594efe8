"""Remembers the jobs as last fetched, and when that was."""

from collections import Counter
from collections.abc import Iterable, Mapping

from monster.records import Rejection, ReportedJob
from monster.sources.slurm.queue.audits import StartAudit
from monster.sources.slurm.queue.listing import ListedJob, as_listed
from monster.sources.slurm.results import Entry, Reply

JobReply = Reply[ReportedJob, int | None]


class KnownJobs:
    def __init__(self) -> None:
        self.entries: dict[int, Entry[ReportedJob, int | None]] = {}
        self.starts = StartAudit()
        self._rejections: dict[str, Rejection] = {}
        # When the last full reply came, and when each job was read that has been read at another time.
        self.full_time = 0
        self._fetch_times: dict[int, int] = {}
        # How the listing showed jobs that will never match it: unreadable, or with a cut task list.
        self._ignored_mismatches: dict[int, ListedJob] = {}

    def replace(self, reply: JobReply, now: int) -> None:
        """Takes a full reply. The last good record of a job stands in for an unreadable one."""
        self._note_starts(reply)
        self._rejections = {each.identity: each for each in reply.rejections if each.identity}
        stand_ins = [job_id for job_id in self._rejected_ids() if job_id in self.entries]
        self.entries = {job_id: self.entries[job_id] for job_id in stand_ins} | reply.entries
        self._fetch_times = {job_id: self._fetch_times.get(job_id, self.full_time) for job_id in stand_ins}
        self.full_time = now

    def update(self, job_id: int, reply: JobReply, now: int) -> None:
        """Takes the reply for one id. That of an array may hold only its tasks."""
        self._note_starts(reply)
        self.entries.update(reply.entries)
        self._fetch_times.update(dict.fromkeys(reply.entries, now))
        for each in reply.entries:
            self._rejections.pop(str(each), None)
        self._rejections.update((each.identity, each) for each in reply.rejections if each.identity)
        if job_id not in reply.entries and str(job_id) not in self._rejections:
            self._drop(job_id)

    def changed_ids(self, listing: Mapping[int, ListedJob]) -> set[int]:
        """Forgets the jobs that are gone, and gives those that are new or changed."""
        for job_id in self.entries.keys() - listing.keys():
            self._drop(job_id)
        for job_id in self._rejected_ids():
            if job_id not in listing:
                self._rejections.pop(str(job_id), None)
        entries = self.entries
        ignored = self._ignored_mismatches = dict(self._ignored_mismatches.items() & listing.items())
        return {
            job_id
            for job_id, listed in listing.items()
            if job_id not in entries or as_listed(entries[job_id].record.run) != listed
        } - ignored.keys()

    def ignore_mismatch(self, fetched: Iterable[int], listing: Mapping[int, ListedJob]) -> None:
        """Notes the jobs that can never match the listing, so that they wait for it to change."""
        for job_id in fetched:
            entry = self.entries.get(job_id)
            if str(job_id) in self._rejections or (entry and entry.record.run.estimated):
                self._ignored_mismatches[job_id] = listing[job_id]

    def reply(self) -> JobReply:
        stand_ins = {job_id for job_id in self._rejected_ids() if job_id in self.entries}
        return Reply(dict(self.entries), list(self._rejections.values()), stand_ins=stand_ins)

    def details_times(self) -> dict[int, int]:
        """When each job was last read, unless that was with the last full reply."""
        return dict(self._fetch_times)

    def jobs(self) -> list[ReportedJob]:
        return [entry.record for entry in self.entries.values()]

    def fetch_times(self) -> dict[int, int]:
        """Gives when each unfinished job was read. The others no longer change."""
        times, default = self._fetch_times, self.full_time
        return {
            i: times.get(i, default) for i, entry in self.entries.items() if entry.record.run.end_time is None
        }

    def tasks(self) -> dict[str, int]:
        """Gives the job id of each array task, by a name such as `12_3`."""
        runs = (entry.record.run for entry in self.entries.values())
        return {
            f"{run.array_job_id}_{run.array_task_id}": run.job_id
            for run in runs
            if run.array_task_id is not None
        }

    def listing_size(self) -> int:
        """Counts the entries that the listing has for these jobs."""
        return sum(entry.record.run.array_task_count or 1 for entry in self.entries.values())

    def reply_size(self, job_ids: Iterable[int]) -> int:
        """Counts the records that these ids bring. An array's own id brings all of its tasks."""
        sizes = Counter(entry.record.run.array_job_id for entry in self.entries.values())
        return sum(sizes[job_id] or 1 for job_id in job_ids)

    def _rejected_ids(self) -> list[int]:
        return [int(identity) for identity in self._rejections if identity.isdecimal()]

    def _note_starts(self, reply: JobReply) -> None:
        entries = self.entries
        for job_id, entry in reply.entries.items():
            before = entries.get(job_id)
            # The same object means unchanged.
            if before is None or before.record is not entry.record:
                self.starts.note(before.record.run if before else None, entry.record.run)

    def _drop(self, job_id: int) -> None:
        self.entries.pop(job_id, None)
        self._fetch_times.pop(job_id, None)
