"""The ways in which reading a BMC fails.

A message names the cause and the remedy. It is stored, so it holds no secret, and it is the same each time
that the same thing fails.
"""

from collections.abc import Awaitable, Callable
from typing import Self

from monster.errors import MonsterError
from monster.records import Problem

# Gives the body of the resource at a link, or raises a BmcError.
Get = Callable[[str], Awaitable[bytes]]


class BmcError(MonsterError):
    def __init__(self, problem: Problem, message: str) -> None:
        super().__init__(message)
        self.problem: Problem = problem

    def to_keep(self) -> Self:
        """Lets go of the frames through which it was raised, and so of the replies in them."""
        self.__context__ = None
        return self.with_traceback(None)


class BmcUnavailable(BmcError):
    """No further request to this BMC can succeed for now."""


class BadReply(BmcError):
    """One resource cannot be read. The BMC's others may be."""

    def __init__(self, message: str) -> None:
        super().__init__("reply", message)


class Missing(BadReply):
    """The BMC has no such resource, or a link to it leads to another host."""
