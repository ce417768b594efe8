"""CPU-seconds by account, against real Slurm's sacct."""

import contextlib
import time
from collections import Counter

import pytest

from tests.harness import Rig
from tests.labs import SLURM_RELEASES, SlurmLab

JOBS = """cd /tmp
sacctmgr -nP show associations format=user,account | grep -v '^|\\|^root' |
while IFS='|' read -r user account; do
  for options in "-c2" "-N2 -n3" "-a 1-2"; do
    runuser -u "$user" -- sbatch -o /dev/null -A "$account" --mem=100 $options \\
      --wrap "sleep $((3 + ${#account} % 4))"
  done
done
"""


@pytest.mark.lab
@pytest.mark.parametrize("release", SLURM_RELEASES)
@pytest.mark.parametrize("db", ["timescaledb"], indirect=True)
def test_cpu_seconds_by_account_equal_sacct(db, release, monkeypatch):
    with SlurmLab(release) as lab:
        monkeypatch.setenv("SLURM_JWT", lab.token)
        with contextlib.closing(Rig(db, lab.url)) as rig:
            lab.run(JOBS)
            for _ in range(60):
                over = not lab.run("squeue -ah; sacct -anX -s R,PD -S now -E now")
                assert rig.poll(int(time.time())).error is None
                if over:
                    break
                time.sleep(1)
        assert over

        def sacct(since, until):
            """With -T, sacct cuts each run at the edges."""
            window = f"-S $(date -d @{since} +%FT%T) -E $(date -d @{until} +%FT%T)"
            seconds = Counter()
            for line in lab.run(f"SLURM_TIME_FORMAT=%s sacct -aXDPnT {window} -o Account,CPUTimeRAW").split():
                account, used = line.split("|")
                seconds[account] += int(used)
            return +seconds

        first = db.value("SELECT date_part('epoch', min(start_time))::bigint FROM jobs")
        ours = """SELECT account, round(3600 * sum(cpu_hours))
                  FROM usage_hours(to_timestamp(%s), to_timestamp(%s)) GROUP BY 1"""
        periods = (first - 60, int(time.time()) + 1), (first + 1, first + 3)
        whole, part = (sacct(*period) for period in periods)
        assert [dict(db.rows(ours, *period)) for period in periods] == [whole, part]
        assert len(whole) > 1
        assert 0 < part.total() < whole.total()
