"""POST /mutate and /validate: bytes in, bytes out. This is the hot path, and it awaits only for a lookup."""

import contextlib
import functools
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import cast

import msgspec
from aiohttp import HttpVersion11, hdrs, web

from webhook.admission import handler, reviews
from webhook.documents.paths import EMPTY, Json
from webhook.engine import Engine
from webhook.server import bodies, metrics, policy_endpoint, replies, turns
from webhook.server.cluster_access import ClusterAccess
from webhook.server.replies import Reply
from webhook.workloads.namespaces import Namespace

log = logging.getLogger(__name__)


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
        self._routes: dict[str, Callable[[bytes], Awaitable[bytes | None]]] = {
            "/mutate": self._answer,
            "/validate": functools.partial(self._answer, validating=True),
            policy_endpoint.PATH: self._answer_policy_edit,
        }
        self._log_all = log.isEnabledFor(logging.DEBUG)

    async def handle(self, request: web.BaseRequest) -> Reply:
        if self.awaiting_request:
            self.awaiting_request.pop(request.protocol, None)
        path = request.rel_url.raw_path
        if (respond := self._routes.get(path)) is None:
            return replies.failure(404, f"the paths on this port are {', '.join(self._routes)}")
        if request.method != "POST":
            return replies.failure(405, f"{path} takes POST")
        content, headers = request.content, request.headers
        encoding = headers.get(hdrs.CONTENT_ENCODING)
        try:
            if content.is_eof() and encoding is None:
                body = content.read_nowait()  # No larger than one read from the socket.
            else:
                if hdrs.EXPECT in headers and request.version >= HttpVersion11:
                    await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                body = await self.reader.read(content, encoding, request.content_length or 0)
            answer = await respond(body)
        except bodies.RequestRefused as refusal:
            return self._refuse(refusal)
        except reviews.OverLimit as limit:
            self._record_refusal("over_limit", str(limit))
            answer = limit.response
        except reviews.NotAReview as error:
            return self._refuse(bodies.RequestRefused(400, "not_a_review", str(error)))
        except (OSError, web.RequestPayloadError):
            return self._refuse(bodies.RequestRefused(400, "not_a_review", "the body was cut short"))
        if answer is None:
            return replies.failure(500, "raypolicy could not answer this review; its log says why")
        return Reply(answer, request.keep_alive and not self.draining)

    async def _answer(self, body: bytes, *, validating: bool = False) -> bytes | None:
        """The response to a review, or None for an error of ours, which `failurePolicy` then decides."""
        started = time.perf_counter()
        review = reviews.parse(body)
        if self.engine is None:
            raise bodies.RequestRefused(503, "not_ready", "raypolicy has not yet heard from the API server")
        kind, operation, namespace_name = review.kind, review.operation, review.namespace
        if len(namespace_name) > 63:  # Namespaces are cached by name.
            raise reviews.NotAReview("the AdmissionReview's namespace is longer than 63 characters")
        try:
            namespace, stored = self._access.namespace(namespace_name), None
            # A gang's size is of no concern to a requirement.
            needed = None if validating and kind == "Pod" else reviews.stored_needed(review)
            if namespace is None or needed:
                del review  # The memory limit counts only the body, and this is many times larger.
                namespace, stored = await self._look_up(body, namespace_name, needed)
                review = reviews.parse(body)
            engine, by_operator = self.engine, False
            if rights := engine.rights_needed(cast(Json, review.object or EMPTY), namespace):
                user = bytes(review.user_info)
                if (known := self._access.known_rights(user, namespace_name, rights)) is None:
                    del review
                    with self._holding(body):
                        known = await self._access.has_rights(user, namespace_name, rights)
                    review = reviews.parse(body)
                by_operator = known
            if self._turns.heavy and self._turns.must_wait(namespace_name):
                del review
                with self._holding(body):
                    await self._turns.wait()
                review = reviews.parse(body)
            began = time.perf_counter()
            answer = handler.answer(
                engine, review, namespace, stored, time.time(), validating=validating, by_operator=by_operator
            )
        except bodies.RequestRefused:
            raise
        except Exception:
            log.exception("could not answer a review", extra=_log_fields(reviews.parse(body)))
            self._counters.count(kind, operation, "error", (), time.perf_counter() - started)
            return None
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

    async def _look_up(
        self, body: bytes, namespace_name: str, needed: tuple[str, str] | None
    ) -> tuple[Namespace, Json | None]:
        access = self._access
        with self._holding(body):
            namespace = access.namespace(namespace_name) or await access.fetch_namespace(namespace_name)
            return namespace, await access.fetch_object(namespace_name, *needed) if needed else None

    async def _answer_policy_edit(self, body: bytes) -> bytes | None:
        with self._holding(body):
            return await self._policy_edits.answer(body)

    @contextlib.contextmanager
    def _holding(self, body: bytes) -> Iterator[None]:
        """Count a body against the limit on memory for as long as its request waits."""
        self.reader.buffered += len(body)
        try:
            if len(body) > bodies.HEAD and self.reader.buffered > bodies.MAX_BUFFERED:
                raise bodies.overloaded(body[: bodies.HEAD])
            yield
        finally:
            self.reader.buffered -= len(body)

    def _refuse(self, refusal: bodies.RequestRefused) -> Reply:
        self._record_refusal(refusal.reason, str(refusal))
        # An HTTP error would let the object through a hook that fails open.
        denial = reviews.too_large(refusal.head, str(refusal), refusal.status) if refusal.head else None
        return Reply(denial, False) if denial else replies.failure(refusal.status, str(refusal))

    def _record_refusal(self, reason: str, message: str) -> None:
        self._counters.refusals[reason] += 1
        log.warning("refused a request", extra={"reason": reason, "detail": message})


def _log_fields(review: reviews.Review) -> dict[str, object]:
    return {
        "uid": review.uid,
        "operation": review.operation,
        "kind": review.kind,
        "namespace": review.namespace,
        "object": review.name,
        "dry_run": bool(review.dry_run),
    }
