"""Guards for what makes `ray start` exit, crashes Ray's autoscaler, or leaves a cluster unable to work."""

import math
from collections.abc import Iterator
from typing import Any, Final

from webhook.documents import paths, quantities
from webhook.documents.paths import EMPTY, Json, named
from webhook.engine.guards.fields import (
    AUTH_MODE,
    AUTOSCALING,
    RAY,
    VERSION,
    WORKERS,
    autoscaler,
    group,
    group_ray,
    head,
    job,
    worker,
)
from webhook.engine.guards.rules import SOME, WHICH, Guard, at, fact, given, unread
from webhook.workloads import clusters, ray_resources, start_params, tokens, versions

_NEWEST: Final = (*start_params.NEWEST_KNOWN, 0)
_RAY_RESOURCES: Final = (*clusters.RAY_CONTAINER, "resources")
_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_NO_CLUSTER_DNS = "with hostNetwork or dnsPolicy: Default, {} cannot resolve the head's name; set dnsPolicy: ClusterFirstWithHostNet"

_params = at(group().where, "rayStartParams")


# fmt: off
def autoscaling() -> Iterator[Guard]:
    cpus = (given(group()), AUTOSCALING, RAY, unread(group_ray("resources")), unread(_params("num-cpus")))
    yield Guard("autoscaler v2 needs Ray 2.10 or later",
                (VERSION, RAY), lambda version, ray: version == "v2" and ray and ray < (2, 10))
    yield Guard("Ray's autoscaler crashes on a cluster without worker groups",
                (AUTOSCALING, WORKERS), lambda on, workers: on and not workers)
    yield Guard("Ray's autoscaler needs each group's CPU count: a limit, num-cpus, from Ray 2.41 a request, or from 2.51 the group's resource CPU",
                cpus, lambda each, on, ray: on and _lacks_cpus(each, ray or _NEWEST))
    yield Guard("the Ray version is unknown, and before 2.41 the autoscaler needs a CPU limit or num-cpus; set rayVersion",
                cpus[:2], lambda each, on: on and _lacks_cpus(each, (2, 40, 0)), defaults_only=True,
                provided=lambda facts: not facts.ray_version and _is_off(facts.old_cluster))
    yield Guard("a group has no maxReplicas, so autoscaling could grow it without limit",
                (AUTOSCALING, given(worker("maxReplicas"))), lambda on, most: on and most in (None, clusters.UNLIMITED),
                defaults_only=True, provided=lambda facts: _is_off(facts.old_cluster))
    for name in ("num-cpus", "num-gpus", "memory"):
        yield Guard(f"Ray's autoscaler crashes unless {name} is a plain whole number",
                    (_params(name), AUTOSCALING), lambda value, on: on and start_params.number(value) is None)
    yield Guard("Ray's autoscaler crashes unless resources is a JSON map of whole numbers, inside one further pair of quotes",
                (_params("resources"), AUTOSCALING), lambda value, on: on and not _autoscaler_reads(value))
    yield Guard("the autoscaler needs the head's ServiceAccount token to reach the API server",
                (head(*clusters.POD, "automountServiceAccountToken"), AUTOSCALING, given(autoscaler("volumeMounts"))),
                lambda mounted, on, mounts: on and not mounted and not _mounts_account(mounts))


def _is_off(stored: Json | None) -> bool:
    """A cluster that autoscales already must not stop because of a group that its author has added."""
    return stored is None or not clusters.autoscales(stored)


def _lacks_cpus(group: Json, ray: versions.Version) -> bool:
    if "num-cpus" in (group.get("rayStartParams") or EMPTY):
        return False
    resources = paths.get(group, _RAY_RESOURCES) or EMPTY
    return not (
        "cpu" in (resources.get("limits") or EMPTY)
        or ("cpu" in (resources.get("requests") or EMPTY) and ray >= (2, 41))
        or ("CPU" in (group.get("resources") or EMPTY) and ray >= (2, 51))
    )


def _autoscaler_reads(value: str) -> bool:
    resources = start_params.autoscalers_resources(value)
    return resources is not None and all(isinstance(amount, int) for amount in resources.values())


def _mounts_account(mounts: list[Json] | None) -> bool:
    return any((each.get("mountPath") or "").rstrip("/") == _ACCOUNT_FOLDER for each in mounts or ())


def start_parameters() -> Iterator[Guard]:
    yield Guard("before Ray 2.45, `ray start` exits on the labels that KubeRay passes",
                (group("labels", SOME),), provided=lambda facts: facts.ray_version and facts.ray_version < (2, 45))
    yield Guard("this release's `ray start` has no such parameter", (_params(SOME), WHICH, RAY),
                lambda value, name, ray: ray and start_params.is_passed(name, value) and start_params.is_unknown_to(name, ray),
                for_keys=start_params.depends_on_release)
    yield Guard("only the head takes this start parameter", (worker("rayStartParams", SOME), WHICH),
                lambda value, name: start_params.is_passed(name, value) and start_params.as_received(value) != "{}",
                for_keys=start_params.HEAD_ONLY.__contains__)
    yield Guard("two of Ray's components would have the same port, or its workers' range of ports would be empty",
                (_params(SOME), given(group())),
                lambda _, each: start_params.ports_clash(each["rayStartParams"], is_head="groupName" not in each),
                for_keys=lambda name: name in start_params.PORTS or name == "worker-port-list")


def resources() -> Iterator[Guard]:
    limits = at(group().where, *group_ray("resources", "limits").path)
    for figure in (_params("num-gpus"), group("resources", "GPU")):
        yield Guard(f"{paths.show(figure.path)} would be above the container's GPU limit, so Ray would count on GPUs that the pod lacks",
                    (figure, limits()), lambda count, every: _exceeds(count, ray_resources.gpus(every)))
    for figure in (_params("memory"), _params("object-store-memory"), group("resources", "memory")):
        yield Guard(f"{paths.show(figure.path)} would be above the container's memory limit, so Ray would count on memory that the pod lacks",
                    (figure, limits("memory")), lambda amount, limit: _exceeds(amount, quantities.parse(limit) or None))
    # More CPUs than the limit is a common way to run many light tasks, so only a new limit is at fault.
    for figure in (_params("num-cpus"), group("resources", "CPU")):
        yield Guard(f"{paths.show(figure.path)} would be above the container's CPU limit, so Ray would count on CPUs that the pod lacks",
                    (given(figure), limits("cpu")), lambda count, limit: _exceeds(count, quantities.parse(limit) or None))
    for figure in (_params("num-cpus"), group("resources", "CPU")):
        yield Guard("no group would have a CPU left for tasks",
                    (figure, fact("has_cpus")), lambda count, has_cpus: quantities.parse(count) == 0 and not has_cpus)


def _exceeds(figure: Any, limit: quantities.Amount | None) -> bool:
    amount = quantities.parse(figure)
    return amount is not None and limit is not None and amount > math.ceil(limit)


def connections() -> Iterator[Guard]:
    for pod, who in ((at(worker().where, *clusters.POD), "a worker"), (at(job().where, "spec", "submitterPodTemplate", "spec"), "the submitter")):
        yield Guard(_NO_CLUSTER_DNS.format(who), (given(pod()), pod("hostNetwork"), pod("dnsPolicy")),
                    lambda _, on_host, policy: policy == "Default" or (on_host and policy in (None, "ClusterFirst")))
    yield Guard("token authentication needs Ray 2.52 or later, and the image is older",
                (AUTH_MODE, RAY), lambda mode, ray: mode == "token" and ray and ray < tokens.SUPPORTED_FROM)
    for container in (group_ray, autoscaler):
        variable = container("env", named(tokens.MODE))
        yield Guard(f"{tokens.MODE} would override authOptions in this container, and leave it without the token",
                    (variable, AUTH_MODE), lambda entry, mode: mode == "token" and tokens.stated_mode({"env": [entry]}) != "token")
        yield Guard(f"with {tokens.MODE}=token and no token, Ray exits at start; set authOptions.mode instead",
                    (variable, AUTH_MODE, given(container())),
                    lambda _, mode, each: mode != "token" and tokens.stated_mode(each) == "token" and not tokens.may_have_token(each))
# fmt: on
