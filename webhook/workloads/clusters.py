"""The parts of a RayCluster, and which changes to it restart pods."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

from webhook.documents import equality, paths, unchanged
from webhook.documents.paths import EMPTY, Json, Path

HEAD_NAME: Final = "headgroup"
UNLIMITED: Final = 2**31 - 1

# Within a head or worker group.
POD: Final[Path] = ("template", "spec")
RAY_CONTAINER: Final[Path] = (*POD, "containers", 0)
SCHEDULER_NAME: Final[Path] = (*POD, "schedulerName")

AUTOSCALING: Final[Path] = ("spec", "enableInTreeAutoscaling")
AUTOSCALER: Final[Path] = ("spec", "autoscalerOptions")

# What the API server fills in before admission, where the author left a field out.
GROUP_DEFAULTS: Final = {
    "replicas": 0,
    "minReplicas": 0,
    "maxReplicas": UNLIMITED,
    "numOfHosts": 1,
    "priority": 0,
}


def groups(spec: Mapping[str, Any]) -> Iterator[tuple[str, Json]]:
    """Yield the head and then each worker group, with the name that KubeRay labels its pods with."""
    yield HEAD_NAME, spec.get("headGroupSpec") or {}
    for group in spec.get("workerGroupSpecs") or ():
        yield group.get("groupName") or "", group


def autoscales(cluster: Json) -> bool:
    return bool((cluster.get("spec") or EMPTY).get("enableInTreeAutoscaling"))


def setting(group: Json, field: str) -> int:
    """Return one of a worker group's numbers, or the API server's default for it."""
    value: int | None = group.get(field)
    return GROUP_DEFAULTS[field] if value is None else value


def owner(metadata: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the reference to an object's controlling owner, which is empty if it has none."""
    references: list[Json] = metadata.get("ownerReferences") or []
    for reference in references:
        if reference.get("controller"):
            return reference
    return EMPTY


def only_scaled(new: Json, old: Json) -> bool:
    """Whether an update of any of Ray's kinds changes nothing but scale, suspension, finalizers and spelling.

    The registration keeps the same updates away from us; see `registration/changed.py`.
    """
    metadata, old_metadata = new.get("metadata") or EMPTY, old.get("metadata") or EMPTY
    notes, old_notes = metadata.get("annotations") or EMPTY, old_metadata.get("annotations") or EMPTY
    if notes != old_notes and not unchanged.fields_alike(notes, old_notes, unchanged.ANNOTATIONS):
        return False
    (spec, own, cluster), (old_spec, old_own, old_cluster) = _specs(new), _specs(old)
    # Workers come first, since a re-apply nearly always differs there.
    workers, old_workers = cluster.get("workerGroupSpecs") or (), old_cluster.get("workerGroupSpecs") or ()
    if len(workers) != len(old_workers):
        return False
    for index, group in enumerate(workers):
        if group != old_workers[index] and not unchanged.alike(group, old_workers[index], unchanged.GROUP):
            return False
    submitter, old_submitter = ({"template": each.get("submitterPodTemplate")} for each in (own, old_own))
    rest = (
        (cluster.get("headGroupSpec"), old_cluster.get("headGroupSpec"), unchanged.GROUP),
        (submitter, old_submitter, unchanged.GROUP),
        *((a, b, unchanged.SPEC) for a, b in ((spec, old_spec), (own, old_own), (cluster, old_cluster))),
    )
    return all(a == b or unchanged.alike(a, b, shape) for a, b, shape in rest) and all(
        (metadata.get(key) or None) == (old_metadata.get(key) or None)
        for key in ("labels", "ownerReferences")
    )


def _specs(workload: Json) -> tuple[Json, Json, Json]:
    """Return an object's spec, its job's and its cluster's. The outer one stands in for one that it lacks."""
    spec = workload.get("spec") or {}
    own = spec.get("jobTemplate") or spec
    return spec, own, own.get("rayClusterSpec") or own.get("rayClusterConfig") or own


def pods_differ(before: Json, after: Json) -> bool:
    """Whether two cluster specs differ in what KubeRay hashes to tell that pods are out of date."""
    return not equality.same(_hashed(before), _hashed(after), ("spec",))


def restarts(before: Json, after: Json) -> bool:
    """Whether KubeRay would replace every pod when a cluster's spec changes like this."""
    return paths.get(after, ("upgradeStrategy", "type")) == "Recreate" and pods_differ(before, after)


def _hashed(spec: Json) -> Json:
    def muted(group: Json) -> Json:
        for field in ("tolerations", "schedulingGates"):
            group = paths.put(group, (*POD, field), None)
        counts = dict.fromkeys(("replicas", "minReplicas", "maxReplicas", "scaleStrategy"))
        return GROUP_DEFAULTS | group | counts

    head, *workers = (muted(group) for _, group in groups(spec))
    return {**spec, "upgradeStrategy": None, "headGroupSpec": head, "workerGroupSpecs": workers}
