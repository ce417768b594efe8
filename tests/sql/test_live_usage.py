"""CPU-seconds by account, and what each user left unused, against real Slurm's sacct."""

import contextlib
import re
import time
from collections import Counter

import pytest

from tests.cli.commanding import as_json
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
# This one lasts until Slurm has sampled its memory.
runuser -u alice -- sbatch -o /dev/null -c2 --mem=500 \\
  --wrap "srun sh -c 'dd if=/dev/zero bs=60M count=1 | sleep 6'"
"""


def unused_by_sacct(lab):
    """Gives each user's unused CPU-seconds and MiB-seconds, as seff defines them."""
    fields = "JobIDRaw,User,ElapsedRaw,AllocCPUS,AllocTRES,TotalCPU,TRESUsageInTot"
    lines = [line.split("|") for line in lab.run(f"sacct -aDPn --noconvert -S now-1hour -o {fields}").split()]
    cpu, memory = Counter(), Counter()
    for job_id, user, elapsed, cpus, held, total_cpu, _ in lines:
        if user:
            seconds = sum(float(part) * 60**place for place, part in enumerate(total_cpu.split(":")[::-1]))
            cpu[user] += int(elapsed) * int(cpus) - seconds if seconds else 0
            totals = " ".join(line[-1] for line in lines if line[0].startswith(f"{job_id}."))
            if peak := max(map(int, re.findall(r"\bmem=(\d+)", totals)), default=0):
                memory[user] += int(elapsed) * (int(re.search(r"mem=(\d+)M", held)[1]) - peak / 2**20)
    return +cpu, +memory


@pytest.mark.lab
@pytest.mark.parametrize("release", SLURM_RELEASES)
@pytest.mark.parametrize("db", ["timescaledb"], indirect=True)
def test_cpu_seconds_by_account_equal_sacct(db, release, monkeypatch, command):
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

        stored = ("--database-url", db.url)
        assert command("backfill", "--since", "1h", "--slurm-url", lab.url, *stored).status == 0
        rows = as_json(command, "efficiency", "--from", first - 60, *stored)
        cpu, memory = unused_by_sacct(lab)
        assert "alice" in memory
        for key, scale, expected in (
            ("unused_cpu_hours", 3600, cpu),
            ("unused_memory_gib_hours", 3600 * 1024, memory),
        ):
            # sacct cuts CPU time to milliseconds.
            assert {row["user_name"]: scale * row[key] for row in rows if row[key]} == pytest.approx(
                expected, abs=0.1
            )
