"""RayClusters, with their head and worker groups."""

from webhook.documents.paths import Json
from webhook.workloads import clusters, versions
from webhook.workloads.kinds.adapter import Builtin, Kind, PartType

_AUTOSCALER_RESOURCES = Builtin(
    (*clusters.AUTOSCALER, "resources"),
    {
        (side, name): amount
        for side in ("limits", "requests")
        for name, amount in clusters.AUTOSCALER_RESOURCES.items()
    },
)

HEAD = PartType("head", "RayCluster", ("spec", "headGroupSpec"), clusters.POD)
WORKER = PartType(
    "worker",
    "RayCluster",
    ("spec", "workerGroupSpecs"),
    clusters.POD,
    filled_in={(field,): value for field, value in clusters.GROUP_DEFAULTS.items()},
)


def _ray_version(cluster: Json, head: Json | None) -> versions.Version | None:
    return versions.ray_version(cluster.get("spec"), head)


KIND = Kind(
    name="RayCluster",
    part=PartType("RayCluster", "RayCluster", builtin=_AUTOSCALER_RESOURCES),
    record_key="raypolicy.io/applied",
    ray_version=_ray_version,
    has_groups=True,
)
