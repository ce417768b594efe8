"""How a reply becomes a model, such that one odd field costs only itself."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Annotated, Any, TypedDict, TypeVar, get_args, get_origin

import msgspec
from pydantic import AliasPath, BaseModel, ConfigDict, Field, GetCoreSchemaHandler, GetPydanticSchema
from pydantic.alias_generators import to_pascal
from pydantic_core import CoreSchema
from pydantic_core import core_schema as cs

from monster.sources.bmc.errors import BadReply, Missing

MAX_NAME = 200
MAX_MESSAGE = 2000
MAX_LINK = 1000
MAX_NUMBER = 1e18

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _first_of(*schemas: CoreSchema) -> GetPydanticSchema:
    """Takes what the first fitting schema gives, or else None. Usual values never reach Python code."""
    union = cs.union_schema(list(schemas), mode="left_to_right")
    return GetPydanticSchema(lambda *_: cs.with_default_schema(union, default=None, on_error="default"))


def _text(limit: int) -> GetPydanticSchema:
    def clean(value: object) -> str | None:
        if type(value) not in (str, int):
            return None
        return _UNPRINTABLE.sub(" ", str(value).replace("\0", "")).strip()[:limit] or None

    plain = cs.str_schema(strict=True, strip_whitespace=True, max_length=limit, pattern="^[ -~]+$")
    return _first_of(plain, cs.no_info_plain_validator_function(clean))


def _number(*, strict: bool) -> CoreSchema:
    return cs.float_schema(strict=strict, allow_inf_nan=False, ge=-MAX_NUMBER, le=MAX_NUMBER)


def _list(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """Reads a lone object as a list of one. An odd item is left empty, so the others keep their places."""
    (model,) = get_args(source)
    item = handler.generate_schema(model)
    items = cs.list_schema(cs.with_default_schema(item, default_factory=model, on_error="default"))
    lone = cs.no_info_after_validator_function(lambda one: [one], item)
    union = cs.union_schema([items, lone], mode="left_to_right")
    return cs.with_default_schema(union, default_factory=list, on_error="default")


Text = Annotated[str | None, _text(MAX_NAME)]
Message = Annotated[str | None, _text(MAX_MESSAGE)]
Link = Annotated[str | None, _first_of(cs.str_schema(strict=True, max_length=MAX_LINK, pattern="^[ -~]+$"))]
Flag = Annotated[bool | None, _first_of(cs.bool_schema(strict=True))]
Number = Annotated[
    float | None,
    _first_of(_number(strict=True), cs.chain_schema([cs.str_schema(strict=True), _number(strict=False)])),
]
T = TypeVar("T")
Many = Annotated[list[T], GetPydanticSchema(_list)]


def at(*path: str, default: object = None) -> Any:
    """Declares a field that lies at a path in the reply."""
    return Field(default, validation_alias=AliasPath(*path))


def link(*path: str) -> Any:
    return at(*path, "@odata.id")


def many(*path: str) -> Any:
    return at(*path, default=())


class Payload(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, defer_build=True)


class ErrorDetail(Payload):
    message_id: Text = None


class Resource(Payload):
    # Some BMCs send an error with the status 200.
    error: Text = at("error", "code")
    error_details: Many[ErrorDetail] = many("error", "@Message.ExtendedInfo")


R = TypeVar("R", bound=Resource)


def parse(model: type[R], body: bytes, source: str) -> R:
    """Validates a reply. `source` names it in errors."""
    try:
        try:
            data = _skimmer(model)(body)
        except ValueError:
            # An odd shape, or JSON that is not quite valid, such as NaN or a stray byte in one string.
            data = json.loads(body.decode("utf-8-sig", "replace"), strict=False)
        resource = model.model_validate(data)
    except (ValueError, RecursionError):
        raise BadReply(f"{source} is not a Redfish resource: update or restart the BMC") from None
    if resource.error:
        if "ResourceMissing" in f"{resource.error} {resource.error_details}":
            raise Missing(f"the BMC has no {source}")
        raise BadReply(f"the BMC answers {resource.error} for {source}: update or restart it")
    return resource


@cache
def _skimmer(model: type[Payload]) -> Callable[[bytes], object]:
    """Makes a decoder that builds only the fields that a model reads, which are a small part of a reply."""
    return msgspec.json.Decoder(_outline(model)).decode


def _outline(model: type[Payload]) -> Any:
    keys: dict[Any, Any] = {}
    for field in model.model_fields.values():
        alias = field.validation_alias
        path = alias.path if isinstance(alias, AliasPath) else [alias]
        is_list = len(path) == 1 and get_origin(field.annotation) is list
        keys[path[0]] = list[_outline(*get_args(field.annotation))] if is_list else Any  # type: ignore[misc]
    return TypedDict("Outline", keys, total=False)  # type: ignore[operator]


@lru_cache(maxsize=256)
def seconds(text: str | None) -> float | None:
    """Reads a BMC's time as Unix time. One without a zone is taken as UTC."""
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def one_of(text: str | None, *choices: str) -> str | None:
    """Gives Redfish's spelling of a word, or None if it is none of the choices."""
    return next((each for each in choices if each.lower() == text.lower()), None) if text else None
