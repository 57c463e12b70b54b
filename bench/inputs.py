"""Generates objects, and reviews as the API server sends them."""

import json
from typing import Any

from testbed.api import Json

SERIAL = "00serial00"
"""Replaced in each request, so that no two are the same."""

_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": 10, "numOfHosts": 1, "priority": 0}


def _container(name: str, variables: int = 0, **more: Any) -> Json:
    amounts = {"cpu": "2", "memory": "4Gi"}
    env = [{"name": f"SETTING_{index}", "value": f"value-{index}-of-the-job"} for index in range(variables)]
    container = {
        "name": name,
        "image": "rayproject/ray:2.56.0",
        "resources": {"limits": amounts, "requests": amounts},
    }
    return container | ({"env": env} if env else {}) | more


def cluster(groups: int = 1, variables: int = 0, namespace: str = "team-0") -> Json:
    ports = [
        {"name": f"port-{port}", "containerPort": port, "protocol": "TCP"} for port in (6379, 8265, 10001)
    ]
    head = {
        "containers": [
            _container("head", 4, ports=ports, volumeMounts=[{"name": "code", "mountPath": "/code"}])
        ],
        "volumes": [
            {"name": "code", "configMap": {"name": "code", "items": [{"key": "a.py", "path": "a.py"}]}}
        ],
    }
    workers = [
        {
            "groupName": f"group-{index}",
            **_DEFAULTS,
            "template": {"spec": {"containers": [_container("worker", variables)]}},
        }
        for index in range(groups)
    ]
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": f"train-{SERIAL}", "namespace": namespace},
        "spec": {
            "rayVersion": "2.56.0",
            "headGroupSpec": {"rayStartParams": {"num-cpus": "0"}, "template": {"spec": head}},
            "workerGroupSpecs": workers,
        },
    }


def gpu_cluster() -> Json:
    """Eight groups whose author has placed them, labelled them and given them sidecars."""
    result = cluster(8, 6)
    result["metadata"]["labels"] = {"project": "speech", "domain": "production"}
    result["spec"] |= {"enableInTreeAutoscaling": True, "autoscalerOptions": {"idleTimeoutSeconds": 30}}
    for index, group in enumerate(result["spec"]["workerGroupSpecs"]):
        group["labels"] = {"ray.io/accelerator-type": "L4"} | ({"ray.io/region": "east"} if index % 2 else {})
        group["template"]["metadata"] = {"labels": {"project": "speech"}, "annotations": {"scrape": "true"}}
        spec = group["template"]["spec"]
        spec |= {"nodeSelector": {"accelerator": "l4"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
        spec["containers"].append(_container(f"exporter-{index}", 2))
    return result


def pod(containers: int = 1, variables: int = 30) -> Json:
    probe = {"exec": {"command": ["sh", "-c", "wget -q -O- localhost:52365/healthz"]}, "periodSeconds": 5}
    filled_in = {"imagePullPolicy": "IfNotPresent", "terminationMessagePath": "/dev/termination-log"}
    labels = {f"example.com/label-{index}": f"value-{index}" for index in range(8)}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": f"step-{SERIAL}-", "namespace": "team-0", "labels": labels},
        "spec": {
            "initContainers": [
                _container("wait", 2, args=["until ready; do sleep 5; done; " * 30], **filled_in)
            ],
            "containers": [
                _container(f"main-{index}", variables, livenessProbe=probe, readinessProbe=probe, **filled_in)
                for index in range(containers)
            ],
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "priority": 0,
            "tolerations": [
                {"key": f"node.kubernetes.io/{key}", "effect": "NoExecute"}
                for key in ("not-ready", "unreachable")
            ],
        },
    }


def namespace(name: str, labels: dict[str, str]) -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def policy(name: str, spec: Json, kind: str = "RayPolicy") -> Json:
    return {"apiVersion": "raypolicy.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def team_policy(namespace: str, name: str, spec: Json) -> Json:
    return policy(name, spec, "NamespacedRayPolicy") | {"metadata": {"name": name, "namespace": namespace}}


def volcano_queue(name: str) -> Json:
    return {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}}


def owned_by(stored: Json) -> list[Json]:
    """Return the owner references that KubeRay gives the pods of a stored cluster."""
    name, uid = stored["metadata"]["name"], stored["metadata"]["uid"]
    return [{"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": name, "uid": uid, "controller": True}]


def applied(document: Json) -> Json:
    """Add what `kubectl apply` and the API server do before admission."""
    metadata = dict(document["metadata"])
    if document["kind"] != "Pod" and len(text := json.dumps(document, separators=(",", ":"))) < 16_000:
        metadata["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": text}
    owned = {key: value for key, value in document["spec"].items() if key != "workerGroupSpecs"}
    metadata["managedFields"] = [{"manager": "kubectl", "fieldsV1": {"f:spec": _fields(owned)}}]
    return document | {"metadata": metadata}


def _fields(value: Any) -> Json:
    if isinstance(value, dict):
        return {".": {}} | {f"f:{key}": _fields(inner) for key, inner in value.items()}
    named = (
        [item for item in value if isinstance(item, dict) and "name" in item]
        if isinstance(value, list)
        else []
    )
    return {f'k:{{"name":"{item["name"]}"}}': _fields(item) for item in named}


def review(document: Json, old: Json | None = None) -> bytes:
    group, _, version = document["apiVersion"].rpartition("/")
    kind = {"group": group, "version": version, "kind": document["kind"]}
    resource = {"group": group, "version": version, "resource": document["kind"].lower() + "s"}
    request = {
        "uid": f"7d1c5e0a-2b7f-4c11-9a55-00{SERIAL}",
        **{"kind": kind, "resource": resource, "requestKind": kind, "requestResource": resource},
        "name": document["metadata"].get("name", ""),
        "namespace": document["metadata"]["namespace"],
        "operation": "UPDATE" if old else "CREATE",
        "userInfo": {"username": "author", "groups": ["system:authenticated"]},
        "object": document,
        "oldObject": old,
        "dryRun": False,
    }
    envelope = {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}
    return json.dumps(envelope, separators=(",", ":")).encode()


def team_policies(count: int) -> str:
    """Return a RayPolicy for each team. They match by namespace, its label or the object's label, in turn."""
    documents = []
    for team in range(count):
        matches = (
            {"namespaces": [f"team-{team}"]},
            {"namespaceSelector": {"matchLabels": {"team": f"t{team - 1}"}}},
            {"selector": {"matchLabels": {"team": f"t{team - 2}"}}},
        )
        entry = {
            "select": {"role": "worker"},
            "template": {"spec": {"nodeSelector": {f"team-{team % 3}": f"t{team}"}}},
        }
        spec = {"match": matches[team % 3], "defaults": {"groups": [entry]}}
        documents.append(policy(f"team-{team}", spec))
    return "\n---\n".join(map(json.dumps, documents))
