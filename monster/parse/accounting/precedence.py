"""Decides which source wins each field of a run: what is stored, or a new row of accounting."""

from msgspec.structs import astuple, replace

from monster.records import Run

# What each field holds when a source has said nothing of it.
_DEFAULTS = astuple(Run(job_id=0, submit_time=0, state=""))
# sacct takes this off an exit code.
_EXIT_CODE_OFFSET = 128
# sacct rounds memory to two decimals of its unit. That is up to one part in 200, or 6 MiB of a GiB.
_MEMORY_ROUNDING_PARTS = 200
_MEMORY_ROUNDING_MIB = 6


def merge_run(old: Run, new: Run) -> Run:
    """Gives a stored run with what a row adds to it. The row may be a later part of it, after a resize."""
    resize_time = max(old.resize_time or 0, new.resize_time or 0) or None
    if new.submit_time != old.submit_time:
        new = replace(
            new, submit_time=old.submit_time, start_time=old.start_time, eligible_time=old.eligible_time
        )
    if new.comment != old.comment or new.wckey != old.wckey:
        old, new = _agree_on_labels(old, new)
    if _row_wins(old, new, resize_time):
        return _overwrite(old, _restore_precision(old, new), resize_time)
    return replace(
        old,
        resize_time=resize_time,
        user_id=new.user_id if old.user_id is None else old.user_id,
        user_name=old.user_name or new.user_name,
        qos=old.qos or new.qos,
        reservation=old.reservation or new.reservation,
        billing=_billing(old, new),
    )


def has_exact_end(run: Run) -> bool:
    return run.end_time is not None and not run.estimated


def is_truncated(name: str | None, whole: str | None) -> bool:
    """Says whether `name` is `whole` as sacct cuts it short, with a + at the end."""
    return name is not None and name.endswith("+") and (whole or "").startswith(name[:-1])


def precise_memory(old: int | None, new: int | None) -> int | None:
    """Gives the new figure, unless it is unknown or differs from the old one only by sacct's rounding."""
    if new is None:
        return old
    if old is not None and abs(new - old) <= max(old / _MEMORY_ROUNDING_PARTS, _MEMORY_ROUNDING_MIB):
        return old
    return new


def _agree_on_labels(old: Run, new: Run) -> tuple[Run, Run]:
    """Prefers accounting's comment and WCKey for a finished run, since sacctmgr can still change them."""
    for name in ("comment", "wckey"):
        stored, given = getattr(old, name), getattr(new, name)
        if is_truncated(given, stored):
            new = replace(new, **{name: stored})
        elif given and has_exact_end(new):
            old = replace(old, **{name: given})
    return old, new


def _row_wins(old: Run, new: Run, resize_time: int | None) -> bool:
    """Says whether the row's state, times and size replace those that are stored."""
    if has_exact_end(new):
        # A poll has the time at which a revoked run started elsewhere, not when this cluster heard of it.
        return not (old.polled and has_exact_end(old)) or old.state == "REVOKED"
    # The row is unfinished, so it may be older than what is stored.
    if old.polled or old.end_time is not None:
        return False
    if old.start_time and not new.start_time:
        return False
    # Of a resized run, only the row for its last part counts.
    return new.resize_time in (None, resize_time)


def _restore_precision(old: Run, new: Run) -> Run:
    """Gives the row with the stored values that sacct has only cut or rounded."""
    # sacct -T cuts times to its window.
    start_time = min(filter(None, (old.start_time, new.start_time)), default=None)
    end_time = new.end_time
    if old.end_time and not old.estimated:
        end_time = max(old.end_time, end_time or 0)
    memory_mib = precise_memory(old.memory_mib, new.memory_mib)
    new = replace(new, start_time=start_time, end_time=end_time, memory_mib=memory_mib)
    if is_truncated(new.name, old.name):
        new = replace(new, name=old.name)
    if new.exit_code is not None and old.exit_code == new.exit_code + _EXIT_CODE_OFFSET:
        new = replace(new, exit_code=old.exit_code)
    return new


def _overwrite(old: Run, new: Run, resize_time: int | None) -> Run:
    """Takes from the row every field of which it says something."""
    values = []
    for stored, given, default in zip(astuple(old), astuple(new), _DEFAULTS, strict=True):
        if given is None or (given == default and stored is not None):
            values.append(stored)
        else:
            values.append(given)
    run = Run(*values)
    if new.array_task_id is not None:
        # The run is one task now, and no longer stands for an array's pending tasks.
        run = replace(run, array_tasks=None, array_task_count=None)
    # Accounting has no description, and a poll's is out of date once the run that waited has started.
    has_started_since = new.start_time and not old.start_time
    keeps_description = old.state_description is not None and not has_started_since
    return replace(
        run,
        flags=(),
        reason=old.reason if keeps_description else new.reason,
        state_description=old.state_description if keeps_description else None,
        billing=_billing(run, new),
        resize_time=resize_time,
        estimated=new.estimated,
        polled=old.polled,
    )


def _billing(old: Run, new: Run) -> float | None:
    """Prefers accounting's figure for a finished run, which is what was charged and is always whole."""
    if new.billing is not None and has_exact_end(new):
        return new.billing
    return None if old.billing is None else old.billing // 1
