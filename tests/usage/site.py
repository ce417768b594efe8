"""Random runs, and their charges worked out run by run with fractions."""

import itertools
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from monster.records import AccountingRow, Run

DAY = 86_400
# Clocks there go back by half an hour on 6 April, from UTC+11 to UTC+10:30.
ZONE = ZoneInfo("Australia/Lord_Howe")
START = int(datetime(2025, 3, 29, tzinfo=UTC).timestamp())
END = START + 11 * DAY
# Physics moves from science to energy.
MOVE = START + 4 * DAY + 1234
TREE = [
    ("science", "root"),
    ("energy", "root"),
    ("physics", "science"),
    ("hep", "physics"),
    ("bio", "science"),
]
RATES = """
[report]
currency = "EUR"
rates_timezone = "Australia/Lord_Howe"
cpu_rate = 0.013
memory_rate = 0.0007
gpu_rate = 0.61
gpu_model_rates = { a100 = 1.1 }
refund = ["node_failure"]

[[report.rates]]
since = 2025-04-03
cpu_rate = 0.017

[[report.rates]]
partition = "big"
cpu_rate = 0.05
billing_rate = 0.003

[[report.rates]]
partition = "batch"
billing_rate = 0

[[report.rates]]
qos = "low"
cpu_rate = 0.001
gpu_rate = 0.1
"""
RISE = int(datetime(2025, 4, 3, tzinfo=ZONE).timestamp())
KINDS = {"NODE_FAIL": "node_failure", "PREEMPTED": "preemption"}


def random_rows(seed, count=60):
    rng, rows = random.Random(seed), []
    for job_id in range(100, 100 + count):
        start = rng.randrange(START, END - 3 * DAY)
        end = start + rng.choice((50, 4000, 30_000, 2 * DAY)) + rng.randrange(3600)
        model, gpus = rng.choice([(None, 0), (None, 0), ("a100", 2), ("t4", 1)])
        run = Run(
            job_id,
            start - 60,
            rng.choice(["COMPLETED"] * 4 + ["FAILED", *KINDS]),
            start_time=start,
            end_time=end,
            account=rng.choice(["physics", "hep", "bio", "science", "stray"]),
            user_name=rng.choice(["ada", "bo", "cy"]),
            partition=rng.choice(["batch", "big"]),
            qos=rng.choice(["normal", "low"]),
            wckey=rng.choice([None, "key"]),
            comment=rng.choice([None, "grant-1", f"note {job_id}"]),
            node_list="n1" if gpus else rng.choice(["n1", "n[1-2]"]),
            cpus=rng.randrange(2, 9),
            memory_mib=rng.randrange(100, 9000),
            billing=float(rng.randrange(30)),
            gpus=gpus,
            gpu_models=(model,) if gpus else (),
            gpu_counts=(gpus,) if gpus else (),
            polled=False,
        )
        rows.append(AccountingRow(run, suspended_seconds=rng.choice((0, 0, (end - start) // 3))))
    return rows


def path(account, time):
    parents = dict(TREE) | ({"physics": "energy"} if time >= MOVE else {})
    return ("root",) if account == "root" else (*path(parents.get(account, "root"), time), account)


def price(run, time, cpus):
    """The price of one hour."""
    cpu = "0.05" if run.partition == "big" else "0.017" if time >= RISE else "0.013"
    gpu = "1.1" if run.gpu_models == ("a100",) else "0.61"
    if run.qos == "low":
        cpu, gpu = "0.001", "0.1"
    parts = [
        cpus * Fraction(cpu),
        Fraction(run.memory_mib, 1024) * Fraction("0.0007"),
        run.gpus * Fraction(gpu),
        int(run.billing) * Fraction("0.003") * (run.partition == "big"),
    ]
    return 0 if run.state == "NODE_FAIL" else sum(parts)


def labels(run, time):
    day = datetime.fromtimestamp(time, ZONE).date()
    return {
        "account": run.account,
        "tree": path(run.account, time),
        "user": run.user_name,
        "partition": run.partition,
        "qos": run.qos,
        "wckey": run.wckey,
        "comment": run.comment,
        "gpu_model": next(iter(run.gpu_models), None),
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": date(day.year, day.month, 1),
    }


def due(rows, since, until, by):
    """Sums the amounts of a period by the names in `by`, the kind of line, and the amount's name."""
    midnights = [datetime(2025, 3, 28, tzinfo=ZONE) + timedelta(days=days) for days in range(15)]
    sums = Counter()
    for row in rows:
        run = row.run
        # Accounting does not say when a run was suspended, so that is taken to be at its end.
        paused = run.end_time - row.suspended_seconds
        first, last = max(run.start_time, since), min(run.end_time, until)
        edges = {first, last, paused, MOVE, *(int(each.timestamp()) for each in midnights)}
        edges = sorted(edge for edge in edges if first <= edge <= last)
        for start, end in itertools.pairwise(edges):
            key = (*(labels(run, start)[name] for name in by), KINDS.get(run.state, "use"))
            cpus = run.cpus if start < paused else 0
            amounts = {
                "cpu_hours": cpus,
                "memory_gib_hours": Fraction(run.memory_mib, 1024),
                "gpu_hours": run.gpus,
                "billing_hours": int(run.billing),
                "cost": price(run, start, cpus),
            }
            for name, amount in amounts.items():
                sums[*key, name] += amount * Fraction(end - start, 3600)
    return +sums
