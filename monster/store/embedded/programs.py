"""Finds PostgreSQL's programs."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from monster.errors import DatabaseError
from monster.store.embedded.install import DEFAULT_MAJOR, install_postgresql

OLDEST_MAJOR = 15
PROBE_SECONDS = 30
PACKAGED_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "usr/bin", "usr/local/pgsql/bin")


@dataclass(frozen=True)
class Programs:
    folder: Path
    has_timescaledb: bool


def find_programs(major: int | None) -> Programs:
    """Finds the machine's programs of a major version, or of any for None. Else installs conda-forge's."""
    usable = [
        Programs(folder, _has_timescaledb(folder))
        for folder in dict.fromkeys(_server_folders())
        if (found := _major_version(folder)) >= OLDEST_MAJOR and major in (None, found)
    ]
    if not usable:
        return Programs(install_postgresql(major or DEFAULT_MAJOR), has_timescaledb=False)
    # Data that was made with TimescaleDB needs it, whatever comes first on today's PATH.
    return max(usable, key=lambda programs: programs.has_timescaledb)


def program_environment() -> dict[str, str]:
    """Gives only what the programs need to load: none of the user's PG* variables, locale or tokens."""
    kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    return kept | {"LC_ALL": "C", "TZ": "UTC"}


def _server_folders() -> Iterator[Path]:
    folders = [*os.get_exec_path(), _output("pg_config", "--bindir")]
    for pattern in PACKAGED_FOLDERS:
        folders += sorted(map(str, Path("/").glob(pattern)), reverse=True)
    for candidate in filter(None, folders):
        if postgres := shutil.which("postgres", path=candidate):
            folder = Path(postgres).resolve().parent
            if all(os.access(folder / name, os.X_OK) for name in ("initdb", "psql")):
                yield folder


def _major_version(folder: Path) -> int:
    """Gives the version of the server program, or 0 if it does not run."""
    version = re.search(r"\(PostgreSQL\) (\d+)", _output(folder / "postgres", "--version"))
    return int(version[1]) if version else 0


def _has_timescaledb(folder: Path) -> bool:
    if reported := _output(folder / "pg_config", "--pkglibdir"):
        libraries = [Path(reported)]
    else:  # Some distributions ship pg_config only with the headers.
        libraries = [folder.parent / name for name in ("lib", "lib/postgresql", "lib64/pgsql")]
    return any(any(library.glob("timescaledb.*")) for library in libraries)


def _output(*command: str | Path) -> str:
    try:
        result = subprocess.run(
            command,
            env=program_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=PROBE_SECONDS,
        )
    except (OSError, subprocess.CalledProcessError):
        return ""
    except subprocess.TimeoutExpired:
        raise DatabaseError(
            f"{command[0]} did not answer in {PROBE_SECONDS} s. Check its disk, or take it off the PATH."
        ) from None
    return os.fsdecode(result.stdout).strip()
