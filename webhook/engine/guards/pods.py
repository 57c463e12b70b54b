"""Guards for what the API server refuses in a pod."""

from collections.abc import Callable, Iterator
from typing import Any

from webhook.documents import paths, quantities
from webhook.documents.paths import EMPTY, Json
from webhook.engine.guards.fields import both
from webhook.engine.guards.rules import SOME, SOME_CONTAINER, WHICH, Field, Guard, at, given
from webhook.workloads import pods, sizes


def pod_spec(pod: Callable[..., Field]) -> Iterator[Guard]:
    volumes = given(pod("volumes"))
    # fmt: off
    for kind, other in (("containers", "initContainers"), ("initContainers", "containers")):
        container = at(pod().where, *pod(kind, SOME_CONTAINER).path)
        yield Guard("the container would have no image",
                    (container(),), lambda each: not each.get("image"), defaults_only=True)
        yield Guard("another container has that name",
                    (given(pod(other)), container()), lambda others, each: each and not unbacked(each, others))
        for use in ("volumeMounts", "volumeDevices"):
            yield Guard("the pod has no such volume", (container(use, SOME), volumes), unbacked)
        yield Guard("the container already has a mount there",
                    (container("volumeMounts", SOME), given(container("volumeMounts"))), _repeated_mount)
        yield Guard("another port has that name",
                    (container("ports", SOME), given(container("ports"))), _repeated_port)
        yield Guard("with hostNetwork, hostPort must equal containerPort",
                    (pod("hostNetwork"), container("ports", SOME)), lambda on, port: on and _remapped(port))
        yield Guard("with hostNetwork, hostPort must equal containerPort", (pod("hostNetwork"), given(pod(kind))),
                    lambda on, containers: on and any(_remapped(port) for port in _ports(containers)))
        security = at(pod().where, *container("securityContext").path)
        yield Guard("a privileged container must allow privilege escalation",
                    (security("allowPrivilegeEscalation"), security("privileged"), security("capabilities", "add")),
                    lambda allowed, privileged, added: not allowed and (privileged or "CAP_SYS_ADMIN" in (added or ())))
        yield Guard("the pod has no such resource claim",
                    (container("resources", "claims", SOME), given(pod("resourceClaims"))), unbacked)
        yield from resources(container)
    yield from resources(pod)
    yield Guard("a container mounts this volume", (given(pod("containers")), volumes), _lacks_volume)
    yield Guard("the containers would ask for more than the pod's own resources",
                (pod("resources"), pod("containers")), _outgrown)
    yield Guard("the node selector would contradict the required node affinity, so no node could run the pod",
                (pod(*pods.REQUIRED_AFFINITY), pod("nodeSelector", SOME), WHICH), _excluded)
    yield Guard("the required node affinity would contradict the node selector, so no node could run the pod",
                (pod(*pods.REQUIRED_AFFINITY), given(pod("nodeSelector"))), _contradicted)
    yield Guard("dnsPolicy: None needs nameservers in dnsConfig",
                (pod("dnsPolicy"), given(pod("dnsConfig", "nameservers"))),
                lambda policy, servers: policy == "None" and not servers)
    yield Guard("hostPID and shareProcessNamespace exclude each other", (pod("hostPID"), pod("shareProcessNamespace")), both)
    yield Guard("a pod with a nodeName cannot have scheduling gates", (pod("nodeName"), pod("schedulingGates")), both)
    # fmt: on


def resources(holder: Callable[..., Field]) -> Iterator[Guard]:
    request, limit = holder("resources", "requests", SOME), holder("resources", "limits", SOME)
    yield Guard("the request would be above its limit", (request, limit), _above)
    yield Guard(
        "a GPU or other extended resource needs a limit equal to its request",
        (request, limit, WHICH),
        _overcommitted,
    )


def _above(request: Any, limit: Any) -> bool:
    asked, allowed = quantities.parse(request), quantities.parse(limit)
    return asked is not None and allowed is not None and asked > allowed


def _overcommitted(request: Any, limit: Any, resource: str) -> bool:
    exact = resource.startswith("hugepages-") or ("/" in resource and "kubernetes.io/" not in resource)
    return exact and (limit is None or _above(limit, request))


def _outgrown(own: Json, containers: list[Json] | None) -> bool:
    """Whether containers ask for more than pod-level resources allow."""
    asked, allowed = sizes.pod_size({"containers": containers}), sizes.requests({"resources": own})
    limits = own.get("limits") or EMPTY
    return any(asked.get(name, 0) > amount for name, amount in allowed.items()) or any(
        _above(paths.get(each, ("resources", "limits", name)), limit)
        for each in containers or ()
        for name, limit in limits.items()
    )


def unbacked(use: Json, declared: list[Json] | None) -> bool:
    """Whether a mount or a claim names nothing that the pod declares."""
    return paths.find(declared or [], paths.named(use.get("name") or "")) is None


def _lacks_volume(containers: list[Json], volumes: list[Json] | None) -> bool:
    declared = {volume.get("name") for volume in volumes or ()}
    return any(
        mount.get("name") not in declared for each in containers for mount in each.get("volumeMounts") or ()
    )


def _repeated_mount(mount: Json, mounts: list[Json]) -> bool:
    """Whether another mount has the same path but for a closing slash, and so would be hidden."""
    path = mount.get("mountPath") or ""
    twin = path[:-1] if path.endswith("/") else path + "/"
    return any(each.get("mountPath") == twin for each in mounts)


def _repeated_port(port: Json, ports: list[Json]) -> bool:
    return bool(port.get("name")) and sum(each.get("name") == port["name"] for each in ports) > 1


def _ports(containers: list[Json] | None) -> list[Json]:
    return [port for each in containers or () for port in each.get("ports") or ()]


def _remapped(port: Json | None) -> bool:
    return port is not None and port.get("hostPort") not in (None, 0, port.get("containerPort"))


def _excluded(terms: list[Json], value: str | None, label: str) -> bool:
    return value is not None and _contradicted(terms, {label: value})


def _contradicted(terms: list[Json], selector: dict[str, str] | None) -> bool:
    """Whether each term of a required node affinity rules out the nodes that a selector picks."""
    labels = selector or EMPTY
    return bool(terms) and all(
        any(need.key in labels and not need.admits(labels[need.key]) for need in term)
        for term in pods.required_terms(terms)
    )
