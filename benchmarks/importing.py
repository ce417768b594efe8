"""`monster import` beside slurm2sql, on a million rows of sacct output."""

import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime

from benchmarks.figures import Figure
from tests.harness import MONSTER, new_database

ROWS = 1_000_000


def sacct_rows(count):
    """Jobs of three rows each: the job, its batch step and one more."""
    chance = random.Random(13)

    def stamp(epoch):
        return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%dT%H:%M:%S")

    def span(seconds):
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"

    for job_id in range(1, count // 3 + 2):
        submit = 1_760_000_000 + 90 * job_id
        start, seconds = submit + chance.randrange(4000), chance.randrange(5, 30_000)
        nodes, first = chance.choice([1] * 8 + [2, 4]), chance.randrange(1, 990)
        cpus, user = nodes * chance.choice([1, 4, 16, 32]), chance.randrange(300)
        tres = f"billing={cpus},cpu={cpus},mem={4 * cpus}G,node={nodes}"
        job = {
            **dict.fromkeys(("JobID", "JobIDRaw"), job_id),
            **dict.fromkeys(("NCPUS", "AllocCPUS", "ReqCPUS"), cpus),
            **dict.fromkeys(("NNodes", "AllocNodes", "ReqNodes"), nodes),
            **dict.fromkeys(("AllocTRES", "ReqTRES"), tres),
            "JobName": f"run-{chance.randrange(10**6)}",
            "User": f"user{user}",
            "Group": f"user{user}",
            "Account": f"account{user % 30}",
            "Partition": "batch",
            "State": chance.choice(["COMPLETED"] * 8 + ["FAILED", "TIMEOUT"]),
            "ExitCode": "0:0",
            "Submit": stamp(submit),
            "Start": stamp(start),
            "End": stamp(start + seconds),
            "Elapsed": span(seconds),
            "Timelimit": "12:00:00",
            "NodeList": f"n{first:03}" if nodes == 1 else f"n[{first:03}-{first + nodes - 1:03}]",
            "ReqMem": f"{4 * cpus}G",
            "CPUTime": span(seconds * cpus),
            "TotalCPU": span(chance.randrange(seconds)),
            "Priority": chance.randrange(10**5),
        }
        yield job
        for step in ("batch", "0"):
            peak = chance.randrange(10**4, 10**7)
            yield job | {
                **dict.fromkeys(("JobID", "JobIDRaw"), f"{job_id}.{step}"),
                **dict.fromkeys(
                    ("User", "Group", "Partition", "Timelimit", "ReqMem", "ReqTRES", "Priority"), ""
                ),
                **dict.fromkeys(("MaxRSS", "AveRSS"), f"{peak}K"),
                "JobName": step,
                "NTasks": 1,
                "TRESUsageInTot": f"cpu=00:10:00,energy=0,fs/disk=1000,mem={peak}K,pages=0,vmem={peak}K",
            }


def timed(*command):
    """Seconds and peak MB."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def write(path, columns, count):
    with path.open("w") as file:
        file.write("|".join(columns) + "\n")
        for row in sacct_rows(count):
            file.write("|".join([str(row.get(column, "")) for column in columns]) + "\n")


def measure(server_url, folder):
    peer = folder / "peer"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--target", peer, "slurm2sql"], check=True
    )
    run_peer = [
        sys.executable,
        "-c",
        f"import sys; sys.path.append({str(peer)!r}); import slurm2sql as s; exec(sys.argv.pop(1))",
    ]
    listed = subprocess.check_output([*run_peer, "print(*s.COLUMNS, *s.COLUMNS_EXTRA)"], text=True).split()
    columns = [name for name in dict.fromkeys(listed) if not name.startswith("_")]
    results = []
    for count in (ROWS // 10, ROWS):
        write(folder / "sacct.txt", columns, count)
        with new_database(server_url) as db:
            results.append(
                timed(*MONSTER, "import", folder / "sacct.txt", "--cluster=c", "--database-url", db.url)
            )
    (_, small_mb), (ours, ours_mb) = results
    # It reads only comma-separated files.
    with (folder / "sacct.txt").open() as pipes, (folder / "sacct.csv").open("w") as commas:
        commas.writelines('"' + line[:-1].replace("|", '","') + '"\n' for line in pipes)
    theirs, _ = timed(
        *run_peer, "s.main(sys.argv[1:])", folder / "peer.db", "--csv-input", folder / "sacct.csv", "--quiet"
    )
    yield Figure(
        f"Import of 1,000,000 rows of {len(columns)} columns : slurm2sql", ours, theirs, "s", 1 / 3, 1 / 6
    )
    yield Figure("Its peak RSS : that for 100,000 rows", ours_mb, small_mb, "MB")
