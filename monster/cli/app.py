"""The `monster` command, and the translation of errors into exit statuses."""

import importlib
import os
import pkgutil
import signal
import sys

from cyclopts import App, CycloptsError

from monster.cli import commands
from monster.cli.text import complain
from monster.errors import MonsterError, SettingsError


def _version() -> str:
    from importlib.metadata import version

    return version("monster-hpc")


app = App(
    name="monster", help="Keep a Slurm cluster's history in SQL.", version=_version, help_format="plaintext"
)
app.register_install_completion_command()
for module in pkgutil.iter_modules(commands.__path__):
    # A command is the function, or the App, that is named as its module.
    found = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
    app.command(found, name=module.name.rstrip("_"))


def main() -> None:
    # So that the embedded server is stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError as error:
        command = " ".join(("monster", *app.parse_commands(arguments)[0]))
        return _fail(f"{error} See '{command} --help'.", 2)
    except MonsterError as error:
        return _fail(str(error), 2 if isinstance(error, SettingsError) else 1)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as head, has had enough. Python would complain while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _fail(message: str, status: int) -> int:
    complain(message)
    return status
