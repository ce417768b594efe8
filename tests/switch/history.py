"""A known history of a small cluster, and a writer that stores it as MonSter would have, with its faults."""

import collections
from dataclasses import dataclass, field

from tests.harness import moment

T0 = 1_740_000_000 // 3600 * 3600
CPUS, MEMORY = 32, 64_000
# MonSter numbers them in this order, which is not Slurm's.
NODES = ["n3", "n1", "n2", "n4"]
UNSET = 2**31 - 1
JOB_COLUMNS = """job_id name job_state user_id user_name cluster partition command batch_flag batch_host nodes
    node_count cpus tasks_per_node memory_per_node memory_per_cpu time_limit array_job_id array_task_id
    submit_time eligible_time start_time end_time restart_cnt exit_code""".split()  # noqa: SIM905
UPDATED = ("nodes", "job_state", "user_name", "start_time", "end_time", "restart_cnt", "exit_code")


@dataclass
class Truth:
    """One run. Its times are in seconds from the history's start."""

    job_id: int
    submit: int
    start: int | None
    end: int | None
    cpus: dict = field(default_factory=dict)
    state: str = "COMPLETED"
    code: int = 0
    signal: int = 0
    user: str = "ann"
    restarts: int = 0
    asked: int | None = None
    suspended: tuple = (0, 0)

    def state_at(self, time):
        if self.end is not None and time >= self.end:
            return self.state
        if self.start is None or time < self.start:
            return "PENDING"
        return "SUSPENDED" if self.suspended[0] <= time < self.suspended[1] else "RUNNING"


def tag(name):
    return f"TAG{name[1:]}"


def address(name):
    return f"127.9.0.{name[1:]}"


class Monster:
    """Polls a history into an old database. `origin` is the history's start."""

    def __init__(self, old, runs, nodes=NODES, origin=T0, second=0):
        self.old, self.runs, self.nodes, self.origin, self.second = old, runs, nodes, origin, second
        self.layout = "2023" if old.layout in ("omnia", "redraider") else old.layout
        self.rows = {}
        self.down = {}
        described = [
            {"hostname": self.name(node), "os_ip_addr": self.name(node), "servicetag": tag(node)}
            | {"bmc_ip_addr": address(node)}
            for node in nodes
        ]
        old.add_nodes(*described).create_slurm()

    def name(self, node):
        """Gives the name by which the old database knows a node."""
        return {"omnia": f"127.8.0.{node[1:]}", "2023": f"idrac-{node}"}.get(self.old.layout, node)

    def poll(self, minutes, without_jobs=()):
        tables = collections.defaultdict(list)
        for minute in minutes:
            time = 60 * minute + self.second
            # Slurm lists a job for five minutes after its end, and only the last run of an id.
            listed = {run.job_id: run for run in self.runs if run.submit <= time < (run.end or time) + 300}
            running = [run for run in listed.values() if run.state_at(time) == "RUNNING"]
            for nodeid, node in enumerate(self.nodes, 1):
                key = moment(self.origin + time), nodeid
                for table, value in self._samples(node, minute, running).items():
                    tables[table].append((*key, value))
                held = {run.job_id: self._cpus(run, node) for run in running if node in run.cpus}
                if held and minute not in without_jobs:
                    tables["node_jobs"].append((*key, list(held), list(held.values())))
            if minute not in without_jobs:
                for job_id, run in listed.items():
                    row = self._row(run, time)
                    self.rows[job_id] = self.rows.get(job_id, row) | {name: row[name] for name in UPDATED}
        for table, rows in tables.items():
            self.old.copy(f"slurm.{table}", rows)
        self.old.db.rows("DELETE FROM slurm.jobs")
        rows = [[row[name] for name in JOB_COLUMNS] for row in self.rows.values()]
        self.old.copy(f"slurm.jobs ({', '.join(JOB_COLUMNS)})", rows)
        return self

    def _samples(self, node, minute, running):
        busy = sum(run.cpus.get(node, 0) for run in running)
        state = "DOWN" if minute in self.down.get(node, ()) else "ALLOCATED" if busy else "IDLE"
        load, used = 100 * busy + minute, 1000 + 10 * minute
        if state == "DOWN":
            load, used = {"2023": (UNSET, 0), "2024": (0, 0), "2025": (0, MEMORY)}[self.layout]
        spelt = {
            "2023": ["DOWN", "IDLE", "ALLOCATED"].index(state) - 1,
            "2024": state.lower(),
            "2025": [state],
        }
        percent = round(100 * used / MEMORY, 2)
        return {"cpu_load": load, "memory_used": used, "memoryusage": percent, "state": spelt[self.layout]}

    def _cpus(self, run, node):
        if self.layout == "2024":
            return round(sum(run.cpus.values()) / len(run.cpus))
        if self.layout == "2023":
            return list(run.cpus.values())[sorted(run.cpus, key=self.nodes.index).index(node)]
        return run.cpus[node]

    def _row(self, run, time):
        state = run.state_at(time)
        has_started = run.start is not None and run.start <= time
        has_ended = state == run.state
        start = run.start if has_started else run.end if has_ended else time + 7200
        nodes = list(run.cpus) if has_started else []
        unset, numbered = (0 if self.layout == "2025" else UNSET), self.old.layout == "redraider"
        raw_code = run.code if self.layout == "2025" else run.code << 8 | run.signal
        return {
            "job_id": run.job_id,
            "name": f"of {run.user}",
            "job_state": [state] if self.layout == "2025" else state,
            "user_id": len(run.user),
            "user_name": run.user,
            "cluster": "lab",
            "partition": "batch",
            "command": f"/home/{run.user}/job.sh",
            "batch_flag": True,
            "batch_host": nodes[0] if nodes and not numbered else None,
            "nodes": [self.nodes.index(node) + 1 if numbered else self.name(node) for node in nodes],
            "node_count": len(run.cpus) or 1,
            "cpus": (run.asked if run.asked and not has_started else sum(run.cpus.values())) or 1,
            "tasks_per_node": 65_534,
            "memory_per_node": unset,
            "memory_per_cpu": 100,
            "time_limit": unset,
            "array_job_id": 0,
            "array_task_id": unset,
            "submit_time": self.origin + run.submit,
            "eligible_time": self.origin + run.submit,
            "start_time": self.origin + start,
            "end_time": self.origin + (run.end if has_ended else start + 86_400),
            "restart_cnt": run.restarts,
            "exit_code": raw_code if has_ended else 0,
        }


def sacct(runs, origin=T0):
    """Gives what sacct --parsable2 --duplicates prints of finished runs, in UTC."""

    def when(time):
        return "None" if time is None else f"{moment(origin + time):%Y-%m-%dT%H:%M:%S}"

    lines = [
        "JobIDRaw|Cluster|User|Account|Partition|State|ExitCode|Submit|Start|End|Elapsed|NodeList|AllocTRES"
    ]
    for run in runs:
        seconds = 0 if run.start is None else run.end - run.start - (run.suspended[1] - run.suspended[0])
        cpus = sum(run.cpus.values())
        tres = f"cpu={cpus},mem={100 * cpus}M,node={len(run.cpus)},gres/gpu={len(run.cpus)}" if cpus else ""
        cells = [run.job_id, "lab", run.user, "physics", "batch", run.state, f"{run.code}:{run.signal}"]
        cells += [when(run.submit), when(run.start), when(run.end), f"{moment(seconds):%H:%M:%S}"]
        lines.append("|".join(map(str, [*cells, ",".join(run.cpus) or "None assigned", tres])))
    return "\n".join(lines) + "\n"
