"""A random cluster whose power is known at every second, and what each job is due of it."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.energy.meters import Reading, store_readings
from tests.harness import moment
from tests.replay import T0

HOUR = 3600
LENGTH = 4 * HOUR
CPUS = 64
# Every node is empty and read for this long at first, which shows its idle watts by each source.
QUIET = 900
METERS = ("watts", "counter", "counter", "coarse", "stuck", "slurm", "both", "none")


class Hold(NamedTuple):
    job: int
    node: str
    start: int
    end: int
    cpus: int | None
    gpus: int = 0
    suspended: bool = False


@dataclass
class Node:
    name: str
    meter: str
    gpus: int
    idle_watts: float
    # By second: the watts at its start and its end, and the source.
    curve: dict[int, tuple[float, float, str]] = field(default_factory=dict)

    def draw(self, start, end, first, last, source):
        slope = (last - first) / (end - start)
        for second in range(start, end):
            watts = first + slope * (second - start)
            self.curve.setdefault(second, (watts, watts + slope, source))

    def baseline(self, source):
        return self.idle_watts / (2 if source == "slurm" else 1)


class Site:
    """Its times are seconds from T0."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.nodes = [
            Node(f"n{number}", meter, rng.choice((0, 0, 4)), rng.uniform(100, 300) // 2 * 2)
            for number, meter in enumerate(METERS, 1)
        ]
        gap = rng.randrange(HOUR, 3 * HOUR, 60)
        self.polls = [time for time in range(0, LENGTH + 1, 60) if not gap < time < gap + 600]
        self.unknown = range(gap + 60, gap + 600)
        self.holds = [hold for job in range(1, 25) for hold in self._run(job)]
        self.readings, self.slurm_watts = [], {}
        for node in self.nodes:
            if node.meter not in ("slurm", "none"):
                self._read_bmc(node)
            if node.meter in ("slurm", "both"):
                self._read_slurm(node)
        self.joules = list(self._split())

    def _run(self, job):
        """A job that may be suspended or shrink. Nothing keeps nodes from being oversubscribed."""
        rng = self.random
        start = rng.randrange(QUIET, LENGTH - 600)
        end = min(start + rng.choice((40, 900, 5000)) + rng.randrange(600), LENGTH)
        pause, resume = sorted(rng.sample(range(start + 1, end), 2))
        nodes = rng.sample(self.nodes, rng.choice((1, 1, 3)))
        cpus, kind = rng.choice((2, 16, 32, 48, CPUS, None)), rng.choice(("plain", "suspended", "resized"))
        for place, node in enumerate(nodes):
            hold = Hold(job, node.name, start, end, cpus, rng.randint(0, node.gpus))
            if kind == "plain":
                yield hold
                continue
            yield hold._replace(end=pause)
            if kind == "suspended":
                yield hold._replace(start=pause, end=resume, cpus=0, suspended=True)
                yield hold._replace(start=resume)
            elif place == 0:
                yield hold._replace(start=pause, cpus=cpus and cpus // 2)

    def active(self, node, second):
        return [
            h for h in self.holds if h.node == node.name and h.start <= second < h.end and not h.suspended
        ]

    def _watts(self, node, second):
        is_busy = self.active(node, second) and self.active(node, second - 1)
        return self.random.uniform(0.7 * node.idle_watts, 900) // 2 * 2 if is_busy else node.idle_watts

    def _read_bmc(self, node):
        rng, count, before = self.random, 5e9, None
        poll = 420 if node.meter == "both" else 0
        while poll <= LENGTH - 60:
            delay = rng.randrange(20)
            time, watts = poll + delay, self._watts(node, poll + delay)
            if before:
                last_poll, last_time, last_watts = before
                line = (last_watts + watts) / 2 * (time - last_time)
                # A counter also has the bursts that fall between two readings.
                burst = rng.uniform(1, 1.3) if node.meter == "counter" and watts != node.idle_watts else 1
                fault = node.meter == "counter" and rng.random() < 0.03 and rng.choice((-1e7, 1e9))
                count += fault or line * burst
                if poll - last_poll <= 180:
                    scale = 1 if fault else burst
                    node.draw(last_time, time, last_watts * scale, watts * scale, "bmc")
                elif poll - last_poll <= 900 and node.meter == "counter" and not fault:
                    mean = line * burst / (time - last_time)
                    node.draw(last_time, time, mean, mean, "bmc")
            shown = {"counter": count, "coarse": count // 3.6e6 * 3.6e6, "stuck": 7e8}.get(node.meter)
            self.readings.append(Reading(node.name, T0 + poll, watts, shown, delay))
            before = poll, time, watts
            # A coarse counter's step across a gap cannot be told from a fine one's rise.
            steps = (
                (60, 120, 180) if poll < QUIET or node.meter == "coarse" else (60, 120, 180, 240, 900, 1500)
            )
            poll += rng.choices(steps, (60, 2, 2, 1, 1, 1)[: len(steps)])[0]

    def _read_slurm(self, node):
        """Slurm's plugin sees half of the node."""
        watts = {time: self._watts(node, time) / 2 for time in self.polls}
        self.slurm_watts[node.name] = watts
        for start, end in itertools.pairwise(self.polls):
            if end - start <= 180:
                node.draw(start, end, watts[start], watts[end], "slurm")

    def _split(self):
        """Yields second, node, taker (a job, "idle" or "unknown"), source and joules."""
        for node in self.nodes:
            cuts = {0, LENGTH, self.unknown.start, self.unknown.stop}
            cuts |= {time for h in self.holds if h.node == node.name for time in (h.start, h.end)}
            for start, end in itertools.pairwise(sorted(cuts)):
                shares = {h.job: share(h, node) for h in self.active(node, start)}
                taken = sum(shares.values())
                for second in node.curve.keys() & range(start, end):
                    first, last, source = node.curve[second]
                    rest = whole = (first + last) / 2
                    if second in self.unknown:
                        yield second, node.name, "unknown", source, whole
                        continue
                    base = mean_below(first, last, node.baseline(source))
                    for job, own in shares.items():
                        due = base * own / max(taken, 1) + (whole - base) * own / taken
                        rest -= due
                        yield second, node.name, job, source, due
                    yield second, node.name, "idle", source, rest

    def kwh(self, since, until, key):
        """Sums the energy of a period by key(node, taker, source)."""
        sums = Counter()
        for second, node, taker, source, joules in self.joules:
            if since <= second < until:
                sums[key(node, taker, source)] += joules / 3.6e6
        return sums

    def store(self, session):
        store_readings(session, self.readings)
        ids = store_slurm(session, {node.name: node.gpus for node in self.nodes}, self.polls, self.holds)
        rows = []
        for time in self.polls:
            watts = [None] * 64
            for name, own in self.slurm_watts.items():
                watts[ids[name]] = int(own[time])
            rows.append((T0 + time, -1, 1, 0, watts))
        with session.transaction() as bulk:
            bulk.copy("samples", ("time", "listed", "cluster_id", "sample_block", "power_watts"), rows)


def share(hold, node):
    if hold.cpus in (None, CPUS):
        return 1
    return (hold.cpus / CPUS + hold.gpus) / (1 + node.gpus)


def mean_below(first, last, limit):
    if (first < limit) == (last < limit):
        return min((first + last) / 2, limit)
    return sum(min(first + (last - first) * (step + 0.5) / 200, limit) for step in range(200)) / 200


def account(job):
    return f"a{job % 3}"


def store_slurm(session, gpus, polls, holds):
    """Stores the cluster `lab` with nodes that have these numbers of GPUs, and gives the nodes' ids."""
    with session.transaction() as bulk:
        execute = bulk.connection.execute

        def add(table, rows, **same):
            for row in rows:
                values = {"cluster_id": 1} | same | row
                marks = ", ".join(["%s"] * len(values))
                statement = f"INSERT INTO monster_data.{table} ({', '.join(values)}) VALUES ({marks})"
                execute(statement + " ON CONFLICT DO NOTHING", list(values.values()))

        add("clusters", [{"name": "lab"}])
        add("nodes", [{"name": name} for name in gpus])
        ids = dict(execute("SELECT name, node_id FROM monster_data.nodes").fetchall())
        configs = [{"node_id": ids[name], "gpus": count} for name, count in gpus.items()]
        sizes = {"cpus": CPUS, "system_cpus": 0, "system_memory_mib": 0, "shards": 0}
        add("node_configs", configs, start_time=moment(T0), end_estimated=False, **sizes)
        good = {"duration_seconds": 1, "rejected": 0, "clamped": 0, "saw_nodes": True, "saw_jobs": True}
        add("polls", [{"time": moment(T0 + time)} for time in polls], interval_seconds=60, **good)
        exact = {"submit_time": moment(T0), "estimated": False}
        for job in {hold.job for hold in holds}:
            own = [hold for hold in holds if hold.job == job]
            run = {
                "start_time": moment(T0 + min(hold.start for hold in own)),
                "end_time": moment(T0 + max(hold.end for hold in own)),
                "suspended_seconds": max(hold.suspended * (hold.end - hold.start) for hold in own),
                "seconds_before_suspend": 0,
            }
            add("jobs", [run], job_id=job, account=account(job), state="COMPLETED", polled=True, **exact)
        allocations = [
            {"job_id": job, "node_id": ids.get(node, 0), "cpus": cpus, "gpus": gpus, "suspended": suspended}
            | {"start_time": moment(T0 + start), "end_time": moment(T0 + end)}
            for job, node, start, end, cpus, gpus, suspended in holds
        ]
        add("allocations_closed", allocations, end_estimated=False, accounted=False, **exact)
        execute(
            "UPDATE monster_data.clusters SET mark = %(last)s, jobs_seen = %(last)s,"
            " polls_rolled = %(first)s, usage_rolled = %(first)s",
            {"first": moment(T0), "last": moment(T0 + polls[-1])},
        )
    return ids
