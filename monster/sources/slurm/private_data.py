"""What Slurm's PrivateData hides from a user who is no operator."""

from typing import NamedTuple

from pydantic import AliasChoices, Field

from monster.records import Run
from monster.sources.slurm.values import Payload, Text, Words

BECOME_OPERATOR = "make monster's Slurm user an operator: sacctmgr modify user NAME set AdminLevel=Operator"


class OrdinaryUser(NamedTuple):
    """A user who is no operator, with the accounts of which they are a coordinator."""

    name: str
    accounts: frozenset[str]

    def always_sees(self, run: Run) -> bool:
        """Whether Slurm would show this run to the user even under PrivateData=jobs."""
        return run.user_name == self.name or run.account in self.accounts


class CoordinatedAccount(Payload):
    name: Text = None


class UserPayload(Payload):
    """One record of /slurmdb/vN/user/NAME."""

    level: Words = Field((), validation_alias=AliasChoices("administrator_level", "admin_level"))
    coordinators: list[CoordinatedAccount] | None = None

    def as_ordinary(self, name: str) -> OrdinaryUser | None:
        """Gives None for an operator or an administrator, from whom nothing is hidden."""
        if {"operator", "administrator"} & {level.lower() for level in self.level}:
            return None
        return OrdinaryUser(name, frozenset(each.name for each in self.coordinators or () if each.name))
