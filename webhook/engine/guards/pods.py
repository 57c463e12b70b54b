"""Guards for what the API server refuses in a pod."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from webhook.documents import paths, quantities
from webhook.documents.paths import EMPTY, Json
from webhook.engine.guards.facts import Facts
from webhook.engine.guards.fields import (
    AUTOSCALING,
    NAMESPACE,
    TEMPLATES,
    TLS,
    VERSION,
    PodFields,
    autoscaler,
    both,
    collector,
    group,
    group_pod,
    head_pod,
)
from webhook.engine.guards.rules import SOME, WHICH, Field, Guard, at, built, given
from webhook.workloads import pod_builder, pods, resources, sizes

_HOOKS = ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe")
_IPC_SYSCTLS = ("kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue.")
_FOR_LINUX = (
    *("seLinuxOptions", "seccompProfile", "appArmorProfile", "runAsUser", "runAsGroup", "capabilities"),
    *("readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount", "sysctls", "fsGroup"),
    *("fsGroupChangePolicy", "supplementalGroups", "supplementalGroupsPolicy", "seLinuxChangePolicy"),
)


def any_pod(site: PodFields) -> Iterator[Guard]:
    """The rows for a group's template, a job's submitter and a Pod alike."""
    for section in (_containers, _volumes, _ports, _host, _security, _lifecycle, _resources, _placement):
        yield from section(site)


# fmt: off
def _containers(site: PodFields) -> Iterator[Guard]:
    for kind, other in (("containers", "initContainers"), ("initContainers", "containers")):
        container = site.container(kind)
        yield Guard("the container would have no image",
                    (container(),), lambda each: not each.get("image"), defaults_only=True)
        yield Guard("another container has that name",
                    (given(site.spec(other)), container()), lambda others, each: each and not _is_undeclared(each, others))


def _is_undeclared(use: Json, declared: list[Json] | None) -> bool:
    """Whether a mount or a claim names nothing that the pod declares."""
    return paths.find(declared or [], paths.named(use.get("name") or "")) is None


def _volumes(site: PodFields) -> Iterator[Guard]:
    volumes = site.spec("volumes")
    for container in site.containers():
        mount, device = container("volumeMounts", SOME), container("volumeDevices", SOME)
        yield Guard("the pod has no such volume", (mount, given(volumes)),
                    lambda each, declared: each.get("name") not in pod_builder.VOLUMES and _is_undeclared(each, declared))
        yield Guard("the container already has a mount there", (mount, given(container("volumeMounts"))), _has_twin)
        yield Guard("a block device needs a claim's volume, and a name and path that nothing else in the container has",
                    (container("volumeDevices"), container("volumeMounts"), volumes), _has_bad_device)
        yield Guard("Bidirectional mount propagation needs a privileged container",
                    (container("volumeMounts"), container("securityContext", "privileged")), _propagates_unprivileged)
        yield Guard("hostUsers: false excludes block devices", (site.spec("hostUsers"), device), lambda on, each: not on and each)
    yield Guard("a container mounts a volume that the pod would lack",
                (given(site.spec()), volumes, *site.in_any_container("volumeMounts"), site.built),
                lambda pod, *rest: _lacks_volume(pod) and _lacks_volume(rest[-1]()), when=(*site.in_any_container("volumeMounts"),))
    yield Guard("hostUsers: false excludes block devices", (site.spec("hostUsers"), given(site.spec())),
                lambda on, pod: not on and any(each.get("volumeDevices") for each in pod_builder.all_containers(pod)))


def _has_twin(mount: Json, mounts: list[Json]) -> bool:
    """Whether another mount has the same path but for a closing slash, and so would be hidden."""
    path = mount.get("mountPath") or ""
    twin = path[:-1] if path.endswith("/") else path + "/"
    return twin in [each.get("mountPath") for each in mounts]


def _has_bad_device(devices: list[Json], mounts: list[Json] | None, volumes: list[Json] | None) -> bool:
    claims = {each.get("name") for each in volumes or () if each.get("persistentVolumeClaim") or each.get("ephemeral")}
    names = Counter(each.get("name") for each in (*devices, *(mounts or ())))
    mounted = {each.get("mountPath") for each in mounts or ()}
    return any(each.get("name") not in claims or names[each.get("name")] > 1 or each.get("devicePath") in mounted for each in devices)


def _propagates_unprivileged(mounts: list[Json] | None, privileged: bool | None) -> bool:
    return not privileged and any(each.get("mountPropagation") == "Bidirectional" for each in mounts or ())


def _lacks_volume(pod: Json) -> bool:
    declared = {volume.get("name") for volume in pod.get("volumes") or ()}
    for container in pod_builder.all_containers(pod):
        for mount in container.get("volumeMounts") or ():
            if mount.get("name") not in declared:
                return True
    return False


def _ports(site: PodFields) -> Iterator[Guard]:
    for container in site.containers():
        yield Guard("another port has that name", (container("ports", SOME), given(container("ports"))),
                    lambda port, ports: port.get("name") and sum(each.get("name") == port["name"] for each in ports) > 1)
    pod, on_host, (ports, init_ports) = given(site.spec()), site.spec("hostNetwork"), site.in_any_container("ports")
    yield Guard("with hostNetwork, hostPort must equal containerPort",
                (on_host, ports, pod), lambda on, _, spec: on and any(map(_is_remapped, _all_ports(spec.get("containers")))))
    yield Guard("two of the pod's ports would need the same port of the node; KubeRay opens 8080 for metrics",
                (pod, on_host, ports, init_ports, site.built), lambda *values: _host_ports_clash(values[-1]()), when=(ports, init_ports))


def _all_ports(containers: list[Json] | None) -> list[Json]:
    return [port for each in containers or () for port in each.get("ports") or ()]


def _is_remapped(port: Json) -> bool:
    return port.get("hostPort") not in (None, 0, port.get("containerPort"))


def _host_ports_clash(pod: Json) -> bool:
    # Init containers run one at a time, so each is checked by itself.
    for together in (pod.get("containers"), *([each] for each in pod.get("initContainers") or ())):
        taken = [
            (number, port.get("protocol") or "TCP", port.get("hostIP") or "")
            for port in _all_ports(together)
            if (number := port.get("hostPort") or (pod.get("hostNetwork") and port.get("containerPort")))
        ]
        if len(set(taken)) < len(taken):
            return True
    return False


def _host(site: PodFields) -> Iterator[Guard]:
    spec, sysctls = site.spec, site.spec("securityContext", "sysctls")
    yield Guard("hostPID and shareProcessNamespace exclude each other", (spec("hostPID"), spec("shareProcessNamespace")), both)
    for name in ("hostNetwork", "hostPID", "hostIPC"):
        yield Guard(f"hostUsers: false and {name} exclude each other", (spec("hostUsers"), spec(name)), lambda users, on: not users and on)
    yield Guard("with hostNetwork, a pod cannot set the network's sysctls",
                (sysctls, spec("hostNetwork")), lambda each, on: on and _has_sysctl(each, ("net.",)))
    yield Guard("with hostIPC, a pod cannot set the sysctls of shared memory, messages or semaphores",
                (sysctls, spec("hostIPC")), lambda each, on: on and _has_sysctl(each, _IPC_SYSCTLS))
    yield Guard("dnsPolicy: None needs nameservers in dnsConfig",
                (spec("dnsPolicy"), spec("dnsConfig", "nameservers")), lambda policy, servers: policy == "None" and not servers)
    yield Guard("a pod can have at most 32 DNS search domains", (spec("dnsConfig", "searches"),), lambda domains: len(domains) > 32)


def _has_sysctl(sysctls: list[Json], prefixes: tuple[str, ...]) -> bool:
    return any((each.get("name") or "").replace("/", ".").startswith(prefixes) for each in sysctls)


def _security(site: PodFields) -> Iterator[Guard]:
    spec, own, contexts = site.spec, site.spec("securityContext"), site.in_any_container("securityContext")
    for container in site.containers():
        yield _escalation(container)
        yield Guard("procMount: Unmasked needs hostUsers: false",
                    (container("securityContext", "procMount"), spec("hostUsers")), _is_unmasked_on_host)
    yield Guard("procMount: Unmasked needs hostUsers: false", (spec("hostUsers"), site.built),
                lambda users, pod: any(_is_unmasked_on_host(each.get("procMount"), users) for each in _contexts(pod())))
    yield Guard("the pod's os rules out a setting that is for the other operating system",
                (spec("os", "name"), own, *contexts, spec("resources"), *map(spec, ("hostUsers", "hostPID", "hostIPC", "shareProcessNamespace")), site.built),
                lambda name, *rest: _is_for_other_system(name, rest[-1]()))
    host_process = ("securityContext", "windowsOptions", "hostProcess")
    yield Guard("hostProcess needs hostNetwork, and must be the same for the pod and all of its containers",
                (given(spec()), spec(*host_process), *site.in_any_container(*host_process), spec("hostNetwork"), site.built),
                lambda *values: _is_partly_host_process(values[-1]()), when=(spec(*host_process), *site.in_any_container(*host_process)))
    yield Guard("an AppArmor annotation must name one of the pod's containers, and agree with its appArmorProfile",
                (site.metadata("annotations", SOME), WHICH, site.built),
                lambda profile, key, pod: _is_stray_profile(key, profile, pod()), for_keys=lambda key: key.startswith(pods.APP_ARMOR))
    yield Guard("an AppArmor annotation must name one of the pod's containers, and agree with its appArmorProfile",
                (given(site.metadata("annotations")), *site.in_any_container("securityContext", "appArmorProfile"), site.built),
                lambda annotations, *rest: _has_stray_profile(annotations, rest[-1]()))


def _escalation(container: Callable[..., Field]) -> Guard:
    security = at(container().where, *container("securityContext").path)
    return Guard("a privileged container must allow privilege escalation",
                 (security("allowPrivilegeEscalation"), security("privileged"), security("capabilities", "add")),
                 _escalates_anyway)


def _escalates_anyway(allowed: bool | None, privileged: bool | None, added: list[str] | None) -> bool:
    return allowed is False and bool(privileged or "CAP_SYS_ADMIN" in (added or ()))


def _contexts(pod: Json) -> list[Json]:
    return [each.get("securityContext") or {} for each in pod_builder.all_containers(pod)]


def _is_unmasked_on_host(proc_mount: str | None, host_users: bool | None) -> bool:
    return proc_mount == "Unmasked" and host_users is not False


def _is_for_other_system(name: str, pod: Json) -> bool:
    contexts = [pod.get("securityContext") or {}, *_contexts(pod)]
    if name != "windows":
        return any(each.get("windowsOptions") is not None for each in contexts)
    return (
        any(each.get(field) is not None for each in contexts for field in _FOR_LINUX)
        or any(pod.get(field) is not None for field in ("hostUsers", "shareProcessNamespace", "resources"))
        or bool(pod.get("hostPID") or pod.get("hostIPC"))
    )


def _is_partly_host_process(pod: Json) -> bool:
    own = paths.get(pod, ("securityContext", "windowsOptions", "hostProcess"))
    stated = [paths.get(each, ("windowsOptions", "hostProcess")) for each in _contexts(pod)]
    effective = {bool(own if each is None else each) for each in stated} | ({own} - {None})
    return True in effective and (False in effective or not pod.get("hostNetwork"))


def _is_stray_profile(key: str, profile: str, pod: Json) -> bool:
    container = paths.get(pod_builder.all_containers(pod), (paths.named(key.removeprefix(pods.APP_ARMOR)),))
    field = paths.get(container, ("securityContext", "appArmorProfile"))
    if field is None:
        return container is None
    same = {"RuntimeDefault": "runtime/default", "Unconfined": "unconfined"}
    return profile != same.get(field.get("type"), f"localhost/{field.get('localhostProfile')}")


def _has_stray_profile(annotations: Json, pod: Json) -> bool:
    profiled = (each for each in pod_builder.all_containers(pod) if f"{pods.APP_ARMOR}{each.get('name')}" in annotations)
    return any(
        _is_stray_profile(key := f"{pods.APP_ARMOR}{each['name']}", annotations[key], {"containers": [each]}) for each in profiled
    )


def _lifecycle(site: PodFields) -> Iterator[Guard]:
    spec, init = site.spec, site.container("initContainers")
    for name in _HOOKS:
        yield Guard(f"only an init container with restartPolicy: Always can have a {name}",
                    (init(name), init("restartPolicy")), lambda _, policy: policy != "Always")
    yield Guard("a container that restarts to be resized rules out restartPolicy: Never",
                (spec("restartPolicy"), *site.in_any_container("resizePolicy"), given(spec())),
                lambda policy, *rest: policy == "Never" and _restarts_to_resize(rest[-1]), when=(*site.in_any_container("resizePolicy"),))
    yield Guard("a hook cannot sleep for longer than terminationGracePeriodSeconds",
                (given(spec()), spec("terminationGracePeriodSeconds"), *site.in_any_container("lifecycle")),
                lambda pod, seconds, *_: _longest_sleep(pod) > (30 if seconds is None else seconds), when=(*site.in_any_container("lifecycle"),))


def _restarts(resize_policy: list[Json] | None) -> bool:
    return any(each.get("restartPolicy") == "RestartContainer" for each in resize_policy or ())


def _restarts_to_resize(pod: Json) -> bool:
    return any("resizePolicy" in each and _restarts(each["resizePolicy"]) for each in pod_builder.all_containers(pod))


def _longest_sleep(pod: Json) -> int:
    hooks = (("lifecycle", name, "sleep", "seconds") for name in ("postStart", "preStop"))
    return max((paths.get(each, hook) or 0 for hook in hooks for each in pod_builder.all_containers(pod)), default=0)


def _resources(site: PodFields) -> Iterator[Guard]:
    for container in site.containers():
        yield from _container_resources(container)
        yield Guard("the pod has no such resource claim",
                    (container("resources", "claims", SOME), given(site.spec("resourceClaims"))), _is_undeclared)
    yield Guard("a container uses a resource claim that the pod would lack",
                (given(site.spec()), given(site.spec("resourceClaims")), site.built),
                lambda _, declared, pod: _lacks_claim(pod(), declared))
    yield from _limits(site.spec)
    yield Guard("the containers, with those that KubeRay adds, would ask for more than the pod's own resources",
                (site.spec("resources"), *site.in_any_container("resources"), site.built), lambda *values: _is_outgrown(values[-1]()))
    # A pod takes the requests that it lacks from its containers, but a Job's template is checked before that.
    yield Guard("huge pages need a request or limit of CPU or memory beside them", (site.spec("resources"), site.built),
                lambda own, pod: _has_only_pages(own) and (site.where == "RayJob" or not _asks_for_compute(pod())))


def _limits(holder: Callable[..., Field]) -> Iterator[Guard]:
    request, limit = holder("resources", "requests", SOME), holder("resources", "limits", SOME)
    yield Guard("the request would be above its limit", (request, limit), _is_above)
    yield Guard("a GPU or other extended resource needs a limit equal to its request",
                (request, limit), _is_overcommitted, for_keys=resources.is_exact)


def _container_resources(container: Callable[..., Field]) -> Iterator[Guard]:
    yield from _limits(container)
    yield Guard("huge pages need a request or limit of CPU or memory beside them",
                (container("resources", "limits", SOME), container("resources", "requests", SOME), given(container("resources"))),
                lambda *values: _has_only_pages(values[-1]), for_keys=resources.page_size)


def _lacks_claim(pod: Json, declared: list[Json] | None) -> bool:
    claims = (claim for each in pod_builder.all_containers(pod) for claim in paths.get(each, ("resources", "claims")) or ())
    return any(_is_undeclared(claim, declared) for claim in claims)


def _is_above(request: Any, limit: Any) -> bool:
    asked, allowed = quantities.parse(request), quantities.parse(limit)
    return asked is not None and allowed is not None and asked > allowed


def _is_overcommitted(request: Any, limit: Any) -> bool:
    return limit is None or _is_above(limit, request)


def _has_only_pages(stated: Json) -> bool:
    names = sizes.requests({"resources": stated}).keys()
    return any(map(resources.page_size, names)) and names.isdisjoint(("cpu", "memory"))


def _asks_for_compute(pod: Json) -> bool:
    return any(not sizes.requests(each).keys().isdisjoint(("cpu", "memory")) for each in pod_builder.all_containers(pod))


def _is_outgrown(pod: Json) -> bool:
    """Whether a pod's containers ask for more than its pod-level resources allow."""
    asked = sizes.pod_size({kind: pod.get(kind) for kind in pods.CONTAINER_LISTS})
    limits = pod["resources"].get("limits") or EMPTY
    return any(asked.get(name, 0) > amount for name, amount in sizes.requests(pod).items()) or any(
        _is_above(paths.get(each, ("resources", "limits", name)), limit)
        for each in pod.get("containers") or ()
        for name, limit in limits.items()
    )


def _placement(site: PodFields) -> Iterator[Guard]:
    spec = site.spec
    yield Guard("the node selector would contradict the required node affinity, so no node could run the pod",
                (spec(*pods.REQUIRED_AFFINITY), spec("nodeSelector", SOME), WHICH),
                lambda terms, value, label: value is not None and _contradicts(terms, {label: value}))
    yield Guard("the required node affinity would contradict the node selector, so no node could run the pod",
                (spec(*pods.REQUIRED_AFFINITY), given(spec("nodeSelector"))), _contradicts)
    yield Guard("a pod with a nodeName cannot have scheduling gates", (spec("nodeName"), spec("schedulingGates")), both)


def _contradicts(terms: list[Json], selector: dict[str, str] | None) -> bool:
    """Whether each term of a required node affinity rules out the nodes that a selector picks."""
    labels = selector or EMPTY
    return bool(terms) and all(
        any(need.key in labels and not need.admits(labels[need.key]) for need in term)
        for term in pods.required_terms(terms)
    )


def templates(site: PodFields) -> Iterator[Guard]:
    """A Pod has these fields filled in anew. Where the classes are known, other guards compare the values."""
    yield Guard("the template states a priority of its own, which the API server refuses beside another class",
                (site.spec("priorityClassName"), given(site.spec("priority")), NAMESPACE),
                lambda _, priority, namespace: priority is not None and namespace.classes.priorities is None)
    yield Guard("the template states an overhead of its own, which the API server refuses beside another class",
                (site.spec("runtimeClassName"), given(site.spec("overhead")), NAMESPACE),
                lambda _, overhead, namespace: overhead and namespace.classes.runtimes is None)


def kuberays_additions() -> Iterator[Guard]:
    """The rows for a cluster's own fields, from which KubeRay adds containers, volumes and more to pods."""
    heads_built, groups_built = built(head_pod()), TEMPLATES.built
    for guard in (*_container_resources(autoscaler), _escalation(autoscaler)):
        yield guard.only_with(AUTOSCALING)
    yield from _container_resources(collector)
    yield Guard("the API server would refuse the autoscaler's mounts, claims, resources or security context in the head's pod",
                (AUTOSCALING, *map(autoscaler, ("volumeMounts", "securityContext")), autoscaler("resources", "claims"),
                 head_pod("hostUsers"), head_pod("os"), given(autoscaler()), heads_built),
                lambda on, *rest: on and rest[-2] and _is_unsound(rest[-1](), pod_builder.AUTOSCALER),
                when=(*map(autoscaler, ("volumeMounts", "securityContext", "resources")), head_pod("os"), head_pod("hostNetwork")))
    for causes, fields in (((AUTOSCALING, autoscaler("resources")), head_pod), ((collector(), TLS), group_pod)):
        yield Guard("the containers, with those that KubeRay adds, would ask for more than the pod's own resources",
                    (given(fields("resources")), *causes, built(fields())), lambda *values: _is_outgrown(values[-1]()))
    volume_gone = Guard("a container would mount a volume that KubeRay then no longer adds",
                        (given(group_pod()), group("rayStartParams", "plasma-directory"), groups_built),
                        lambda pod, _, built: _lacks_volume(pod) and _lacks_volume(built()))
    yield volume_gone
    for switch in (AUTOSCALING, TLS):
        yield replace(volume_gone, fields=(given(group_pod()), switch, groups_built),
                      provided=functools.partial(_is_off, switch))
    yield Guard("a container that restarts to be resized rules out the restartPolicy: Never that KubeRay would set",
                (given(group_pod()), *TEMPLATES.in_any_container("resizePolicy"), groups_built),
                _restarts_in_vain, when=(*TEMPLATES.in_any_container("resizePolicy"),))
    yield Guard("a container that restarts to be resized rules out the restartPolicy: Never that KubeRay would set",
                (given(group_pod()), VERSION, AUTOSCALING, groups_built),
                _restarts_in_vain, when=(VERSION,), provided=lambda facts: paths.get(facts.merged, VERSION.path) == "v2")


def _is_off(switch: Field, facts: Facts) -> bool:
    return not paths.get(facts.merged, switch.path)


def _restarts_in_vain(pod: Json, *rest: Any) -> bool:
    return _restarts_to_resize(pod) and rest[-1]().get("restartPolicy") == "Never"


def _is_unsound(pod: Json, name: str) -> bool:
    """Whether the API server would refuse one of a pod's containers for a reason that another row gives."""
    container = paths.get(pod, ("containers", paths.named(name))) or {}
    security, stated = container.get("securityContext") or {}, container.get("resources") or {}
    mounts, limits = container.get("volumeMounts") or [], stated.get("limits") or EMPTY
    return (
        any(_is_undeclared(mount, pod.get("volumes")) for mount in mounts)
        or len({mount.get("mountPath") for mount in mounts}) < len(mounts)
        or _propagates_unprivileged(mounts, security.get("privileged"))
        or any(_is_undeclared(claim, pod.get("resourceClaims")) for claim in stated.get("claims") or ())
        or any(_is_above(amount, limits.get(key)) or (resources.is_exact(key) and _is_overcommitted(amount, limits.get(key)))
               for key, amount in (stated.get("requests") or EMPTY).items())
        or _has_only_pages(stated)
        or _escalates_anyway(security.get("allowPrivilegeEscalation"), security.get("privileged"), paths.get(security, ("capabilities", "add")))
        or _is_partly_host_process(pod)
        or _is_unmasked_on_host(security.get("procMount"), pod.get("hostUsers"))
        or bool((system := paths.get(pod, ("os", "name"))) and _is_for_other_system(system, {"containers": [container]}))
    )
# fmt: on
