"""RayClusters, with their head and worker groups."""

from typing import Final

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.workloads import clusters, pod_builder, versions
from webhook.workloads.kinds.adapter import Builtin, Kind, PartType


def _resources(options: Path, default: Json) -> Builtin:
    values: dict[Path, str] = {
        (side, name): amount for side, amounts in default.items() for name, amount in amounts.items()
    }
    return Builtin((*options, "resources"), values)


_SIDECAR_RESOURCES = (
    _resources(clusters.AUTOSCALER, pod_builder.AUTOSCALER_RESOURCES),
    _resources(("spec", "historyServerOptions", "collectorOptions"), pod_builder.COLLECTOR_RESOURCES),
)

# The head's Service gets these only while the Ray container lists no port. It always gets 8080.
_HEAD_PORTS = Builtin(
    (*clusters.RAY_CONTAINER, "ports"),
    {(paths.item_of(port, ["containerPort"]),): port for port in pod_builder.HEAD_PORTS},
)

HEAD: Final = PartType("head", "RayCluster", ("spec", "headGroupSpec"), clusters.POD, builtins=(_HEAD_PORTS,))
WORKER: Final = PartType(
    "worker",
    "RayCluster",
    ("spec", "workerGroupSpecs"),
    clusters.POD,
    filled_in={(field,): value for field, value in clusters.GROUP_DEFAULTS.items()},
)


def _ray_version(cluster: Json, head: Json | None) -> versions.Version | None:
    return versions.ray_version(cluster.get("spec"), head)


KIND: Final = Kind(
    name="RayCluster",
    part=PartType("RayCluster", "RayCluster", builtins=_SIDECAR_RESOURCES),
    record_key="raypolicy.io/applied",
    ray_version=_ray_version,
    has_groups=True,
)
