"""A simulated BMC's account: its logins, their limit, and its lockout."""

import base64
import contextlib
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from monster.demo.bmc.documents import collection, error, resource
from monster.demo.bmc.tree import SESSIONS
from monster.demo.bmc.wire import NOT_FOUND, Reply, Request, refusal

UNAUTHORIZED = Reply(
    401,
    error("NoValidSession", "The credentials are missing or wrong."),
    ('WWW-Authenticate: Basic realm="RedfishService"',),
)
_FAILURES, _FAILURE_SECONDS = 3, 60


@dataclass
class _Session:
    path: str
    used: float


class Account:
    """Checks who is asking. Its times go by `clock`."""

    def __init__(self, user: str, password: str, max_sessions: int) -> None:
        self.user, self.password, self.max_sessions = user, password, max_sessions
        self.clock: Callable[[], float] = time.time
        # A session ends after so long without a request.
        self.session_seconds: float = 1800
        self.lockout_seconds: float = 600
        # `logins` counts the sessions ever made. A refused Basic password is a failed login too.
        self.logins = self.failed_logins = self.lockouts = 0
        # Whether any password, right or wrong, has been sent here.
        self.saw_password = False
        self._sessions: dict[str, _Session] = {}
        self._failures: list[float] = []
        self._locked_at: float | None = None

    @property
    def sessions(self) -> int:
        """The number that are open."""
        return len(self._open_sessions())

    @property
    def locked(self) -> bool:
        return self._locked_at is not None and self.clock() < self._locked_at + self.lockout_seconds

    def forget_sessions(self) -> None:
        self._sessions = {}

    def note_password(self, request: Request) -> None:
        self.saw_password |= "authorization" in request.headers or b"Password" in request.body

    def admits(self, request: Request) -> bool:
        if session := self._open_sessions().get(request.headers.get("x-auth-token", "")):
            session.used = self.clock()
            return True
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        if scheme != "Basic":
            return False
        user, _, password = base64.b64decode(encoded).decode(errors="replace").partition(":")
        return self._accepts(user, password)

    def log_in(self, request: Request) -> Reply:
        credentials = None
        with contextlib.suppress(ValueError, KeyError, TypeError):
            given = json.loads(request.body)
            credentials = given["UserName"], given["Password"]
        if credentials is None:
            return refusal(400, "MalformedJSON", "A login needs UserName and Password.")
        if not self._accepts(*credentials):
            return UNAUTHORIZED
        self._sessions = self._open_sessions()
        if len(self._sessions) >= self.max_sessions:
            return refusal(503, "SessionLimitExceeded", "The maximum number of user sessions is reached.")
        self.logins += 1
        token, path = secrets.token_hex(16), f"{SESSIONS}/{self.logins}"
        self._sessions[token] = _Session(path, self.clock())
        return Reply(201, self._describe(path), (f"X-Auth-Token: {token}", f"Location: {path}"))

    def answer_for_sessions(self, request: Request) -> Reply:
        """Lists the sessions, or shows or deletes one."""
        tokens = {session.path: token for token, session in self._open_sessions().items()}
        if (request.method, request.path) == ("GET", SESSIONS):
            return Reply(200, json.dumps(collection(SESSIONS, "Session", tokens)).encode())
        if request.path not in tokens:
            return NOT_FOUND
        if request.method == "DELETE":
            del self._sessions[tokens[request.path]]
        return Reply(200, self._describe(request.path))

    def _describe(self, path: str) -> bytes:
        return json.dumps(resource(path, "Session.v1_6_0", "User Session", UserName=self.user)).encode()

    def _open_sessions(self) -> dict[str, _Session]:
        oldest = self.clock() - self.session_seconds
        return {token: session for token, session in self._sessions.copy().items() if session.used > oldest}

    def _accepts(self, user: object, password: object) -> bool:
        if not self.locked and (user, password) == (self.user, self.password):
            return True
        self.failed_logins += 1
        now = self.clock()
        self._failures = [*(then for then in self._failures if then > now - _FAILURE_SECONDS), now][
            -_FAILURES:
        ]
        if len(self._failures) == _FAILURES and not self.locked:
            self._locked_at = now
            self.lockouts += 1
        return False
