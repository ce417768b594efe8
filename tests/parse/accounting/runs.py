"""Builds accounting rows and polled runs, and merges them without a database. Times are seconds after T0."""

from msgspec.structs import replace

from monster.parse.accounting.intervals import AllocationInterval
from monster.parse.accounting.merge import merge
from monster.parse.accounting.segments import make_segment
from monster.parse.accounting.stored_run import StoredRun
from monster.records import NO_NODE, AccountingRow, Allocation, Run

T0 = 1_760_000_400
NODE_IDS = {NO_NODE: 0, "n1": 1, "n2": 2, "n3": 3}
NODE_NAMES = {0: None, 1: "n1", 2: "n2", 3: "n3"}


def at(seconds):
    return None if seconds is None else T0 + seconds


def since_t0(time):
    return None if time is None else time - T0


def run(state="COMPLETED", submit=0, start=100, end=200, nodes="n1", job_id=1, **fields):
    fields = {"cpus": 2, "polled": False} | fields
    return Run(job_id, at(submit), state, start_time=at(start), end_time=at(end), node_list=nodes, **fields)


def row(*arguments, more=None, **fields):
    return AccountingRow(run(*arguments, **fields), **(more or {}))


def interval(start, end, node="n1", cpus=2, *, end_estimated=False, suspended=False):
    """Makes an interval as a poll stores it."""
    share = Allocation(0 if suspended else cpus, None, None, 0, (), (), (), 0, suspended, estimated=False)
    return AllocationInterval(at(start), at(end), end_estimated, NODE_IDS[node], share)


def polled(*intervals, **fields):
    return StoredRun(replace(run(**fields), polled=True), intervals=intervals)


def merged(*rows, stored=()):
    """Merges rows of job 1, each in a batch of its own, and gives the job's runs by submit time."""
    runs = {1: {each.run.submit_time: each for each in stored}}
    for each in rows:
        runs = merge(runs, [make_segment(each, at(1000), [])], NODE_IDS)
    return [runs[1][submit_time] for submit_time in sorted(runs[1])]


def times(stored):
    return stored.run.state, since_t0(stored.run.start_time), since_t0(stored.run.end_time)


def held(stored, *fields):
    """Gives each interval's node, start and end, and then these fields of its share."""
    return [
        (
            NODE_NAMES[each.node_id],
            since_t0(each.start_time),
            since_t0(each.end_time),
            *(getattr(each.share, name) for name in fields),
        )
        for each in sorted(stored.intervals, key=lambda each: (each.node_id, each.start_time))
    ]


def cases(names, table):
    """Gives the arguments of `parametrize` for a table whose keys name its cases."""
    return {"argnames": names, "argvalues": list(table.values()), "ids": list(table)}
