"""Associations and QOS as slurmrestd describes them."""

from collections.abc import Iterator

from monster.demo.api_versions import INFINITE, ApiVersion, Record
from monster.demo.cluster import Cluster
from monster.demo.job_requests import USERS
from monster.demo.policy import ACCOUNTS, QOS


def association_records(cluster: Cluster, api: ApiVersion) -> Iterator[Record]:
    def association(account: str, user: str = "", parent: str = "", shares: int = 1) -> Record:
        values = {
            "account": account,
            "cluster": cluster.name,
            "is_default": bool(user),
            "parent_account": parent,
            "qos": list(QOS),
            "shares_raw": shares,
            "user": user,
        }
        return api.record("association", values)

    yield association("root")
    for name, (parent, shares) in ACCOUNTS.items():
        yield association(name, parent=parent, shares=shares)
        yield from (association(name, user.name) for user in USERS if user.account == name)


def qos_records(api: ApiVersion) -> Iterator[Record]:
    unlimited = None if api.is_v38 else INFINITE
    per_holder = {"per": {"account": unlimited, "user": unlimited}}
    for number, (name, qos) in enumerate(QOS.items(), 1):
        most = {
            "active_jobs": {"accruing": unlimited, "count": unlimited},
            "jobs": {"count": unlimited, "active_jobs": per_holder, **per_holder},
            "tres": {
                "total": [],
                "minutes": {"total": [], "per": {"qos": [], "job": [], "account": [], "user": []}},
                "per": {
                    "account": [],
                    "job": _tres("node", "", qos.max_nodes),
                    "node": _tres("gres", "gpu", qos.max_gpus_per_node),
                    "user": [],
                },
            },
            "wall_clock": {
                "per": {
                    "qos": unlimited,
                    "job": api.number(qos.max_minutes) if qos.max_minutes else unlimited,
                }
            },
            "accruing": per_holder,
        }
        least: Record = {"priority_threshold": unlimited, "tres": {"per": {"job": []}}}
        yield {
            "description": name,
            "flags": ["DENY_LIMIT"],
            "id": number,
            "limits": {"grace_time": 0, "max": most, "factor": unlimited, "min": least},
            "name": name,
            "preempt": {"list": [], "mode": [] if api.is_v38 else ["DISABLED"], "exempt_time": unlimited},
            "priority": api.number(qos.priority),
            "usage_factor": api.number(qos.usage_factor),
            "usage_threshold": unlimited,
        }


def _tres(kind: str, name: str, count: int | None) -> list[Record]:
    return [] if count is None else [{"type": kind, "name": name, "count": count}]
