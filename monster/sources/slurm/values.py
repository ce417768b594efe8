"""Field types for the payload models. Each is decoded by its shape, whatever the API version."""

from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from monster.sources.slurm.sentinels import SENTINELS_16, SENTINELS_32, SENTINELS_64, SIGNED_SENTINELS

INT8_MAX = 2**63 - 1
_NO_VALUE = SIGNED_SENTINELS | SENTINELS_32 | SENTINELS_64 | {"INFINITE", "N/A"}
_YEAR_10000 = 253_402_300_800


class Payload(BaseModel):
    model_config = ConfigDict(extra="ignore", defer_build=True)


def _number(value: Any) -> Any:
    """Unwraps {"set": ..., "infinite": ..., "number": ...}, and makes a sentinel None."""
    if type(value) is dict and ("number" in value or "set" in value):
        is_set, infinite = value.get("set", True), value.get("infinite", False)
        if not (isinstance(is_set, int) and isinstance(infinite, int)):
            raise ValueError("'set' and 'infinite' should be true or false")
        value = value.get("number") if is_set and not infinite else None
    return None if isinstance(value, int | float | str) and value in _NO_VALUE else value


def _number_16(value: Any) -> Any:
    value = _number(value)
    return None if type(value) is int and value in SENTINELS_16 else value


def _nonzero(value: Any) -> Any:
    value = _number(value)
    return None if value == 0 else value


def _time(value: Any) -> Any:
    value = _nonzero(value)
    return None if type(value) is int and not 0 < value < _YEAR_10000 else value


def _text(value: Any) -> Any:
    return storable(value) or None if type(value) is str else value


def _words(value: Any) -> Any:
    words = value.split(",") if type(value) is str else value or ()
    return [_text(word) for word in words if word] if isinstance(words, list) else words


def with_any_key(*keys: str) -> BeforeValidator:
    """Refuses an object that has only other keys, which would else be read as an empty one."""

    def check(value: Any) -> Any:
        if type(value) is dict and value and value.keys().isdisjoint(keys):
            raise ValueError(f"it has no {' or '.join(keys)}")
        return value

    return BeforeValidator(check)


def at_path(*paths: str, default: Any = None) -> Any:
    """Declares a field that is found at the first of these dotted paths that a reply has."""
    return Field(default, validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)))


def storable(text: str) -> str:
    """Replaces NUL, which PostgreSQL's text cannot hold."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


Int8 = Annotated[int, Field(ge=-INT8_MAX, le=INT8_MAX)]
# Counts go to INT4 columns, and are clamped there however large they are.
Count = Annotated[int | None, BeforeValidator(_number)]
Count16 = Annotated[int | None, BeforeValidator(_number_16)]
NonzeroCount = Annotated[int | None, BeforeValidator(_nonzero)]
Integer = Annotated[Int8, BeforeValidator(_number)]
Number = Annotated[Int8 | None, BeforeValidator(_number)]
Id = Annotated[Int8 | None, BeforeValidator(_nonzero)]
Fraction = Annotated[float | None, BeforeValidator(_number)]
Time = Annotated[Int8 | None, BeforeValidator(_time)]
Text = Annotated[str | None, BeforeValidator(_text)]
Name = Annotated[str, Field(max_length=255), BeforeValidator(_text)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


def why_unreadable(error: ValueError) -> str:
    """Describes the error. Of pydantic's complaints it gives only the first, with its field."""
    if not isinstance(error, ValidationError):
        return storable(str(error))
    first = error.errors(include_input=False, include_url=False)[0]
    return storable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
