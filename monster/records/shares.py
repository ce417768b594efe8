"""Fair shares, as sshare gives them."""

from monster.records.base import Record
from monster.records.polls import Poll


class FairShare(Record, frozen=True):
    """An account's line of sshare."""

    account: str
    parent: str | None
    normalized_shares: float | None
    effective_usage: float | None
    factor: float | None


class SharesPoll(Poll, frozen=True, kw_only=True):
    accounts: tuple[FairShare, ...] | None = None
