"""RayCronJobs. Nothing reads their cluster spec, since each run is a RayJob of its own."""

from webhook.workloads import parents
from webhook.workloads.kinds.adapter import Kind, PartType

KIND = Kind(
    name="RayCronJob",
    part=PartType("RayCronJob", "RayCronJob"),
    record_key="raypolicy.io/applied-to-cronjob",
    ray_version=parents.ray_version,
    cluster_spec=parents.CLUSTER_SPEC["RayCronJob"],
    makes="RayJob",
)
