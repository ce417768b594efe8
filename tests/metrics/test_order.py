"""Two scrapes of the same cluster can be compared line by line."""

from tests.replay import job, node, partition

NAMES = ["gpu", "batch", "long", "short", "debug", "viz"]


def test_series_are_in_the_order_of_their_labels_whatever_slurm_sends(slurm, command):
    def scrape(names):
        slurm.show(
            nodes=[node(f"{name}1", partitions=[name]) for name in names],
            partitions=[partition(name, f"{name}1") for name in names],
            jobs=[job(NAMES.index(name) + 1, {f"{name}1": 1}, account=name) for name in names],
        )
        lines = command("metrics", "--slurm-url", slurm.url).out.splitlines()
        return [line for line in lines if line.startswith("slurm_")]

    lines = scrape(NAMES)
    assert lines == scrape(NAMES[::-1])
    for metric in (
        "slurm_partition_cpus_total",
        "slurm_partition_jobs_pending",
        "slurm_account_jobs_running",
    ):
        assert [line.split('"')[1] for line in lines if line.startswith(metric + "{")] == sorted(NAMES)
