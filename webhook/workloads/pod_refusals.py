"""Why the API server's own admission plugins would refuse a pod in a namespace."""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.documents import quantities
from webhook.documents.paths import EMPTY, Json, Path
from webhook.workloads import pod_admission, pod_security, pods, sizes
from webhook.workloads.classes import Classes
from webhook.workloads.limit_ranges import Bounds
from webhook.workloads.namespaces import Namespace


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: str
    fields: tuple[Path, ...]
    """The fields of the pod that bring it about, by their values or by their absence."""


def refusals(pod: Json, namespace: Namespace) -> Iterator[Refusal]:
    """Judge a pod, or a template, as it is before those plugins have added to it."""
    spec = pod.get("spec") or {}
    yield from _priority(spec, namespace.classes)
    yield from _runtime(spec, namespace.classes)
    if namespace.limit_ranges:
        yield from _limit_ranges(pod_admission.admitted(spec, namespace), namespace)
    if standard := pod_security.enforced(namespace.labels):
        violations = pod_security.violations(pod, standard)
        yield from (Refusal(reason, (path,)) for path, reason in violations.items())


def _priority(spec: Json, classes: Classes) -> Iterator[Refusal]:
    name, field = spec.get("priorityClassName"), ("spec", "priorityClassName")
    if not name or classes.priorities is None:
        return
    if (found := classes.priority(name)) is None:
        yield Refusal(f"there is no PriorityClass {name}", (field,))
        return
    for key, value in (("priority", found.value), ("preemptionPolicy", found.preemption_policy)):
        if spec.get(key) not in (None, value):
            yield Refusal(f"PriorityClass {name} has another {key}, {value}", (field, ("spec", key)))


def _runtime(spec: Json, classes: Classes) -> Iterator[Refusal]:
    name, field = spec.get("runtimeClassName"), ("spec", "runtimeClassName")
    if not name or classes.runtimes is None:
        return
    if (found := classes.runtime(name)) is None:
        yield Refusal(f"there is no RuntimeClass {name}", (field,))
        return
    overhead = spec.get("overhead")
    if overhead and sizes.amounts(overhead) != sizes.amounts(found.overhead):
        yield Refusal(f"RuntimeClass {name} has another overhead", (field, ("spec", "overhead")))
    for key, value in found.node_selector.items():
        if (spec.get("nodeSelector") or EMPTY).get(key, value) != value:
            reason = f"RuntimeClass {name} selects nodes with {key}: {value}"
            yield Refusal(reason, (field, ("spec", "nodeSelector", key)))


def _limit_ranges(spec: Json, namespace: Namespace) -> Iterator[Refusal]:
    containers = [(path, sizes.requests(each), sizes.limits(each)) for path, each in pods.containers(spec)]
    places = [path for path, _, _ in containers]
    for limit_range in namespace.limit_ranges:
        title = f"LimitRange {limit_range.name}"
        for resource, default in sizes.amounts(limit_range.defaults["limits"]).items():
            for path, requests, limits in containers:
                if limits.get(resource) == default and requests.get(resource, 0) > default:
                    reason = (
                        f"the {resource} request is above the limit of {quantities.show(default)} in {title}"
                    )
                    yield Refusal(reason, _resource_in([path], resource))
        for bounds in limit_range.bounds:
            if bounds.per_pod:
                for resource, rule in _broken(bounds, sizes.pod_requests(spec), sizes.pod_limits(spec)):
                    yield Refusal(
                        f"{title} needs {rule} for each pod", _resource_in([("spec",), *places], resource)
                    )
                continue
            for path, requests, limits in containers:
                for resource, rule in _broken(bounds, requests, limits):
                    yield Refusal(f"{title} needs {rule} for each container", _resource_in([path], resource))


def _broken(bounds: Bounds, requests: sizes.Amounts, limits: sizes.Amounts) -> Iterator[tuple[str, str]]:
    """Yield each resource that is out of bounds, and the rule that it breaks."""
    for name, least in sizes.amounts(bounds.least).items():
        if name not in requests or min(requests[name], limits.get(name, least)) < least:
            yield name, f"a {name} request of at least {bounds.least[name]}"
    for name, most in sizes.amounts(bounds.most).items():
        if name not in limits or max(limits[name], requests.get(name, most)) > most:
            yield name, f"a {name} limit of at most {bounds.most[name]}"
    for name, ratio in sizes.amounts(bounds.ratio).items():
        if not (requests.get(name) and limits.get(name)) or limits[name] > ratio * requests[name]:
            yield name, f"a {name} limit of at most {bounds.ratio[name]} times the request"


def _resource_in(holders: list[Path], resource: str) -> tuple[Path, ...]:
    return tuple((*path, "resources", side, resource) for path in holders for side in ("requests", "limits"))
