"""Real sacct, asked for the same jobs in every form, and real slurmdb in every API version."""

import gzip
import io
import json
import re
from datetime import UTC, timedelta, timezone

import pytest
from msgspec.structs import asdict

from monster.errors import SettingsError, SlurmError
from monster.records import Rejection
from monster.sources.accounting.file.reader import read_accounting
from monster.sources.accounting.slurmdbd.replies import read_slurmdb
from monster.sources.slurm import replies
from monster.sources.slurm.client import Response
from tests.accounting.samples import good, read, samples
from tests.recordings import recorded

# What the recorded text has no column for.
ONLY_JSON = {"command", "working_directory", "sluid", "licenses", "memory_per_cpu_mib", "memory_per_node_mib"}


def form(name):
    return samples()[f"24.11/{name}"]


def facts(records, without=()):
    def kept(record):
        return {
            name: value for name, value in asdict(record).items() if name not in {*without, "run", "steps"}
        }

    return {each.run.key: (kept(each), kept(each.run), [*map(kept, each.steps)]) for each in records}


def reply(body, status=200, size=2**16):
    return Response("/slurmdb", status, (body[at : at + size] for at in range(0, len(body), size)))


@pytest.fixture(scope="module")
def reference():
    return good(form("parsable2.txt"))


def test_the_workload_is_read_as_it_was_submitted(reference):
    by_name = {each.run.name: each for each in reference}
    assert len(reference) == len(json.loads(form("sacct.json").decode(errors="replace"))["jobs"])
    assert {"a|b", "two\nlines", "größe-模拟-🚀", "=1+1"} < by_name.keys()
    assert (by_name["failed"].run.exit_code, by_name["signalled"].run.exit_signal) == (3, 9)
    assert [step.name for step in by_name["steps"].steps] == ["batch", "small", "large"]
    assert 200 < by_name["steps"].steps[2].total_rss_mib < 215
    multi, waiting = by_name["gpu-multi"].run, by_name["gpu-waiting"].run
    assert (multi.node_list, multi.cpus, multi.memory_mib, multi.gpus) == ("gpu[01-02]", 4, 8192, 4)
    assert (waiting.start_time, waiting.node_list, waiting.gpus) == (None, None, 4)
    assert by_name["unlimited"].run.time_limit_minutes is None
    assert [e.run.state for e in reference if e.run.name == "resized"] == ["RESIZING", "CANCELLED"]
    assert [(e.run.restarts, len(e.steps)) for e in reference if e.run.name == "requeued"] == [(0, 1), (1, 1)]


@pytest.mark.parametrize("name", ["parsable", "delimiter", "tab", "comma", "epoch", "table"])
def test_text_forms_agree(reference, name):
    assert good(form(f"{name}.txt")) == reference


@pytest.mark.parametrize(("name", "columns"), [("parsable", "columns"), ("table", "wide-columns")])
def test_without_a_header(reference, name, columns):
    content = form(f"{name}-no-header.txt")
    assert good(content, columns=form(columns).decode().lower().split(",")) == reference
    with pytest.raises(SettingsError, match="--columns"):
        read(content)


def test_other_options_change_no_figure(reference):
    assert good(form("newfoundland.txt"), zone=timezone(-timedelta(hours=3.5))) == reference
    for name, differing in {
        "noconvert.txt": {"requested_tres", "allocated_tres"},
        "every-column.txt": {*ONLY_JSON, "user_id", "group_id", "cancelled_by_name"},
    }.items():
        assert facts(good(form(name)), differing) == facts(reference, differing)


def test_json_agrees_with_text(reference):
    # Text has milliseconds and a uid, and takes 128 off an exit code.
    differing = {*ONLY_JSON, "cpu_seconds", "cancelled_by", "cancelled_by_name", "exit_code"}
    records = good(form("sacct.json"))
    assert facts(records, differing) == facts(reference, differing)
    texts = {each.run.key: each for each in reference}
    for each in records:
        text = texts[each.run.key]
        assert each.run.exit_code == text.run.exit_code
        for step, other in zip(each.steps, text.steps, strict=True):
            assert (step.cpu_seconds or 0) == pytest.approx(other.cpu_seconds or 0, abs=0.001)
            assert (step.exit_code or 0) % 128 == (other.exit_code or 0)


def test_allocations_only_have_no_usage(reference):
    records = good(form("allocations.txt"))
    assert [each.run for each in records] == [each.run for each in reference]
    assert {(each.cpu_seconds, each.steps) for each in records} == {(None, ())}


def test_what_the_table_cuts_is_unknown_and_never_wrong(reference):
    for cut, whole in zip(good(form("narrow-table.txt")), reference, strict=True):
        assert (cut.run.key, cut.run.state) == (whole.run.key, whole.run.state)
        assert [(s.step, s.max_rss_mib) for s in cut.steps] == [(s.step, s.max_rss_mib) for s in whole.steps]
        assert cut.run.cpus is None
        assert cut.run.node_list in (None, whole.run.node_list)
    with pytest.raises(SettingsError, match=r"no column Submit, Start, End.*sacct --allusers"):
        read(form("long.txt"))


@pytest.mark.parametrize("name", ["parsable2.txt", "table.txt", "sacct.json"])
def test_gzip_through_a_slow_pipe(name):
    class Pipe(io.RawIOBase):
        rest = io.BytesIO(gzip.compress(form(name)))

        def readable(self):
            return True

        def readinto(self, buffer):
            return self.rest.readinto(buffer[:7])

    assert list(read_accounting(Pipe(), zone=UTC)) == good(form(name))
    with pytest.raises(SettingsError, match="cut short"):
        read(gzip.compress(form(name))[:-200])


@pytest.mark.parametrize("name", [name for name in samples() if "/c/" in name])
def test_slurmdb_agrees_with_sacct(name):
    text = good(recorded(f"{name.split('/')[0]}/c/truth/sacct_full.txt"))
    records = read_slurmdb(reply(samples()[name]))
    assert len(records) >= 45
    differing = {*ONLY_JSON, "cluster", "priority", "restarts", "derived_exit_code", "reason", "tasks"}
    differing |= {"elapsed_seconds", "suspended_seconds", "cancelled_by", "cpu_seconds", "total_rss_mib"}
    differing.add("cancelled_by_name")
    assert {each.cancelled_by_name for each in records if each.run.state != "CANCELLED"} == {None}
    if name.startswith("22.05"):
        differing.add("exit_code")
        assert {each.run.name: each.run.exit_code for each in records}.items() >= {
            ("failed", None),
            ("completed", 0),
        }
    assert facts(records, differing).items() <= facts(text, differing).items()


@pytest.mark.parametrize("name", [name for name in samples() if name.endswith(".http")])
def test_an_error_reply_is_not_an_empty_list(name):
    head, body = re.split(rb"\r?\n\r?\n", samples()[name], maxsplit=1)
    if "slurmctld_stopped" in name and b'"job_id"' in body:
        assert read_slurmdb(reply(body, int(head.split()[1])))
    else:
        with pytest.raises(SlurmError):
            read_slurmdb(reply(body, int(head.split()[1])))


def test_one_bad_job_spares_the_rest_but_an_error_does_not():
    document = json.loads(form("sacct.json").decode(errors="replace"))
    document["jobs"][1]["time"]["start"] = "soon"
    body = json.dumps(document).encode()
    (rejected,) = [each for each in read_slurmdb(reply(body)) if isinstance(each, Rejection)]
    assert (rejected.identity, rejected.reason[:10]) == (str(document["jobs"][1]["job_id"]), "time.start")
    assert [bad.line for bad in read(body)[1]] == [2]
    document["errors"] = [{"description": "the query failed"}]
    for content, cause in ((json.dumps(document), "the query failed"), (body[:-900], "cut short")):
        with pytest.raises(SettingsError, match=cause):
            read(content)


def test_compact_json_is_never_held_whole(monkeypatch):
    document = json.loads(form("sacct.json").decode(errors="replace"))
    document["jobs"] *= 20
    monkeypatch.setattr(replies, "MAX_RECORD_BYTES", 2**20)
    body = json.dumps(document, separators=(",", ":")).encode()
    assert len(body) > 3 * 2**20
    assert len(read_slurmdb(reply(body))) == len(document["jobs"])
