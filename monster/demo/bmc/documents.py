"""The pieces of Redfish documents, and templates that fill in what changes."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

Document = dict[str, Any]
ROOT = "/redfish/v1"
HEALTHY = {"Health": "OK", "State": "Enabled"}


def slot(name: str) -> str:
    """Marks where a template takes the value of this name."""
    return f"<<{name}>>"


def link(path: str) -> Document:
    return {"@odata.id": path}


def counted(name: str, members: Iterable[object]) -> Document:
    listed = list(members)
    return {name: listed, f"{name}@odata.count": len(listed)}


def resource(path: str, schema: str, name: str | None = None, **properties: object) -> Document:
    """Makes a resource. `schema` is its type and version, such as Chassis.v1_21_0."""
    kind, last = schema.partition(".")[0], path.rpartition("/")[2]
    return {
        "@odata.context": f"{ROOT}/$metadata#{kind}.{kind}",
        "@odata.id": path,
        "@odata.type": f"#{schema}.{kind}",
        **({} if kind.endswith("Collection") else {"Id": last}),
        "Name": name or last,
        **properties,
    }


def collection(path: str, kind: str, members: Iterable[str]) -> Document:
    return resource(path, f"{kind}Collection", f"{kind} Collection") | counted("Members", map(link, members))


def error(code: str, message: str) -> bytes:
    """Makes the body of a refusal. `code` is from the Base message registry."""
    info = {"MessageId": f"Base.1.12.{code}", "Message": message, "Severity": "Critical"}
    body = {"code": info["MessageId"], "message": message, "@Message.ExtendedInfo": [info]}
    return msgspec.json.encode({"error": body})


class Template:
    """A document as bytes, cut at its slots."""

    def __init__(self, document: Document) -> None:
        self._pieces = re.split(rb'"<<(.+?)>>"', msgspec.json.encode(document))
        self._names = [name.decode() for name in self._pieces[1::2]]

    def fill(self, values: Mapping[str, object]) -> bytes:
        pieces = self._pieces.copy()
        pieces[1::2] = [_encode(values[name]) for name in self._names]
        return b"".join(pieces)


def _encode(value: object) -> bytes:
    # Only json writes the lone surrogates that a test may put in a text.
    return json.dumps(value).encode() if isinstance(value, str) else msgspec.json.encode(value)
