"""KAI: it makes and sizes the PodGroup itself, from the top owner of a cluster's pods."""

import string
from typing import Final

from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.schedulers.contract import POD_PRIORITY, Keys, Operator, Scheduler

_QUEUE = paths.label("kai.scheduler/queue")
_PRIORITY = paths.label("ray.io/priority-class-name")
_IN_SUBGROUP_NAMES: Final = string.ascii_lowercase + string.digits + "-"


def _refusal(workers: list[Json]) -> str | None:
    for group in workers:
        name: str = group.get("groupName") or ""
        least = group.get("minReplicas")
        if not name or name.strip(_IN_SUBGROUP_NAMES) or name.strip("-") != name:
            return f"KAI refuses the group name {name!r}; use lowercase letters, digits and inner hyphens"
        if least and (group.get("replicas") or 0) < least:
            return f"KAI schedules nothing while group {name} has replicas below minReplicas"
    return None


SCHEDULER = Scheduler(
    name="kai-scheduler",
    scheduler_name="kai-scheduler",
    api="scheduling.run.ai/v2alpha2/podgroups",
    queue=Keys(cluster=(_QUEUE,), pod=(_QUEUE,)),
    priority=Keys(cluster=(_PRIORITY,), pod=(paths.label("priorityClassName"), POD_PRIORITY)),
    pod_group=(paths.annotation("pod-group-name"), ""),
    always_gangs=True,
    operator=Operator(queue=(_QUEUE,), priority=(_PRIORITY,)),
    refusal=_refusal,
)
