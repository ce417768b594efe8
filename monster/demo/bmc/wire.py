"""As much of HTTP/1.1 as a BMC needs. A web framework would not let it break the protocol on purpose."""

import asyncio
from email.utils import formatdate
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from monster.demo.bmc.documents import error

JSON = "application/json;charset=utf-8"


class Request(NamedTuple):
    method: str
    path: str
    query: dict[str, str]
    # By their names in lower case.
    headers: dict[str, str]
    body: bytes


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple[str, ...] = ()


def refusal(status: int, code: str, message: str) -> Reply:
    return Reply(status, error(code, message))


NOT_FOUND = refusal(404, "ResourceMissingAtURI", "There is no resource at this address.")


async def read_request(reader: asyncio.StreamReader) -> Request:
    """Reads a request. It raises ValueError for one that is malformed."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
    method, target, _ = first.split(" ")
    path, _, query = target.partition("?")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Request(method, unquote(path).removesuffix("/"), dict(parse_qsl(query)), headers, body)


def head(status: int, now: float, *headers: str, content_type: str = JSON) -> bytes:
    lines = (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        f"Date: {formatdate(now, usegmt=True)}",
        f"Content-Type: {content_type}",
        "OData-Version: 4.0",
        "Cache-Control: no-cache",
        *headers,
    )
    return ("\r\n".join(lines) + "\r\n\r\n").encode()


def chunk(data: bytes) -> bytes:
    """Frames a piece of a chunked body. An empty one ends it."""
    return b"%x\r\n%b\r\n" % (len(data), data)
