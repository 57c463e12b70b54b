"""Answers one review."""

from typing import Any, Literal

import msgspec

from webhook.admission import responses, reviews
from webhook.documents.paths import Json
from webhook.engine import Engine, Request
from webhook.workloads.namespaces import Namespace

_UNREAD = (
    "an update through ray.io/v1alpha1 would erase the fields that only v1 has, and the stored object could "
    "not be read to keep them; try again, or use apiVersion: ray.io/v1"
)


class Answer(msgspec.Struct, gc=False):
    body: bytes
    result: Literal["patched", "unchanged", "denied"]
    policies: tuple[tuple[str, str], ...] = ()
    """Each policy that matched, and what became of it."""


def answer(
    engine: Engine, review: reviews.Review, namespace: Namespace, stored: Json | None = None
) -> Answer:
    """`stored` is the object that `reviews.stored_needed` named. Any exception is a fault of ours."""
    document: Any = review.object
    old: Any = review.old_object if review.operation == "UPDATE" else None
    if document is None or review.sub_resource or (old is None and review.operation != "CREATE"):
        return Answer(responses.allowed(review.uid, []), "unchanged")
    older, cluster = old is not None and review.through_older_version, stored
    if older:
        if stored is None:
            return Answer(responses.denied(review.uid, _UNREAD, code=503), "denied")
        old, cluster = stored, None
    user = "" if old is None else review.user()
    try:
        outcome = engine.decide(
            Request(document, namespace, old, review.uid, user, cluster, review.attributes, older)
        )
        if outcome.denial:
            return Answer(responses.denied(review.uid, outcome.denial), "denied", outcome.results)
        if outcome.findings:
            body = responses.allowed(review.uid, outcome.operations, outcome.warnings, outcome.audited)
        else:
            body = responses.allowed(review.uid, outcome.operations)
    except RecursionError:
        return Answer(responses.denied(review.uid, reviews.TOO_DEEP, code=413), "denied")
    return Answer(body, "patched" if outcome.operations else "unchanged", outcome.results)
