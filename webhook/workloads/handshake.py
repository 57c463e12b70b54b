"""What a new pod must have in common with a cluster's running pods in order to join them.

KubeRay leaves running pods alone when a spec changes. After a change to one of these, the cluster
therefore cannot replace or add a pod until all of its pods have been restarted.
"""

from webhook.documents import equality, paths
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, tokens, versions

_TLS_VARIABLE = (*clusters.RAY_CONTAINER, "env", paths.named("RAY_USE_TLS"), "value")


def mismatch(before: Json, after: Json) -> str | None:
    """Name what would keep the pods of a cluster spec from joining those of its earlier spec."""
    earlier = dict(clusters.groups(before))
    for name, group in clusters.groups(after):
        # A new group's pods are as new as the spec, so they are compared with the running head.
        old, new = _terms(before, earlier.get(name, earlier[clusters.HEAD_NAME])), _terms(after, group)
        for term, value in new.items():
            is_unknown = term == "the Ray version" and None in (value, old[term])
            if not is_unknown and not equality.same(old[term], value, (term,)):
                return term
    return None


def _terms(spec: Json, group: Json) -> dict[str, object]:
    head_params = paths.get(spec, ("headGroupSpec", "rayStartParams")) or EMPTY
    by_hand = (paths.get(group, _TLS_VARIABLE) or "").lower() in ("1", "true")
    return {
        "token authentication": tokens.source(spec, group),
        "TLS": "managed" if paths.get(spec, ("tlsOptions", "enabled")) else by_hand,
        "the head's port": head_params.get("port") or "6379",
        "the Ray version": versions.tagged(paths.get(group, (*clusters.RAY_CONTAINER, "image"))),
    }
