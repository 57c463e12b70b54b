"""The pod specs that KubeRay 1.7 builds from a cluster's templates.

The model has what decides whether a pod is admitted and how large it is: containers, images, resources,
security contexts, ports, volumes, mounts and the restart policy. It lacks KubeRay's commands, probes and
variables. Results share their parts with the input, so they must not be changed.
"""

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, parents

AUTOSCALER = "autoscaler"
COLLECTOR = "ray-history-collector"
WAIT_FOR_HEAD = "wait-gcs-ready"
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
AUTOSCALER_RESOURCES = {"limits": clusters.AUTOSCALER_RESOURCES, "requests": clusters.AUTOSCALER_RESOURCES}
COLLECTOR_RESOURCES = {"limits": _MEDIUM, "requests": _SMALL}


def group_pod(cluster: Json, group: Json, *, is_head: bool) -> Json:
    """Return the spec of a pod of the head or of a worker group.

    The cluster may be one that `parents.cluster_of` returned. Its own groups are not read.
    """
    spec, template = cluster.get("spec") or EMPTY, paths.get(group, clusters.POD) or {}
    if not template.get("containers"):
        return template
    ray, *others = template["containers"]
    first = list(template.get("initContainers") or ())
    pod = dict(template)
    autoscaling = spec.get("enableInTreeAutoscaling")
    collector = paths.get(spec, ("historyServerOptions", "collectorOptions"))

    credentials = [TOKEN] if _uses_kubernetes_token(cluster) else []
    certificate = [TLS] if paths.get(spec, ("tlsOptions", "enabled")) else []
    mounts = [*credentials, *certificate]
    if not is_head:
        waiting = _helper(WAIT_FOR_HEAD, ray, _MEDIUM) | _given(ray, "env", "volumeMounts")
        first.append(_mounting(waiting, mounts))
    if certificate and paths.find(first, paths.named(WAIT_FOR_CERTIFICATE)) is None:
        first.insert(0, _mounting(_helper(WAIT_FOR_CERTIFICATE, ray, _SMALL), certificate))

    if is_head and _has_sidecar_submitter(cluster):
        pod["restartPolicy"] = "Never"
        # The cluster that KubeRay has made for a job already has the container.
        if paths.find(others, paths.named(parents.SUBMITTER_NAME)) is None:
            others.append(_submitter(ray.get("image")))
    if autoscaling and paths.get(cluster, (*clusters.AUTOSCALER, "version")) == "v2":
        pod["restartPolicy"] = "Never"
    if is_head and autoscaling:
        others.append(_autoscaler(spec.get("autoscalerOptions") or {}, ray, mounts))
    if collector is not None:
        own = {"name": COLLECTOR, "imagePullPolicy": "IfNotPresent", "resources": COLLECTOR_RESOURCES}
        own |= _given(collector, "image", "imagePullPolicy", "resources", "env")
        others.append(_mounting(own, [*credentials, LOGS]))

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
    return bool(paths.get(cluster, paths.label(parents.SUBMISSION_LABEL)) == "SidecarMode")


def _uses_kubernetes_token(cluster: Json) -> bool:
    options = paths.get(cluster, ("spec", "authOptions")) or EMPTY
    return options.get("mode") == "token" and bool(options.get("enableK8sTokenAuth"))


def _given(source: Json, *fields: str) -> Json:
    return {field: source[field] for field in fields if source.get(field) is not None}


def _helper(name: str, ray: Json, size: Json) -> Json:
    """Return one of KubeRay's init containers, which run the Ray container's image with its rights."""
    borrowed = _given(ray, "image", "imagePullPolicy", "securityContext")
    return {"name": name, **borrowed, "resources": {"limits": size, "requests": size}}


def _submitter(image: str | None) -> Json:
    return {"name": parents.SUBMITTER_NAME, "image": image, "resources": parents.SUBMITTER_RESOURCES}


def _autoscaler(options: Json, ray: Json, credentials: list[Json]) -> Json:
    own = {"name": AUTOSCALER, **_given(ray, "image"), "imagePullPolicy": "IfNotPresent"}
    # Even an empty `resources` replaces KubeRay's default.
    own["resources"] = AUTOSCALER_RESOURCES
    own |= _given(options, "image", "imagePullPolicy", "resources", "securityContext", "env", "envFrom")
    own["volumeMounts"] = [*credentials, *(options.get("volumeMounts") or ())]
    return _mounting(own, [LOGS])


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
