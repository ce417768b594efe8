"""The simulated site's account tree and QOS, and what its users write on their jobs.

All of it follows from a job's request, so it draws on no chance. Every request is within its QOS's limits.
"""

from collections.abc import Mapping
from typing import NamedTuple

from monster.demo.jobs import Request


class Account(NamedTuple):
    parent: str
    shares: int


class Qos(NamedTuple):
    priority: int
    usage_factor: float = 1.0
    max_minutes: int | None = None
    max_nodes: int | None = None
    max_gpus_per_node: int | None = None


# Each comes after its parent. Jobs name only those without children.
ACCOUNTS: Mapping[str, Account] = {
    "science": Account("root", 80),
    "physical": Account("science", 50),
    "physics": Account("physical", 25),
    "chemistry": Account("physical", 25),
    "biology": Account("science", 15),
    "climate": Account("science", 15),
    "applied": Account("root", 20),
    "engineering": Account("applied", 15),
    "economics": Account("applied", 5),
}
_DEBUG_MINUTES, _NORMAL_MINUTES = 60, 2880
QOS: Mapping[str, Qos] = {
    "normal": Qos(10, max_minutes=_NORMAL_MINUTES),
    "debug": Qos(100, max_minutes=_DEBUG_MINUTES, max_nodes=4),
    "long": Qos(0, usage_factor=1.5, max_nodes=4),
    "gpu": Qos(10, max_gpus_per_node=2),
}
_GRANTS = {
    "physics": ("PHY-2041", "PHY-2318"),
    "chemistry": ("CHE-1877",),
    "biology": ("BIO-0452",),
    "climate": ("GEO-3306", "PHY-2041"),
}
_WCKEYS = {"train": "ml", "finetune": "ml", "infer": "ml", "forecast": "operations", "fit": "teaching"}
# One job in so many lacks its grant's code.
_FORGOTTEN_EVERY = 5


def lineage(account: str) -> list[str]:
    """Gives the account and all above it, up to root."""
    return [account, *lineage(ACCOUNTS[account].parent)] if account in ACCOUNTS else [account]


def qos_of(request: Request) -> str:
    if request.kind.gpus:
        return "gpu"
    if request.limit_minutes <= _DEBUG_MINUTES:
        return "debug"
    return "normal" if request.limit_minutes <= _NORMAL_MINUTES else "long"


def comment_of(request: Request) -> str | None:
    grants = _GRANTS.get(request.user.account)
    if not grants or request.priority % _FORGOTTEN_EVERY == 0:
        return None
    return grants[request.priority % len(grants)]


def wckey_of(request: Request) -> str | None:
    return _WCKEYS.get(request.name)
