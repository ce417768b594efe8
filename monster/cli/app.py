"""Builds the `monster` command, and translates errors into exit statuses."""

import contextlib
import importlib
import pkgutil
import signal
import sys

from cyclopts import App, CycloptsError

from monster.cli import commands
from monster.cli.streams import guard_streams
from monster.cli.text import print_error
from monster.errors import MonsterError, SettingsError


def _version() -> str:
    from importlib.metadata import version

    return version("monster-hpc")


app = App(
    name="monster", help="Keep a Slurm cluster's history in SQL.", version=_version, help_format="plaintext"
)
app.register_install_completion_command()
for module in pkgutil.iter_modules(commands.__path__):
    # A command is the function, or the App, that is named as its module. `import` is the module import_.
    found = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
    app.command(found, name=module.name.rstrip("_"))


def main() -> None:
    guard_streams()
    # So that the embedded server is stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    status = run(sys.argv[1:])
    # After a failure there may be output left, about which Python would complain at exit.
    with contextlib.suppress(MonsterError, BrokenPipeError):
        sys.stdout.flush()
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Runs a command and returns its exit status: 0, 1 if the work failed, or 2 for wrong usage."""
    try:
        app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError as error:
        from monster.settings import hide_secrets

        command = " ".join(("monster", *app.parse_commands(arguments)[0]))
        return _fail(f"{hide_secrets(str(error))} See '{command} --help'.", 2)
    except MonsterError as error:
        return _fail(str(error), 2 if isinstance(error, SettingsError) else 1)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        pass  # The reader, such as head, has had enough.
    except OSError as error:
        return _fail(f"cannot use {error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except RuntimeError as error:
        # pathlib has no error of its own for this.
        if "home directory" not in str(error):
            raise
        return _fail("this user has no home directory: set HOME", 2)
    except UnicodeEncodeError:
        return _fail("an argument or a variable is not valid text: check the terminal's encoding", 2)
    return 0


def _fail(message: str, status: int) -> int:
    print_error(message)
    return status
