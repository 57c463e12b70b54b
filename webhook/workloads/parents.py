"""RayJobs, RayServices and RayCronJobs, as the clusters that they make."""

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.workloads import clusters, versions

CLUSTER_SPEC: dict[str, Path] = {
    "RayJob": ("spec", "rayClusterSpec"),
    "RayService": ("spec", "rayClusterConfig"),
    "RayCronJob": ("spec", "jobTemplate", "rayClusterSpec"),
}

JOB_TEMPLATE: Path = ("spec", "jobTemplate")

_CRON_JOB_LABEL = "ray.io/cronjob-name"
ORIGIN_LABEL = "ray.io/originated-from-crd"
SUBMISSION_LABEL = "ray.io/job-submission-mode"

DELETES_WORKERS = paths.annotation("raypolicy.io/deletes-workers")
"""Tells a job's cluster, which gets a copy of it, what only the job's own spec says."""

HEAD_IMAGE: Path = (*CLUSTER_SPEC["RayJob"], "headGroupSpec", *clusters.RAY_CONTAINER, "image")
SUBMITTER: Path = ("spec", "submitterPodTemplate")
SUBMITTER_NAME = "ray-job-submitter"
SUBMITTER_RESOURCES = {
    "limits": {"cpu": "1", "memory": "1Gi"},
    "requests": {"cpu": "500m", "memory": "200Mi"},
}

# What the API server fills in before admission, where the author left a field out.
JOB_DEFAULTS = {"backoffLimit": 0, "ttlSecondsAfterFinished": 0, "submissionMode": "K8sJobMode"}


def suspend_path(workload: Json) -> Path:
    """Return the field by which Kueue holds back a cluster or a parent."""
    return (*(CLUSTER_SPEC["RayService"] if workload.get("kind") == "RayService" else ("spec",)), "suspend")


def suspended(workload: Json) -> bool:
    return bool(paths.get(workload, suspend_path(workload)))


def job_of(cron_job: Json) -> Json:
    """Return a job that KubeRay will make, under its cron job's name. It inherits no label or annotation."""
    own = cron_job.get("metadata") or EMPTY
    name = own.get("name") or ""
    owner = {"apiVersion": "ray.io/v1", "kind": "RayCronJob", "name": name, "controller": True}
    metadata = {"name": name, "labels": {_CRON_JOB_LABEL: name}, "ownerReferences": [owner]}
    spec = paths.get(cron_job, JOB_TEMPLATE) or {}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata, "spec": spec}


def cluster_of(parent: Json) -> Json | None:
    """Return the cluster that KubeRay will make, under its parent's name, or None if it makes none."""
    if parent["kind"] == "RayCronJob":
        parent = job_of(parent)
    spec = paths.get(parent, CLUSTER_SPEC[parent["kind"]])
    if spec is None or parent["spec"].get("clusterSelector"):
        return None
    return cluster_shell(parent) | {"spec": spec}


def cluster_shell(parent: Json) -> Json:
    """Return all but the spec of the cluster that KubeRay makes for a RayJob or a RayService."""
    kind, metadata = parent["kind"], parent.get("metadata") or {}
    name = metadata.get("name") or ""
    labels = {**(metadata.get("labels") or {}), ORIGIN_LABEL: kind, "ray.io/originated-from-cr-name": name}
    if kind == "RayJob":
        mode = paths.get(parent, ("spec", "submissionMode"))
        labels[SUBMISSION_LABEL] = mode or JOB_DEFAULTS["submissionMode"]
    owner = {"apiVersion": "ray.io/v1", "kind": kind, "name": name, "controller": True}
    metadata = {**metadata, "labels": labels, "ownerReferences": [owner]}
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": {}}


def deletions(job: Json) -> set[str]:
    """Return the deletion policies that a RayJob's spec names."""
    strategy = job.get("deletionStrategy") or EMPTY
    rules = (strategy.get("onSuccess"), strategy.get("onFailure"), *(strategy.get("deletionRules") or ()))
    return {rule.get("policy") for rule in rules if rule}


def deletes_workers(parent: Json) -> bool:
    return "DeleteWorkers" in deletions(parent["spec"])


def ray_version(parent: Json, head: Json | None) -> versions.Version | None:
    """Return the Ray that a parent's cluster runs. `head` is only there to fit `Kind.ray_version`."""
    spec = paths.get(parent, CLUSTER_SPEC[parent["kind"]]) or {}
    return versions.ray_version(spec, spec.get("headGroupSpec"))
