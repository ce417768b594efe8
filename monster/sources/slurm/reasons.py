"""Why a job is in its state: Slurm's reason code, and the sentence that goes with it."""

_USER_HOLD = "JobHeldUser"
_SPECIAL_EXIT_HOLD = "special exit requeued held"
# Slurm files these holds under the user's, since the user may release them.
_REQUEUE_HOLDS = frozenset(
    {"launch failed requeued held", "user env retrieval failed requeued held", "job requeued in held state"}
)
_UNAVAILABLE_NODES = "ReqNodeNotAvail, UnavailableNodes"


def reason(code: str | None, description: str | None, flags: tuple[str, ...]) -> str | None:
    """Slurm's code, or for a hold that came with a requeue, the cause in squeue's words."""
    if code != _USER_HOLD:
        return None if code == "None" else code
    if description in _REQUEUE_HOLDS:
        return description
    # RequeueExitHold leaves no description.
    return _SPECIAL_EXIT_HOLD if "SPECIAL_EXIT" in flags else code


def steady_description(description: str | None, required_nodes: str | None) -> str | None:
    """Leaves out a list of the whole partition's unavailable nodes.

    Slurm makes that list anew for every waiting job in every scheduling cycle. For a job that asks for
    certain nodes it lists only those, and is kept.
    """
    if description and description.startswith(_UNAVAILABLE_NODES) and not required_nodes:
        return _UNAVAILABLE_NODES
    return description
