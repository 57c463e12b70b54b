"""Who created an object, for `${user}`.

Later requests come from other users, and a job's cluster from KubeRay. So the name is kept in an
annotation, which KubeRay copies from a parent to its cluster, and which no update can change.
"""

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine.request import Request
from webhook.workloads import clusters

ANNOTATION = paths.annotation("raypolicy.io/creator")


def of(request: Request) -> str | None:
    """Return None for an object that is older than every policy that asks."""
    if request.old is not None:
        stored: str | None = paths.get(request.old, ANNOTATION)
        return stored
    user: str = request.user or (request.attributes().get("userInfo") or EMPTY).get("username") or ""
    inherited = request.by_operator and clusters.owner(request.object.get("metadata") or EMPTY)
    # Offline there may be no user, and an object that came from a cluster then speaks for itself.
    claimed = paths.get(request.object, ANNOTATION) if inherited or not user else None
    return claimed or user or None


def stamped(request: Request) -> Json:
    """Return the request's object with its creator's name."""
    name = of(request)
    if paths.get(request.object, ANNOTATION) == name:
        return request.object
    edited: Json = (
        paths.put(request.object, ANNOTATION, name) if name else paths.remove(request.object, ANNOTATION)
    )
    return edited
