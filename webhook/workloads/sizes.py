"""How many pods a cluster must have at once, and how large the scheduler will find each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from webhook.documents import quantities
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, pod_admission, pod_builder
from webhook.workloads.namespaces import Namespace

Amounts = dict[str, quantities.Amount]

_ANYWHERE = Namespace("")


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


def gang(cluster: Json, namespace: Namespace = _ANYWHERE) -> list[PodSet]:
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


def pod_size(spec: Mapping[str, Any]) -> Amounts:
    """Return what the scheduler reserves for a pod with this spec."""
    return _sum([pod_requests(spec), amounts(spec.get("overhead"))])


def pod_requests(spec: Mapping[str, Any]) -> Amounts:
    # A pod-level limit stands in for the request only where no container asks for that resource.
    return limits(spec) | _at_once(spec, requests) | amounts((spec.get("resources") or EMPTY).get("requests"))


def pod_limits(spec: Mapping[str, Any]) -> Amounts:
    return _at_once(spec, limits) | limits(spec)


def requests(container: Mapping[str, Any]) -> Amounts:
    """Return a container's requests, with limits standing in for those that it leaves out."""
    return limits(container) | amounts((container.get("resources") or EMPTY).get("requests"))


def limits(container: Mapping[str, Any]) -> Amounts:
    return amounts((container.get("resources") or EMPTY).get("limits"))


def amounts(listed: Mapping[str, Any] | None) -> Amounts:
    parsed = {name: quantities.parse(text) for name, text in (listed or EMPTY).items()}
    return {name: amount for name, amount in parsed.items() if amount is not None}


def _at_once(spec: Mapping[str, Any], of: Callable[[Json], Amounts]) -> Amounts:
    """Return the most that a pod's containers have at one time, while it starts or while it runs."""
    sidecars: Amounts = {}
    starting: Amounts = {}
    for container in spec.get("initContainers") or ():
        needs = _sum([sidecars, of(container)])
        if container.get("restartPolicy") == "Always":
            sidecars = needs
        starting = _most(starting, needs)
    return _most(starting, _sum([sidecars, *map(of, spec.get("containers") or ())]))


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


def _most(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(amount, one.get(name, amount)) for name, amount in other.items()}
