"""Answers one review."""

import math
from typing import Any, Literal

from webhook.admission import responses, reviews
from webhook.documents.frozen import Frozen
from webhook.documents.paths import Json
from webhook.engine import Engine, Outcome, Request
from webhook.workloads.namespaces import Namespace

_POD_EDITS = ("resize", "ephemeralcontainers")
_UNREAD = (
    "an update through ray.io/v1alpha1 would erase the fields that only v1 has, and the stored object could "
    "not be read to keep them; try again, or use apiVersion: ray.io/v1"
)
_GANG_UNREAD = "this head's RayCluster could not be read, and its gang would start piecemeal; try again"


class Answer(Frozen):
    def __init__(
        self,
        body: bytes,
        result: Literal["patched", "unchanged", "allowed", "denied"],
        policies: tuple[tuple[str, str], ...] = (),
        outcome: Outcome | None = None,
    ) -> None:
        self.body = body
        self.result = result
        self.policies = policies
        """Each policy that matched, and what became of it."""
        self.outcome = outcome
        """Set only if there is a denial or a finding, which may call for an Event."""


def answer(
    engine: Engine,
    review: reviews.Review,
    namespace: Namespace,
    fetched: Json | None = None,
    now: float = math.inf,
    *,
    validating: bool = False,
    by_operator: bool = False,
) -> Answer:
    """`fetched` is the object that `reviews.object_to_fetch` named. Any exception is a fault of ours."""
    document: Any = review.object
    old: Any = review.old_object if review.operation == "UPDATE" else None
    unpatched: Literal["allowed", "unchanged"] = "allowed" if validating else "unchanged"
    is_ours = not review.sub_resource or review.sub_resource in _POD_EDITS
    if document is None or not is_ours or (old is None and review.operation != "CREATE"):
        return Answer(responses.allowed(review.uid, []), unpatched)
    older, cluster = old is not None and review.through_older_version, fetched
    if older:
        if fetched is None:
            return Answer(responses.denied(review.uid, _UNREAD, code=503), "denied")
        old, cluster = fetched, None
    user = "" if old is None else review.user()
    try:
        request = Request(
            document,
            namespace,
            old,
            review.uid,
            user,
            cluster,
            review.attributes,
            older,
            by_operator,
            now,
            priority_class_filled_in=review.priority_class_filled_in,
        )
        outcome = engine.validate(request) if validating else engine.decide(request)
        if outcome.denial:
            return Answer(responses.denied(review.uid, outcome.denial), "denied", outcome.results, outcome)
        if outcome.findings:
            # A pod whose cluster is needed and was not read always has a finding that says so.
            is_connected = engine.environment.apis is not None
            if fetched is None and is_connected and not validating and reviews.is_gang_head(review):
                return Answer(responses.denied(review.uid, _GANG_UNREAD, code=503), "denied")
            body = responses.allowed(review.uid, outcome.operations, outcome.warnings, outcome.audited)
        else:
            body = responses.allowed(review.uid, outcome.operations)
    except RecursionError:
        return Answer(responses.denied(review.uid, reviews.TOO_DEEP, code=413), "denied")
    notable = outcome if outcome.findings else None
    return Answer(body, "patched" if outcome.operations else unpatched, outcome.results, notable)
