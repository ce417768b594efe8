"""Keeps a database and a spool of this release: python -m tests.released.make VERSION"""

import contextlib
import json
import lzma
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from monster.demo.cluster import Cluster, Rates
from monster.store.embedded import embedded_server
from tests.harness import Rig, monster, new_database, slurm_spool
from tests.metrics import scraping
from tests.recordings import recorded
from tests.released.contents import CLUSTER, FOLDER, RECORDING, by_name, view_rows
from tests.replay import Replay
from tests.simulated import collecting

HOSTS = "hostname,bmc,bmc_address,service_tag\ncpu-[8-11],idrac-[8-11],10.0.0.[8-11],TAG[8-11]\n"
VIEWS = """
    SELECT format('%I.%I', table_schema, table_name), array_agg(column_name::text ORDER BY ordinal_position)
    FROM information_schema.columns WHERE table_schema IN ('monster', 'slurm', 'public')
      AND table_name <> 'schema_version' GROUP BY 1 ORDER BY 1"""


def simulate(db):
    """Some hours, for the rollups, with a gap in them."""
    start = 1_798_800_000
    cluster = Cluster(5, start=start, nodes=8, jobs=16, rates=Rates(job_seconds=3600, node_failures=2))
    with collecting(db, cluster, interval=900) as rig:
        for number in (*range(5), *range(7, 14)):
            rig.poll(start + 900 * number)


def record(db, folder):
    """Moments a and b go to the database, and b and c to the spool. Gives the spool and its polls."""
    (folder / "hosts.csv").write_text(HOSTS)
    spool, spooled = slurm_spool(folder, 10), []
    with Replay() as slurm, contextlib.closing(Rig(db, slurm.url, hosts=folder / "hosts.csv")) as rig:
        for moment in "abc":
            rig.now = slurm.play(RECORDING, moment, 42)
            slurm["diag"] = json.loads(scraping.kept("diag/diag-42.json"))
            slurm["diag"]["statistics"]["req_time"] = rig.now
            slurm["shares"] = scraping.kept("fair_tree/shares-42.json")
            slurm["jobs"] = re.sub(rb'("jobs":\s*\[)', rb'\1{"job_id": 999},', slurm["jobs"], count=1)
            snapshot = rig.poller.poll()
            if moment != "c":
                rig.collector.slurm.collect(snapshot)
                rig.tick(rig.now, "shares")
            if moment != "a":
                spool.append(snapshot)
                spooled.append(by_name(snapshot))
        rig.now -= 60
        slurm["nodes"] = 500, b"{}"
        rig.poll(rig.now)
    text = recorded(f"{RECORDING}/b/truth/sacct_full.txt").decode(errors="replace")
    monster("import", "-", "--cluster", CLUSTER, "--timezone", "UTC", "--database-url", db.url, input=text)
    return spool, spooled


def steady_views(db):
    """Without the columns that follow the clock."""

    def columns_now():
        return {(view, name): view_rows(db, view, [name]) for view, names in db.rows(VIEWS) for name in names}

    before = columns_now()
    time.sleep(1)
    after = columns_now()
    views = {view: [n for n in names if before[view, n] == after[view, n]] for view, names in db.rows(VIEWS)}
    return {view: {"columns": names, "rows": view_rows(db, view, names)} for view, names in views.items()}


def dump(db, pg_dump):
    """As plain statements, which need no psql to restore."""
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    script = subprocess.run([pg_dump, *options, db.url], capture_output=True, check=True).stdout
    return re.sub(rb"(?m)^(\\(un)?restrict|SET transaction_timeout) .*\n", b"", script)


def main(release):
    (FOLDER / release).mkdir()
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_server(Path(folder), create=True) as server,
        new_database(server.url) as db,
    ):
        simulate(db)
        spool, spooled = record(db, Path(folder))
        for name, content in {
            "database.sql": dump(db, server.psql.with_name("pg_dump")),
            "views.json": json.dumps(steady_views(db)).encode(),
            "spool.sqlite": spool.path.read_bytes(),
            "spool.json": json.dumps(spooled).encode(),
        }.items():
            (FOLDER / release / f"{name}.xz").write_bytes(lzma.compress(content))


if __name__ == "__main__":
    main(*sys.argv[1:])
