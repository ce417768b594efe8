"""Opens psql with no secret among its arguments, which every user of the machine can read."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from psycopg import pq
from psycopg.conninfo import make_conninfo

from monster.errors import MonsterError, SettingsError
from monster.store.database import Database

_SESSION = "-c search_path=monster,public -c default_transaction_read_only=on"
# libpq marks these only as options for debugging, but they log in as a password does.
_UNMARKED_SECRETS = {"scram_client_key", "scram_server_key"}


def run_psql(database: Database, zone: str | None, arguments: Sequence[str]) -> None:
    if not (program := database.psql or shutil.which("psql")):
        raise MonsterError("psql is not installed: install PostgreSQL's client, or give a query")
    command = [program, *arguments]
    parameters = database.parameters()
    parameters["options"] = f"{parameters.get('options', '')} {_SESSION}"
    marked = {option.keyword.decode() for option in pq.Conninfo.get_defaults() if option.dispchar == b"*"}
    secrets = {name: parameters.pop(name) for name in (marked | _UNMARKED_SECRETS) & parameters.keys()}
    environment = dict(os.environ)
    if zone:
        environment["PGTZ"] = zone
    if password := secrets.get("password"):
        environment["PGPASSWORD"] = password
    if secrets.keys() <= {"password"}:
        _run(command, parameters, environment)
        return
    # The others have no variable, so they go in a service file. It takes the place of the user's own.
    service = _service_parameters(parameters.pop("service", None)) | secrets
    if password:
        del service["password"]
    # Without a name, the file cannot be left behind.
    with tempfile.TemporaryFile() as file:
        file.write(_service_file(service))
        file.seek(0)
        environment |= {"PGSERVICEFILE": f"/dev/fd/{file.fileno()}", "PGSERVICE": "monster"}
        _run(command, parameters, environment, file.fileno())


def _run(
    command: list[Path | str], parameters: dict[str, str], environment: dict[str, str], *files: int
) -> None:
    # Ctrl-C is for psql, to cancel a query.
    signal.signal(signal.SIGINT, lambda *_: None)
    done = subprocess.run([*command, make_conninfo(**parameters)], env=environment, pass_fds=files)
    if done.returncode:
        raise MonsterError(f"psql exited with status {done.returncode}")


def _service_parameters(name: str | None) -> dict[str, str]:
    """Returns what libpq reads from the named service, or else from the one in PGSERVICE."""
    if name:
        os.environ["PGSERVICE"] = name
    return {
        option.keyword.decode(): os.fsdecode(option.val)
        for option in pq.Conninfo.get_defaults()
        if option.val is not None
        and option.val not in (option.compiled, os.environb.get(option.envvar or b""))
    }


def _service_file(parameters: dict[str, str]) -> bytes:
    for name, value in parameters.items():
        if "\n" in value or value != value.rstrip():
            raise SettingsError(
                f"{name} has a line break or ends in a space, so psql cannot be given it safely: give a query"
            )
    return os.fsencode("[monster]\n" + "".join(f"{name}={value}\n" for name, value in parameters.items()))
