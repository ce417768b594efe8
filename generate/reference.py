"""Makes docs/reference.md: every command, flag and setting, from the code that defines them."""

import typing
from collections.abc import Iterator

from cyclopts import App
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from monster.cli.app import app
from monster.cli.options import Options
from monster.settings import Section, Settings

_SHARED_FLAGS = {"--" + name.replace("_", "-") for name in Options.__dataclass_fields__}


def _cell(text: str | None) -> str:
    """Makes text fit in one cell of a Markdown table."""
    return " ".join(str(text or "").split()).replace("|", "\\|")


def _commands(parent: App, prefix: str) -> Iterator[tuple[str, App]]:
    """Yields each command under `parent` with its whole name, those in groups too."""
    for name in sorted(name for name in parent if not name.startswith("-")):
        if parent[name].default_command:
            yield f"{prefix} {name}", parent[name]
        else:
            yield from _commands(parent[name], f"{prefix} {name}")


def _flag_rows(command: App, *, shared: bool) -> Iterator[str]:
    """Yields the table rows of the flags that all commands share, or else of the command's own."""
    for argument in command.assemble_argument_collection(parse_docstring=True):
        names = [name for name in argument.names if not name.startswith(("--no-", "--empty-"))]
        if argument.show and names and bool(_SHARED_FLAGS & {*names}) == shared:
            yield f"| {', '.join(f'`{name}`' for name in names)} | {_cell(argument.parameter.help)} |"


def _setting_rows(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, Section):
            yield from _setting_rows(type(field.default), f"{prefix}{name}.")
        else:
            meaning = _cell(field.description) + _table_keys(field)
            yield f"| `{prefix}{name}` | {_default_cell(field.default)} | {meaning} |"


def _default_cell(default: object) -> str:
    """Writes a default as in TOML, or nothing if it is not a simple value."""
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    if isinstance(default, int | float | str) and default != "":
        return f"`{default}`"
    return ""


def _table_keys(field: FieldInfo) -> str:
    """Names the keys of a setting that is a list of tables."""
    for item_type in typing.get_args(field.annotation):
        if isinstance(item_type, type) and issubclass(item_type, BaseModel):
            keys = ", ".join(f"`{key}`" for key in item_type.model_fields)
            return f" Each table has: {keys}."
    return ""


def reference_page() -> str:
    flag_heading = ["", "| Argument | Meaning |", "|---|---|"]
    lines = [
        "# Reference",
        "",
        "Made from the code by `python -m generate`.",
        "",
        "## Settings",
        "",
        "Flags come first, then the environment, then the TOML file: the one that `--config` or",
        "`MONSTER_CONFIG` names, else `~/.config/monster/monster.toml`, else `/etc/monster/monster.toml`.",
        "As a variable,",
        "`slurm.url` is `MONSTER_SLURM__URL`. A relative path in the file starts from the file's folder.",
        "",
        "| Setting | Default | Meaning |",
        "|---|---|---|",
        *_setting_rows(Settings),
        "",
        "## Commands",
        "",
        "`monster --install-completion` sets up shell completion. These flags are for every command:",
        *flag_heading,
        *_flag_rows(app["collect"], shared=True),
    ]
    for name, command in _commands(app, "monster"):
        flags = list(_flag_rows(command, shared=False))
        summary = command.default_command.__doc__.split("Parameters")[0]
        lines += ["", f"### {name}", "", _cell(summary)]
        if flags:
            lines += flag_heading + flags
    return "\n".join(lines) + "\n"
