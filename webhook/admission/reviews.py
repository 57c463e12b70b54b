"""Reads an AdmissionReview, decoding only what the engine uses."""

import re
from typing import Any, Final, Literal, TypedDict

import msgspec

from webhook import gangs
from webhook.admission import responses
from webhook.documents import names, paths
from webhook.documents.paths import Json
from webhook.workloads import api_versions

MAX_BODY: Final = 8 * 1024 * 1024
HEAD: Final = 64 * 1024
"""This much of a review is enough to build a denial."""

# A decoded value takes up to 100 bytes of memory, and as few as two on the wire.
MAX_VALUES = 400_000

TOO_DEEP = "the request is nested too deeply"

# The API server puts the request's uid first.
_UID = re.compile(rb'"request"\s*:\s*\{\s*"uid"\s*:\s*"([\w-]{1,128})"')


class NotAReview(Exception):
    """The body is not an AdmissionReview request."""


class OverLimit(Exception):
    """A review is past a limit. It is denied, since an HTTP error would let it through a fail-open hook."""

    def __init__(self, reason: str, response: bytes) -> None:
        super().__init__(reason)
        self.response = response


# These decode to plain dictionaries without the other keys: managedFields alone is a third of a review.
class _Metadata(TypedDict, total=False):
    name: Any
    generateName: Any
    namespace: Any
    uid: Any
    resourceVersion: Any
    deletionTimestamp: Any
    labels: Any
    annotations: Any
    ownerReferences: Any
    finalizers: Any


class _Object(TypedDict, total=False):
    apiVersion: Any
    kind: Any
    metadata: _Metadata | None
    spec: Any


class _Kind(msgspec.Struct, gc=False):
    kind: str = ""
    version: str = ""


class _User(msgspec.Struct, gc=False):
    username: str = ""


class Review(msgspec.Struct, rename="camel"):
    """The `request` of an AdmissionReview."""

    uid: str
    operation: str = ""
    namespace: str = ""
    name: str = ""
    sub_resource: str = ""
    dry_run: bool | None = False
    object: _Object | None = None
    old_object: _Object | None = None
    gvk: _Kind = msgspec.field(name="kind", default_factory=_Kind)
    request_kind: _Kind | None = None
    user_info: msgspec.Raw = msgspec.Raw(b"{}")
    priority_class_filled_in: bool = False
    """No part of the request: `parse` works it out."""

    @property
    def kind(self) -> str:
        return self.gvk.kind

    @property
    def through_older_version(self) -> bool:
        return self.request_kind is not None and self.request_kind.version == "v1alpha1"

    def user(self) -> str:
        try:
            return _user(self.user_info).username
        except msgspec.ValidationError:
            return ""

    def attributes(self) -> Json:
        """Return what CEL sees as `request`, beyond what the engine knows itself."""
        return {
            "uid": self.uid,
            "dryRun": bool(self.dry_run),
            "userInfo": msgspec.json.decode(self.user_info),
        }


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: Review


_envelope = msgspec.json.Decoder(_Envelope).decode
_user = msgspec.json.Decoder(_User).decode


def parse(body: bytes) -> Review:
    """Raises NotAReview or OverLimit."""
    if len(body) > 2 * MAX_VALUES and _values(body) > MAX_VALUES:
        raise _over(body, f"the request holds more than {MAX_VALUES} values")
    try:
        review = _envelope(body).request
    except RecursionError:
        raise _over(body, TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise NotAReview(
            f"the body is not an admission.k8s.io/v1 AdmissionReview: {str(error)[:200]}"
        ) from None
    if review.gvk.kind == "Pod" and paths.get(review.object, ("spec", "priorityClassName")) is not None:
        # The managedFields were made before any admission plugin ran, so they list what the author wrote.
        review.priority_class_filled_in = b'"f:priorityClassName"' not in body
    return review


def too_large(head: bytes, message: str | None = None, code: int = 413) -> bytes | None:
    """Return the denial of a body that will not be read, given its start, or None if that is no review's."""
    match = _UID.search(head, 0, HEAD)
    reason = message or f"the request is larger than {MAX_BODY >> 20} MiB"
    return None if match is None else responses.denied(match[1].decode(), reason, code)


def object_to_fetch(review: Review) -> tuple[str, str] | None:
    """Return the kind and name of a stored object that has to be read to answer this review, if any."""
    if review.through_older_version and review.operation == "UPDATE" and review.kind in api_versions.PLURALS:
        kind, name = review.kind, review.name
    elif review.kind == "Pod" and review.object is not None and review.old_object is None:
        kind, name = "RayCluster", _cluster_of(review.object)
    else:
        return None
    return (kind, name) if isinstance(name, str) and name and names.DNS_SUBDOMAIN.fits(name) else None


def is_gang_head(review: Review) -> bool:
    """Whether this creates the first pod of a gang that has to be told its size."""
    is_member = review.kind == "Pod" and object_to_fetch(review) is not None
    return is_member and paths.get(review.object, paths.label("ray.io/node-type")) == "head"


def _cluster_of(pod: Any) -> Any:
    try:
        return gangs.cluster_needed(pod)
    except TypeError, AttributeError:
        return None  # The engine reports a field of the wrong type.


def _values(body: bytes) -> int:
    """Count a body's values from above. Commas and brackets inside strings count too."""
    return body.count(b",") + body.count(b"[") + body.count(b"{")


def _over(body: bytes, reason: str) -> Exception:
    response = too_large(body, reason)
    return NotAReview(reason) if response is None else OverLimit(reason, response)
