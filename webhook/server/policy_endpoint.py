"""POST /validate-policy: refuses a policy resource, or a policy ConfigMap, that would not load."""

import asyncio
import functools
import importlib.metadata
import logging
from collections.abc import Callable
from typing import Any

import msgspec

from webhook.admission import responses, reviews
from webhook.policy import definitions, edits
from webhook.server.policy_source import PolicySource

log = logging.getLogger(__name__)

PATH = "/validate-policy"
_MOST_ERRORS = 10


class _Request(msgspec.Struct, rename="camel"):
    """Unlike a workload, a policy is decoded whole, because a stray key anywhere in it is an error."""

    uid: str
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None


class _Review(msgspec.Struct):
    request: _Request


class PolicyEndpoint:
    def __init__(self, source: PolicySource) -> None:
        self._source = source
        self._release = importlib.metadata.version("raypolicy")
        self._one_at_a_time = asyncio.Lock()

    async def answer(self, body: bytes) -> bytes:
        """Raises NotAReview or OverLimit."""
        kind = reviews.parse(body).kind
        # Compiling runs in one thread, so however many edits arrive, workloads get their turn.
        async with self._one_at_a_time:
            try:
                request = msgspec.json.decode(body, type=_Review).request
                judge = self._judge(kind, request)
                verdict = await asyncio.to_thread(judge)
            except (msgspec.DecodeError, KeyError, TypeError, ValueError, RecursionError) as error:
                raise reviews.NotAReview(
                    f"the review holds no policy or ConfigMap: {error!r}"[:200]
                ) from None
        if not verdict.errors:
            return responses.allowed(request.uid, [], list(map(str, verdict.warnings)))
        listed = "; ".join(map(str, verdict.errors[:_MOST_ERRORS]))
        if (more := len(verdict.errors) - _MOST_ERRORS) > 0:
            listed += f"; and {more} more, which `raypolicy validate` lists"
        log.info("refused an edit of policies", extra={"kind": kind, "problems": len(verdict.errors)})
        return responses.denied(request.uid, listed)

    def _judge(self, kind: str, request: _Request) -> Callable[[], edits.Verdict]:
        new, old = request.object, request.old_object
        if new is not None and kind == "ConfigMap":
            return functools.partial(edits.of_config_map, new, old, self._release, self._source.crds or {})
        if new is not None and kind in definitions.KINDS:
            return functools.partial(edits.of_resource, new, old, self._source.existing())
        return edits.Verdict
