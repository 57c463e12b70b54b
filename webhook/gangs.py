"""A stored cluster's gang: its PodGroup, and the keys that its pods get when they are admitted."""

from dataclasses import dataclass

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.schedulers import kai, kueue, registry
from webhook.schedulers.contract import GANG_PREFIX, Scheduler
from webhook.workloads import clusters, pods, sizes
from webhook.workloads.namespaces import UNKNOWN, Namespace

MANAGED_BY = {"app.kubernetes.io/managed-by": "raypolicy"}
POD_GROUP_APIS = tuple(each.api for each in registry.SCHEDULERS.values() if each.api and each.reservation)

_HEAD_TEMPLATE: Path = ("spec", "headGroupSpec", "template")
_DESCRIBED = [(next(iter(each.gang)), each) for each in registry.SCHEDULERS.values() if each.description]


@dataclass(frozen=True, slots=True)
class Placement:
    scheduler: str | None
    queue: str | None
    kueue_queue: str | None
    members: int
    """The pods in its gang, or zero if it has none."""
    resources: dict[str, str]


def pod_group(cluster: Json, namespace: Namespace = UNKNOWN) -> Json | None:
    """Return the PodGroup that should exist for a cluster now, if any."""
    metadata = cluster["metadata"]
    scheduler = _ganged_by(cluster)
    if not (scheduler and scheduler.api and scheduler.reservation) or not _runs(cluster):
        return None
    # Not blockOwnerDeletion, which needs the right to update the cluster's finalizers.
    owner = {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "name": metadata["name"],
        "uid": metadata.get("uid"),
    }
    return {
        "apiVersion": scheduler.api.rpartition("/")[0],
        "kind": "PodGroup",
        "metadata": {
            "name": GANG_PREFIX + metadata["name"],
            "namespace": metadata.get("namespace"),
            "labels": dict(MANAGED_BY),
            "ownerReferences": [{**owner, "controller": True}],
        },
        "spec": scheduler.reservation(cluster, sizes.gang(cluster, namespace)),
    }


def placement(cluster: Json, namespace: Namespace = UNKNOWN) -> Placement:
    head = paths.get(cluster, _HEAD_TEMPLATE)
    name = paths.get(head, ("spec", "schedulerName"))
    scheduler = _recorded(cluster) or registry.BY_SCHEDULER_NAME.get(name)
    queues = []
    if scheduler:
        queues = [paths.get(cluster, path) for path in scheduler.queue.cluster]
        queues += [paths.get(head, path) for path in (*scheduler.queue.pod, *scheduler.queue.aliases)]
    ganged = _ganged_by(cluster) or (scheduler and scheduler.always_gangs)
    pod_sets = sizes.gang(cluster, namespace) if ganged and _runs(cluster) else []
    return Placement(
        scheduler.name if scheduler and scheduler.scheduler_name else name,
        next(filter(None, queues), None),
        paths.get(cluster, kueue.QUEUE),
        sizes.members(pod_sets),
        sizes.total(pod_sets),
    )


def cluster_needed(pod: Json) -> str | None:
    """Return the name of a pod's cluster, if the pod has to be told the size of its gang."""
    metadata = pod.get("metadata") or EMPTY
    if metadata.get("annotations") and any(paths.get(pod, key) for key, _ in _DESCRIBED):
        owner = clusters.owner(metadata)
        if owner.get("kind") == "RayCluster":
            return owner.get("name")
    return None


def description(pod: Json, cluster: Json, namespace: Namespace) -> dict[Path, str]:
    """Return the keys that tell a member of one of our gangs how large it is now."""
    scheduler = _ganged_by(cluster)
    if scheduler is None or scheduler.description is None:
        return {}
    return scheduler.description(pod, sizes.gang(cluster, namespace))


def release(pod: Json) -> dict[Path, str | None]:
    """Return the edits that take a Redis cleanup pod, a copy of the head, out of its cluster's gang.

    It is alone by then, and would wait for the other members until its deadline.
    """
    cluster = paths.get(pod, paths.label(pods.CLUSTER_LABEL))
    edits: dict[Path, str | None] = {}
    for scheduler in registry.SCHEDULERS.values():
        if _is_ours(scheduler, pod, cluster):
            edits |= dict.fromkeys(scheduler.gang)
    if paths.get(pod, ("spec", "schedulerName")) == kai.SCHEDULER.scheduler_name:
        edits["spec", "schedulerName"] = pods.DEFAULT_SCHEDULER
    return edits


def _runs(cluster: Json) -> bool:
    return not (cluster["metadata"].get("deletionTimestamp") or paths.get(cluster, ("spec", "suspend")))


def _recorded(cluster: Json) -> Scheduler | None:
    record = records.read(cluster)
    return registry.SCHEDULERS.get(record.scheduler or "") if record else None


def _ganged_by(cluster: Json) -> Scheduler | None:
    """Return the scheduler whose gang keys we gave a cluster's head."""
    head, name = paths.get(cluster, _HEAD_TEMPLATE), cluster["metadata"].get("name")
    recorded = _recorded(cluster)
    if recorded is not None:
        return recorded if _is_ours(recorded, head, name) else None
    # Pods that name our PodGroup wait for it, so it has to exist even if the record was lost.
    reserving = (each for each in registry.SCHEDULERS.values() if each.reservation)
    return next((each for each in reserving if _is_ours(each, head, name)), None)


def _is_ours(scheduler: Scheduler, head: Json | None, cluster: str | None) -> bool:
    """Whether a head's template, or a copy of it, names the gang as we do."""
    if not scheduler.gang:
        return False
    key, template = next(iter(scheduler.gang.items()))
    expected = template.replace("${name}", cluster or "").replace("${taskGroup}", clusters.HEAD_NAME)
    has_own = any(paths.get(head, alias) for alias in scheduler.gang_aliases)
    return bool(paths.get(head, key) == expected) and not has_own
