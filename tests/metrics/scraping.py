"""Reads metrics, and works out from the output of Slurm's own commands what they should be.

data/scheduler.tar.xz holds more moments of the 24.11 lab beside sdiag, sshare and sinfo, each file named
for its endpoint and API version. Its `releases/` has replies of 22.05 and 26.05.
"""

import contextlib
import functools
import math
import re
import shutil
import socket
import tarfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.labs import unavailable

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "config" / "alerts.yml"
NODE_GROUPS = ("alloc", "comp", "down", "drain", "err", "fail", "idle", "maint", "mix", "resv")
JOB_STATES = ("pending", "running", "suspended", "completing", "configuring", "completed")
JOB_STATES += ("cancelled", "failed", "timeout", "preempted", "node_fail")
OWNED = ("jobs_pending", "jobs_running", "jobs_suspended", "cpus_running")
SDIAG = {
    "threads": "Server thread count",
    "queue_size": "Agent queue size",
    "dbd_queue_size": "DBD Agent queue size",
    "last_cycle": "Last cycle",
    "mean_cycle": "Mean cycle",
    "cycle_per_minute": "Cycles per minute",
    "backfill_last_cycle": "Last cycle",
    "backfill_mean_cycle": "Mean cycle",
    "backfill_depth_mean": "Depth Mean",
    "backfilled_jobs_since_start_total": "Total backfilled jobs (since last slurm start)",
    "backfilled_jobs_since_cycle_total": "Total backfilled jobs (since last stats cycle start)",
    "backfilled_heterogeneous_total": "Total backfilled heterogeneous job components",
}
# The names and labels of vpenso/prometheus-slurm-exporter.
VPENSO = {
    f"slurm_{subject}_{name}": set(labels.split())
    for subject, names, labels in (
        ("nodes", NODE_GROUPS, ""),
        ("cpus", ("alloc", "idle", "other", "total"), ""),
        (
            "node",
            ("cpu_alloc", "cpu_idle", "cpu_other", "cpu_total", "mem_alloc", "mem_total"),
            "node status",
        ),
        (
            "partition",
            ("cpus_allocated", "cpus_idle", "cpus_other", "cpus_total", "jobs_pending"),
            "partition",
        ),
        ("queue", (*JOB_STATES, "pending_dependency"), ""),
        ("account", (*OWNED, "fairshare"), "account"),
        ("user", OWNED, "user"),
        ("gpus", ("alloc", "idle", "total", "utilization"), ""),
        ("scheduler", SDIAG, ""),
    )
    for name in names
}


@functools.cache
def kept(name):
    with tarfile.open(ROOT / "tests" / "data" / "scheduler.tar.xz") as archive:
        return archive.extractfile(name).read()


def program(name):
    return shutil.which(name) or unavailable(f"{name} is missing: apt-get install prometheus")


@contextlib.contextmanager
def reserved_port():
    """A server that asks for it by number gets it, and the kernel gives it to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Metrics(dict):
    """Maps each name to its samples."""

    def __init__(self, text):
        for family in text_string_to_metric_families(text if isinstance(text, str) else text.decode()):
            for sample in family.samples:
                self.setdefault(sample.name, []).append(sample)

    def by(self, name, *labels, **where):
        samples = [each for each in self[name] if where.items() <= each.labels.items()]
        keys = (tuple(each.labels[label] for label in labels) for each in samples)
        found = {
            key[0] if len(key) == 1 else key: each.value for key, each in zip(keys, samples, strict=True)
        }
        assert len(found) == len(samples)
        return found

    def one(self, name, **where):
        return self.by(name, **where)[()]

    def of_slurm(self):
        return {name for name in self if name.startswith("slurm_")}


def _steady(word):
    """PLANNED comes and goes between any two looks. Before 25.11, a mixed node is never "failing"."""
    return word.rstrip("-").replace("planned", "idle").replace("failing", "fail")


def assert_nodes_agree(metrics, sinfo):
    """From `sinfo -a -N -h -o '%N|%R|%T|%C|%m'`."""
    rows = [line.split("|")[:5] for line in sinfo.splitlines()]
    nodes = {
        name: (_steady(word), [*map(int, cpus.split("/"))], int(mib)) for name, _, word, cpus, mib in rows
    }
    statuses = metrics.by("slurm_node_mem_total", "node", "status")
    assert {(name, _steady(word)): mib for (name, word), mib in statuses.items()} == {
        (name, word): mib for name, (word, _, mib) in nodes.items()
    }
    for place, name in enumerate(("alloc", "idle", "other", "total")):
        cpus = {node: amounts[place] for node, (_, amounts, _) in nodes.items()}
        assert metrics.by(f"slurm_node_cpu_{name}", "node") == cpus
        assert metrics.one(f"slurm_cpus_{name}") == sum(cpus.values())
        partitions = Counter()
        for node, partition, *_ in rows:
            partitions[partition] += cpus[node]
        metric = f"slurm_partition_cpus_{name.replace('alloc', 'allocated')}"
        assert Counter(metrics.by(metric, "partition")) == partitions
    counts = {group: metrics.one(f"slurm_nodes_{group}") for group in NODE_GROUPS}
    assert sum(counts.values()) == len(nodes)
    for group, count in counts.items():
        # A node that sinfo calls "reboot^" is down.
        starts = {"resv": "reserved", "down": ("down", "reboot^")}.get(group, group)
        assert count == sum(word.startswith(starts) for word, *_ in nodes.values()), group


def assert_queue_agrees(metrics, jobs):
    """Each job is squeue's state, partitions and reason, with arrays expanded."""
    states = Counter(state.lower() for state, *_ in jobs)
    assert {state: metrics.one(f"slurm_queue_{state}") for state in JOB_STATES} == {
        state: states[state] for state in JOB_STATES
    }
    # For two reasons, squeue prints a description.
    jobs = [(*job, re.sub("^Nodes required for job are.*", "Resources", reason)) for *job, reason in jobs]
    waiting = [(names, reason.split(",")[0]) for state, names, reason in jobs if state == "PENDING"]
    reasons = Counter(reason for _, reason in waiting)
    assert metrics.by("slurm_queue_pending_by_reason", "reason") == reasons
    assert metrics.one("slurm_queue_pending_dependency") == reasons["Dependency"]
    apart = [(name, reason) for names, reason in waiting for name in names.split(",")]
    assert metrics.by("slurm_partition_jobs_pending_by_reason", "partition", "reason") == Counter(apart)
    assert metrics.by("slurm_partition_jobs_pending", "partition") == {
        name: sum(name == own for own, _ in apart)
        for name in metrics.by("slurm_partition_cpus_total", "partition")
    }


def assert_owners_agree(metrics, squeue):
    """From `squeue -a -r -h -t all -o '%u|%a|%T|%C'`."""
    for place, label in enumerate(("user", "account")):
        sums = defaultdict(Counter)
        for *owners, state, cpus in (line.split("|") for line in squeue.splitlines()):
            sums[owners[place]].update({f"jobs_{state.lower()}": 1, f"cpus_{state.lower()}": int(cpus)})
        for name in OWNED:
            assert metrics.by(f"slurm_{label}_{name}", label) == {key: own[name] for key, own in sums.items()}


def sdiag_figures(sdiag):
    main, _, backfill = sdiag.partition("Backfilling stats")
    found = {
        name: re.search(rf"^\s*{re.escape(line)}: +(\d+)", backfill if "backfill" in name else main, re.M)
        for name, line in SDIAG.items()
    }
    # sdiag leaves out a mean or a rate while it has nothing to divide by.
    return {name: int(each[1]) if each else 0 for name, each in found.items()}


def sshare_accounts(sshare):
    """From `sshare -a -n -P -o account,user,normshares,effectvusage,fairshare`. Names keep their indent."""
    rows = (line.split("|") for line in sshare.splitlines())
    return {
        name: [float(each) if each else None for each in figures] for name, user, *figures in rows if not user
    }


def assert_shares_agree(metrics, sshare):
    top = {name.strip(): row for name, row in sshare_accounts(sshare).items() if not name.startswith("  ")}
    for place, name in enumerate(("normalized_shares", "effective_usage", "fairshare")):
        expected = {key: math.nan if row[place] is None else row[place] for key, row in top.items()}
        assert metrics.by(f"slurm_account_{name}", "account") == pytest.approx(
            expected, abs=1e-6, nan_ok=True
        )


def documented(*, of_hardware=False):
    """The names in the docs: either those of power and hardware, or all the others."""
    names = re.findall(r"`((?:slurm|monster)_[\w{},]+)`", (ROOT / "docs" / "metrics.md").read_text())
    while braced := next((name for name in names if "{" in name), None):
        names.remove(braced)
        before, choices, after = re.split("[{}]", braced, maxsplit=2)
        names += [before + choice + after for choice in choices.split(",")]
    return {name for name in names if name.startswith(("monster_node_", "monster_bmc_")) == of_hardware}
