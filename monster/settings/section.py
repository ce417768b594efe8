"""What the tables of the settings file have in common."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from monster.errors import SettingsError


def expand_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise SettingsError(
            f"{path} begins with a home directory that is unknown: give the full path"
        ) from None


UserPath = Annotated[Path, AfterValidator(expand_home)]
Interval = Annotated[int, Field(ge=1, le=86_400)]


class Section(BaseModel):
    """The base of each table of the settings file, such as [slurm]."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
