"""Reads one record of /partitions, and one of /reservations."""

from typing import Any

from monster.records import Partition, Reservation
from monster.sources.slurm import hostlists
from monster.sources.slurm.gres import parse_ranges
from monster.sources.slurm.values import Count, Name, NonzeroCount, Payload, Text, Time, Words, at_path

_PER_CPU_BIT = 2**63
_FORCE_BIT = 2**15
# Exclusive=TOPO gives each job whole nodes too. Under USER, one user's jobs share a node.
_WHOLE_NODES = frozenset({"NODE", "TOPO"})


class PartitionPayload(Payload):
    name: Name
    state: Words = at_path("partition.state", "state", default=())
    node_list: Text = at_path("nodes.configured", "nodes")
    # Per CPU if its top bit is set, else per node; but v0.0.38 decodes it, and gives both apart.
    memory: Count = at_path("defaults.memory_per_cpu", "default_memory_per_cpu")
    memory_per_cpu: NonzeroCount = at_path("defaults.partition_memory_per_cpu")
    memory_per_node: NonzeroCount = at_path("defaults.partition_memory_per_node")
    decoded_memory_per_node: NonzeroCount = at_path("default_memory_per_node")
    default_time: NonzeroCount = at_path("defaults.time", "default_time_limit")
    max_time: Count = at_path("maximums.time", "max_time_limit")
    shares: Count = at_path("maximums.shares")
    exclusive: Words | None = at_path("partition.exclusive")
    oversubscribe: Text = at_path("partition.oversubscribe")
    priority_tier: Count = at_path("priority.tier", "priority_tier")
    qos: Text = at_path("qos.assigned", "qos")
    billing_weights: Text = at_path("tres.billing_weights", "billing_weights")
    priority_job_factor: Count = at_path("priority.job_factor", "priority_job_factor")
    min_nodes: Count = at_path("minimums.nodes")
    max_nodes: Count = at_path("maximums.nodes", "maximum_nodes_per_job")
    max_cpus_per_node: Count = at_path("maximums.cpus_per_node", "maximum_cpus_per_node")
    max_memory: NonzeroCount = at_path("maximums.memory_per_cpu", "maximum_memory_per_node")
    max_memory_per_cpu: NonzeroCount = at_path("maximums.partition_memory_per_cpu", "maximum_memory_per_cpu")
    max_memory_per_node: NonzeroCount = at_path("maximums.partition_memory_per_node")
    allowed_accounts: Words = at_path("accounts.allowed", "allowed_accounts", default=())
    denied_accounts: Words = at_path("accounts.deny", "denied_accounts", default=())
    allowed_qos: Words = at_path("qos.allowed", "allowed_qos", default=())
    denied_qos: Words = at_path("qos.deny", "denied_qos", default=())
    # Older versions have a preemption_mode, which is wrong.
    preempt_mode: Words = ()
    grace_seconds: Count = at_path("grace_time", "preemption_grace_time")
    # The objects that those paths lead through. In another shape they would seem empty, and not unreadable.
    defaults: dict[str, Any] | None = None
    maximums: dict[str, Any] | None = None
    partition: dict[str, Any] | None = None
    priority: dict[str, Any] | None = None
    tres: dict[str, Any] | str | None = None

    def record(self) -> Partition:
        per_cpu, per_node = self._default_memory()
        max_per_cpu, max_per_node = _per_cpu_or_node(self.max_memory)
        exclusive, jobs_per_cpu = self._sharing()
        return Partition(
            state=self.state[0].upper() if self.state else None,
            nodes=tuple(dict.fromkeys(hostlists.expand(self.node_list or ""))),
            default_memory_per_cpu_mib=per_cpu,
            default_memory_per_node_mib=per_node,
            default_time_minutes=self.default_time,
            max_time_minutes=self.max_time,
            exclusive=exclusive,
            priority_tier=self.priority_tier,
            qos=self.qos,
            billing_weights=self.billing_weights,
            max_jobs_per_cpu=jobs_per_cpu,
            priority_job_factor=self.priority_job_factor,
            min_nodes=self.min_nodes,
            max_nodes=self.max_nodes,
            max_cpus_per_node=self.max_cpus_per_node,
            max_memory_per_cpu_mib=self.max_memory_per_cpu or max_per_cpu,
            max_memory_per_node_mib=self.max_memory_per_node or max_per_node,
            allowed_accounts=self.allowed_accounts,
            denied_accounts=self.denied_accounts,
            allowed_qos=self.allowed_qos,
            denied_qos=self.denied_qos,
            preempt_mode=",".join(mode for mode in self.preempt_mode if mode != "CLUSTER_GLOBAL") or None,
            grace_seconds=self.grace_seconds,
        )

    def _sharing(self) -> tuple[bool | None, int | None]:
        """Whether every job gets whole nodes, and how many jobs may hold one CPU."""
        if self.exclusive is None and self.oversubscribe is None:
            if self.shares is None:
                return None, None
            return self.shares == 0, max(self.shares % _FORCE_BIT, 1)
        # v0.0.45 spells both as scontrol does, such as FORCE:4, and its `shares` is always 0.
        exclusive = not _WHOLE_NODES.isdisjoint(self.exclusive) if self.exclusive else None
        if self.oversubscribe == "NO":
            return exclusive, 1
        count = (self.oversubscribe or "").partition(":")[2]
        return exclusive, int(count) if count.isdecimal() else None

    def _default_memory(self) -> tuple[int | None, int | None]:
        """Gives the default MiB per CPU, and per node."""
        if self.memory_per_cpu or self.memory_per_node or not self.memory:
            return self.memory_per_cpu, self.memory_per_node or self.decoded_memory_per_node
        per_cpu, per_node = _per_cpu_or_node(self.memory)
        if "decoded_memory_per_node" in self.model_fields_set:
            return per_cpu or per_node, None
        return per_cpu, per_node


def _per_cpu_or_node(memory: int | None) -> tuple[int | None, int | None]:
    """Splits Slurm's raw figure, which is per CPU if its top bit is set."""
    if memory is None or 0 <= memory < _PER_CPU_BIT:
        return None, memory
    return memory % _PER_CPU_BIT or None, None


class ReservedCores(Payload):
    node: Text = None
    core: Text = None


class ReservationPayload(Payload):
    name: Name
    node_list: Text = None
    flags: Words = ()
    start_time: Time = None
    end_time: Time = None
    partition: Text = None
    users: Text = None
    accounts: Text = None
    tres: Text = None
    core_specializations: list[ReservedCores] | None = None
    core_count: Count = None
    core_spec_cnt: Count = None

    def record(self) -> Reservation:
        nodes = tuple(hostlists.expand(self.node_list or ""))
        cores = {
            each.node: sum(map(len, parse_ranges(each.core or "")))
            for each in self.core_specializations or ()
        }
        if self.core_spec_cnt and nodes:
            # Up to v0.0.38 there is only the total.
            cores = dict.fromkeys(nodes, max((self.core_count or 0) // len(nodes), 1))
        return Reservation(
            nodes=nodes,
            node_cores=tuple(cores.get(node, 0) for node in nodes) if cores else (),
            flags=tuple(sorted(self.flags)),
            reserved_from=self.start_time,
            reserved_until=self.end_time,
            partition=self.partition,
            users=self.users,
            accounts=self.accounts,
            tres=self.tres,
        )
