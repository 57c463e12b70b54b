"""Guards for autoscaling, and for the fields of head and worker groups."""

from collections.abc import Iterator

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, named
from webhook.engine.guards.fields import (
    AUTOSCALING,
    PARENT,
    RAY,
    V2_VARIABLE,
    VERSION,
    WORKERS,
    autoscaler,
    both,
    cluster,
    collector,
    group,
    group_pod,
    head,
    older,
    spec,
    tolerance,
    worker,
)
from webhook.engine.guards.pods import resources, unbacked
from webhook.engine.guards.rules import SOME, Guard, fact, given
from webhook.workloads import clusters, parents, versions

_INCREMENTAL = "NewClusterWithIncrementalUpgrade"
_RAY_RESOURCES = (*clusters.RAY_CONTAINER, "resources")


def autoscaling() -> Iterator[Guard]:
    # fmt: off
    yield Guard("KubeRay refuses autoscalerOptions.version beside the head's RAY_enable_autoscaler_v2",
                (VERSION, V2_VARIABLE, AUTOSCALING), lambda _, variable, on: variable and on)
    yield Guard("KubeRay refuses RAY_enable_autoscaler_v2 on the head while autoscaling is off",
                (V2_VARIABLE, AUTOSCALING), lambda variable, on: versions.turns_v2_on(variable) and not on)
    yield Guard("with autoscaler version v2, KubeRay refuses any restartPolicy but Never",
                (VERSION, group_pod("restartPolicy"), AUTOSCALING),
                lambda version, policy, on: on and version == "v2" and policy and policy != "Never")
    yield Guard("autoscaler v2 needs Ray 2.10 or later",
                (VERSION, RAY), lambda version, ray: version == "v2" and ray and ray < (2, 10))
    for field in ("idleTimeoutSeconds", "priority"):
        yield Guard(f"KubeRay refuses a group's {field} unless autoscaler v2 is chosen explicitly",
                    (worker(field), VERSION, V2_VARIABLE),
                    lambda value, version, variable, field=field: (value or field != "priority")
                    and version != "v2" and not versions.turns_v2_on(variable))
    yield Guard("KubeRay refuses a group's priority unless rayVersion is 2.56 or later",
                (worker("priority"), spec("rayVersion")), lambda value, ray: value and older(ray, (2, 56)))
    yield Guard("KubeRay refuses autoscaling with a suspended group", (worker("suspend"), AUTOSCALING), both)
    yield Guard("Ray's autoscaler crashes on a cluster without worker groups",
                (AUTOSCALING, WORKERS), lambda on, workers: on and not workers)
    yield Guard("Ray's autoscaler needs each group's CPU count: a limit, num-cpus, or from Ray 2.41 a request",
                (given(group()), AUTOSCALING, RAY), lambda each, on, ray: on and _lacks_cpus(each, ray))
    yield Guard("KubeRay refuses autoscaling in a RayJob whose deletionStrategy has DeleteWorkers",
                (AUTOSCALING, PARENT, given(cluster(*parents.DELETES_WORKERS))),
                lambda on, parent, marked: on and (parents.deletes_workers(parent) if parent else marked))
    yield Guard("KubeRay needs autoscaling in a RayService that upgrades incrementally", (PARENT, AUTOSCALING),
                lambda parent, on: not on and paths.get(parent, ("spec", "upgradeStrategy", "type")) == _INCREMENTAL)
    yield Guard("KubeRay sets KUBERAY_GEN_AUTOSCALER_START_CMD itself and refuses another",
                (autoscaler("env", named("KUBERAY_GEN_AUTOSCALER_START_CMD")),))
    # fmt: on


def groups() -> Iterator[Guard]:
    # fmt: off
    yield Guard("KubeRay refuses minReplicas above maxReplicas",
                (worker("maxReplicas"), worker("minReplicas")), lambda most, least: (least or 0) > most)
    yield Guard("it is below the group's replicas, so the cluster would shrink",
                (worker("maxReplicas"), given(worker("replicas"))), lambda most, now: (now or 0) > most,
                defaults_only=True)
    for parameter in ("num-cpus", "num-gpus", "memory", "resources"):
        yield Guard(f"KubeRay refuses a group's resources beside the start parameter {parameter}",
                    (group("rayStartParams", parameter), group("resources")), both)
    yield Guard("KubeRay refuses the start parameter labels; use the group's labels",
                (group("rayStartParams", "labels"),))
    yield Guard("before Ray 2.45, `ray start` exits on the labels that KubeRay passes",
                (RAY, group("labels", SOME)), lambda ray, value: ray < (2, 45) and value is not None)
    yield Guard("KubeRay refuses upgradeStrategy on a cluster that a RayJob or RayService made",
                (spec("upgradeStrategy", "type"), given(cluster(*paths.label(parents.ORIGIN_LABEL)))),
                lambda _, origin: origin in ("RayJob", "RayService"))
    yield Guard("in SidecarMode, KubeRay refuses any restartPolicy but Never on the head",
                (given(cluster(*paths.label(parents.SUBMISSION_LABEL))), head(*clusters.POD, "restartPolicy")),
                lambda mode, policy: mode == "SidecarMode" and policy and policy != "Never")
    yield Guard("KubeRay adds a container named autoscaler itself",
                (head(*clusters.POD, "containers", named("autoscaler")), AUTOSCALING), both)
    yield Guard("KubeRay adds an init container named wait-gcs-ready itself",
                (worker(*clusters.POD, "initContainers", named("wait-gcs-ready")),))
    yield Guard("the autoscaler would mount a volume that the head does not have",
                (autoscaler("volumeMounts", SOME), given(head(*clusters.POD, "volumes"))),
                lambda mount, volumes: mount.get("name") != "ray-logs" and unbacked(mount, volumes))
    for sidecar in (autoscaler, collector):
        yield from resources(sidecar)
    for field in (spec("managedBy"), tolerance("backend")):
        yield Guard("the field cannot change once the cluster exists", (fact("old_cluster"), field),
                    lambda old, value, path=field.path: paths.get(old, path) not in (None, value))
    # fmt: on


def _lacks_cpus(group: Json, ray: versions.Version | None) -> bool:
    resources = paths.get(group, _RAY_RESOURCES) or EMPTY
    return not (
        "cpu" in (resources.get("limits") or EMPTY)
        or ("cpu" in (resources.get("requests") or EMPTY) and (ray is None or ray >= (2, 41)))
        or "num-cpus" in (group.get("rayStartParams") or EMPTY)
        or any(name.lower() == "cpu" for name in group.get("resources") or ())
    )
