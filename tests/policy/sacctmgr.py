"""Holds the views against what truth.sh printed."""

import csv
import re

FLAGS = {"DenyOnLimit": "DENY_LIMIT", "NoDecay": "NO_DECAY"}


def seconds(text):
    days, hours, minutes, rest = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", text).groups("0")
    return ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + int(rest)


def words(text):
    return sorted(filter(None, text.split(",")))


def limits_in(line):
    for name, text in line.items():
        if not text or not name.startswith(("Grp", "Max", "Min")):
            continue
        if "TRES" not in name:
            yield name, None, seconds(text) // 60 if "Wall" in name else int(text)
        for tres, count, unit in re.findall(r"([^,]+)=(\d+)(G?)", text):
            yield name, tres, int(count) * (1024 if unit else 1)


def now(db, columns, view):
    return {
        tuple(map(hashable, row)) for row in db.rows(f"SELECT {columns} FROM {view} WHERE end_time IS NULL")
    }


def hashable(value):
    return tuple(value) if isinstance(value, list) else value


def assert_agrees(db, truth, unknown=()):
    """`unknown` names the limits of a QOS that the API version lacks."""
    associations, qos = (
        list(csv.DictReader(part.splitlines(), delimiter="|")) for part in truth.split("\n\n")
    )
    by_key = {
        (each["Account"], each["User"] or None, each["Partition"] or None): each for each in associations
    }
    assert now(db, "account, parent", "accounts") == {
        (each["Account"], each["ParentName"] or None) for each in associations if not each["User"]
    }
    key = "account, user_name, partition"
    assert now(db, f"{key}, shares, uses_parent_shares, priority, default_qos, qos", "associations") == {
        (
            *name,
            None if each["Share"] == "parent" else int(each["Share"]),
            each["Share"] == "parent",
            int(each["Priority"]) if each["Priority"] else None,
            each["DefaultQOS"] or None,
            tuple(words(each["QOS"])),
        )
        for name, each in by_key.items()
    }
    assert now(db, f"{key}, name, tres, value", "association_limits") == {
        (*name, *limit) for name, each in by_key.items() for limit in limits_in(each)
    }
    columns = (
        "qos, priority, usage_factor, usage_threshold, limit_factor, grace_seconds, preempt_exempt_seconds"
    )
    assert now(db, f"{columns}, flags, preempts, preempt_mode", "qos") == {
        (
            each["Name"],
            *(
                float(each[n]) if each[n] else None
                for n in ("Priority", "UsageFactor", "UsageThres", "LimitFactor")
            ),
            *(seconds(each[n]) if each[n] else None for n in ("GraceTime", "PreemptExemptTime")),
            tuple(FLAGS[flag] for flag in words(each["Flags"])),
            tuple(words(each["Preempt"])),
            tuple(words(each["PreemptMode"].upper().replace("CLUSTER", ""))),
        )
        for each in qos
    }
    known = {(each["Name"], *limit) for each in qos for limit in limits_in(each) if limit[0] not in unknown}
    assert now(db, "qos, name, tres, value", "qos_limits") == known | {
        (each["Name"], name, None, None) for each in qos for name in unknown
    }


def unknown_limits(version):
    return ("GrpSubmitJobs", "GrpTRESMins") if version < 42 else ()
