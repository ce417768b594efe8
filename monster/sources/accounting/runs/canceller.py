"""Works out who cancelled a job. sacct's text gives a uid, and slurmdbd gives a name."""

_ROOT = (0, "root")


def identify_canceller(
    uid: int | None, name: str | None, owner_uid: int | None, owner_name: str | None
) -> tuple[int | None, str | None]:
    """Gives the uid and the name. One tells the other only for root and for the job's owner."""
    if (uid is None) != (name is None):
        for user in (_ROOT, (owner_uid, owner_name)):
            known_uid, known_name = user
            if None not in user and (uid == known_uid or name == known_name):
                return user
    return uid, name
