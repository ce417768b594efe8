"""Reads one record of /slurmdb/vN/associations, or the name in one of /slurmdb/vN/accounts."""

from typing import NamedTuple

from monster.records import Association
from monster.sources.policy.limits import AssociationLimits
from monster.sources.slurm.values import Name, Number, Payload, Text, Words, at_path

# Stands for Fairshare=parent.
_PARENT_SHARES = 2**31 - 1


class ListedAssociation(NamedTuple):
    cluster: str
    # Of an account's own association, the account above it.
    parent: str | None
    association: Association
    # v0.0.37 lists those too, unasked.
    is_deleted: bool


class AssociationPayload(Payload):
    cluster: Name
    account: Name
    # Required, or every user would pass for the account itself.
    user: Text
    partition: Text = None
    parent_account: Text
    shares_raw: Number = None
    priority: Number = None
    is_default: bool | None = None
    default_qos: Text = at_path("default.qos")
    qos: Words = ()
    flags: Words = ()


class AccountPayload(Payload):
    name: Name


def parse_account_name(text: str) -> str:
    return AccountPayload.model_validate_json(text).name


def parse_association(text: str) -> ListedAssociation:
    payload = AssociationPayload.model_validate_json(text)
    uses_parent_shares = payload.shares_raw == _PARENT_SHARES
    association = Association(
        *AssociationLimits.model_validate_json(text).columns(),
        account=payload.account,
        user_name=payload.user,
        partition=payload.partition,
        shares=None if uses_parent_shares else payload.shares_raw,
        uses_parent_shares=uses_parent_shares,
        priority=payload.priority,
        is_default=payload.is_default if payload.user else None,
        default_qos=payload.default_qos,
        qos=tuple(sorted(payload.qos)),
    )
    return ListedAssociation(payload.cluster, payload.parent_account, association, "DELETED" in payload.flags)
