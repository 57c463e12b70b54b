"""Manifests as their authors write them, complete enough for KubeRay's real CRDs."""

import copy

IMAGE = "rayproject/ray:2.56.0"
CLUSTER_FIELD = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}


def template(**spec):
    # KubeRay's Go types respell all three quantities.
    resources = {"limits": {"cpu": 1, "memory": "4096Mi"}, "requests": {"cpu": "0.5"}}
    return {"spec": {"containers": [{"name": "ray", "image": IMAGE, "resources": resources}], **spec}}


def group(name, **fields):
    return {"groupName": name, "replicas": 1, "minReplicas": 1, "template": template(), **fields}


def cluster(namespace, groups=("cpu", "gpu"), *, name="train", **spec):
    """`groups` holds names or whole groups. With none, the cluster has no workerGroupSpecs at all."""
    spec = {"rayVersion": "2.56.0", "headGroupSpec": {"template": template()}, **spec}
    if groups:
        spec["workerGroupSpecs"] = [group(each) if isinstance(each, str) else each for each in groups]
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}


def as_kind(kind, ray_cluster):
    """The cluster itself, or a RayJob, RayService or RayCronJob that embeds it."""
    if kind == "RayCronJob":
        job = as_kind("RayJob", ray_cluster)
        return job | {"kind": kind, "spec": {"schedule": "0 3 * * *", "jobTemplate": job["spec"]}}
    manifest = copy.deepcopy(ray_cluster)
    if kind != "RayCluster":
        own = {"entrypoint": "python train.py"} if kind == "RayJob" else {"serveConfigV2": "applications: []"}
        manifest.update(kind=kind, spec={CLUSTER_FIELD[kind]: manifest["spec"], **own})
    return manifest


def cluster_spec(manifest):
    if manifest["kind"] == "RayCronJob":
        return manifest["spec"]["jobTemplate"]["rayClusterSpec"]
    field = CLUSTER_FIELD.get(manifest["kind"])
    return manifest["spec"][field] if field else manifest["spec"]


def groups_of(manifest):
    return {each["groupName"]: each for each in cluster_spec(manifest)["workerGroupSpecs"]}


def pod(namespace, **labels):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "plain-", "namespace": namespace, "labels": labels},
        "spec": {"containers": [{"name": "main", "image": "busybox"}]},
    }


def worker_pod(stored_cluster, group_name):
    """The pod that KubeRay would make from a group's template, as far as admission cares."""
    owner = stored_cluster["metadata"]
    made = copy.deepcopy(groups_of(stored_cluster)[group_name]["template"])
    metadata = made.setdefault("metadata", {})
    metadata.setdefault("labels", {}).update(
        {
            "ray.io/cluster": owner["name"],
            "ray.io/group": group_name,
            "ray.io/is-ray-node": "yes",
            "ray.io/node-type": "worker",
        }
    )
    reference = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": owner["name"], "uid": owner["uid"]}
    metadata.update(
        generateName=f"{owner['name']}-{group_name}-worker-",
        namespace=owner["namespace"],
        ownerReferences=[{**reference, "controller": True}],
    )
    return {"apiVersion": "v1", "kind": "Pod", **made}


def through_go_types(manifest):
    """What the operator sends back after reading one of the manifests above."""
    sent = copy.deepcopy(manifest)
    spec = cluster_spec(sent)
    workers = spec.get("workerGroupSpecs", [])
    for each in workers:
        each.setdefault("scaleStrategy", {})
    for each in [spec["headGroupSpec"], *workers]:
        each.setdefault("rayStartParams", {})
        each["template"].setdefault("metadata", {})
        resources = each["template"]["spec"]["containers"][0]["resources"]
        resources["limits"].update(cpu="1", memory="4Gi")
        resources["requests"].update(cpu="500m")
    return sent
