"""Loads the settings from flags, then the environment, then a TOML file."""

import contextlib
import os
import tomllib
from pathlib import Path
from typing import Any

import platformdirs
import pydantic_settings
from pydantic import (
    BaseModel,
    ValidationError,
)
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource

from monster.errors import SettingsError
from monster.settings.models import Settings
from monster.settings.section import Section, expand_home
from monster.suggestions import close_matches, did_you_mean

# The settings that are paths. In a file, they are relative to its folder.
_PATH_SETTINGS = {"data_dir", "hosts", "token_file", "jwt_key", "ca_file", "password_file", "pins_file"}
# A variable is refused only if it is this much like a setting's, since others may use the prefix too.
_MISSPELLING_SIMILARITY = 0.93
SYSTEM_FILE = Path("/etc/monster/monster.toml")


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Reads and checks the settings. `config` is the TOML file, if not the default one.

    `flags` are named as in the environment (`slurm__url`). None means that a flag was not given.
    """
    config = config or _default_file()
    from_file = _read_file(config) if config else {}
    _drop_overridden_password(from_file.get("bmc"))

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(  # type: ignore[override]
            cls,
            settings_cls: type[BaseSettings],
            init_settings: PydanticBaseSettingsSource,
            env_settings: PydanticBaseSettingsSource,
            **_: PydanticBaseSettingsSource,
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return init_settings, env_settings, InitSettingsSource(settings_cls, from_file)

    _refuse_misspelt_variables()
    try:
        return Layered(**_nest_flags(flags))
    except ValidationError as error:
        problems = (_describe(each["loc"], each["type"], each["msg"]) for each in error.errors())
        raise SettingsError("; ".join(problems)) from None
    except pydantic_settings.SettingsError as error:
        raise SettingsError(f"{error}: a list or a whole section in the environment must be JSON") from None


def setting_names(model: type[BaseModel] = Settings, prefix: str = "") -> list[str]:
    """Lists every setting by its dotted name, such as slurm.url."""
    names = []
    for name, field in model.model_fields.items():
        if isinstance(field.default, Section):
            names += setting_names(type(field.default), f"{name}.")
        else:
            names.append(prefix + name)
    return names


def _nest_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Turns {"slurm__url": URL} into {"slurm": {"url": URL}}, and leaves out the flags that are None."""
    nested: dict[str, Any] = {}
    for name, value in flags.items():
        if value is None:
            continue
        section, _, key = name.rpartition("__")
        table = nested.setdefault(section, {}) if section else nested
        table[key] = value
    return nested


def _default_file() -> Path | None:
    """Finds the file that MONSTER_CONFIG names, else the user's, else the system's."""
    if named := os.environ.get("MONSTER_CONFIG"):
        return expand_home(Path(named))
    # The system's is often for the collector's user alone, and must not fail others' commands.
    places = [SYSTEM_FILE] if os.access(SYSTEM_FILE, os.R_OK) else []
    with contextlib.suppress(RuntimeError):  # The user has no home.
        places.insert(0, platformdirs.user_config_path("monster") / "monster.toml")
    return next(filter(os.path.exists, places), None)


def _drop_overridden_password(bmc: Any) -> None:
    """Lets a password or a password file in the environment replace either of the two in the file."""
    names = ("password", "password_file")
    if isinstance(bmc, dict) and any(os.environ.get(f"MONSTER_BMC__{name.upper()}") for name in names):
        for name in names:
            bmc.pop(name, None)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}. Text values need quotes.") from None
    _anchor_paths(values, path.parent)
    return values


def _anchor_paths(table: Any, folder: Path) -> None:
    """Makes relative paths start from the file's folder, which is not a service's working directory."""
    if not isinstance(table, dict):
        return
    for key in table.keys() & _PATH_SETTINGS:
        if isinstance(table[key], str):
            table[key] = folder / expand_home(Path(table[key]))
    for key in ("slurm", "bmc", "clusters", "groups"):
        for inner in table[key] if isinstance(table.get(key), list) else [table.get(key)]:
            _anchor_paths(inner, folder)


def _refuse_misspelt_variables() -> None:
    """Raises if a variable is named almost like a setting's.

    Ignoring MONSTER_DATABASE_URL would quietly send the history to the embedded database.
    """
    known = {"MONSTER_" + name.replace(".", "__").upper() for name in [*setting_names(), "config"]}
    for variable in os.environ.keys() - known:
        if not variable.startswith("MONSTER_"):
            continue
        if matches := close_matches(variable, known, cutoff=_MISSPELLING_SIMILARITY, ignore_case=False):
            raise SettingsError(f"{variable} is not a setting{did_you_mean(matches)}")


def _describe(location: tuple[int | str, ...], kind: str, message: str) -> str:
    """Puts one of pydantic's errors into words for the user."""
    name = ".".join(map(str, location))
    if kind != "extra_forbidden":
        return f"the setting {name} is wrong: {message.removeprefix('Value error, ')}"
    known = setting_names()
    in_other_sections = [other for other in known if other.split(".")[-1] == location[-1]]
    matches = in_other_sections or close_matches(name, known, ignore_case=False)
    return f"{name} is not a setting{did_you_mean(matches, separator=' or ')}"
