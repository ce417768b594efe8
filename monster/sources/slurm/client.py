"""Speaks HTTP to slurmrestd, over TCP, TLS or a Unix socket, with a deadline on each whole request."""

import contextlib
import os
import queue
import ssl
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urljoin

import requests
from requests.adapters import DEFAULT_POOLSIZE
from requests_unixsocket.adapters import UnixAdapter, UnixHTTPConnection
from urllib3 import HTTPConnectionPool

from monster.errors import SettingsError, SlurmError
from monster.settings import SlurmSettings
from monster.sources.slurm.tokens import Tokens

CHUNK_BYTES = 2**20
MAX_REPLY_BYTES = 8 * 2**30
STOPPED = "the collector was stopped during this poll"


class SlurmUnreachable(SlurmError):
    """No answer came, so further requests are pointless for now."""


class SlurmStrained(SlurmError):
    """slurmctld or slurmrestd is in trouble, and more requests may make that worse."""


class TooSlow(SlurmUnreachable, SlurmStrained):
    """A request did not finish by its deadline."""


@dataclass(frozen=True)
class Response:
    path: str
    status: int
    chunks: Iterator[bytes]


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """A redirect would carry the token elsewhere. Even if told not to follow, requests reads its body."""


class _SocketPool(HTTPConnectionPool):
    """Keeps as many connections as a pool for TCP does. That of requests_unixsocket keeps one."""

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__("localhost", maxsize=DEFAULT_POOLSIZE)
        self._url, self._seconds = url, timeout

    def _new_conn(self) -> Any:
        return UnixHTTPConnection(self._url, self._seconds)


class _SocketAdapter(UnixAdapter):  # type: ignore[misc]
    """Uses one pool for all paths."""

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(timeout)
        self._pool = _SocketPool(url, timeout)

    def get_connection(self, url: str, proxies: Any = None) -> HTTPConnectionPool:
        return self._pool

    def close(self) -> None:
        """Closes the connections, and ends any request that another thread is waiting for."""
        self._pool.close()


class Client:
    def __init__(self, settings: SlurmSettings) -> None:
        if settings.url is None:
            raise SettingsError(
                "no slurmrestd address: give --slurm-url or set MONSTER_SLURM__URL "
                "(or try 'monster demo', which needs no cluster)"
            )
        for name in ("ca_file", "jwt_key", "token_file"):
            if (path := getattr(settings, name)) and not path.exists():
                raise SettingsError(f"the setting slurm.{name} names {path}, which does not exist")
        self.url = self._base = settings.url
        self.tokens = Tokens(settings)
        self._timeout = settings.timeout
        self._inboxes: set[queue.Queue[Any]] = set()
        self._closed = False
        self._session = _Session()
        # A proxy from the environment would be sent the token, and .netrc would add a second login.
        self._session.trust_env = False
        self._session.headers["Accept"] = "application/json"
        system_authorities = os.environ.get("REQUESTS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile
        authorities = settings.ca_file or system_authorities
        self._session.verify = str(authorities) if authorities else True
        if self.url.startswith("unix://"):
            self._base = "http+unix://" + quote(self.url.removeprefix("unix://"), safe="")
            self._session.mount("http+unix://", _SocketAdapter(self._base, self._timeout))

    @contextlib.contextmanager
    def get(self, path: str) -> Iterator[Response]:
        """Streams a reply. A thread receives it, because requests can limit only the wait for each byte."""
        headers = self.tokens.headers()
        deadline = time.monotonic() + self._timeout
        inbox: queue.Queue[Any] = queue.Queue(maxsize=4)
        self._inboxes.add(inbox)
        abandoned = threading.Event()

        def receive() -> Any:
            try:
                if self._closed:
                    raise SlurmUnreachable(STOPPED)
                item = inbox.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                item = requests.Timeout()
            if isinstance(item, Exception):
                raise self._explain(path, item) from None
            return item

        threading.Thread(target=self._download, args=(path, headers, inbox, abandoned), daemon=True).start()
        try:
            yield Response(path, receive(), iter(receive, b""))
        finally:
            abandoned.set()
            self._inboxes.remove(inbox)
            with contextlib.suppress(queue.Empty):
                while True:
                    inbox.get_nowait()

    def close(self) -> None:
        """Also ends a request that another thread is waiting for."""
        self._closed = True
        for inbox in self._inboxes.copy():
            with contextlib.suppress(queue.Full):
                inbox.put_nowait(SlurmUnreachable(STOPPED))
        self._session.close()

    def _download(
        self, path: str, headers: dict[str, str], inbox: queue.Queue[Any], abandoned: threading.Event
    ) -> None:
        """Puts the status in the inbox, then each chunk, and last an empty one or an exception."""
        url = self._base + path
        try:
            with self._session.get(
                url, headers=headers, stream=True, allow_redirects=False, timeout=self._timeout
            ) as response:
                if response.is_redirect:
                    target = urljoin(url, response.headers["Location"]).partition("?")[0][:200]
                    raise SlurmUnreachable(
                        f"{self.url} redirects to {target!r}, and monster follows no redirect. "
                        "If that is slurmrestd, give its address in --slurm-url."
                    )
                size, too_large = 0, f"the reply to {path} is over the limit of {MAX_REPLY_BYTES >> 30} GiB"
                if (response.raw.length_remaining or 0) > MAX_REPLY_BYTES:
                    raise SlurmStrained(too_large)
                inbox.put(response.status_code)
                while not abandoned.is_set() and (chunk := response.raw.read1(CHUNK_BYTES, True)):
                    size += len(chunk)
                    if size > MAX_REPLY_BYTES:
                        raise SlurmStrained(too_large)
                    inbox.put(chunk)
            inbox.put(b"")
        except Exception as error:
            inbox.put(error)

    def _explain(self, path: str, error: Exception) -> SlurmError:
        """Translates a failed request into an error that names the remedy."""
        if isinstance(error, SlurmError):
            return error
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        if isinstance(error, requests.Timeout) or isinstance(cause, TimeoutError):
            # slurmrestd asks slurmdbd about TRES and QOS, also on slurmctld's paths.
            return TooSlow(
                f"{self.url}{path} took over {self._timeout:g} s. "
                "Check that slurmctld ('scontrol ping') and slurmdbd ('sacctmgr show cluster') answer, "
                "or raise slurm.timeout."
            )
        if isinstance(cause, ssl.SSLCertVerificationError):
            return SlurmUnreachable(
                f"the certificate of {self.url} is not trusted ({cause.verify_message}). "
                "Set slurm.ca_file to the CA that signed it."
            )
        detail = cause.strerror if isinstance(cause, OSError) and cause.strerror else str(cause)[:200]
        if isinstance(error, requests.RequestException):
            return SlurmUnreachable(
                f"cannot reach slurmrestd at {self.url}: {detail}. Check that it runs, and the address."
            )
        return SlurmStrained(f"the reply to {path} broke off ({detail}). Check slurmrestd's log and memory.")
