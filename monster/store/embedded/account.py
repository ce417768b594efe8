"""Chooses who runs the server, since PostgreSQL refuses root.

Root's server runs as `nobody`, with one capability that lets it through root's closed folders. Other
processes of `nobody` lack it, so the kernel keeps them from the files, the socket and the server's memory.
"""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path

from monster.errors import DatabaseError
from monster.store.embedded.programs import PROBE_SECONDS, Programs

NOBODY = 65534


@dataclass(frozen=True)
class ServerUser:
    """The user who runs the server."""

    file_owner: int
    launcher: tuple[str, ...] = ()
    """The words to put before a command."""

    def take_over(self, folder: Path) -> None:
        """Gives the folder the owner and the mode that PostgreSQL demands, which a copy loses."""
        folder.chmod(0o700)
        if folder.stat().st_uid != self.file_owner:
            # The folder itself goes last, so that an interrupted run is repeated.
            for path in (*folder.rglob("*"), folder):
                os.chown(path, self.file_owner, -1, follow_symlinks=False)


def _nobody_with(capability: str) -> ServerUser:
    launcher = (
        "setpriv",
        f"--reuid={NOBODY}",
        f"--regid={NOBODY}",
        "--clear-groups",
        "--no-new-privs",
        f"--inh-caps=-all,+{capability}",
        f"--ambient-caps=+{capability}",
        "--securebits=+no_setuid_fixup",  # Without it, access(2) ignores the capability.
    )
    return ServerUser(NOBODY, launcher)


USERS_FOR_ROOT = (
    _nobody_with("dac_read_search"),
    # Docker withholds the narrower capability, and user namespaces too.
    _nobody_with("dac_override"),
    # In a rootless container, root may be the only user there is.
    ServerUser(0, ("unshare", "--user", f"--map-user={NOBODY}", f"--map-group={NOBODY}")),
)


def require_user_name() -> None:
    """Raises for a user whom initdb would refuse."""
    try:
        pwd.getpwuid(os.geteuid())
    except KeyError:
        raise DatabaseError(
            f"uid {os.geteuid()} has no entry in /etc/passwd, which PostgreSQL needs to make a database. "
            "Run monster as a user with a name, or name a server with --database-url."
        ) from None


def choose_server_user(private_folder: Path, programs: Programs) -> ServerUser:
    """Gives the current user or, for root, the first way of running as another that works here."""
    if os.geteuid() != 0:
        return ServerUser(os.geteuid())
    probe = ("test", "-r", private_folder, "-a", "-x", programs.folder / "postgres")
    for user in USERS_FOR_ROOT:
        try:
            subprocess.run([*user.launcher, *probe], capture_output=True, check=True, timeout=PROBE_SECONDS)
        except (OSError, subprocess.SubprocessError):
            continue
        return user
    raise DatabaseError(
        "PostgreSQL refuses to run as root, and neither setpriv nor unshare (from util-linux) can change "
        "the user here. Run monster as an ordinary user, or name a server with --database-url."
    )
