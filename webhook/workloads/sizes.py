"""How many pods a cluster must have at once, and how large the scheduler will find each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Final

from webhook.documents import quantities
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, pod_admission, pod_builder
from webhook.workloads.namespaces import UNKNOWN, Namespace

Amounts = dict[str, quantities.Amount]

_LARGEST = 2**63 - 1


@dataclass(frozen=True, slots=True)
class PodSet:
    """The pods of the head or of one worker group."""

    name: str
    count: int
    """How many of them belong to the cluster's gang."""
    size: Amounts
    spec: Json
    """One pod's spec, as KubeRay builds it and the API server admits it."""
    group: Json


def pod_sets(cluster: Json, namespace: Namespace) -> list[PodSet]:
    """Return the head and every worker group."""
    spec = cluster.get("spec") or {}
    result = []
    for index, (name, group) in enumerate(clusters.groups(spec)):
        pod = pod_admission.admitted(pod_builder.group_pod(cluster, group, is_head=not index), namespace)
        result.append(PodSet(name, _workers(group, spec) if index else 1, pod_size(pod), pod, group))
    return result


def gang(cluster: Json, namespace: Namespace = UNKNOWN) -> list[PodSet]:
    """Return the pods that a running cluster cannot do without, leaving out groups that have none."""
    return [pod_set for pod_set in pod_sets(cluster, namespace) if pod_set.count > 0]


def members(sets: Iterable[PodSet]) -> int:
    return min(sum(pod_set.count for pod_set in sets), clusters.UNLIMITED)


def total(sets: Iterable[PodSet]) -> dict[str, str]:
    return shown(_sum({name: size * each.count for name, size in each.size.items()} for each in sets))


def shown(size: Amounts) -> dict[str, str]:
    return {name: quantities.show(amount) for name, amount in sorted(size.items()) if amount}


def admitted_size(spec: Json, namespace: Namespace) -> Amounts:
    """Return what the scheduler reserves for a pod that is created in a namespace with this spec."""
    return pod_size(pod_admission.admitted(spec, namespace))


def pod_size(spec: Json) -> Amounts:
    """Return what the scheduler reserves for a pod with this spec."""
    size, overhead = pod_requests(spec), spec.get("overhead")
    return _sum([size, amounts(overhead)]) if overhead else size


def pod_requests(spec: Json) -> Amounts:
    of_containers, own = _at_once(spec, requests), spec.get("resources")
    # A pod-level limit stands in for the request only where no container asks for that resource.
    return limits(spec) | of_containers | amounts(own.get("requests")) if own else of_containers


def pod_limits(spec: Json) -> Amounts:
    return _at_once(spec, limits) | limits(spec)


def requests(container: Json) -> Amounts:
    """Return a container's requests, with limits standing in for those that it leaves out."""
    resources: Json = container.get("resources") or {}
    if resources is pod_builder.WAIT_FOR_HEAD_RESOURCES:  # Every worker has this container.
        return _WAIT_FOR_HEAD.copy()
    most, asked = resources.get("limits"), resources.get("requests")
    return amounts(most | asked if most and asked else most or asked)


def limits(container: Json) -> Amounts:
    return amounts((container.get("resources") or EMPTY).get("limits"))


def amounts(listed: Mapping[str, Any] | None) -> Amounts:
    parsed: Amounts = {}
    for name, text in (listed or EMPTY).items():
        if (amount := quantities.parse(text)) is not None:
            parsed[name] = amount
        elif type(text) is str and len(text) > quantities.MAX_LENGTH:
            # Kubernetes reads any number of leading zeros, so this must not pass for nothing.
            parsed[name] = _LARGEST
    return parsed


_WAIT_FOR_HEAD: Final = amounts(pod_builder.WAIT_FOR_HEAD_RESOURCES["requests"])


def _at_once(spec: Json, of: Callable[[Json], Amounts]) -> Amounts:
    """Return the most that a pod's containers have at one time, while it starts or while it runs."""
    sidecars: Amounts = {}
    starting: list[Amounts] = []
    for container in spec.get("initContainers") or ():
        starting.append(_sum([sidecars, of(container)]) if sidecars else of(container))
        if container.get("restartPolicy") == "Always":
            sidecars = starting[-1]
    running = [of(container) for container in spec.get("containers") or ()]
    most = running[0] if len(running) == 1 and not sidecars else _sum([sidecars, *running])
    for needs in starting:
        for name, amount in needs.items():
            if name not in most or quantities.is_above(amount, most[name]):
                most[name] = amount
    return most


def _workers(group: Json, spec: Json) -> int:
    if group.get("suspend"):
        return 0
    replicas = clusters.setting(group, "minReplicas")
    if not spec.get("enableInTreeAutoscaling"):
        wanted = min(clusters.setting(group, "replicas"), clusters.setting(group, "maxReplicas"))
        replicas = max(replicas, wanted)
    return min(replicas * clusters.setting(group, "numOfHosts"), clusters.UNLIMITED)


def _sum(parts: Iterable[Amounts]) -> Amounts:
    result: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            result[name] = result[name] + amount if name in result else amount
    return result
