"""sacct's own messages, which `2>&1` mixes into a file of any form."""

import re
from collections.abc import Callable, Iterator

from monster.sources.accounting.rows import SacctError

# Takes a sentence about the file that is no failure.
Notify = Callable[[str], None]
PREFIX = b"sacct: "
_ERROR = re.compile(rb"sacct: (?:error|fatal): [^\n]*")
_LINE = re.compile(rb"\n(sacct: [^\n]*)")
_MAX_BYTES = 2**14


def error_in(number: int, line: bytes) -> SacctError | None:
    """An error can also follow the part of a row that sacct had printed by then."""
    found = _ERROR.search(line)
    return SacctError(number, _shown(found[0])) if found else None


def report(number: int, message: bytes, notify: Notify) -> Iterator[SacctError]:
    """Yields a message that is an error, and passes on any other."""
    if error := error_in(number, message):
        yield error
    else:
        notify(_shown(message))


def set_aside(chunks: Iterator[bytes], messages: list[bytes]) -> Iterator[bytes]:
    """The chunks without their lines of messages, which are added to `messages`."""

    def take(found: re.Match[bytes]) -> bytes:
        messages.append(found[1])
        return b""

    rest = b"\n"
    for chunk in chunks:
        text = rest + chunk
        # The last line may go on in the next chunk.
        last = text.rfind(b"\n", -_MAX_BYTES)
        text, rest = (text, b"") if last < 0 else (text[:last], text[last:])
        yield _LINE.sub(take, text) if PREFIX in text else text
    yield _LINE.sub(take, rest)


def _shown(message: bytes) -> str:
    return message[:300].decode(errors="replace").strip()
