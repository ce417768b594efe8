"""Gathers evidence that slurmdbd shows the jobs of all users. It does not say when PrivateData hides some."""

import contextlib
import functools
from collections.abc import Sequence
from urllib.parse import quote

from monster.records import AccountingRow
from monster.sources.slurm.api import Api
from monster.sources.slurm.client import Response
from monster.sources.slurm.private_data import BECOME_OPERATOR, OrdinaryUser, UserPayload
from monster.sources.slurm.replies import start_of
from monster.sources.slurm.tokens import Tokens
from monster.sources.slurm.values import Payload, Text

_MAX_REPLY_BYTES = 2**22


class _NamedUser(UserPayload):
    name: Text = None


class _UserList(Payload):
    users: tuple[_NamedUser, ...] = ()


class JobVisibility:
    """Knows whether monster's Slurm user is root or an operator, or has been shown another user's job.

    If neither the token nor the settings name that user, the owner of the first job that slurmdbd shows is
    taken for it. Were that wrong, slurmdbd would have shown another user's job already.
    """

    def __init__(self, api: Api, tokens: Tokens) -> None:
        self._api, self._tokens = api, tokens
        self._presumed_user: OrdinaryUser | None = None
        self._nothing_is_hidden = False

    @property
    def sees_all_jobs(self) -> bool:
        return self._nothing_is_hidden or (self._given_name is not None and self._named_user is None)

    @property
    def ordinary_user(self) -> OrdinaryUser | None:
        """Gives monster's user, unless that is root, an operator or not known yet."""
        return self._named_user or self._presumed_user

    def observe(self, rows: Sequence[AccountingRow]) -> None:
        """Looks for evidence in rows that slurmdbd has given."""
        if self.sees_all_jobs:
            return
        if self.ordinary_user is None:
            self._presume_user(rows)
        user = self.ordinary_user
        if user and not all(user.always_sees(row.run) for row in rows):
            self._nothing_is_hidden = True

    def explanation(self) -> str:
        """Gives the cause and the remedy, for when there is no evidence that all jobs are shown."""
        remedy = f"PrivateData=jobs in slurmdbd.conf hides them, so {BECOME_OPERATOR}"
        if self._given_name:
            return f"slurmdbd shows {self._given_name} no job of another user. Unless there is none, {remedy}"
        shown = f"only the jobs of {self._presumed_user.name}" if self._presumed_user else "no jobs"
        return (
            f"slurmdbd shows {shown}, and no token says who is asking: set slurm.user. "
            f"If there are other users' jobs, {remedy}"
        )

    @functools.cached_property
    def _given_name(self) -> str | None:
        return self._tokens.headers().get("X-SLURM-USER-NAME")

    @functools.cached_property
    def _named_user(self) -> OrdinaryUser | None:
        return self._look_up(self._given_name) if self._given_name else None

    def _presume_user(self, rows: Sequence[AccountingRow]) -> None:
        name = next((row.run.user_name for row in rows if row.run.user_name), None)
        if name is None:
            return
        user = self._look_up(name)
        if user is None or self._is_the_only_user(name):
            self._nothing_is_hidden = True
        self._presumed_user = user

    def _look_up(self, name: str) -> OrdinaryUser | None:
        """Gives None for root and for an operator."""
        if name == "root":
            return None
        users = self._api.get(f"user/{quote(name, safe='')}?with_coords=true", _read_users, "slurmdb")
        # A user whom slurmdbd does not know, or does not show, has no privileges.
        return (users[0] if users else UserPayload()).as_ordinary(name)

    def _is_the_only_user(self, name: str) -> bool:
        """Says whether slurmdbd knows nobody else but root. A list that PrivateData has cut lacks root."""
        names = {user.name for user in self._api.get("users", _read_users, "slurmdb")}
        return names - {name} == {"root"}


def _read_users(response: Response) -> tuple[_NamedUser, ...]:
    """Gives no users for a reply that is no list of them, since that is evidence of nothing."""
    with contextlib.suppress(ValueError):
        return _UserList.model_validate_json(start_of(response, _MAX_REPLY_BYTES)).users
    return ()
