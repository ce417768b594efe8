"""`monster metrics` against real Slurm."""

import pytest

from tests.metrics import scraping

pytestmark = pytest.mark.lab
COMMANDS = (
    "sinfo -a -N -h -o '%N|%R|%T|%C|%m'",
    "squeue -a -r -h -t all -o '%T|%P|%r'",
    "squeue -a -r -h -t all -o '%u|%a|%T|%C'",
    "sshare -a -n -P -o account,user,normshares,effectvusage,fairshare",
    "sdiag",
)


def test_every_value_agrees_with_slurms_commands(lab, command, monkeypatch):
    def look():
        *texts, sdiag = lab.run("; echo ===; ".join(COMMANDS)).split("===\n")
        return *texts, scraping.sdiag_figures(sdiag)

    monkeypatch.setenv("SLURM_JWT", lab.token)
    for _ in range(40):
        before, done = look(), command("metrics", "--slurm-url", lab.url)
        assert done.status == 0, done.err
        if look() == before:
            break
    else:
        pytest.fail("the lab never stood still")
    sinfo, squeue, owners, sshare, sdiag = before
    metrics = scraping.Metrics(done.out)
    scraping.assert_nodes_agree(metrics, sinfo)
    scraping.assert_queue_agrees(metrics, [line.split("|") for line in squeue.splitlines()])
    scraping.assert_owners_agree(metrics, owners)
    # Threads count the requests under way, and monster makes several at once.
    assert 0 <= metrics.one("slurm_scheduler_threads") - sdiag.pop("threads") <= 3
    assert {name: metrics.one(f"slurm_scheduler_{name}") for name in sdiag} == sdiag
    if lab.release != "22.05":
        scraping.assert_shares_agree(metrics, sshare)
