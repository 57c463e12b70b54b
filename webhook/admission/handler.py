"""Answers one review."""

from typing import Any, Literal

import msgspec

from webhook.admission import responses, reviews
from webhook.documents.paths import Json
from webhook.engine.deciding import Engine
from webhook.engine.facts import Request
from webhook.workloads.namespaces import Namespace


class Answer(msgspec.Struct, gc=False):
    body: bytes
    result: Literal["patched", "unchanged", "denied"]
    policies: tuple[tuple[str, str], ...] = ()
    """Each policy that matched, and what became of it."""


def answer(
    engine: Engine, review: reviews.Review, namespace: Namespace, cluster: Json | None = None
) -> Answer:
    """Any exception is a fault of ours."""
    document: Any = review.object
    old: Any = review.old_object if review.operation == "UPDATE" else None
    if document is None or review.sub_resource or (old is None and review.operation != "CREATE"):
        return Answer(responses.allowed(review.uid, []), "unchanged")
    user = "" if old is None else review.user()
    try:
        outcome = engine.decide(
            Request(document, namespace, old, review.uid, user, cluster, review.attributes)
        )
        if outcome.denial:
            return Answer(responses.denied(review.uid, outcome.denial), "denied", outcome.tallies())
        if outcome.notes or outcome.advice:
            body = responses.allowed(review.uid, outcome.operations, outcome.warnings, outcome.audited)
        else:
            body = responses.allowed(review.uid, outcome.operations)
    except RecursionError:
        return Answer(responses.denied(review.uid, reviews.TOO_DEEP, code=413), "denied")
    return Answer(body, "patched" if outcome.operations else "unchanged", outcome.tallies())
