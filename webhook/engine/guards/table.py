"""Every guard. Where several trip at once, the first here is acted on first."""

from webhook.engine.guards import jobs, kubelet, kuberay, kueue, pods, ray, services
from webhook.engine.guards.fields import TEMPLATES, PodFields
from webhook.engine.guards.rules import Guard
from webhook.workloads.kinds import KINDS

_OWN_PODS = {kind: PodFields(kind.name, kind.part.pod) for kind in KINDS.values() if kind.part.pod}
_PODS = (TEMPLATES, *_OWN_PODS.values())
_TEMPLATES = (TEMPLATES, *(fields for kind, fields in _OWN_PODS.items() if not kind.is_pod))

GUARDS: tuple[Guard, ...] = (
    *kueue.clusters(),
    *kueue.parents_labels(),
    *kuberay.autoscaling(),
    *kuberay.groups(),
    *kuberay.fault_tolerance(),
    *kuberay.security(),
    *jobs.jobs(),
    *ray.autoscaling(),
    *ray.start_parameters(),
    *ray.resources(),
    *ray.connections(),
    *(guard for fields in _PODS for guard in (*pods.any_pod(fields), *kubelet.any_pod(fields))),
    *(guard for fields in _TEMPLATES for guard in pods.templates(fields)),
    *pods.kuberays_additions(),
    *kubelet.autoscalers(),
    *services.head_service(),
)
