"""Keeps what users typed (job names, reasons) as text, wherever it is shown."""

import re
import sys

# Control characters, and those that reorder or break a line.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """Escapes the characters that a terminal would act on."""
    return text if text.isprintable() else _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def print_error(message: str) -> None:
    """Prints a problem on stderr, after the program's name."""
    print(f"monster: {escape_controls(message)}", file=sys.stderr)


def escape_csv_cell(text: str) -> str:
    """Escapes text that a spreadsheet would run as a formula, or that a terminal would act on."""
    if not text.isprintable():
        text = _ACTIVE.sub(lambda found: found[0] if found[0] in "\n\t" else escape_controls(found[0]), text)
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith("\t"):
        return "'" + text
    return text
