"""Finds the user's name, and keeps passwords out of messages."""

import getpass
import os
import re

from monster.errors import SettingsError

# Each group is what stands before a secret.
_SECRET = re.compile(
    # In a URL: scheme://user:SECRET@host
    r"(://[^:/@\s]*:)\S*(?=@)"
    # In a conninfo or a URL's query: password=SECRET or password='SECRET'
    r"|((?:password|secret|scram_\w+_key)\s*=\s*)(?:'(?:\\.|[^'])*'|[^&\s\"]+)"
)


def hide_secrets(message: str) -> str:
    """Replaces the passwords and keys of any URL or conninfo that a message quotes."""
    return _SECRET.sub(lambda found: f"{found[1] or found[2]}***", message)


def current_user(remedy: str) -> str:
    """Returns the name of the user who runs monster. If there is none, the error ends with `remedy`."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise SettingsError(f"uid {os.getuid()} has no user name on this machine: {remedy}") from None
