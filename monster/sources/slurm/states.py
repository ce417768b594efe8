"""Splits a state into its base and its flags. Old APIs spell it as one word, and new ones as a list."""

import functools

FINAL_JOB_STATES = frozenset(
    {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL"}
    | {"PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"}
)
_JOB_BASES = FINAL_JOB_STATES | {"PENDING", "RUNNING", "SUSPENDED"}
_NODE_BASES = frozenset({"UNKNOWN", "DOWN", "IDLE", "ALLOCATED", "MIXED", "ERROR", "FUTURE"})
# Up to v0.0.39 a flag hides the base. These flags occur with one base only.
_HIDDEN_BASES = {
    **dict.fromkeys(("CONFIGURING", "RESIZING", "SIGNALING", "STOPPED"), "RUNNING"),
    **dict.fromkeys(("REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD"), "PENDING"),
}
State = tuple[str, tuple[str, ...]]


@functools.lru_cache(1024)
def job_state(words: tuple[str, ...]) -> State:
    base, flags = _split(words, _JOB_BASES)
    if "REVOKED" in flags:
        # The base tells how the job fares on another cluster of the federation. Here it is over.
        return "REVOKED", tuple(flag for flag in flags if flag != "REVOKED")
    return (_HIDDEN_BASES[base], (base, *flags)) if base in _HIDDEN_BASES else (base, flags)


@functools.lru_cache(1024)
def node_state(words: tuple[str, ...]) -> State:
    return _split(words, _NODE_BASES)


def _split(words: tuple[str, ...], bases: frozenset[str]) -> State:
    upper = [part for word in words for part in word.upper().split("+") if part]
    if not upper:
        raise ValueError("the state is empty")
    base = next((word for word in upper if word in bases), upper[0])
    return base, tuple(sorted(set(upper) - {base}))
