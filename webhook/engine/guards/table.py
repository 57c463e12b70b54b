"""Every guard. Where several trip at once, the first here is acted on first."""

from webhook.engine.guards import jobs, kuberay, kueue, pods, ray
from webhook.engine.guards.fields import group_pod
from webhook.engine.guards.rules import Guard, at
from webhook.workloads.kinds import KINDS

GUARDS: tuple[Guard, ...] = (
    *kueue.queues(),
    *ray.autoscaling(),
    *ray.groups(),
    *kuberay.fault_tolerance(),
    *kuberay.security(),
    *jobs.jobs(),
    *pods.pod_spec(group_pod),
    *(
        guard
        for kind in KINDS.values()
        if kind.part.pod
        for guard in pods.pod_spec(at(kind.name, *kind.part.pod))
    ),
)
