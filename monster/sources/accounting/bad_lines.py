"""Reports the lines that give no run. Among them are sacct's own messages, which `2>&1` mixes into a file."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

# Takes a sentence about the file that is no failure.
Notify = Callable[[str], None]
MESSAGE_PREFIX = b"sacct: "
_ERROR = re.compile(rb"sacct: (?:error|fatal): [^\n]*")
_MESSAGE_LINE = re.compile(rb"\n(sacct: [^\n]*)")
_MAX_MESSAGE_BYTES = 2**14


class BadLine(Struct, frozen=True):
    """A line that could not be read. In JSON, `line` counts the jobs."""

    line: int
    reason: str


class SacctError(BadLine, frozen=True):
    """An error of sacct's own, so the file may lack jobs. In JSON, `line` is 0."""


def sacct_error_in(number: int, line: bytes) -> SacctError | None:
    """Finds an error of sacct's in a line. One can also follow the part of a row that was printed by then."""
    found = _ERROR.search(line)
    return SacctError(number, _shown(found[0])) if found else None


def report_message(number: int, message: bytes, notify: Notify) -> Iterator[SacctError]:
    """Yields a message that is an error, and passes on any other."""
    if error := sacct_error_in(number, message):
        yield error
    else:
        notify(_shown(message))


def without_messages(chunks: Iterator[bytes], messages: list[bytes]) -> Iterator[bytes]:
    """Gives the chunks without their lines of messages, which are added to `messages`."""

    def take(found: re.Match[bytes]) -> bytes:
        messages.append(found[1])
        return b""

    rest = b"\n"
    for chunk in chunks:
        text = rest + chunk
        # The last line may go on in the next chunk.
        last = text.rfind(b"\n", -_MAX_MESSAGE_BYTES)
        if last < 0:
            last = len(text)
        text, rest = text[:last], text[last:]
        yield _MESSAGE_LINE.sub(take, text) if MESSAGE_PREFIX in text else text
    yield _MESSAGE_LINE.sub(take, rest)


def _shown(message: bytes) -> str:
    return message[:300].decode(errors="replace").strip()
