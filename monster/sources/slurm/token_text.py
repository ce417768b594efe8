"""Reads a token from text, and its claims from the token. Only Slurm can verify them."""

import re
from typing import Any

import jwt

_TOKEN = re.compile(
    r"^\s*(?:export\s+)?(?:SLURM_JWT=)?['\"]?([\w.~+/=-]+)['\"]?\s*$", re.ASCII | re.MULTILINE
)


def find_token(text: str) -> str | None:
    """The token in a text that holds it bare, or as `scontrol token` prints it."""
    return max(_TOKEN.findall(text), key=len, default=None)


def claims_of(token: str) -> dict[str, Any]:
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        return {}


def expiry_of(token: str) -> int | None:
    expiry = claims_of(token).get("exp")
    return expiry if isinstance(expiry, int) else None


def user_of(token: str) -> str | None:
    """The user that Slurm would take from the token, if a header can hold that name."""
    claims = claims_of(token)
    user = claims.get("sun") or claims.get("username")
    return user if isinstance(user, str) and re.fullmatch(r"[!-~]+", user) else None
