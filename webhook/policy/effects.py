"""Finds what a policy states but could never bring about, each with what to write instead."""

from collections.abc import Iterator
from typing import Any

from webhook.documents.paths import Json
from webhook.policy import absence, kuberay
from webhook.policy.shapes import Shape
from webhook.policy.validation import Flaw, Place
from webhook.workloads import pod_builder, pods

_REMOVE = "to remove what an author wrote, write {absent: true}"

_OWN_CONTAINERS = {
    pod_builder.AUTOSCALER: "set spec.autoscalerOptions",
    pod_builder.COLLECTOR: "set spec.historyServerOptions.collectorOptions",
    pod_builder.WAIT_FOR_HEAD: (
        "it takes its image, security context, variables and mounts from rayContainer, and its size is fixed"
    ),
}


def without_effect(body: Json, shape: Shape, place: Place) -> Iterator[Flaw]:
    """Check a policy's `defaults` or its `enforce`, which has the right shape."""
    entries = [(entry, (*place, "groups", index)) for index, entry in enumerate(body.get("groups") or ())]
    for entry, at in entries:
        yield from _for_other_role(entry, at)
        yield from _for_kuberays_containers(entry, at)
    if place[-1] == "enforce":
        for key in ("metadata", "spec"):
            if body.get(key):
                yield from _empty(body[key], shape.at((key,)), (*place, key))
        for entry, at in entries:
            stated = {key: value for key, value in entry.items() if key not in ("select", "exclude")}
            yield from _empty(stated, shape.at(("groups", 0)), at)


def _for_other_role(entry: Json, place: Place) -> Iterator[Flaw]:
    role = (entry.get("select") or {}).get("role")
    others, owner = (
        (kuberay.WORKER_ONLY, "worker groups") if role == "head" else (kuberay.HEAD_ONLY, "the head")
    )
    stated = [key for key, value in entry.items() if value is not None and key not in ("select", "exclude")]
    # Defaults that are shared between entries, as by an anchor, may well hold fields for both roles.
    if role and (place[1] == "enforce" or all(key in others for key in stated)):
        for key in filter(others.__contains__, stated):
            yield (*place, key), f"this is a field of {owner}; move it to an entry without role: {role}"


def _for_kuberays_containers(entry: Json, place: Place) -> Iterator[Flaw]:
    pod = (entry.get("template") or {}).get("spec") or {}
    for kind in pods.CONTAINER_LISTS:
        listed = pod.get(kind)
        for index, container in enumerate(listed if isinstance(listed, list) else ()):
            instead = _OWN_CONTAINERS.get(container["name"])
            if instead and not (container.get("image") or container.get(absence.KEY)):
                flaw = f"KubeRay adds {container['name']} to the pod, so no template has it; {instead}"
                yield (*place, "template", "spec", kind, index), flaw


def _empty(value: Any, shape: Shape, place: Place) -> Iterator[Flaw]:
    """Find the nulls, and the empty maps and lists, that merge into an object without changing it."""
    if value is None:
        yield place, f"null changes nothing; {_REMOVE}"
    elif shape.whole or absence.is_marked(value, shape):
        return
    elif not value:
        yield place, f"this is empty, and so changes nothing; {_REMOVE}"
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _empty(inner, shape.at((key,)), (*place, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if place[-1] in pods.CONTAINER_LISTS and item.keys() == {"name"}:
                yield (*place, index), "a name alone changes nothing; give its fields, or absent: true"
            yield from _empty(item, shape.at((index,)), (*place, index))
