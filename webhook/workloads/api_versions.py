"""What an update through `ray.io/v1alpha1` cannot say.

The API server drops the fields that only v1 has from such an update, and from the stored object that it
shows us. Their absence is no edit, so they are carried over from the object as it is really stored.
"""

from collections.abc import Collection

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.workloads import parents

CURRENT = "ray.io/v1"
OLDER = "ray.io/v1alpha1"
PLURALS = {"RayCluster": "rayclusters", "RayJob": "rayjobs", "RayService": "rayservices"}
"""The kinds that have the older version."""

# v1alpha1 is frozen, so these list the fields that it has. Any other is newer, whenever KubeRay adds it.
_CLUSTER = {
    *("autoscalerOptions", "enableInTreeAutoscaling", "headGroupSpec", "headServiceAnnotations"),
    *("rayVersion", "suspend", "workerGroupSpecs"),
}
_AUTOSCALER = {
    *("env", "envFrom", "idleTimeoutSeconds", "image", "imagePullPolicy", "resources", "securityContext"),
    *("upscalingMode", "volumeMounts"),
}
_HEAD = {"enableIngress", "headService", "rayStartParams", "serviceType", "template"}
_WORKER = {
    "groupName",
    "maxReplicas",
    "minReplicas",
    "rayStartParams",
    "replicas",
    "scaleStrategy",
    "template",
}
_PARENTS = {
    "RayJob": {
        *("clusterSelector", "entrypoint", "entrypointNumCpus", "entrypointNumGpus", "entrypointResources"),
        *("jobId", "metadata", "rayClusterSpec", "runtimeEnvYAML", "shutdownAfterJobFinishes"),
        *("submitterPodTemplate", "suspend", "ttlSecondsAfterFinished"),
    },
    "RayService": {
        *("deploymentUnhealthySecondThreshold", "rayClusterConfig", "serveConfigV2", "serveService"),
        "serviceUnhealthySecondThreshold",
    },
}


def with_newer_fields(sent: Json, stored: Json) -> Json:
    """Return an object that was sent through v1alpha1, with the newer fields of the stored one."""
    kind, spec, old = sent["kind"], sent.get("spec"), stored.get("spec")
    if spec is None or old is None:
        return sent
    if kind == "RayCluster":
        return {**sent, "spec": _cluster(spec, old)}
    if kind not in _PARENTS:
        return sent
    result = {**sent, "spec": _completed(spec, old, _PARENTS[kind])}
    where = parents.CLUSTER_SPEC[kind]
    cluster, old_cluster = paths.get(sent, where), paths.get(stored, where)
    if cluster is not None and old_cluster is not None:
        result = paths.put(result, where, _cluster(cluster, old_cluster))
    return result


def is_newer(kind: str, path: Path, *, in_group: bool) -> bool:
    """Whether only v1 has a field of an object, or of one of its groups."""
    if in_group:
        return path[0] not in _HEAD | _WORKER
    if path[0] != "spec" or len(path) < 2:
        return False
    if path[1] == "autoscalerOptions" and len(path) > 2:
        return path[2] not in _AUTOSCALER
    return path[1] not in _PARENTS.get(kind, _CLUSTER)


def _cluster(spec: Json, old: Json) -> Json:
    result = _completed(spec, old, _CLUSTER)
    if autoscaler := _completed(spec.get("autoscalerOptions"), old.get("autoscalerOptions"), _AUTOSCALER):
        result["autoscalerOptions"] = autoscaler
    if spec.get("headGroupSpec") is not None:
        result["headGroupSpec"] = _completed(spec["headGroupSpec"], old.get("headGroupSpec"), _HEAD)
    if spec.get("workerGroupSpecs"):
        stored = {group.get("groupName"): group for group in old.get("workerGroupSpecs") or ()}
        result["workerGroupSpecs"] = [
            _completed(group, stored.get(group.get("groupName")), _WORKER)
            for group in spec["workerGroupSpecs"]
        ]
    return result


def _completed(sent: Json | None, stored: Json | None, older: Collection[str]) -> Json:
    return {key: value for key, value in (stored or {}).items() if key not in older} | (sent or {})
