"""Kubernetes' own gangs, from 1.37: pods name a PodGroup that we keep. There are no queues."""

from webhook.documents.paths import Json, Path
from webhook.schedulers.contract import GANG_NAME, Scheduler
from webhook.workloads import pods, sizes

GROUP: Path = ("spec", "schedulingGroup", "podGroupName")


def _reservation(cluster: Json, pod_sets: list[sizes.PodSet]) -> Json:
    spec: Json = {"schedulingPolicy": {"gang": {"minCount": sizes.members(pod_sets)}}}
    if priority := pod_sets[0].spec.get("priorityClassName"):
        spec["priorityClassName"] = priority
    return spec


SCHEDULER = Scheduler(
    name="kubernetes",
    scheduler_name=pods.DEFAULT_SCHEDULER,
    api="scheduling.k8s.io/v1beta1/podgroups",
    gang={GROUP: GANG_NAME},
    pod_group=(GROUP, ""),
    reservation=_reservation,
    mutable=("schedulingPolicy",),
)
