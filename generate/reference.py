"""docs/reference.md: every command, flag and setting, from the code that defines them."""

import typing

from pydantic import BaseModel

from monster.cli.app import app
from monster.cli.options import Options
from monster.settings import Section, Settings

SHARED = {"--" + name.replace("_", "-") for name in Options.__dataclass_fields__}


def _cell(text):
    return " ".join(str(text or "").split()).replace("|", "\\|")


def _commands(parent, prefix):
    for name in sorted(name for name in parent if not name.startswith("-")):
        if parent[name].default_command:
            yield f"{prefix} {name}", parent[name]
        else:
            yield from _commands(parent[name], f"{prefix} {name}")


def _flags(command, *, shared):
    for argument in command.assemble_argument_collection(parse_docstring=True):
        names = [name for name in argument.names if not name.startswith(("--no-", "--empty-"))]
        if argument.show and names and bool(SHARED & {*names}) == shared:
            yield f"| {', '.join(f'`{name}`' for name in names)} | {_cell(argument.parameter.help)} |"


def _settings(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, Section):
            yield from _settings(type(field.default), f"{prefix}{name}.")
            continue
        plain = isinstance(field.default, bool | int | float | str) and field.default != ""
        default = (
            f"`{str(field.default).lower() if isinstance(field.default, bool) else field.default}`"
            if plain
            else ""
        )
        tables = [
            each
            for each in typing.get_args(field.annotation)
            if isinstance(each, type) and issubclass(each, BaseModel)
        ]
        keys = (
            f" Each table has: {', '.join(f'`{key}`' for key in tables[0].model_fields)}." if tables else ""
        )
        yield f"| `{prefix}{name}` | {default} | {_cell(field.description)}{keys} |"


def reference_page():
    flag_heading = ["", "| Argument | Meaning |", "|---|---|"]
    lines = [
        "# Reference",
        "",
        "Made from the code by `python -m generate`.",
        "",
        "## Settings",
        "",
        "Flags come first, then the environment, then the TOML file given with `--config`. As a variable,",
        "`slurm.url` is `MONSTER_SLURM__URL`. A relative path in the file starts from the file's folder.",
        "",
        "| Setting | Default | Meaning |",
        "|---|---|---|",
        *_settings(Settings),
        "",
        "## Commands",
        "",
        "`monster --install-completion` sets up shell completion. These flags are for every command:",
        *flag_heading,
        *_flags(app["collect"], shared=True),
    ]
    for name, command in _commands(app, "monster"):
        flags = list(_flags(command, shared=False))
        summary = command.default_command.__doc__.split("Parameters")[0]
        lines += ["", f"### {name}", "", _cell(summary), *(flag_heading + flags if flags else ())]
    return "\n".join(lines) + "\n"
