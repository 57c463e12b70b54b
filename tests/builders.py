"""Policies and objects for tests, and a stand-in for the steps around admission."""

import copy
import json
from dataclasses import dataclass

import jsonpatch
import yaml

from webhook.engine import Engine, Environment, Outcome, Request
from webhook.policy import loader
from webhook.workloads.namespaces import Namespace

RECORD = "raypolicy.io/applied"
IMAGE = "rayproject/ray:2.56.0"
GROUP_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": 2**31 - 1, "numOfHosts": 1, "priority": 0}


def data(value):
    """Take YAML text for the value that it spells."""
    return yaml.safe_load(value) if isinstance(value, str) else value


def merged(base, change):
    """Merge as `kubectl patch --type merge` does, except that a map with number keys edits a list."""
    if isinstance(base, list) and isinstance(change, dict):
        return [merged(item, change[index]) if index in change else item for index, item in enumerate(base)]
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return copy.deepcopy(change)
    result = base | {key: merged(base.get(key), value) for key, value in change.items()}
    return {key: value for key, value in result.items() if value is not None}


def changed(base, change):
    return copy.deepcopy(merged(base, data(change)))


def policy(spec, name="p", **more):
    return {
        "apiVersion": "raypolicy.io/v1",
        "kind": "RayPolicy",
        "metadata": {"name": name},
        "spec": data(spec) | more,
    }


def team_policy(spec, name="p", namespace="ml", **more):
    metadata = {"name": name, "namespace": namespace}
    return policy(spec, **more) | {"kind": "NamespacedRayPolicy", "metadata": metadata}


def policy_set(*policies):
    """Load policies, each a whole document or only the spec of one."""
    documents = [
        each if "spec" in data(each) else policy(each, name=f"p{index or ''}")
        for index, each in enumerate(policies)
    ]
    return loader.parse({f"{index}.json": json.dumps(each).encode() for index, each in enumerate(documents)})


def engine(*policies, **environment):
    return Engine(policy_set(*policies), Environment(**environment))


def container(name="ray", **fields):
    return {"name": name, "image": IMAGE, "resources": {"limits": {"cpu": "1", "memory": "2Gi"}}} | fields


def group(name="workers", change="{}", *, pod="{}", ray="{}"):
    """Make a worker group, or a head if it has no name, with changes to it, its pod and its container."""
    spec = merged({"containers": [merged(container(), data(ray))]}, data(pod))
    return merged({"template": {"spec": spec}} | ({"groupName": name} if name else {}), data(change))


def cluster(*groups, head=None, spec="{}", metadata="{}"):
    whole = {"headGroupSpec": head or group(None), "workerGroupSpecs": list(groups or [group()])}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": merged({"name": "train", "namespace": "ml"}, data(metadata)),
        "spec": merged(whole, data(spec)),
    }


def autoscaled(*groups, spec="{}", **more):
    return cluster(*groups, spec={"enableInTreeAutoscaling": True} | data(spec), **more)


def job(spec="{}", of=None, metadata="{}"):
    whole = {"entrypoint": "python main.py", "rayClusterSpec": (of or cluster())["spec"]}
    return cluster(metadata=metadata) | {"kind": "RayJob", "spec": merged(whole, data(spec))}


def service(of=None, metadata="{}"):
    return cluster(metadata=metadata) | {
        "kind": "RayService",
        "spec": {"rayClusterConfig": (of or cluster())["spec"]},
    }


def child_of(parent):
    """Make the cluster that KubeRay would for a stored RayJob or RayService."""
    metadata, spec = parent["metadata"], parent["spec"]
    owner = {"kind": parent["kind"], "name": metadata["name"], "controller": True}
    return cluster(
        metadata={
            "name": metadata["name"] + "-abcde",
            "labels": metadata.get("labels", {}) | {"ray.io/originated-from-crd": parent["kind"]},
            "annotations": metadata.get("annotations", {}),
            "ownerReferences": [owner],
        }
    ) | {"spec": copy.deepcopy(spec.get("rayClusterSpec") or spec["rayClusterConfig"])}


def pod(spec="{}", metadata="{}"):
    whole = {"containers": [container("main")], "schedulerName": "default-scheduler", "priority": 0}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": merged({"generateName": "plain-", "namespace": "ml"}, data(metadata)),
        "spec": merged(whole, data(spec)),
    }


def pod_of(stored, index=None):
    """Make a pod from a stored cluster's head template, or from a worker group's."""
    source = head(stored) if index is None else worker(stored, index)
    name = stored["metadata"]["name"]
    labels = {"ray.io/cluster": name, "ray.io/group": source.get("groupName", "headgroup")}
    owner = {"kind": "RayCluster", "name": name, "controller": True}
    metadata = merged(source["template"].get("metadata", {}), {"labels": labels, "ownerReferences": [owner]})
    return pod(source["template"]["spec"], metadata)


def head(document):
    return document["spec"]["headGroupSpec"]


def worker(document, index=0):
    return document["spec"]["workerGroupSpecs"][index]


def pod_spec(of_group):
    return of_group["template"]["spec"]


def ray(of_group):
    return pod_spec(of_group)["containers"][0]


def defaulted(document):
    """Fill in what the CRD does, before and after admission."""
    document = copy.deepcopy(document)
    spec = document.get("spec") or {}
    if document["kind"] == "RayJob":
        spec.update({"backoffLimit": 0, "ttlSecondsAfterFinished": 0, "submissionMode": "K8sJobMode"} | spec)
    embedded = spec.get("rayClusterSpec") or spec.get("rayClusterConfig") or spec
    for each in embedded.get("workerGroupSpecs") or ():
        each.update(GROUP_DEFAULTS | each)
    return document


@dataclass
class Admitted:
    object: dict
    outcome: Outcome

    @property
    def warnings(self):
        return self.outcome.warnings

    @property
    def denial(self):
        return self.outcome.denial


def admit(using, document, old=None, *, labels=None, annotations=None, namespace="ml", **request):
    """Run one request as the API server would, checking that the engine leaves its input alone."""
    document = defaulted(document)
    before = copy.deepcopy((document, old))
    where = Namespace(namespace, labels or {}, annotations or {})
    outcome = using.trace(Request(document, where, old, **{"uid": "uid-1"} | request))
    assert (document, old) == before
    return Admitted(defaulted(jsonpatch.apply_patch(document, outcome.patch)), outcome)


def stored(using, document, old=None, **request):
    """Admit an object that must not be denied, and check that a second pass has nothing to add."""
    result = admit(using, document, old, **request)
    assert result.denial is None
    again = admit(using, result.object, old, **request)
    assert (again.denial, again.outcome.patch) == (None, [])
    return result.object
