"""Splits a user's SQL into statements, and fills in psql's variables as quoted values."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from psycopg import sql

from monster.errors import SettingsError

VARIABLE_NAME = r"[^\W\d]\w*"
# A string, name or comment that is never closed runs to the end, and the server then says what is wrong.
_TOKEN = re.compile(
    rf"""(?P<blank>\s+|--[^\n\r]*)
      | (?P<comment>/\*)
      | (?P<command>\\[^\n]*)
      | :(?P<quote>['"]?)(?P<variable>{VARIABLE_NAME})(?P=quote)
      | [eE]'(?:[^'\\]|\\.|'')*+'?
      | '[^']*'? | "[^"]*"?
      | (?P<tag>\$(?:{VARIABLE_NAME})?\$).*?(?:(?P=tag)|\Z)
      | \w[\w$]* | :: | .""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_STRING = r"'((?:[^']|'')*+)'"
_SET = re.compile(rf"\\set\s+({VARIABLE_NAME})\s+(?:{_STRING}|([^\s'`:\\][^\s'`\\]*))\s*")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


class Statement(NamedTuple):
    text: str
    line: int
    # What looks like a variable but has no value. It stays as it is, since a[1:n] is SQL too.
    unset: list[str]


def split_script(script: str, given: Mapping[str, str]) -> list[Statement]:
    """Returns the statements, without their comments. A variable that is `given` comes before a \\set."""
    variables: dict[str, str] = dict(given)
    statements: list[Statement] = []
    parts: list[str] = []
    unset: list[str] = []
    first_line = 1
    for line, token in _tokens(script):
        if token["command"]:
            variables |= _read_set(token["command"], line) | dict(given)
        elif token["blank"] or token["comment"]:
            if parts:
                # Two strings are joined only across a line break.
                parts.append("\n" if "\n" in token[0] else " ")
        elif token[0] == ";":
            if parts:
                statements.append(Statement("".join(parts), first_line, unset))
            parts, unset = [], []
        else:
            if not parts:
                first_line = line
            name = token["variable"]
            parts.append(_quoted(variables[name], token["quote"]) if name in variables else token[0])
            if name and name not in variables:
                unset.append(name)
    return [*statements, Statement("".join(parts), first_line, unset)] if parts else statements


def _tokens(script: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Gives each token with its line. Of a block comment, it gives only the opening."""
    position, line = 0, 1
    while token := _TOKEN.match(script, position):
        yield line, token
        end = _comment_end(script, position, line) if token["comment"] else token.end()
        line += script.count("\n", position, end)
        position = end


def _comment_end(script: str, start: int, line: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(script, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise SettingsError(f"the comment that begins in line {line} has no end: close it with */")


def _read_set(command: str, line: int) -> dict[str, str]:
    if not (found := _SET.fullmatch(command)):
        raise SettingsError(
            f"line {line} has psql's {command.split()[0]}, and only \\set NAME VALUE works here: "
            "take it out, or run the file in psql with 'monster sql < FILE'"
        )
    name, quoted, plain = found.groups()
    return {name: plain or quoted.replace("''", "'")}


def _quoted(value: str, quote: str) -> str:
    """Spells a value as :"name", :'name' or :name asks. The last is a number, or else a string too."""
    if quote == '"':
        spelt = sql.Identifier(value).as_string()
    elif not quote and _NUMBER.fullmatch(value):
        # After a minus, a second one would begin a comment.
        spelt = f"({value})" if value.startswith("-") else value
    else:
        # For psql's bare form, users put the quotes in the value.
        inner = None if quote else re.fullmatch(_STRING, value)
        spelt = sql.Literal(inner[1].replace("''", "'") if inner else value).as_string()
    return f" {spelt} "
