"""Asks slurmrestd for each part of a cluster's policy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from monster.errors import SlurmError
from monster.records import ROOT_ACCOUNT, Account, PolicyPoll
from monster.settings import SlurmSettings
from monster.sources.policy.associations import ListedAssociation, parse_account_name, parse_association
from monster.sources.policy.listings import Listing, ListingReader
from monster.sources.policy.qos import read_qos
from monster.sources.policy.slurmctld import parse_license, read_settings
from monster.sources.slurm.api import Api
from monster.sources.slurm.client import Client, Response, SlurmStrained, SlurmUnreachable
from monster.sources.slurm.private_data import BECOME_OPERATOR
from monster.sources.slurm.replies import NotOffered

# The first version of the API that has each of these.
_QOS_NAMES_VERSION = _LICENSES_VERSION = 38
_DELETED_VERSION = _HIDDEN_ROOT_VERSION = _SLICES_VERSION = 40
_ACCOUNT_FLAGS_VERSION = 41
_DELETED_FLAG_VERSION = 42
_CONF_VERSION = 45
# slurmrestd holds a whole reply in memory, at about 85 KB for each association.
_ACCOUNTS_PER_REQUEST = 20

T = TypeVar("T")


class PolicyClient:
    """Each `add_` method gives the poll with one more part, and raises SlurmError or NotOffered.

    A part that may lack entries is marked incomplete, and the poll gets an error that says why.
    """

    def __init__(self, settings: SlurmSettings) -> None:
        self._client = Client(settings)
        self.url = self._client.url
        self._api = Api(self._client, settings.api_version)
        self._associations = ListingReader(parse_association)
        # From the last list of QOS: Slurm's own name for the cluster, and the name of each id.
        self._slurm_cluster: str | None = None
        self._qos_names: dict[str, str] = {}

    def add_licenses(self, poll: PolicyPoll) -> PolicyPoll:
        if self._api.discover() < _LICENSES_VERSION:
            return poll
        listing = self._get("licenses", partial(ListingReader(parse_license).read, key="licenses"), "slurm")
        return _with_listed(poll, listing, licenses=dict(listing.records))

    def add_settings(self, poll: PolicyPoll) -> PolicyPoll:
        if self._api.discover() < _CONF_VERSION:
            return poll
        return replace(poll, scheduler_settings=self._get("conf", read_settings, "slurm"))

    def add_qos(self, poll: PolicyPoll) -> PolicyPoll:
        listing = self._get("qos", read_qos, "slurmdb")
        self._slurm_cluster = listing.cluster
        self._qos_names = {str(each.id): each.name for each in listing.records}
        return _with_listed(poll, listing, qos={each.name: each.qos for each in listing.records})

    def add_associations(self, poll: PolicyPoll) -> PolicyPoll:
        """Adds the accounts too. It must follow `add_qos`."""
        listing = self._list_associations(poll, {}, self._account_names({}))
        listing.records = [each for each in listing.records if not each.is_deleted]
        associations = [each.association for each in listing.records]
        if self._api.discover() < _QOS_NAMES_VERSION:
            associations = [
                replace(each, qos=tuple(sorted(self._qos_names.get(qos, qos) for qos in each.qos)))
                for each in associations
            ]
        accounts = _accounts(listing)
        by_name = {each.name: each for each in associations}
        parts: dict[str, Mapping[str, Any]] = {"accounts": accounts, "associations": by_name}
        poll = _with_listed(poll, listing, **parts)
        # slurmdbd does not say when it hides some. But then it hides the user root and, from Slurm 23.11
        # on, the account too.
        shows_user_root = any(each.user_name == "root" for each in associations)
        if ROOT_ACCOUNT in accounts and (shows_user_root or self._api.discover() >= _HIDDEN_ROOT_VERSION):
            return poll
        return _incomplete(
            poll,
            parts,
            f"slurmdbd shows {len(associations):,} associations of cluster {self._cluster(poll)}, and not "
            f"that of root. PrivateData=users in slurmdbd.conf hides them, so {BECOME_OPERATOR}",
        )

    def add_deleted_accounts(self, poll: PolicyPoll) -> PolicyPoll:
        """It must follow `add_associations`. slurmdbd remembers only the accounts that have had jobs."""
        version = self._api.discover()
        if version < _DELETED_VERSION or poll.accounts is None or "accounts" in poll.incomplete:
            return poll
        flag = "with_deleted" if version < _ACCOUNT_FLAGS_VERSION else "DELETED"
        names = self._account_names({flag: "true"})
        others = names and [name for name in names if name not in poll.accounts]
        flag = "with_deleted" if version < _DELETED_FLAG_VERSION else "Include deleted associations"
        every = _accounts(self._list_associations(poll, {flag: "true"}, others))
        return replace(poll, deleted_accounts={name: every[name] for name in every.keys() - poll.accounts})

    def close(self) -> None:
        self._client.close()

    def _cluster(self, poll: PolicyPoll) -> str:
        """Gives the cluster's name in slurmdbd, which the settings may have replaced with another."""
        return (self._slurm_cluster or poll.cluster or "").lower()

    def _account_names(self, query: dict[str, str]) -> list[str] | None:
        """Gives the accounts by which to ask for associations, or None if one request must bring them all."""
        if self._api.discover() < _SLICES_VERSION:
            return None
        read = partial(ListingReader(parse_account_name).read, key="accounts")
        try:
            listing = self._get(_endpoint("accounts", query), read, "slurmdb")
        except (SlurmUnreachable, SlurmStrained):
            raise
        except SlurmError:
            # PrivateData=accounts refuses this list, or cuts it short, and still shows the associations.
            return None
        return listing.records if ROOT_ACCOUNT in listing.records and not listing.unreadable else None

    def _list_associations(
        self, poll: PolicyPoll, query: dict[str, str], accounts: Sequence[str] | None
    ) -> Listing[ListedAssociation]:
        """Lists those of some accounts, or of all. If one request fails, all fails."""
        cluster = self._cluster(poll)
        if self._slurm_cluster:
            query = {"cluster": cluster, **query}
        listing: Listing[ListedAssociation] = Listing()
        reader = partial(self._associations.read, key="associations")
        for each_query in [query] if accounts is None else _slices(query, accounts):
            part = self._get(_endpoint("associations", each_query), reader, "slurmdb")
            listing.records += part.records
            listing.unreadable += part.unreadable
        self._associations.end_list()
        clusters = {each.cluster.lower() for each in listing.records}
        if not self._slurm_cluster and len(clusters) > 1 and cluster not in clusters:
            raise SlurmError(
                f"slurmdbd has the clusters {', '.join(sorted(clusters))}, and none is called {cluster}. "
                "This version of slurmrestd does not say which is its own, so use Slurm's name for it."
            )
        if self._slurm_cluster or len(clusters) > 1:
            listing.records = [each for each in listing.records if each.cluster.lower() == cluster]
        return listing

    def _get(self, endpoint: str, read: Callable[[Response], T], plugin: str) -> T:
        try:
            return self._api.get(endpoint, read, plugin)
        except NotOffered:
            if not self._api.rediscover():
                raise
            return self._api.get(endpoint, read, plugin)


def _endpoint(name: str, query: dict[str, str]) -> str:
    return f"{name}?{urlencode(query, quote_via=quote)}".removesuffix("?")


def _slices(query: dict[str, str], accounts: Sequence[str]) -> Iterator[dict[str, str]]:
    for start in range(0, len(accounts), _ACCOUNTS_PER_REQUEST):
        # The last comma keeps slurmrestd from reading a lone name such as 007 as a number.
        yield query | {"account": ",".join(accounts[start : start + _ACCOUNTS_PER_REQUEST]) + ","}


def _accounts(listing: Listing[ListedAssociation]) -> dict[str, Account]:
    return {
        each.association.account: Account(each.parent)
        for each in listing.records
        if each.association.user_name is None
    }


def _with_listed(poll: PolicyPoll, listing: Listing[Any], **parts: Mapping[str, Any]) -> PolicyPoll:
    """Adds the parts that are made from a listing."""
    poll = replace(poll, **parts)
    if not listing.unreadable:
        return poll
    return _incomplete(
        poll,
        parts,
        f"{len(listing.unreadable):,} records of {' and '.join(parts)} cannot be read "
        f"({listing.unreadable[0]}). Set slurm.api_version to an older version, or upgrade monster.",
    )


def _incomplete(poll: PolicyPoll, parts: Mapping[str, Any], error: str) -> PolicyPoll:
    return replace(poll, incomplete=poll.incomplete.union(parts), error=poll.error or error)
