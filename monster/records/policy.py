"""The rules by which Slurm shares the cluster out: accounts, associations, QOS, licences and settings."""

from collections.abc import Mapping

from monster.records.base import Record
from monster.records.polls import Poll

ROOT_ACCOUNT = "root"


class Account(Record, frozen=True):
    """An account's place in the tree."""

    parent: str | None


class Limited(Record, frozen=True):
    """What has limits. One that is not listed is unlimited, and one whose value is None is unknown."""

    # As sacctmgr names them, such as GrpTRES.
    limit_names: tuple[str, ...]
    # The resource that each limit is of, such as cpu, or None.
    limit_tres: tuple[str | None, ...]
    limit_values: tuple[int | None, ...]


class Association(Limited, frozen=True):
    """An account, or a user's use of it, with what it inherits filled in."""

    account: str
    user_name: str | None
    partition: str | None
    shares: int | None
    uses_parent_shares: bool
    priority: int | None
    is_default: bool | None
    default_qos: str | None
    qos: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.account}|{self.user_name or ''}|{self.partition or ''}"


class Qos(Limited, frozen=True):
    priority: int | None
    flags: tuple[str, ...]
    preempts: tuple[str, ...]
    preempt_mode: tuple[str, ...]
    preempt_exempt_seconds: int | None
    grace_seconds: int | None
    usage_factor: float | None
    usage_threshold: float | None
    limit_factor: float | None


class License(Record, frozen=True):
    total: int | None
    remote: bool | None


class SchedulerSetting(Record, frozen=True):
    """A setting of slurm.conf."""

    value: str | None


class PolicyPoll(Poll, frozen=True, kw_only=True):
    """Each mapping is by name, and is None if this poll did not read it."""

    accounts: Mapping[str, Account] | None = None
    associations: Mapping[str, Association] | None = None
    qos: Mapping[str, Qos] | None = None
    licenses: Mapping[str, License] | None = None
    scheduler_settings: Mapping[str, SchedulerSetting] | None = None
    # The fields above that may lack some entries, so that what they do not list has not ended.
    incomplete: frozenset[str] = frozenset()
    deleted_accounts: Mapping[str, Account] | None = None

    @property
    def is_failure(self) -> bool:
        """An ordinary user may be shown only some associations. That is only a warning."""
        return self.error is not None and not self.incomplete
