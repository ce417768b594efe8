"""Seeded damage. Whatever is read must be what was written, and whatever is not must be reported."""

import json
import random
from datetime import UTC, datetime

import msgspec
import pytest

from monster.errors import SettingsError
from tests.accounting.samples import read, samples

NEEDED = ["JobID", "State", "Submit", "Start", "End"]
OTHERS = ["JobName", "User", "Account", "NCPUS", "ExitCode", "NodeList", "AllocTRES", "WorkDir", "Comment"]
SCRAPS = ["a", "7", " ", "é", "FAILED", "0:0", "x=1", "\n"]


def invented(rng, number, delimiter):
    """A row's cells, and the fields of its run."""

    def text():
        scraps = rng.choices([*SCRAPS, delimiter, delimiter], k=rng.choice([0, 0, 0, 1, 3]))
        return f"t{''.join(scraps)}t"

    times = list(range(start := rng.randrange(10**9, 17 * 10**8), start + 300, 100))
    cpus, code = rng.randrange(1, 99), rng.randrange(99)
    values = {
        "JobID": (number, "job_id", number),
        "State": ("FAILED", "state", "FAILED"),
        "JobName": (name := text(), "name", name),
        "WorkDir": (folder := text(), "working_directory", folder),
        "Comment": (text(), "polled", False),
        "User": (user := f"u{number}", "user_name", user),
        "Account": ("lab", "account", "lab"),
        "NCPUS": (cpus, "cpus", cpus),
        "ExitCode": (f"{code}:0", "exit_code", code),
        "NodeList": ("n[1,3]", "node_list", "n[1,3]"),
        "AllocTRES": (f"cpu={cpus},mem=2G", "memory_mib", 2048),
    }
    for column, time in zip(("Submit", "Start", "End"), times, strict=True):
        values[column] = (f"{datetime.fromtimestamp(time, UTC):%FT%T}", f"{column.lower()}_time", time)
    return values


@pytest.mark.parametrize("seed", range(8))
def test_no_text_shifts_a_row(seed):
    rng, rows_read = random.Random(seed), 0
    for _ in range(100):
        delimiter = rng.choice(["|", "|", "\t", ";|;", ","])
        columns = NEEDED + rng.sample(OTHERS, rng.randrange(len(OTHERS)))
        rng.shuffle(columns)
        ending = rng.choice(["", delimiter]) + "\n"
        content, written, texts = delimiter.join(columns) + ending, {}, {}
        for number in range(1001, 1011):
            values = invented(rng, number, delimiter)
            line = delimiter.join(str(values[column][0]) for column in columns) + ending
            first = content.count("\n") + 1
            written[number] = dict(values[c][1:] for c in columns), range(first, first + line.count("\n"))
            texts[number] = "".join(values[c][0] for c in ("JobName", "WorkDir", "Comment") if c in columns)
            content += line
        records, bad = read(content)
        runs = {each.run.job_id: each.run for each in records}
        assert runs.keys() <= written.keys()
        for number, (fields, lines) in written.items():
            if any(each.line in lines for each in bad):
                # A row may then lack the reported part of a text, but nothing in it may have moved.
                fields = {f: value for f, value in fields.items() if f not in ("name", "working_directory")}
                if number not in runs:
                    continue
            elif number in runs and delimiter in texts[number]:
                # Where two texts could hold the delimiter, they are unknown.
                doubted = [f for f in ("name", "working_directory") if getattr(runs[number], f) is None]
                fields = {f: value for f, value in fields.items() if f not in doubted}
            assert {field: getattr(runs.get(number), field, None) for field in fields} == fields, content
            rows_read += 1
    assert rows_read > 750


@pytest.mark.parametrize("name", ["parsable2.txt", "parsable.txt", "table.txt"])
def test_a_broken_line_is_reported_and_harms_no_other(name):
    rng, lines = random.Random(name), samples()[f"24.11/{name}"].splitlines()[:40]
    truth = {each.run.key: each for each in read(b"\n".join(lines))[0]}
    for _ in range(150):
        at = rng.randrange(2, len(lines))
        line = lines[at]
        cut = rng.randrange(1, len(line) // 2)
        broken = rng.choice([line[:cut], line[cut + 60 :], line[:cut] + line[cut + 60 :]])
        records, bad = read(b"\n".join([*lines[:at], broken, *lines[at + 1 :]]))
        assert at + 1 in [each.line for each in bad] or not broken.strip(b"| "), broken
        for each in records:
            assert each.run == truth[each.run.key].run
            assert set(each.steps) <= set(truth[each.run.key].steps)


def check_storable(content):
    try:
        records, _ = read(content)
    except SettingsError:
        return 0
    for each in records:
        # This fails for a number beyond 64 bits.
        msgspec.msgpack.encode(each)
        assert "\\u0000" not in msgspec.json.encode(each).decode()
        for part in (each.run, *each.steps):
            assert all(
                0 < time < 253_402_300_800 for time in (part.start_time, part.end_time) if time is not None
            )
        assert (each.run.start_time or 0) <= (each.run.end_time or 2**63)
    return len(records)


@pytest.mark.parametrize("name", ["parsable2.txt", "comma.txt", "narrow-table.txt", "every-column.txt"])
def test_random_bytes_crash_nothing(name):
    rng, lines = random.Random(name), samples()[f"24.11/{name}"].splitlines(keepends=True)
    scraps = [
        b"",
        b"|",
        b"\n",
        b"\0",
        b"\xff",
        b"+",
        b"-",
        b".",
        b"_[",
        b'"',
        b"9" * 30,
        b"9999",
        "²٣".encode(),
    ]
    records = 0
    for _ in range(250):
        content = bytearray(b"".join(lines[:2] + rng.sample(lines[2:], 8)))
        for _ in range(rng.randrange(1, 12)):
            at = rng.randrange(len(content))
            content[at : at + rng.randrange(3)] = rng.choice(scraps)
        records += check_storable(bytes(content))
    assert records > 200


def test_random_json_values_crash_nothing():
    rng, jobs = random.Random(0), json.loads(samples()["24.11/sacct.json"].decode(errors="replace"))["jobs"]
    odd = [None, -2, -(2**63), 2**32 - 2, 2**63, 10**400, 1.5, "", "\0", "0x", "0xZ", [], {}, [[]], True]

    def damaged(value):
        if rng.random() < 0.004:
            return rng.choice(odd)
        if isinstance(value, dict):
            return {key: damaged(each) for key, each in value.items()}
        return [*map(damaged, value)] if isinstance(value, list) else value

    assert sum(check_storable(json.dumps({"jobs": [*map(damaged, jobs)]})) for _ in range(40)) > 500
