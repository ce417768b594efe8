"""slurmctld's counters and fair shares as slurmrestd describes them."""

from collections import defaultdict
from random import Random

from monster.demo.api_versions import INFINITE, ApiVersion, Record
from monster.demo.cluster import Cluster
from monster.demo.policy import ACCOUNTS, lineage


def statistics(cluster: Cluster, api: ApiVersion) -> Record:
    """Makes up sdiag's figures. Cycles take longer with more jobs pending."""
    # Looking must not draw on the cluster's own source of chance.
    random, history = Random(cluster.now), cluster.history
    pending = sum(1 for job in cluster.jobs.records.values() if job.state == "PENDING")
    cycle, backfill = 400 + 35 * pending, 3000 + 900 * pending
    return {
        "req_time": api.number(cluster.now),
        "req_time_start": api.number(1),
        "jobs_started": history.starts,
        "jobs_pending": pending,
        "server_thread_count": 2 + int(random.expovariate(0.7)),
        "agent_queue_size": int(random.expovariate(2)),
        "dbd_agent_queue_size": int(random.expovariate(1)),
        "schedule_cycle_last": round(cycle * random.lognormvariate(0, 0.3)),
        "schedule_cycle_mean": cycle,
        "schedule_cycle_per_minute": random.randint(1, 4),
        "bf_cycle_last": round(backfill * random.lognormvariate(0, 0.3)),
        "bf_cycle_mean": backfill,
        "bf_depth_mean": pending,
        "bf_backfilled_jobs": history.backfills,
        "bf_last_backfilled_jobs": history.backfills,
        "bf_backfilled_het_jobs": 0,
    }


def fair_shares(cluster: Cluster, api: ApiVersion) -> Record:
    """Gives the accounts' lines under Fair Tree, which gives an account a level and no factor."""
    used: dict[str, float] = defaultdict(float)
    for account, seconds in cluster.accounting.cpu_seconds.items():
        for name in lineage(account):
            used[name] += seconds

    def ratio(value: float | None) -> object:
        if api.version < 42:
            return value
        return INFINITE if value is None else api.number(value)

    def line(number: int, name: str, parent: str, shares: int) -> Record:
        # Both are parts of the parent's.
        siblings = sum(each.shares for each in ACCOUNTS.values() if each.parent == parent)
        share, effective = shares / (siblings or shares), used[name] / (used[parent or name] or 1)
        return {
            "id": number,
            "cluster": cluster.name,
            "name": name,
            "parent": parent,
            "partition": "",
            "shares_normalized": api.number(share),
            "shares": api.number(shares if parent else None),
            "effective_usage": ratio(effective),
            "usage_normalized": api.number(used[name] / (used["root"] or 1)),
            "usage": round(used[name]),
            "fairshare": {"factor": ratio(0.0), "level": ratio(share / effective if effective else None)},
            "type": ["ASSOCIATION"],
        }

    lines = [line(1, "root", "", 1)]
    lines += [line(number, name, *ACCOUNTS[name]) for number, name in enumerate(ACCOUNTS, 2)]
    return {"shares": lines, "total_shares": 0}
