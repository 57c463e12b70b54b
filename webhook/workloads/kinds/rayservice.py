"""RayServices."""

from webhook.workloads import parents
from webhook.workloads.kinds.adapter import Kind, PartType

KIND = Kind(
    name="RayService",
    part=PartType("RayService", "RayService"),
    record_key="raypolicy.io/applied-to-service",
    ray_version=parents.ray_version,
    cluster_spec=parents.CLUSTER_SPEC["RayService"],
    makes="RayCluster",
    read_by_kueue=True,
)
