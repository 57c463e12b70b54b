"""Pods, whether Ray's or not."""

from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.workloads import pods, versions
from webhook.workloads.kinds.adapter import Kind, PartType

_EVICTIONS = [
    {
        "key": f"node.kubernetes.io/{key}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for key in ("not-ready", "unreachable")
]


def _ray_version(pod: Json, head: Json | None) -> versions.Version | None:
    return versions.tagged(paths.get(pod, ("spec", "containers", 0, "image")))


KIND = Kind(
    name="Pod",
    part=PartType(
        "Pod",
        "Pod",
        pod=("spec",),
        filled_in={
            ("spec", "schedulerName"): pods.DEFAULT_SCHEDULER,
            **{
                ("spec", "tolerations", paths.item_of(each, pods.TOLERATION_IDENTITY)): each
                for each in _EVICTIONS
            },
        },
        filled_in_containers=pods.FILLED_IN_CONTAINERS,
    ),
    record_key="raypolicy.io/applied",
    ray_version=_ray_version,
    api_versions=("v1",),
    is_pod=True,
)
