"""One line of `raypolicy status`."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from webhook.cluster import client

Verdict = Literal["ok", "warning", "failed", "unknown"]
Answer = tuple[Verdict, str]


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


async def if_allowed(name: str, asking: Awaitable[Answer]) -> Check:
    """Make a check. One that the user has no right to make is unknown."""
    try:
        return Check(name, *await asking)
    except client.ApiError as error:
        return forbidden(name, error)


def forbidden(name: str, error: client.ApiError) -> Check:
    if error.status != 403:
        raise error
    return Check(name, "unknown", "you have no right to check this")
