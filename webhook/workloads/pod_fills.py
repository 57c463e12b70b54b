"""What the API server's admission plugins filled into a new Pod before we were called.

Those values are not the author's, so policy is merged into the pod without them. Whenever a webhook changes
a pod the plugins run again, and fill in what the pod then lacks.
"""

import re

from webhook.documents import paths, quantities
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import pods
from webhook.workloads.classes import RuntimeClass
from webhook.workloads.namespaces import Namespace

_LIMIT_RANGER = paths.annotation("kubernetes.io/limit-ranger")
_LIMIT_RANGER_PREFIX = "LimitRanger plugin set: "
_SET = re.compile(r" (request|limit) for (?:init )?container ")

_FROM_PRIORITY_CLASS = ("priorityClassName", "priority", "preemptionPolicy")


def as_written(pod: Json, namespace: Namespace, *, names_priority_class: bool) -> Json:
    """Return a pod without what its namespace's LimitRanges and its classes gave it.

    `names_priority_class` says whether its author wrote `priorityClassName`, which the value cannot show.
    """
    spec = given = pod.get("spec") or {}
    if namespace.limit_ranges and (said := paths.get(pod, _LIMIT_RANGER)):
        spec = _without_default_resources(spec, _set_by_limit_ranger(said), namespace)
    priority = namespace.classes.priority(spec.get("priorityClassName"))
    if priority and priority.global_default and not names_priority_class:
        spec = {key: value for key, value in spec.items() if key not in _FROM_PRIORITY_CLASS}
    if runtime := namespace.classes.runtime(spec.get("runtimeClassName")):
        spec = _without_runtime(spec, runtime)
    return pod if spec is given or spec == given else pod | {"spec": spec}


def refilled(merged: Json, written: Json, incoming: Json) -> Json:
    """Return a merged pod with those of the plugins' values that still apply, so that a patch spares them."""
    spec, before, filled = dict(merged["spec"]), written["spec"], incoming["spec"]
    if "priorityClassName" not in spec and "priorityClassName" not in before:
        spec |= {key: filled[key] for key in _FROM_PRIORITY_CLASS if key in filled}
    if spec.get("runtimeClassName") == before.get("runtimeClassName"):
        for field in ("overhead", "nodeSelector", "tolerations"):
            if field in filled and spec.get(field) == before.get(field):
                spec[field] = filled[field]
    for kind in pods.CONTAINER_LISTS:
        pairs = zip(before.get(kind) or (), filled.get(kind) or (), strict=True)
        by_name = {own.get("name"): (own.get("resources"), full.get("resources")) for own, full in pairs}
        if spec.get(kind):
            spec[kind] = [
                _refilled(each, *by_name.get(each.get("name"), (None, None))) for each in spec[kind]
            ]
    return merged | {"spec": spec}


def _refilled(container: Json, written: Json | None, filled: Json | None) -> Json:
    if filled is None or container.get("resources") != written:
        return container
    return container | {"resources": filled}


def _set_by_limit_ranger(annotation: str) -> set[tuple[str, str, str]]:
    """Read the container, side and resource of each value that the plugin says it set."""
    found = set()
    for clause in annotation.removeprefix(_LIMIT_RANGER_PREFIX).split("; "):
        if len(parts := _SET.split(clause)) == 3:
            resources, side, container = parts
            found |= {(container, side + "s", resource) for resource in resources.split(", ")}
    return found


def _without_default_resources(spec: Json, said: set[tuple[str, str, str]], namespace: Namespace) -> Json:
    # A copy of a live pod has the annotation too, perhaps beside a value that has been edited.
    defaults = {
        (side, resource, quantities.parse(amount))
        for each in namespace.limit_ranges
        for side, amounts in each.defaults.items()
        for resource, amount in amounts.items()
    }

    def written(container: Json) -> Json:
        resources = dict(container.get("resources") or EMPTY)
        for side in resources.keys() & {"limits", "requests"}:
            resources[side] = {
                resource: amount
                for resource, amount in (resources[side] or EMPTY).items()
                if (container.get("name"), side, resource) not in said
                or (side, resource, quantities.parse(amount)) not in defaults
            }
        return container | {"resources": {key: value for key, value in resources.items() if value}}

    return spec | {kind: list(map(written, spec[kind])) for kind in pods.CONTAINER_LISTS if spec.get(kind)}


def _without_runtime(spec: Json, runtime: RuntimeClass) -> Json:
    selector = (spec.get("nodeSelector") or EMPTY).items()
    own = {
        "overhead": None,
        "nodeSelector": {key: value for key, value in selector if runtime.node_selector.get(key) != value},
        "tolerations": [each for each in spec.get("tolerations") or () if each not in runtime.tolerations],
    }
    return {key: value for key, value in (spec | own).items() if value or key not in own}
