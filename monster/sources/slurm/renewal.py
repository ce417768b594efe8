"""Keeps a token of `scontrol token` alive by running that command again.

A new token is a credential for this machine's cluster, so it must not reach the server of another.
It therefore only replaces a token of the same user, which this cluster's slurmctld has accepted.
"""

import functools
import os
import shutil
import subprocess
import threading
import time
from urllib.parse import urlsplit

import jwt
import structlog

from monster.errors import SlurmError
from monster.settings import SlurmSettings
from monster.sources.slurm.token_text import claims_of, expiry_of, find_token, user_of

_LONGEST_LIFESPAN = 1800
_SCONTROL_SECONDS = 15
_RETRY_SECONDS = 30

log = structlog.get_logger()


class Renewal:
    def __init__(self, scontrol: str, token: str, *, server_is_local: bool) -> None:
        self._scontrol, self._token, self._server_is_local = scontrol, token, server_is_local
        self._lock = threading.RLock()
        # Whether slurmctld accepts the token that the user gave. None until it has been asked.
        self._issued_here: bool | None = None
        issued = claims_of(token).get("iat")
        self._lifespan = _LONGEST_LIFESPAN
        if isinstance(issued, int) and issued < self._expiry:
            # max_token_lifespan may forbid a longer one.
            self._lifespan = min(self._expiry - issued, _LONGEST_LIFESPAN)
        self._due = self._expiry - self._lifespan / 2
        self.problem: str | None = None

    def start(self) -> None:
        """Sees to the first renewal, even in a collector that stands by and so needs no token yet."""
        log.info("the token will be renewed with 'scontrol token'", user=user_of(self._token))
        if time.time() < self._due < time.time() + threading.TIMEOUT_MAX:
            timer = threading.Timer(self._due - time.time() + 0.1, self.token)
            timer.daemon = True
            timer.start()

    def token(self) -> str:
        """The newest token, which is the old one for as long as renewing fails."""
        with self._lock:
            if time.time() >= self._due:
                self.renew()
            return self._token

    def bring_forward(self) -> None:
        """Makes a renewal due now, unless the last one failed and the next is near anyway."""
        if not self.problem:
            self._due = 0

    def renew(self) -> bool:
        """Gets a new token, and says whether that worked. If not, `problem` says why."""
        with self._lock:
            try:
                self._token, self.problem = self._next_token(), None
            except SlurmError as error:
                if str(error) != self.problem:
                    log.warning("the token was not renewed", error=str(error))
                self.problem = str(error)
            now = time.time()
            half_of_the_rest = (self._expiry - now) / 2
            if half_of_the_rest <= 0:
                self._due = now + _RETRY_SECONDS
            elif self.problem:
                self._due = now + min(half_of_the_rest, _RETRY_SECONDS)
            else:
                self._due = now + half_of_the_rest
            return self.problem is None

    @property
    def _expiry(self) -> int:
        return expiry_of(self._token) or 0

    def _next_token(self) -> str:
        token = self._ask_scontrol()
        if (user := user_of(token)) != user_of(self._token):
            raise SlurmError(f"it is for {user_of(self._token)}, and scontrol gives tokens for {user}")
        if not self._issued_here:
            self._check_origin()
        return token

    def _check_origin(self) -> None:
        """Raises unless slurmctld accepts the token or, if that has expired, slurmrestd is local."""
        if time.time() < self._expiry:
            try:
                self._ask_scontrol(login=self._token)
                self._issued_here = True
            except SlurmError:
                if time.time() < self._expiry:  # Otherwise it expired on the way.
                    self._issued_here = False
        if self._issued_here is False:
            raise SlurmError("this machine's slurmctld does not accept it, so it is another cluster's")
        if self._issued_here is None and not self._server_is_local:
            raise SlurmError("it is too old to tell whether this machine's cluster issued it")

    def _ask_scontrol(self, login: str | None = None) -> str:
        """With SLURM_JWT set, scontrol logs in with that token, and otherwise as the user who runs it."""
        environment = {name: value for name, value in os.environ.items() if name != "SLURM_JWT"}
        lifespan = [f"lifespan={self._lifespan}"] if self._lifespan < _LONGEST_LIFESPAN else []
        try:
            done = subprocess.run(
                [self._scontrol, "token", *lifespan],
                env=environment | ({"SLURM_JWT": login} if login else {}),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SCONTROL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise SlurmError(f"'scontrol token' took over {_SCONTROL_SECONDS} s") from None
        except OSError as error:
            raise SlurmError(f"cannot run {self._scontrol}: {error.strerror}") from None
        token = find_token(done.stdout.decode(errors="replace"))
        if done.returncode or not token or not expiry_of(token):
            raise SlurmError(f"'scontrol token' gave no token (status {done.returncode}): run it by hand")
        return token


def find_renewal(settings: SlurmSettings) -> Renewal | None:
    """The renewal of the token in the environment, if scontrol is here and could have issued it."""
    token = find_token(os.environ.get(settings.token_variable, ""))
    if settings.renew_token and token and _is_from_slurm(token) and (scontrol := shutil.which("scontrol")):
        return _shared_renewal(scontrol, token, settings.url or "")
    return None


@functools.cache
def _shared_renewal(scontrol: str, token: str, url: str) -> Renewal:
    """One for all of a process's clients of that server."""
    address = urlsplit(url)
    is_local = address.scheme == "unix" or address.hostname in ("localhost", "127.0.0.1", "::1")
    renewal = Renewal(scontrol, token, server_is_local=is_local)
    renewal.start()
    return renewal


def _is_from_slurm(token: str) -> bool:
    """Tells Slurm's own tokens from those of an identity provider."""
    claims = claims_of(token)
    if "sun" not in claims or "iss" in claims or not expiry_of(token):
        return False
    return jwt.get_unverified_header(token).get("alg") == "HS256"
