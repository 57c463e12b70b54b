"""POST /mutate and /validate: bytes in, bytes out. This is the hot path, and it awaits only for a lookup."""

import contextlib
import functools
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from copy import replace
from typing import Any, Final

import msgspec
from aiohttp import HttpVersion11, hdrs, web

from webhook.admission import handler, reviews
from webhook.documents.frozen import Frozen
from webhook.documents.paths import EMPTY, Json
from webhook.engine import Engine
from webhook.server import bodies, metrics, policy_endpoint, turns
from webhook.server.cluster_access import ClusterAccess
from webhook.workloads.namespaces import Namespace
from webhook.workloads.ownership import Right

log = logging.getLogger(__name__)

_VALIDATING: Final = {"/mutate": False, "/validate": True}
_PATHS = (*_VALIDATING, policy_endpoint.PATH)


class _Fetched(Frozen):
    """What a review has waited for so far."""

    def __init__(
        self, namespace: Namespace | None, document: Json | None, by_operator: bool | None, has_turn: bool
    ) -> None:
        self.namespace = namespace
        self.document = document
        self.by_operator = by_operator
        self.has_turn = has_turn


_NOTHING: Final = _Fetched(None, None, None, False)
_Wait = Callable[[_Fetched], Awaitable[_Fetched]]


class AdmissionEndpoint:
    def __init__(self, access: ClusterAccess, counters: metrics.AdmissionMetrics) -> None:
        self.engine: Engine | None = None
        """Replaced whole when policies or APIs change, so a request never sees half of either."""
        self.draining = False
        self.reader = bodies.BodyReader()
        self.awaiting_request: dict[web.RequestHandler, float] = {}
        """The connections that have yet to send a request, each with the time it was accepted."""
        self._access = access
        self._counters = counters
        self._turns = turns.Turns()
        self._policy_edits = policy_endpoint.PolicyEndpoint(access.policies)
        self._log_all = log.isEnabledFor(logging.DEBUG)

    async def handle(self, request: web.BaseRequest) -> web.Response:
        self.awaiting_request.pop(request.protocol, None)
        path = request.rel_url.raw_path
        if path not in _PATHS:
            return _failure(404, f"the paths on this port are {', '.join(_PATHS)}")
        if request.method != "POST":
            return _failure(405, f"{path} takes POST", {"Allow": "POST"})
        try:
            if hdrs.EXPECT in request.headers and request.version >= HttpVersion11:
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            encoding = request.headers.get(hdrs.CONTENT_ENCODING)
            body = await self.reader.read(request.content, encoding, request.content_length or 0)
            if path in _VALIDATING:
                answer = await self._answer(body, _VALIDATING[path])
            else:
                with self._holding(body):
                    answer = await self._policy_edits.answer(body)
        except bodies.RequestRefused as refusal:
            return self._refuse(refusal)
        except reviews.OverLimit as limit:
            self._record_refusal("over_limit", str(limit))
            answer = limit.response
        except reviews.NotAReview as error:
            return self._refuse(bodies.RequestRefused(400, "not_a_review", str(error)))
        except OSError, web.RequestPayloadError:
            return self._refuse(bodies.RequestRefused(400, "not_a_review", "the body was cut short"))
        if answer is None:
            return _failure(500, "raypolicy could not answer this review; its log says why")
        return _reply(answer, closing=self.draining)

    def answer_at_once(self, path: str, body: bytes) -> bytes | None:
        """Return the response to a review, or None if the request has to go through `handle`."""
        if path not in _VALIDATING or self.draining or len(body) > reviews.MAX_BODY:
            return None
        try:
            answer = self._attempt(body, _VALIDATING[path], _NOTHING, time.perf_counter())
        except Exception:
            return None  # `handle` meets the same error, and reports it.
        return answer if isinstance(answer, bytes) else None

    async def _answer(self, body: bytes, validating: bool) -> bytes | None:
        """The response to a review, or None for an error of ours, which `failurePolicy` then decides."""
        started, fetched = time.perf_counter(), _NOTHING
        try:
            # Only the body is kept during a wait, since the decoded review is many times larger.
            while not isinstance(answer := self._attempt(body, validating, fetched, started), bytes):
                with self._holding(body):
                    fetched = await answer(fetched)
        except bodies.RequestRefused, reviews.OverLimit, reviews.NotAReview:
            raise
        except Exception:
            review = reviews.parse(body)
            log.exception("could not answer a review", extra=_log_fields(review))
            self._counters.count(review.kind, review.operation, "error", (), time.perf_counter() - started)
            return None
        return answer

    def _attempt(self, body: bytes, validating: bool, fetched: _Fetched, started: float) -> bytes | _Wait:
        """Return the response to a review, or what to wait for before the next attempt."""
        review, engine, access = reviews.parse(body), self.engine, self._access
        if engine is None:
            raise bodies.RequestRefused(503, "not_ready", "raypolicy has not yet heard from the API server")
        kind, operation, namespace_name = review.kind, review.operation, review.namespace
        if len(namespace_name) > 63:  # Namespaces are cached by name.
            raise reviews.NotAReview("the AdmissionReview's namespace is longer than 63 characters")
        if (namespace := fetched.namespace) is None:
            namespace = access.namespace(namespace_name)
            # A gang's size is of no concern to a requirement.
            needed = None if validating and kind == "Pod" else reviews.object_to_fetch(review)
            if namespace is None or needed:
                return functools.partial(self._look_up, namespace_name, needed)
        by_operator = fetched.by_operator
        document: Any = review.object or EMPTY
        if by_operator is None and (rights := engine.rights_needed(document, namespace)):
            user = bytes(review.user_info)
            if (by_operator := access.known_rights(user, namespace_name, rights)) is None:
                return functools.partial(self._ask_for_rights, user, namespace_name, rights)
        if self._turns.heavy and not fetched.has_turn and self._turns.must_wait(namespace_name):
            return self._wait_for_turn
        began = time.perf_counter()
        answer = handler.answer(
            engine,
            review,
            namespace,
            fetched.document,
            time.time(),
            validating=validating,
            by_operator=bool(by_operator),
        )
        ended = time.perf_counter()
        if ended - began > turns.HEAVY_SECONDS:
            self._turns.note_heavy(namespace_name)
        if review.dry_run:
            self._counters.count_dry_run(kind, operation, answer.result, ended - started)
        else:
            # Whoever reaches this port can make up namespaces, and each would get a share of the Events.
            if answer.outcome is not None and namespace.opted_in:
                self._access.record_events(review, answer.outcome)
            self._counters.count(kind, operation, answer.result, answer.policies, ended - started)
        if answer.result == "denied":
            reason = msgspec.json.decode(answer.body)["response"]["status"]["message"]
            log.info("denied", extra=_log_fields(review) | {"reason": reason})
        elif self._log_all:
            log.debug(answer.result, extra=_log_fields(review) | {"policies": dict(answer.policies)})
        return answer.body

    async def _look_up(self, name: str, needed: tuple[str, str] | None, fetched: _Fetched) -> _Fetched:
        access = self._access
        namespace = access.namespace(name) or await access.fetch_namespace(name)
        found = await access.fetch_object(name, *needed) if needed else None
        return replace(fetched, namespace=namespace, document=found)

    async def _ask_for_rights(
        self, user: bytes, namespace: str, rights: tuple[Right, ...], fetched: _Fetched
    ) -> _Fetched:
        return replace(fetched, by_operator=await self._access.has_rights(user, namespace, rights))

    async def _wait_for_turn(self, fetched: _Fetched) -> _Fetched:
        await self._turns.wait()
        return replace(fetched, has_turn=True)

    @contextlib.contextmanager
    def _holding(self, body: bytes) -> Iterator[None]:
        """Count a body against the limit on memory for as long as its request waits."""
        self.reader.buffered += len(body)
        try:
            if len(body) > reviews.HEAD and self.reader.buffered > bodies.MAX_BUFFERED:
                raise bodies.overloaded(body[: reviews.HEAD])
            yield
        finally:
            self.reader.buffered -= len(body)

    def _refuse(self, refusal: bodies.RequestRefused) -> web.Response:
        self._record_refusal(refusal.reason, str(refusal))
        # An HTTP error would let the object through a hook that fails open.
        denial = reviews.too_large(refusal.head, str(refusal), refusal.status) if refusal.head else None
        return _reply(denial, closing=True) if denial else _failure(refusal.status, str(refusal))

    def _record_refusal(self, reason: str, message: str) -> None:
        self._counters.refusals[reason] += 1
        log.warning("refused a request", extra={"reason": reason, "detail": message})


def _reply(answer: bytes, *, closing: bool) -> web.Response:
    response = web.Response(body=answer, content_type="application/json")
    if closing:
        response.force_close()
    return response


def _failure(status: int, reason: str, headers: dict[str, str] | None = None) -> web.Response:
    """An HTTP error in plain text. It ends the connection, since the request may not have been read."""
    text = f"{reason}\n".encode(errors="replace")
    response = web.Response(
        status=status, headers=headers, body=text, content_type="text/plain", charset="utf-8"
    )
    response.force_close()
    return response


def _log_fields(review: reviews.Review) -> dict[str, object]:
    return {
        "uid": review.uid,
        "operation": review.operation,
        "kind": review.kind,
        "namespace": review.namespace,
        "object": review.name,
        "dry_run": bool(review.dry_run),
    }
