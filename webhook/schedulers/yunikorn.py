"""YuniKorn: every pod describes the whole gang, and the scheduler reserves it with placeholder pods."""

import msgspec

from webhook.documents import names, paths
from webhook.documents.paths import Json, Path
from webhook.schedulers import placeholders
from webhook.schedulers.contract import OPERATOR_GANG, Keys, Operator, Scheduler
from webhook.workloads import sizes

_PREFIX = "yunikorn.apache.org/"
_QUEUE = paths.label(_PREFIX + "queue")
_APPLICATION = paths.label(_PREFIX + "app-id")
_TASK_GROUPS = paths.annotation(_PREFIX + "task-groups")


def task_name(group: str) -> str:
    """Name a task group so that the placeholder pods named after it are valid."""
    return group if names.DNS_LABEL.fits(group) else names.distinct(group, 20)


def _description(pod: Json, pod_sets: list[sizes.PodSet]) -> dict[Path, str]:
    if paths.get(pod, _TASK_GROUPS):
        return {}
    gang = placeholders.Gang.of(pod, pod_sets)
    task_groups = [
        {
            "name": task_name(pod_set.name),
            "minMember": pod_set.count,
            "minResource": sizes.shown(pod_set.size),
            **gang.placement(index, pod_set.spec),
        }
        for index, pod_set in enumerate(pod_sets)
    ]
    return {_TASK_GROUPS: msgspec.json.encode(task_groups).decode()}


SCHEDULER = Scheduler(
    name="yunikorn",
    scheduler_name="yunikorn",
    queue=Keys(
        cluster=(_QUEUE,), pod=(_QUEUE,), aliases=(paths.annotation(_PREFIX + "queue"), paths.label("queue"))
    ),
    queue_format=names.FILLED_LABEL_VALUE,
    application=Keys(
        cluster=(_APPLICATION,),
        pod=(_APPLICATION,),
        aliases=(paths.annotation(_PREFIX + "app-id"), paths.label("applicationId")),
    ),
    gang={paths.annotation(_PREFIX + "task-group-name"): "${taskGroup}"},
    gang_aliases=(_TASK_GROUPS,),
    # Application IDs are not namespaced.
    pod_group=(_APPLICATION, "${namespace}--"),
    operator=Operator(queue=(_QUEUE,), application=(_APPLICATION,), gang=(OPERATOR_GANG,)),
    description=_description,
)
