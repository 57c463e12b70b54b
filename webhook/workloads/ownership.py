"""Which objects claim to be made by KubeRay, and what right makes such a claim believable.

Labels and owner references are the author's to write. So for `enforce` and `require` they count only if the
request's user has a right that authors normally lack.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final

from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, pods
from webhook.workloads.kinds import RAY_APIS


@dataclass(frozen=True, slots=True)
class Right:
    """Something that a user may or may not do in a namespace, in the terms of a SubjectAccessReview."""

    group: str
    resource: str
    subresource: str
    verb: str


OPERATOR = Right("ray.io", "rayclusters", "status", "update")
SCHEDULER = Right("", "pods", "binding", "create")
"""A gang's placeholder pods are made by its scheduler."""

RAY_OWNERS: Final = tuple(RAY_APIS)


def rights_needed(document: Mapping[str, Any]) -> tuple[Right, ...]:
    """Return the rights, any one of which backs an object's claim. There are none if it makes no claim."""
    metadata = document.get("metadata") or EMPTY
    if pods.is_placeholder(metadata):
        return SCHEDULER, OPERATOR
    owner = clusters.owner(metadata)
    return (OPERATOR,) if owner and owner.get("kind") in RAY_OWNERS else ()


def without_owner(document: Json) -> Json:
    """Return an object without its claim. No map goes missing, so a patch for it also fits the original."""
    metadata = dict(document.get("metadata") or EMPTY)
    if clusters.owner(metadata).get("kind") in RAY_OWNERS:
        metadata["ownerReferences"] = [
            each for each in metadata["ownerReferences"] if not each.get("controller")
        ]
    if pods.is_placeholder(metadata):
        annotations = metadata["annotations"].items()
        metadata["annotations"] = {
            key: text for key, text in annotations if key != pods.PLACEHOLDER_ANNOTATION
        }
    return {**document, "metadata": metadata}
