"""Public manifests, through the real CRDs and a policy that reaches every group."""

import shutil

import jsonpatch
import pytest

from testbed import crds, programs
from tests.e2e import objects

WIDE = """
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: wide}
spec:
  defaults:
    metadata: {labels: {cost-center: "${namespaceLabels:queue}"}}
    spec:
      autoscalerOptions:
        version: v2
        env: [{name: AUTOSCALER_UPDATE_INTERVAL_S, value: "10"}]
    groups:
      - maxReplicas: 64
        template:
          spec:
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            volumes: [{name: scratch, emptyDir: {sizeLimit: 1024Mi}}]
        rayContainer:
          env: [{name: RAY_DEDUP_LOGS, value: "0"}]
          resources: {requests: {cpu: 100m, ephemeral-storage: 1Gi}}
          volumeMounts: [{name: scratch, mountPath: /scratch}]
"""
UNSET_MAX_REPLICAS = 2147483647


@pytest.fixture(scope="module")
def policies(shared, serve_module, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    for source in "policies", "demo/policies":
        shutil.copytree(programs.ROOT / source, directory / source)
    (directory / "wide.yaml").write_text(WIDE)
    serve_module(directory)
    return directory


@pytest.fixture(scope="module")
def manifests(shared):
    found = [
        (file.name, manifest)
        for folder in ("kuberay-samples", "public-manifests")
        for file in sorted((shared / "upstream" / folder).glob("*.yaml"))
        for manifest in crds.read(file)
        if manifest["apiVersion"].startswith("ray.io/")
    ]
    assert len(found) > 80
    return found


@pytest.fixture(scope="module")
def clusters(manifests):
    """Every RayCluster, and the cluster that each RayJob and RayService would make."""
    found = []
    for number, (file, manifest) in enumerate(manifests):
        spec = manifest["spec"].get("jobTemplate", manifest["spec"])
        spec = spec.get("rayClusterSpec") or spec.get("rayClusterConfig") or spec
        if "headGroupSpec" in spec:
            metadata = {**manifest["metadata"], "name": f"cluster-{number}"}
            found.append(
                (file, {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec})
            )
    return found


@pytest.fixture
def namespaces(control_plane):
    """One that has opted in, and one that has not."""
    return control_plane.namespace(labels={"queue": "research"}), control_plane.namespace(opted_in=False)


def within(namespace, manifest):
    return {**manifest, "metadata": {**manifest["metadata"], "namespace": namespace}}


def essence(stored):
    return {
        "spec": stored["spec"],
        **{key: stored["metadata"].get(key, {}) for key in ("labels", "annotations")},
    }


def lost(before, after, path=""):
    """Paths of values in `before` that `after` lacks or has changed. New list items may only come last."""
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        return [each for key in before for each in lost(before[key], after.get(key), f"{path}/{key}")]
    return [] if before in (after, UNSET_MAX_REPLICAS) else [path]


def test_every_manifest_is_accepted_and_loses_nothing(
    control_plane, policies, manifests, clusters, namespaces
):
    for file, manifest in manifests + clusters:
        patched, plain = (
            control_plane.api.create(within(each, manifest), dry_run=True) for each in namespaces
        )
        assert lost(essence(plain), essence(patched)) == [], file
        if manifest["kind"] == "RayCluster":
            assert patched["metadata"]["labels"]["cost-center"] == "research", file
        elif "kueue.x-k8s.io/queue-name" not in plain["metadata"].get("labels", {}):
            # Only Kueue reads a parent's embedded cluster before the cluster exists.
            assert patched["spec"] == plain["spec"], file


def test_every_groups_pod_is_accepted(control_plane, policies, clusters, namespaces):
    def submit(namespace, cluster, group):
        pod = objects.worker_pod(cluster, group)
        return control_plane.api.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)

    accepted = 0
    for file, manifest in clusters:
        patched, plain = (
            control_plane.api.create(within(each, manifest), dry_run=True) for each in namespaces
        )
        for group in plain["spec"].get("workerGroupSpecs", []):
            # Some need what this control plane lacks, such as a RuntimeClass.
            if submit(namespaces[1], plain, group["groupName"]).status == 201:
                answer = submit(namespaces[0], patched, group["groupName"])
                assert answer.status == 201, (file, answer.body)
                accepted += 1
    assert accepted > 60


def test_apply_gives_what_is_stored(control_plane, policies, clusters, namespaces, offline):
    opted_in, plain = namespaces
    applied = offline(policies, opted_in, [within(opted_in, manifest) for _, manifest in clusters])
    for (file, manifest), result in zip(clusters, applied, strict=True):
        stored = control_plane.api.create(within(opted_in, manifest), dry_run=True)
        defaulted = control_plane.api.create(within(plain, result), dry_run=True)
        assert jsonpatch.make_patch(essence(stored), essence(defaulted)).patch == [], file


def test_sending_any_of_them_again_changes_nothing(control_plane, policies, clusters, namespaces):
    for file, manifest in clusters:
        stored = control_plane.api.create(within(namespaces[0], manifest))
        again = within(namespaces[0], manifest)
        again["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"]
        replaced = control_plane.api.replace(again, dry_run=True)
        assert jsonpatch.make_patch(essence(stored), essence(replaced)).patch == [], file
