"""Other sites' files, from MONSTER_TEST_PUBLIC."""

import gzip
import json
import re

import pytest

from monster.errors import SettingsError
from tests.accounting.samples import good, read

XDMOD = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,"
    "exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)
# Excerpts that lack some jobs' rows, and a file that is broken on purpose.
BAD_LINES = {"multiline": "no row of its job", "utf8": "no row of its job", "invalid-lines": "93 values"}


def test_every_file_is_read_or_says_why_not(public):
    pattern = r"sacct|slurmdb|tdhock-slurm/|SARC/|slurm2sql/"
    paths = [path for path in public.glob("*/**/*.*") if re.search(pattern, str(path)) and path.is_file()]
    assert len(paths) >= 45
    for path in paths:
        if path.name == "test-data3.csv":
            with pytest.raises(SettingsError, match="no column State"):
                read(path.read_bytes(), need_identity=False)
            continue
        records, bad = read(path.read_bytes(), need_identity=False)
        cause = next((cause for name, cause in BAD_LINES.items() if name in path.name), None)
        assert all(cause in each.reason for each in bad) if cause else not bad, path
        if path.suffix == ".json":
            assert len(records) == len(json.loads(path.read_bytes())["jobs"]), path
        else:
            assert records or bad, path


def test_xdmod_has_no_header(public):
    for path in (public / "ubccr-xdmod").iterdir():
        content, columns = path.read_bytes(), XDMOD
        lines = (gzip.decompress(content) if path.suffix == ".gz" else content).decode().splitlines()
        if "gres" in path.name:
            columns = XDMOD.replace("qos,", "").replace("reqtres", "reqgres,reqtres")
        records = good(content, columns=columns.split(","))
        assert [each.run.job_id for each in records] == [int(line.split("|")[1]) for line in lines]


def test_gcm_line_breaks_are_repaired_as_that_project_expects(public):
    broken, repaired = (
        read((public / "facebookresearch-gcm" / f"sample-sacct-multiple-multiline{end}.txt").read_bytes())[0]
        for end in ("", "-expected")
    )
    assert len(broken) == 4
    for ours, theirs in zip(broken, repaired, strict=True):
        assert (ours.run.key, ours.run.working_directory) == (theirs.run.key, theirs.run.working_directory)
        assert ours.run.command.replace("\n", "") == theirs.run.command.replace("\\n", "")


def test_kth_trace(public):
    content = (public / "algo74-predictsim" / "KTH-SP2.swf.gz").read_bytes()
    rows = [line.split() for line in gzip.decompress(content).splitlines() if not line.startswith(b";")]
    runs = [each.run for each in good(content)]
    assert (len(runs), runs[0].submit_time) == (len(rows), 843480031)
    used = sum((run.end_time - run.start_time) * run.cpus for run in runs if run.start_time)
    assert used == sum(int(row[3]) * int(row[4]) for row in rows)
