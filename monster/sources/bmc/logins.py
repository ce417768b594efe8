"""Keeps one login at a BMC, and deletes each that it replaces."""

import asyncio
import base64
import contextlib
import json
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec

from monster.errors import SettingsError
from monster.settings import BmcAccess
from monster.sources.bmc.addresses import Address, path_on
from monster.sources.bmc.errors import BadReply, BmcError, BmcUnavailable
from monster.sources.bmc.gate import BMC_PAUSE, FLEET_PAUSE, REFUSED, Gate, longer_pause
from monster.sources.bmc.redaction import Redactor
from monster.sources.bmc.refusals import Pause
from monster.sources.bmc.targets import read_password
from monster.sources.bmc.wire import Reply, Wire, no_reply

ROOT = "/redfish/v1/"
_USUAL_SESSIONS = "/redfish/v1/SessionService/Sessions"
_OLD_SESSIONS = "/redfish/v1/Sessions"
REDIRECTS = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 3
# A login that takes longer than bmc.timeout is still waited for, so that it can be used or deleted.
_LATE_LOGIN_FACTOR = 4
_TABLE_FULL = re.compile(
    rb"SessionLimitExceeded|CreateLimitReached|RAC0218|maximum number of[\w ]* sessions", re.I
)
_SESSION_PATH = re.compile(r"/(?:[\w-]+/)*sessions/(?!\.)[\w.:=+-]+/?", re.IGNORECASE | re.ASCII)
_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_TOKEN = re.compile(r"[ -~]+")

# Makes a request with the given header lines.
Send = Callable[[str], Awaitable[Reply]]


class _Session(NamedTuple):
    header: str
    path: str | None

    def __repr__(self) -> str:
        return "_Session()"


class Login:
    """Its methods are called one at a time."""

    def __init__(
        self,
        address: Address,
        access: BmcAccess,
        wire: Wire,
        gate_for: Callable[[str, str], Gate],
        clock: Callable[[], float],
    ) -> None:
        self.redactor = Redactor()
        self._address, self._name = address, str(address)
        self._access = access
        self._wire = wire
        self._gate_for = gate_for
        self._clock = clock
        self._basic = access.authentication == "basic"
        self._has_root = self._has_read_by_basic = False
        self._session: _Session | None = None
        self._to_delete: _Session | None = None
        self._logging_in: asyncio.Task[None] | None = None
        # After logins that failed, but not by a refusal: until when no other is made, and why.
        self._pause, self._pause_reason = Pause(), ""
        self._last_read: str | None = None
        self._forbidden: set[str] = set()

    async def request(self, path: str, send: Send) -> Reply:
        """Calls `send` with the header that proves who asks, after a login if one is needed."""
        if self._logging_in:
            await self._finish_login()
        if self._session:
            reply = await send(self._session.header)
            if reply.status != 401 or path in self._forbidden:
                return self._note(path, reply)
            self._to_delete, self._session = self._session, None
        if not self._basic:
            await self._log_in()
        if self._session is None:
            return await self._send_basic(path, send)
        reply = await send(self._session.header)
        if reply.status == 401:
            await self._judge_new_token(path, self._session)
        return self._note(path, reply)

    async def log_out(self) -> None:
        if self._logging_in:
            try:
                with contextlib.suppress(BmcError):
                    await self._logging_in
            finally:
                self._logging_in = None
        if self._session:
            self._to_delete, self._session = self._session, None
        await self._delete()

    def forgive(self) -> None:
        """Has the password tried again although it was refused."""
        self._credentials()[2].forgive([self._name])

    def _note(self, path: str, reply: Reply) -> Reply:
        if reply.status == 200 and not _is_root(path):
            self._last_read, self._pause.count = path, 0
        return reply

    def _credentials(self) -> tuple[str, str, Gate]:
        try:
            user, password = self._access.user or "", read_password(self._access)
        except SettingsError as error:
            raise BmcUnavailable("login", str(error)) from None
        if not user or not password:
            raise BmcUnavailable("login", "this node has no BMC account: set bmc.user and a password")
        self.redactor.learn("password", password)
        return user, password, self._gate_for(user, password)

    async def _send_basic(self, path: str, send: Send) -> Reply:
        user, password, gate = self._credentials()
        encoded = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
        self.redactor.learn("token", encoded)
        gate.check(self._name)
        # First, so that a dead BMC takes no turn.
        await (self._wire.open() if self._has_root else self._read_root())
        await gate.enter(self._name)
        try:
            reply = await send(f"Authorization: Basic {encoded}\r\n")
            # Once anything has been read, a 403 is about one resource.
            if reply.status == 401 or (reply.status == 403 and not self._has_read_by_basic):
                gate.refused(self._name)
                self._basic = self._access.authentication == "basic"
                raise BmcUnavailable("login", REFUSED)
            # Anyone may read the root.
            if reply.status == 200 and not _is_root(path):
                self._has_read_by_basic = True
                gate.accepted(self._name)
            return reply
        finally:
            gate.leave(self._name)

    async def _log_in(self) -> None:
        user, password, gate = self._credentials()
        gate.check(self._name)
        if self._pause.holds(self._clock()):
            raise BmcUnavailable("login", self._pause_reason)
        await self._delete()
        paths = await self._login_paths()
        if self._pause.count:
            # The last login may have failed because the BMC closes connections unannounced.
            self._wire.close()
        await gate.enter(self._name)
        body = json.dumps({"UserName": user, "Password": password}).encode()
        # In a task of its own, since a login that is cut off stays open at the BMC.
        self._logging_in = asyncio.create_task(self._post(paths, body, gate))
        self._logging_in.add_done_callback(lambda task: self._after_post(task, gate))
        await self._finish_login()

    def _after_post(self, task: asyncio.Task[None], gate: Gate) -> None:
        gate.leave(self._name)
        if not task.cancelled():
            task.exception()  # Nobody may be waiting for it any more.

    async def _finish_login(self) -> None:
        task = self._logging_in
        assert task
        if not (await asyncio.wait([task], timeout=self._wire.timeout))[0]:
            raise no_reply(self._wire.timeout)
        self._logging_in = None
        task.result()

    async def _read_root(self) -> bytes:
        """Reads the root, which needs no login, so that no password goes to another kind of server."""
        path = ROOT
        for _ in range(MAX_REDIRECTS + 1):
            root = await self._wire.send("GET", path)
            if root.status in (401, 403) or (root.status == 200 and _JSON_OBJECT.match(root.body)):
                self._has_root = True
                return root.body
            if root.status >= 500 or root.status == 429:
                message = f"the BMC answers HTTP {root.status}: if this lasts, restart it"
                raise BmcUnavailable("unreachable", message)
            if root.status in REDIRECTS:
                path = path_on(self._address, root.headers.get("location", ""))
            elif path == ROOT:
                path = ROOT.rstrip("/")
            else:
                break
        raise BmcUnavailable(
            "reply", "no Redfish service answers there: check the address, and that Redfish is enabled"
        )

    async def _login_paths(self) -> list[str]:
        first, link = _USUAL_SESSIONS, _link(await self._read_root(), "Links", "Sessions")
        with contextlib.suppress(BadReply):
            # Nothing but a login is ever posted, whatever the BMC says.
            if link and _is_sessions(path := path_on(self._address, link)):
                first = path
        return list(dict.fromkeys([first, _OLD_SESSIONS]))

    async def _post(self, paths: list[str], body: bytes, gate: Gate) -> None:
        redirects = 0
        while paths:
            request = self._wire.compose("POST", paths.pop(0), "", body)
            await self._wire.open()
            try:
                reply = await self._wire.exchange(request, self._wire.timeout * _LATE_LOGIN_FACTOR)
            except BmcError:
                self._pause_logins("the BMC does not finish logins, so they are paused: restart it")
                raise
            if reply.status in REDIRECTS and (redirects := redirects + 1) <= MAX_REDIRECTS:
                if _is_sessions(path := path_on(self._address, reply.headers.get("location", ""))):
                    paths.insert(0, path)
            elif reply.status not in (404, 405, 501):
                self._take(reply, gate)
                return
        self._basic = True

    def _take(self, reply: Reply, gate: Gate) -> None:
        """Acts on the answer to a login."""
        if reply.status < 300:
            token = reply.headers.get("x-auth-token", "")
            if not _TOKEN.fullmatch(token):
                self._basic = True
                return
            gate.accepted(self._name)
            self.redactor.learn("token", token)
            self._session = _Session(f"X-Auth-Token: {token}\r\n", _session_path(reply))
        elif _TABLE_FULL.search(reply.body):
            raise BmcUnavailable(
                "login", 'the BMC has no room for another login: close some, or set authentication = "basic"'
            )
        elif reply.status in (400, 401, 403):  # iLO refuses with 400.
            gate.refused(self._name)
            raise BmcUnavailable("login", REFUSED)
        else:
            reason = (
                f"the BMC answers a login with HTTP {reply.status}: check the account, or restart the BMC"
            )
            if reply.status not in (429, 503):
                self._pause_logins(reason)
            raise BmcUnavailable("login", reason)

    def _pause_logins(self, reason: str) -> None:
        """Follows a login that may have been refused or left open. One such is let pass."""
        self._pause = longer_pause(self._pause, self._clock(), FLEET_PAUSE, free=1)
        self._pause_reason = reason

    async def _judge_new_token(self, path: str, session: _Session) -> None:
        """After a 401 for a new token, finds whether only that resource is barred. If not, it raises."""
        other = self._last_read
        if other and other != path and (await self._wire.send("GET", other, session.header)).status == 200:
            self._forbidden.add(path)
            return
        self._pause = longer_pause(self._pause, self._clock(), BMC_PAUSE)
        self._pause_reason = (
            "the BMC refuses the token that it has just given, so logins are paused: "
            'check the rights of the account, or set authentication = "basic"'
        )
        with contextlib.suppress(BmcError):
            await self.log_out()
        raise BmcUnavailable("login", self._pause_reason)

    async def _delete(self) -> None:
        """Deletes the login that is no longer used. If that is cut off, it is done before the next login."""
        if self._to_delete and self._to_delete.path:
            with contextlib.suppress(BadReply):
                reply = await self._wire.send("DELETE", self._to_delete.path, self._to_delete.header)
                if reply.status in (429, 503):
                    raise BmcUnavailable(
                        "unreachable", "the BMC is too busy to log out: if this lasts, restart it"
                    )
        self._to_delete = None


def _is_root(path: str) -> bool:
    return path.rstrip("/") in ("/redfish/v1", "/redfish")


def _is_sessions(path: str) -> bool:
    return path.rstrip("/").lower().endswith("/sessions")


def _session_path(reply: Reply) -> str | None:
    """Finds the path of a new login. Its host is ignored, as BMCs give their own idea of their name."""
    for link in (reply.headers.get("location"), _link(reply.body)):
        # Nothing but a login is ever deleted, whatever the BMC says.
        if link and _SESSION_PATH.fullmatch(path := re.sub(r"^https?://[^/]*", "", link)):
            return path
    return None


def _link(body: bytes, *keys: str) -> str | None:
    try:
        value = msgspec.json.decode(body)
        for key in (*keys, "@odata.id"):
            value = value[key]
    except (ValueError, msgspec.DecodeError, LookupError, TypeError, RecursionError):
        return None
    return value if isinstance(value, str) else None
