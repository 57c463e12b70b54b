"""RayJobs: their own fields, and the submitter's pod."""

from webhook.workloads import parents
from webhook.workloads.kinds.adapter import Builtin, Kind, PartType

_CONTAINER = ("spec", "containers", 0)
_SUBMITTER = Builtin(
    parents.SUBMITTER,
    {
        (*_CONTAINER, "name"): parents.SUBMITTER_NAME,
        (*_CONTAINER, "image"): "${headImage}",
        ("spec", "restartPolicy"): "Never",
        **{
            (*_CONTAINER, "resources", side, name): amount
            for side, amounts in parents.SUBMITTER_RESOURCES.items()
            for name, amount in amounts.items()
        },
    },
    containers=(parents.SUBMITTER_NAME,),
)

KIND = Kind(
    name="RayJob",
    part=PartType(
        "RayJob",
        "RayJob",
        pod=(*parents.SUBMITTER, "spec"),
        filled_in={("spec", field): value for field, value in parents.JOB_DEFAULTS.items()},
        builtins=(_SUBMITTER,),
    ),
    record_key="raypolicy.io/applied-to-job",
    ray_version=parents.ray_version,
    cluster_spec=parents.CLUSTER_SPEC["RayJob"],
    makes="RayCluster",
    read_by_kueue=True,
    read_by_batch_scheduler=True,
)
