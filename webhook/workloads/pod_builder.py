"""The pod specs that KubeRay 1.7 builds from a cluster's templates.

The model has what decides whether a pod is admitted and how large it is: containers, images, resources,
security contexts, ports, volumes, mounts and the restart policy. It lacks KubeRay's commands, probes and
variables. Results share their parts with the input, so they must not be changed.
"""

from collections.abc import Mapping
from typing import Any, Final

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, parents

AUTOSCALER = "autoscaler"
COLLECTOR = "ray-history-collector"
WAIT_FOR_HEAD: Final = "wait-gcs-ready"
WAIT_FOR_CERTIFICATE = "wait-for-tls-ip-san"

METRICS_PORT: Json = {"name": "metrics", "containerPort": 8080}
HEAD_PORTS: list[Json] = [
    {"name": "gcs-server", "containerPort": 6379},
    {"name": "dashboard", "containerPort": 8265},
    {"name": "client", "containerPort": 10001},
    {"name": "serve", "containerPort": 8000},
]
"""What the head's Service has besides metrics, as long as the head's Ray container lists no ports."""

SHARED_MEMORY: Json = {"name": "shared-mem", "mountPath": "/dev/shm"}
LOGS: Json = {"name": "ray-logs", "mountPath": "/tmp/ray"}
TLS: Json = {"name": "ray-tls", "mountPath": "/etc/ray/tls"}
GCS_STORAGE: Json = {"name": "gcs-storage", "mountPath": "/data/gcs"}
TOKEN: Json = {"name": "ray-token", "mountPath": "/var/run/secrets/ray.io/serviceaccount"}

# Only the kind of each source is modelled.
_SOURCES: dict[str, Json] = {
    "shared-mem": {"emptyDir": {"medium": "Memory"}},
    "ray-logs": {"emptyDir": {}},
    "ray-tls": {"secret": {"secretName": "ray-tls"}},
    "gcs-storage": {"persistentVolumeClaim": {"claimName": "gcs-storage"}},
    "ray-token": {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
}
VOLUMES = frozenset(_SOURCES)
"""The names of the volumes that KubeRay may add."""

_SMALL = {"cpu": "50m", "memory": "64Mi"}
_MEDIUM = {"cpu": "200m", "memory": "256Mi"}
_LARGE = {"cpu": "500m", "memory": "512Mi"}
AUTOSCALER_RESOURCES = {"limits": _LARGE, "requests": _LARGE}
COLLECTOR_RESOURCES = {"limits": _MEDIUM, "requests": _SMALL}
WAIT_FOR_HEAD_RESOURCES: Final = {"limits": _MEDIUM, "requests": _MEDIUM}
_CERTIFICATE_RESOURCES = {"limits": _SMALL, "requests": _SMALL}
_SUBMITTER: Final = paths.named(parents.SUBMITTER_NAME)
_SUBMISSION: Final = paths.label(parents.SUBMISSION_LABEL)
_PULL_POLICY = {"imagePullPolicy": "IfNotPresent"}


def sized_pod(cluster: Json, group: Json, *, is_head: bool) -> Json:
    """Return a group's pod spec with the containers that KubeRay adds, each with only its image and size.

    The cluster may be one that `parents.cluster_of` returned. Its own groups are not read.
    """
    spec, template = cluster.get("spec") or EMPTY, (group.get("template") or EMPTY).get("spec") or {}
    if not (containers := template.get("containers")):
        return template
    image, first = containers[0].get("image"), template.get("initContainers") or []
    if not is_head:
        first = [*first, {"name": WAIT_FOR_HEAD, "image": image, "resources": WAIT_FOR_HEAD_RESOURCES}]
    if _uses_tls(spec) and paths.find(first, paths.named(WAIT_FOR_CERTIFICATE)) is None:
        first = [{"name": WAIT_FOR_CERTIFICATE, "image": image, "resources": _CERTIFICATE_RESOURCES}, *first]
    # The cluster that KubeRay has made for a job already has the submitter's container.
    if is_head and _has_sidecar_submitter(cluster) and paths.find(containers[1:], _SUBMITTER) is None:
        containers = [*containers, _submitter(image)]
    if is_head and spec.get("enableInTreeAutoscaling"):
        own = {"name": AUTOSCALER, "image": image, "resources": AUTOSCALER_RESOURCES}
        # Even an empty `resources` replaces KubeRay's default.
        containers = [*containers, own | _given(spec.get("autoscalerOptions") or {}, "image", "resources")]
    if (collector := _collector_options(spec)) is not None:
        own = {"name": COLLECTOR, "resources": COLLECTOR_RESOURCES}
        containers = [*containers, own | _given(collector, "image", "resources")]
    return {**template, "containers": containers, "initContainers": first}


def group_pod(cluster: Json, group: Json, *, is_head: bool) -> Json:
    """Return the spec of a pod of the head or of a worker group: `sized_pod`, with all else filled in."""
    spec, template = cluster.get("spec") or EMPTY, paths.get(group, clusters.POD) or {}
    if not template.get("containers"):
        return template
    pod = sized_pod(cluster, group, is_head=is_head)
    ray, authors = template["containers"][0], set(map(id, all_containers(template)))
    autoscaling, collector = spec.get("enableInTreeAutoscaling"), _collector_options(spec)
    credentials = [TOKEN] if _uses_kubernetes_token(cluster) else []
    mounts = [*credentials, *([TLS] if _uses_tls(spec) else [])]
    first, others = (
        [each if id(each) in authors else _completed(each, spec, ray, mounts) for each in containers]
        for containers in (pod["initContainers"], pod["containers"][1:])
    )

    is_v2 = autoscaling and paths.get(cluster, (*clusters.AUTOSCALER, "version")) == "v2"
    if is_v2 or (is_head and _has_sidecar_submitter(cluster)):
        pod["restartPolicy"] = "Never"

    if is_head and paths.get(spec, ("gcsFaultToleranceOptions", "backend")) == "rocksdb":
        mounts = [GCS_STORAGE, *mounts]
    if "plasma-directory" not in (group.get("rayStartParams") or EMPTY) and not _has(ray, SHARED_MEMORY):
        mounts = [*mounts, SHARED_MEMORY]
    sidecars = [spec.get("autoscalerOptions") or {}] if is_head and autoscaling else []
    sidecars += [] if collector is None else [{}]
    if sidecars and not all(_has(each, LOGS) for each in (ray, *sidecars)):
        mounts = [*mounts, LOGS]

    if paths.find(ray.get("ports") or [], paths.named("metrics")) is None:
        ray = {**ray, "ports": [*(ray.get("ports") or ()), METRICS_PORT]}
    pod["containers"] = [_mounting(ray, mounts), *others]
    pod["initContainers"] = first
    pod["volumes"] = _volumes(template.get("volumes") or [], mounts)
    return pod


def submitter_pod(job_spec: Json) -> Json | None:
    """Return the spec of a RayJob's submitter pod, which only K8sJobMode has."""
    if (job_spec.get("submissionMode") or "K8sJobMode") != "K8sJobMode":
        return None
    if (template := job_spec.get("submitterPodTemplate")) is not None:
        return template.get("spec") or {}
    return {"containers": [_submitter(paths.get(job_spec, parents.HEAD_IMAGE[1:]))], "restartPolicy": "Never"}


def all_containers(pod: Json) -> list[Json]:
    """Return a pod spec's init containers and then its containers."""
    return [*(pod.get("initContainers") or ()), *(pod.get("containers") or ())]


def _has_sidecar_submitter(cluster: Json) -> bool:
    return bool(paths.get(cluster, _SUBMISSION) == "SidecarMode")


def _uses_kubernetes_token(cluster: Json) -> bool:
    options = paths.get(cluster, ("spec", "authOptions")) or EMPTY
    return options.get("mode") == "token" and bool(options.get("enableK8sTokenAuth"))


def _given(source: Json, *fields: str) -> Json:
    return {field: source[field] for field in fields if source.get(field) is not None}


def _uses_tls(spec: Mapping[str, Any]) -> bool:
    return bool((spec.get("tlsOptions") or EMPTY).get("enabled"))


def _collector_options(spec: Mapping[str, Any]) -> Json | None:
    return (spec.get("historyServerOptions") or EMPTY).get("collectorOptions")


def _completed(added: Json, spec: Mapping[str, Any], ray: Json, credentials: list[Json]) -> Json:
    """Fill in a container that KubeRay adds. Its init containers have the Ray container's rights."""
    name, own = added["name"], _given(added, *added)
    if name == WAIT_FOR_HEAD:
        borrowed = _given(ray, "imagePullPolicy", "securityContext", "env", "volumeMounts")
        return _mounting(own | borrowed, credentials)
    if name == WAIT_FOR_CERTIFICATE:
        return _mounting(own | _given(ray, "imagePullPolicy", "securityContext"), [TLS])
    if name == AUTOSCALER:
        options = spec.get("autoscalerOptions") or {}
        own |= _PULL_POLICY | _given(options, "imagePullPolicy", "securityContext", "env", "envFrom")
        return _mounting(own | {"volumeMounts": [*credentials, *(options.get("volumeMounts") or ())]}, [LOGS])
    if name == COLLECTOR:
        own |= _PULL_POLICY | _given(_collector_options(spec) or {}, "imagePullPolicy", "env")
        return _mounting(own, [*(each for each in credentials if each is TOKEN), LOGS])
    return added


def _submitter(image: str | None) -> Json:
    return {"name": parents.SUBMITTER_NAME, "image": image, "resources": parents.SUBMITTER_RESOURCES}


def _has(container: Json, mount: Json) -> bool:
    """Whether a container has what KubeRay takes to be this mount of its own."""
    field = "name" if mount is TOKEN else "mountPath"
    return any(each.get(field) == mount[field] for each in container.get("volumeMounts") or ())


def _mounting(container: Json, mounts: list[Json]) -> Json:
    added = [mount for mount in mounts if not _has(container, mount)]
    if not added:
        return container
    return {**container, "volumeMounts": [*(container.get("volumeMounts") or ()), *added]}


def _volumes(declared: list[Json], mounts: list[Json]) -> list[Json]:
    names = {volume.get("name") for volume in declared}
    missing = (mount["name"] for mount in mounts if mount["name"] not in names)
    return [*declared, *({"name": name, **_SOURCES[name]} for name in missing)]
