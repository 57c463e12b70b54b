"""Which part a pod plays for Ray, and where it may run."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

from webhook.documents import paths, selectors
from webhook.documents.paths import EMPTY, Json, Path
from webhook.workloads import clusters, parents

CLUSTER_LABEL: Final = "ray.io/cluster"
GROUP_LABEL: Final = "ray.io/group"
PLACEHOLDER_LABEL: Final = "raypolicy.io/placeholder"
PLACEHOLDER_ANNOTATION: Final = "internal.yunikorn.apache.org/placeholder"
REPLICA_LABELS = (
    "ray.io/worker-group-replica-name",
    "ray.io/worker-group-replica-index",
    "ray.io/replica-host-index",
)
"""KubeRay's labels that differ between the pods of one group."""
APP_ARMOR: Final = "container.apparmor.security.beta.kubernetes.io/"
"""Starts the annotation, older than the field, that gives one container an AppArmor profile."""
DEFAULT_SCHEDULER: Final = "default-scheduler"

TOLERATION_IDENTITY = ("key", "effect", "value")
CONTAINER_LISTS = ("initContainers", "containers")

FILLED_IN_CONTAINERS = ("imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy")
"""What the API server fills into each container of a Pod, before admission and between its rounds."""

SPECS: dict[str, Path] = {"Pod": ("spec",), "RayJob": (*parents.SUBMITTER, "spec")}
"""Where the kinds that have a pod of their own keep its spec."""

REQUIRED_AFFINITY: Final[Path] = (
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
)


def owner_kind(metadata: Mapping[str, Any]) -> str:
    """Return the kind of the controlling owner, or "None".

    A placeholder for one of our gangs counts as its cluster's: it must land where the Ray pod will.
    """
    if PLACEHOLDER_LABEL in (metadata.get("labels") or EMPTY) and is_placeholder(metadata):
        return "RayCluster"
    return clusters.owner(metadata).get("kind") or "None"


def is_cleanup(labels: Mapping[str, str]) -> bool:
    return labels.get("ray.io/node-type") == "redis-cleanup"


def is_helper(metadata: Mapping[str, Any]) -> bool:
    """Whether a pod is a job submitter, a Redis cleanup or a gang's placeholder."""
    labels = metadata.get("labels") or EMPTY
    is_submitter = parents.ORIGIN_LABEL in labels and CLUSTER_LABEL not in labels
    return is_submitter or is_cleanup(labels) or is_placeholder(metadata)


def is_placeholder(metadata: Mapping[str, Any]) -> bool:
    return PLACEHOLDER_ANNOTATION in (metadata.get("annotations") or EMPTY)


def containers(spec: Json) -> Iterator[tuple[Path, Json]]:
    """Yield each init container and container of a pod's spec, with its path in the pod."""
    for kind in CONTAINER_LISTS:
        for container in spec.get(kind) or ():
            yield ("spec", kind, paths.named(container.get("name") or "")), container


def required_terms(terms: list[Json] | None) -> list[selectors.Selector]:
    """Read a required node affinity's terms, any one of which a node must meet."""
    return [selectors.parse(term) for term in terms or ()]


def placed_by(spec: Json) -> set[str]:
    """Return the node labels that a pod's node selector or required affinity names."""
    terms = required_terms(paths.get(spec, REQUIRED_AFFINITY))
    return {*(spec.get("nodeSelector") or ()), *(need.key for term in terms for need in term)}


def required_value(spec: Json | None, label: str) -> str | None:
    """Return the one value of a node label that a pod's required affinity allows, if it allows only one."""
    allowed = [
        next((need.values for need in term if need.key == label and need.operator == "In"), frozenset())
        for term in required_terms(paths.get(spec, REQUIRED_AFFINITY))
    ]
    return min(allowed[0]) if len(set(allowed)) == 1 and len(allowed[0]) == 1 else None


def label_at(group: Json, source: Path) -> Any:
    """Return the value at a path in a group, which may be that of a node label in its required affinity."""
    affinity = (*clusters.POD, *REQUIRED_AFFINITY)
    if source[: len(affinity)] != affinity or not isinstance(source[-3], tuple):
        return paths.get(group, source)
    return required_value(paths.get(group, clusters.POD), dict(source[-3]).get("key", ""))
