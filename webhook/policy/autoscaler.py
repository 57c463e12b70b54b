"""How settings for every container reach the autoscaler's, which KubeRay builds from `autoscalerOptions`."""

from collections.abc import Iterable
from copy import replace

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.policy import model
from webhook.policy.model import EVERY_CONTAINER, Bound, Setting
from webhook.policy.substitution import Template
from webhook.workloads import clusters

_EVERY_CONTAINER: Path = (*clusters.POD, "containers", EVERY_CONTAINER)
_OPTIONS = ("securityContext", "env", "envFrom", "volumeMounts", "imagePullPolicy")

# KubeRay tells the autoscaler its cluster and its command through these.
_KUBERAYS_VARIABLES = {
    ("env", paths.named(name))
    for name in (
        *("RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE", "RAY_HEAD_POD_NAME"),
        *("KUBERAY_CRD_VER", "KUBERAY_GEN_AUTOSCALER_START_CMD"),
    )
}


def implied_by(settings: Iterable[Setting]) -> tuple[Setting, ...]:
    """Restate a group's settings for the autoscaler. They rank below the policy's own `autoscalerOptions`."""
    start = len(_EVERY_CONTAINER)
    return tuple(
        replace(each, path=(*clusters.AUTOSCALER, *each.path[start:]), rank=model.implied_rank(each.rank))
        for each in settings
        if each.path[:start] == _EVERY_CONTAINER and _reaches(each.path[start:], each.value)
    )


def _reaches(field: Path, value: object) -> bool:
    operand = value.limit if isinstance(value, Bound) else value
    if field in _KUBERAYS_VARIABLES or (isinstance(operand, Template) and operand.per_group):
        return False
    # A size that is meant for Ray's containers would be far too large, so only bounds count.
    return field[0] in _OPTIONS or (field[0] == "resources" and isinstance(value, Bound))
