"""Decides when a password may be sent, so that a wrong one locks no account.

A BMC that has refused it is left alone for a while. The fleet is spared too, since a directory such as LDAP
counts failures across BMCs: the password goes to one BMC first, each that accepts it lets two more try, and a
few refusals in a row stop it.
"""

import asyncio
import itertools
import random
from collections.abc import Callable

from monster.sources.bmc.errors import BmcUnavailable
from monster.sources.bmc.refusals import Pause, Refusals, Refused

# The refusals in a row after which the other BMCs are spared.
PROBES = 3
# The first and the longest pause, in seconds. Each is twice the last.
BMC_PAUSE = (15 * 60, 4 * 3600)
FLEET_PAUSE = (5 * 60, 3600)
# How long an acceptance speaks for the password, which may be changed at any time.
PROOF_SECONDS = 30
# How long a slow attempt holds up the next: among the first few, and beyond them.
STAGGER_SECONDS = 1.0
PATIENCE_SECONDS = 5.0

_RETRY = "correct bmc.user or the password, or try again at once with `monster bmc check --retry`"
REFUSED = f"the BMC refused the user or password, so logins are paused: {_RETRY}"
SPARED = f"not tried, since other BMCs have refused this password: {_RETRY}"


def longer_pause(last: Pause | None, now: float, limits: tuple[int, int], free: int = 0) -> Pause:
    """Gives the pause after one more failure. The first `free` failures cost none."""
    count = (last.count if last else 0) + 1
    doublings = min(count - free - 1, 10)
    return Pause(count, now, min(limits[0] * 2**doublings, limits[1]) if doublings >= 0 else 0)


class Gate:
    """Guards one password. Between `enter` and `leave`, a BMC reports `accepted`, `refused` or neither."""

    def __init__(self, refusals: Refusals, key: str, clock: Callable[[], float]) -> None:
        self._refusals = refusals
        self._key = key
        self._clock = clock
        self._accepting: set[str] = set()
        self._accepted_time = -float("inf")
        # The further attempts, and refusals, that acceptances have earned.
        self._credit = 0
        self._trying: list[str] = []
        self._waiting: list[tuple[str, asyncio.Future[None]]] = []
        self._timer: asyncio.TimerHandle | None = None

    def check(self, bmc: str) -> None:
        """Raises if the password is not to be sent to this BMC now."""
        if (refused := self._refusals.get(self._key)) is None:
            return
        now = self._clock()
        if bmc in refused.bmcs and refused.bmcs[bmc].holds(now):
            raise BmcUnavailable("login", REFUSED)
        if refused.fleet.holds(now) and bmc not in self._accepting and bmc not in refused.accepting:
            raise BmcUnavailable("login", SPARED)

    async def enter(self, bmc: str) -> None:
        if bmc in self._accepting and self._is_proven():
            return
        self._refusals.refresh()
        self.check(bmc)
        if bmc in self._refused().bmcs and not self._is_proven():
            # Any BMC that has not refused it is a better test of the password.
            await asyncio.sleep(STAGGER_SECONDS)
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((bmc, turn))
        # In random order, since neighbours tend to share a wrong password.
        place = random.randrange(len(self._waiting))
        self._waiting[place], self._waiting[-1] = self._waiting[-1], self._waiting[place]
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            self.leave(bmc)
            raise

    def leave(self, bmc: str) -> None:
        if bmc in self._trying:
            self._trying.remove(bmc)
            self._admit()

    def accepted(self, bmc: str) -> None:
        was_proven, self._accepted_time = self._is_proven(), self._clock()
        if bmc not in self._accepting:
            self._accepting.add(bmc)
            self._credit += 2
            if self._refused().fleet.count or bmc in self._refused().bmcs:
                self.forgive([bmc])
        if not was_proven:
            self._release(lambda waiting: waiting in self._accepting)

    def refused(self, bmc: str) -> None:
        now = self._clock()
        with self._refusals.change(self._key, now) as refused:
            is_news = bmc not in refused.bmcs or not self._accepting
            refused.bmcs[bmc] = longer_pause(refused.bmcs.get(bmc), now, BMC_PAUSE)
            if bmc in self._accepting or bmc in refused.accepting:
                # The password may have been changed everywhere.
                self._accepting, self._credit, refused.accepting = set(), 0, []
            if is_news and self._credit and self._is_proven():
                self._credit -= 1
            elif is_news:
                refused.fleet = longer_pause(refused.fleet, now, FLEET_PAUSE, free=PROBES - 1)
                refused.accepting = list(itertools.islice(self._accepting, 10)) or refused.accepting

    def forgive(self, bmcs: list[str]) -> None:
        """Ends the pause of the fleet, and of these BMCs."""
        if self._refusals.get(self._key):
            with self._refusals.change(self._key, self._clock()) as refused:
                refused.fleet, refused.accepting = Pause(), []
                for bmc in bmcs:
                    refused.bmcs.pop(bmc, None)

    def _refused(self) -> Refused:
        return self._refusals.get(self._key) or Refused()

    def _is_proven(self) -> bool:
        if abs(self._clock() - self._accepted_time) < PROOF_SECONDS:
            return True
        self._credit = 0
        return False

    def _release(self, passes: Callable[[str], bool]) -> None:
        for bmc, turn in self._waiting:
            if not turn.done() and passes(bmc):
                turn.set_result(None)
        self._waiting = [each for each in self._waiting if not each[1].done()]

    def _admit(self, *, overdue: bool = False) -> None:
        """Lets in as many of the waiting BMCs as may try, and one more if those that are trying are slow."""
        room = 1 + (self._credit if self._is_proven() else 0) - len(self._trying)
        room = max(room, int(overdue))
        while self._waiting and room > 0:
            bmc, turn = self._waiting.pop()
            if turn.done():
                continue
            try:
                self.check(bmc)
            except BmcUnavailable as error:
                turn.set_exception(error)
                continue
            self._trying.append(bmc)
            turn.set_result(None)
            room -= 1
            self._stop_timer()
        if not self._waiting:
            self._stop_timer()
        elif self._timer is None:
            few = len(self._trying) + self._refused().fleet.count < PROBES
            seconds = STAGGER_SECONDS if few else PATIENCE_SECONDS
            self._timer = asyncio.get_running_loop().call_later(seconds, lambda: self._admit(overdue=True))

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
