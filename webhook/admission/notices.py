"""What an answer has to say in Events, and on which object people will look for it.

A warning or a denial goes only to whoever made the request. That is often Argo CD, Flyte or KubeRay's
operator, which put it in a log that the object's author never reads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from webhook import records
from webhook.admission.reviews import Review
from webhook.documents import names, patches, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine import Outcome, messages
from webhook.workloads import clusters, ownership
from webhook.workloads.kinds import KINDS

DENIED = "PolicyDenied"
MOST_CHARACTERS = 1024
"""The API server's limit on an Event's message."""

_REASONS = {"overridden": "PolicyOverrode", "guarded": "PolicyLeftOut"}
_VIOLATED = "PolicyViolated"


@dataclass(frozen=True, slots=True)
class Subject:
    """The object that an Event is about."""

    api_version: str
    kind: str
    name: str
    uid: str = ""
    """Empty for an object that is being created, since the API server gives it one after admission."""


@dataclass(frozen=True, slots=True)
class Unnamed:
    """A new object with only a `generateName`, and what tells it from its siblings once it is stored."""

    kind: str
    prefix: str
    selector: str
    record: int

    def could_be(self, stored: Json) -> bool:
        prefix = stored["metadata"].get("generateName")
        return bool(prefix == self.prefix and _record(stored) == self.record)


@dataclass(frozen=True, slots=True)
class Notice:
    subject: Subject | Unnamed
    reason: str
    message: str


def fingerprint(review: Review, outcome: Outcome) -> int | None:
    """Return what a request has in common with its repeats, or None if it calls for no Event.

    This is much cheaper than `of`, so that a controller which retries or makes many pods costs little.
    """
    if review.dry_run or review.kind not in KINDS:
        return None
    parent = _parent(review)
    if outcome.denial:
        return hash((parent, outcome.denial)) if parent else None
    if not (any(each.action in _REASONS for each in outcome.findings) or (parent and _violations(outcome))):
        return None
    subject = _stands_in(review) or _metadata(review).get("uid") or review.name or review.uid
    return hash((review.kind, str(subject), *outcome.warnings))


def of(review: Review, outcome: Outcome) -> Iterator[Notice]:
    parent = _parent(review)
    if outcome.denial:
        if parent:
            what = f"its {review.kind}" if review.operation == "CREATE" else f"a change to its {review.kind}"
            yield _notice(parent, DENIED, f"raypolicy denied {what}: {outcome.denial}")
        return
    if parent and (violations := _violations(outcome)):
        yield _notice(parent, _VIOLATED, f"its {review.kind} breaks a requirement: {'; '.join(violations)}")
    owner = _stands_in(review)
    subject = owner or _itself(review, outcome)
    for action, reason in _REASONS.items():
        sentences = messages.public_sentences(each for each in outcome.findings if each.action == action)
        if sentences and subject:
            yield _notice(subject, reason, ("in its pods, " if owner else "") + "; ".join(sentences))


def _notice(subject: Subject | Unnamed, reason: str, message: str) -> Notice:
    cut = message if len(message) <= MOST_CHARACTERS else f"{message[: MOST_CHARACTERS - 3]}..."
    return Notice(subject, reason, cut)


def _violations(outcome: Outcome) -> list[str]:
    """Word the requirements that were broken and still let through, as they are for KubeRay's objects."""
    broken = (each for each in outcome.violations if each.enforced and each.action == "warned")
    return [f"policy {each.policy}: {each.reason}" for each in broken]


def _metadata(review: Review) -> Any:
    return (review.object or EMPTY).get("metadata") or EMPTY


def controller_of(metadata: Json) -> Subject | None:
    """Return an object's controlling owner. Admission comes before validation, so it may be malformed."""
    references = metadata.get("ownerReferences")
    if not isinstance(references, list) or not all(isinstance(each, dict) for each in references):
        return None
    owner = clusters.owner(metadata)
    fields = [owner.get(key) for key in ("apiVersion", "kind", "name", "uid")]
    texts = [each for each in fields if isinstance(each, str) and 0 < len(each) <= 253]
    return Subject(*texts) if len(texts) == len(fields) else None


def _parent(review: Review) -> Subject | None:
    owner = controller_of(_metadata(review))
    return owner if owner and owner.kind in ownership.RAY_OWNERS else None


def _stands_in(review: Review) -> Subject | None:
    """A controller makes many pods alike, so one Event on it stands for an Event on each."""
    return controller_of(_metadata(review)) if KINDS[review.kind].is_pod else None


def _itself(review: Review, outcome: Outcome) -> Subject | Unnamed | None:
    version = KINDS[review.kind].api_versions[0]
    if review.old_object is not None:
        stored = review.old_object.get("metadata") or EMPTY
        return Subject(version, review.kind, review.name[:253], str(stored.get("uid") or "")[:64])
    # Policy may have completed a generated name, or changed a label.
    operations = [each for each in outcome.operations if each["path"].startswith("/metadata")]
    final = patches.apply({"metadata": _metadata(review)}, operations)
    name, prefix = (paths.get(final, ("metadata", key)) for key in ("name", "generateName"))
    if isinstance(name, str) and name:
        return Subject(version, review.kind, name) if names.DNS_SUBDOMAIN.fits(name) else None
    if not isinstance(prefix, str) or not 0 < len(prefix) <= 253:
        return None
    labels = list((final["metadata"].get("labels") or EMPTY).items())[:8]
    selector = ",".join(f"{key}={value}" for key, value in labels)
    return Unnamed(review.kind, prefix, selector if len(selector) <= MOST_CHARACTERS else "", _record(final))


def _record(document: Json) -> int:
    return hash(tuple(records.text_of(document, key) for key in records.KEYS))
