"""What a pod needs beyond policy's values: fields that the API server derived, and its gang's size."""

from copy import replace

from webhook import gangs
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine import messages
from webhook.engine.model import Finding, Target
from webhook.workloads import pod_fills, pods


def as_written(target: Target) -> Target:
    """Return a target for a new pod without what LimitRanges and classes have filled in."""
    request = target.request
    if target.old is not None:
        return target
    named = not request.priority_class_filled_in
    written = pod_fills.as_written(target.object, request.namespace, names_priority_class=named)
    return target if written is target.object else replace(target, object=written)


def edits(target: Target, pod: Json) -> tuple[dict[Path, object], list[Finding]]:
    """Return the edits for a pod that has had policy applied. None removes."""
    changes: dict[Path, object] = {}
    spec, sent = pod.get("spec") or EMPTY, target.object.get("spec") or EMPTY
    if spec.get("priorityClassName") != sent.get("priorityClassName"):
        # The API server has filled these in for the earlier class, and refuses the pod if they disagree.
        changes = {("spec", "priority"): None, ("spec", "preemptionPolicy"): None}
    if spec.get("runtimeClassName") != sent.get("runtimeClassName") and spec.get("overhead") == sent.get(
        "overhead"
    ):
        changes["spec", "overhead"] = None
    if pods.is_cleanup((pod.get("metadata") or EMPTY).get("labels") or EMPTY):
        if not target.environment.operator_scheduler:
            changes |= gangs.release(pod)
    elif target.request.cluster is not None:
        changes |= gangs.description(pod, target.request.cluster, target.request.namespace)
    elif name := gangs.cluster_needed(pod):
        return changes, [messages.advice(messages.CLUSTER_UNREAD, name=name)]
    return changes, []
