"""Asks the API server what a request's user may do, and remembers the answer for a moment."""

import asyncio
import hashlib
import logging
import time

import msgspec

from webhook.cluster import client
from webhook.workloads.ownership import Right

log = logging.getLogger(__name__)

API = "authorization.k8s.io/v1/subjectaccessreviews"
TIMEOUT = 2.0

REMEMBERED_SECONDS = 5.0
"""Long enough for all the pods of a cluster to share one answer."""

_MOST_REMEMBERED = 4096

_Question = tuple[bytes, str, tuple[Right, ...]]


class Authorizer:
    def __init__(self, connection: client.Client) -> None:
        self._client = connection
        self._answers: dict[_Question, tuple[float, bool]] = {}

    def known(self, user: bytes, namespace: str, rights: tuple[Right, ...]) -> bool | None:
        """Return what `ask` answered a moment ago, if it did."""
        expiry, allowed = self._answers.get(_question(user, namespace, rights), (0.0, None))
        return allowed if time.monotonic() < expiry else None

    async def ask(self, user: bytes, namespace: str, rights: tuple[Right, ...]) -> bool:
        """Whether a user, given as a review's `userInfo`, has any of these rights. Raises LookupError."""
        info = msgspec.json.decode(user)
        subject = {"user": info.get("username"), **{key: info.get(key) for key in ("uid", "groups", "extra")}}
        allowed = False
        try:
            async with asyncio.timeout(TIMEOUT):
                for right in rights if subject["user"] or subject["groups"] else ():
                    attributes = {"namespace": namespace, **msgspec.to_builtins(right)}
                    review = {"spec": subject | {"resourceAttributes": attributes}}
                    if allowed := (await self._client.create(client.path(API), review))["status"]["allowed"]:
                        break
        except (client.ApiError, TimeoutError) as error:
            if isinstance(error, client.ApiError) and error.status == 403:
                # A rollback takes this right away before it replaces us. The earlier release believes every
                # claim, and to fail instead would stop KubeRay's pods.
                log.warning(
                    "may not check users' rights, so a claim is believed", extra={"error": str(error)}
                )
                return True
            raise LookupError(f"cannot check the user's rights: {str(error) or 'timed out'}") from None
        question = _question(user, namespace, rights)
        self._answers.pop(question, None)
        self._answers[question] = time.monotonic() + REMEMBERED_SECONDS, allowed
        if len(self._answers) > _MOST_REMEMBERED:
            del self._answers[next(iter(self._answers))]
        return allowed


def _question(user: bytes, namespace: str, rights: tuple[Right, ...]) -> _Question:
    # A user's groups can be long, so only a digest is kept.
    return hashlib.sha256(user).digest(), namespace, rights
