"""Polls the rules of which Slurm keeps no history: accounts, associations, QOS, licences and settings."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from monster.collect.polling import Clock, NothingToRead
from monster.collect.source import Source
from monster.errors import SlurmError
from monster.records import PolicyPoll
from monster.settings import Settings
from monster.sources.policy.client import PolicyClient
from monster.sources.slurm.replies import NotOffered
from monster.store.bulk import Bulk
from monster.store.policy_writer import write_policy_poll
from monster.store.series import POLICY

_PERIOD_SECONDS = 300
# slurmdbd cannot say which associations have changed, so the more there are, the more rarely it is asked.
_ASSOCIATIONS_PER_SECOND = 5
_LONGEST_PAUSE_SECONDS = 3600

Step = Callable[[PolicyPoll], PolicyPoll]


class PolicySource(Source[PolicyPoll]):
    name = POLICY
    poll_type = PolicyPoll
    follows_slurm = True
    loss = "changes to accounts, QOS and limits are not seen until the next try"

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._client = PolicyClient(settings.slurm)
        self.address = self._client.url
        # When the associations were last asked for, how long to wait from then, and what went wrong.
        self._asked_time = self._pause_seconds = 0
        self._error: str | None = None
        # The accounts that slurmdbd listed then, and those that jobs named.
        self._known_accounts: set[str] = set()

    @classmethod
    def interval(cls, settings: Settings) -> int:
        return max(_PERIOD_SECONDS, settings.interval)

    def read(self, blank: PolicyPoll) -> PolicyPoll:
        poll = read_parts(blank, [self._client.add_licenses, self._client.add_settings])
        if self.settings.slurm.accounting_interval:
            poll = read_parts(poll, [self._client.add_qos, self._add_associations_if_due])
        if poll == blank:
            raise NothingToRead
        return poll

    @staticmethod
    def store(bulk: Bulk, cluster_id: int, poll: PolicyPoll) -> None:
        write_policy_poll(bulk, cluster_id, poll)

    def stand_by(self) -> None:
        # Another collector's polls will come between this one's.
        self._pause_seconds = 0

    def close(self) -> None:
        self._client.close()

    def _add_associations_if_due(self, poll: PolicyPoll) -> PolicyPoll:
        """Reads them after their pause, or sooner when a job names an account for the first time."""
        jobs = self.snapshot.jobs if self.snapshot else None
        named = {job.run.account for job in (jobs or {}).values() if job.run.account}
        # Polls are not exactly an interval apart.
        is_paused = 0 <= poll.time - self._asked_time < self._pause_seconds - poll.interval_seconds / 2
        if is_paused and (self._error or named <= self._known_accounts):
            return replace(poll, error=poll.error or self._error)
        self._asked_time = poll.time
        try:
            read = self._client.add_associations(replace(poll, error=None))
        except SlurmError as error:
            self._error = str(error)
            self._pause_seconds = min(2 * self._pause_seconds or _PERIOD_SECONDS, _LONGEST_PAUSE_SECONDS)
            raise
        self._error = read.error
        pause = len(read.associations or ()) // _ASSOCIATIONS_PER_SECOND
        self._pause_seconds = min(pause, _LONGEST_PAUSE_SECONDS)
        self._known_accounts = named.union(read.accounts or ())
        return replace(read, error=poll.error or read.error)


def read_parts(poll: PolicyPoll, steps: Iterable[Step]) -> PolicyPoll:
    """Takes steps until one fails or is not offered. The poll keeps what was read, and its first error."""
    try:
        for step in steps:
            poll = step(poll)
    except NotOffered:
        pass
    except SlurmError as error:
        poll = replace(poll, error=poll.error or str(error))
    return poll
