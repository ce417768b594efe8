"""Takes secrets out of what a BMC says, in case it echoes them."""

import json
import re

# A shorter secret cannot be told from ordinary text.
MIN_LENGTH = 6
_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?(\s*+:)?', re.DOTALL)


class Redactor:
    def __init__(self) -> None:
        self._spellings: dict[str, set[bytes]] = {}
        self._all: tuple[bytes, ...] = ()

    def learn(self, kind: str, secret: str) -> None:
        """Sets the secret of a kind, such as the token."""
        in_json = [json.dumps(secret, ensure_ascii=flag)[1:-1] for flag in (True, False)]
        spellings = {secret, *in_json, in_json[0].replace("/", "\\/")} if len(secret) >= MIN_LENGTH else ()
        self._spellings[kind] = {each.encode(errors="replace") for each in spellings}
        self._all = tuple(sorted(set[bytes]().union(*self._spellings.values()), key=len, reverse=True))

    def body(self, body: bytes) -> bytes:
        """Redacts the values of a JSON text. Keys and links stay, since a password may be a common word."""
        for secret in self._all:
            if secret in body:
                return _JSON_STRING.sub(self._value, body)
        return body

    def text(self, text: str) -> str:
        return self._hide(text.encode()).decode()

    def _value(self, found: re.Match[bytes]) -> bytes:
        return found[0] if found[1] or found[0].startswith(b'"/redfish/') else self._hide(found[0])

    def _hide(self, text: bytes) -> bytes:
        for secret in self._all:
            text = text.replace(secret, b"***")
        return text
