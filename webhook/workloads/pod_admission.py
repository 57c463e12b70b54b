"""What the API server's own admission plugins put into a pod: LimitRanger and RuntimeClass."""

from webhook.documents.paths import EMPTY, Json
from webhook.workloads import pods
from webhook.workloads.limit_ranges import LimitRange
from webhook.workloads.namespaces import Namespace


def admitted(spec: Json, namespace: Namespace) -> Json:
    """Return a pod's spec with its LimitRanges' defaults, and what its RuntimeClass adds."""
    if namespace.limit_ranges:
        spec = spec | {
            kind: [_with_defaults(container, namespace.limit_ranges) for container in spec[kind]]
            for kind in pods.CONTAINER_LISTS
            if spec.get(kind)
        }
    if runtime := namespace.classes.runtime(spec.get("runtimeClassName")):
        tolerations = spec.get("tolerations") or []
        added = {
            "overhead": spec.get("overhead") or dict(runtime.overhead),
            "nodeSelector": {**runtime.node_selector, **(spec.get("nodeSelector") or EMPTY)},
            "tolerations": tolerations + [each for each in runtime.tolerations if each not in tolerations],
        }
        spec = spec | {field: value for field, value in added.items() if value}
    return spec


def _with_defaults(container: Json, ranges: tuple[LimitRange, ...]) -> Json:
    resources = container.get("resources") or {}
    limits = resources.get("limits") or {}
    # The container's own limit becomes its request before any LimitRange is asked.
    requests = limits | (resources.get("requests") or {})
    for each in ranges:
        limits, requests = {**each.defaults["limits"], **limits}, {**each.defaults["requests"], **requests}
    return container | {"resources": resources | {"limits": limits, "requests": requests}}
