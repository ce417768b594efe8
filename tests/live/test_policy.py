"""The account tree, limits and jobs' labels, against sacctmgr and scontrol."""

import os
from pathlib import Path

import pytest

from tests.harness import monster, new_database
from tests.labs import SCRIPTS
from tests.policy.sacctmgr import assert_agrees, unknown_limits

pytestmark = pytest.mark.lab
TRUTH = Path(__file__).parents[1] / "policy" / "truth.sh"
GRADED = "SELECT wckey, comment FROM jobs JOIN job_commands USING (job_id) WHERE name = 'graded'"


def run(db, lab, *arguments):
    flags = "--slurm-url", lab.url, "--database-url", db.url
    done = monster(*arguments, *flags, env=os.environ | {"SLURM_JWT": lab.token})
    assert done.returncode == 0, done.stderr
    truth = lab.do("run", "bash", "-s", stdin=TRUTH.read_bytes())
    assert_agrees(db, truth, unknown_limits(38 if lab.release == "22.05" else 42))


def test_polls_and_a_backfill_agree_with_sacctmgr_through_changes(db, postgresql_url, lab):
    lab.do("run", "bash", "-s", stdin=(SCRIPTS / "policy.sh").read_bytes())
    submit = "runuser -u carol -- sbatch --parsable -D /tmp -o /dev/null -A ocean -t 5 -w fat1 -H --wrap true"
    first = int(lab.run(submit))
    second = int(lab.run(f"{submit} -d afterany:{first} --comment=before"))
    run(db, lab, "collect", "--once")
    lab.run(
        f"""scontrol update JobId={second} Comment=after Nice=5 ReqNodeList=smt1; scancel {first}
        until [ "$(squeue -hj {second} -o %E)" = "(null)" ]; do sleep 0.5; done
        sacctmgr -i modify account ocean set Parent=science QOS=scavenger DefaultQOS=scavenger
        sacctmgr -i modify qos capped set MaxJobsPerUser=-1 GrpTRES=cpu=-1"""
    )
    run(db, lab, "collect", "--once")
    lab.run(f"scancel {second}")
    asked = "dependency, required_nodes, nice, comment FROM jobs JOIN job_commands USING (job_id)"
    assert db.row(f"SELECT {asked} WHERE job_id = {second}") == (f"afterany:{first}", "smt1", 5, "after")
    parents = db.column("SELECT parent FROM accounts WHERE account = 'ocean' ORDER BY start_time")
    assert parents == ["earth", "science"]
    assert db.rows("SELECT license, total FROM licenses") == [("matlab", 4)]
    with new_database(postgresql_url) as past:
        run(past, lab, "backfill", "--since", "1h")
        assert past.row(GRADED) == db.row(GRADED) == ("tides", 'NSF-2231|part "b"')
        paths = past.column("SELECT path FROM monster_data.account_paths(1) WHERE account = 'ended'")
        assert paths == [["root", "science", "earth", "ended"]] * (lab.release != "22.05")
