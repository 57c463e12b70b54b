"""The four injections of the demo's policy, through the real API server."""

import json
import subprocess
import sys

import pytest

from testbed import processes, programs
from tests.e2e import objects

POLICIES = programs.ROOT / "demo" / "policies"
RECORD = "raypolicy.io/applied"
POD_GROUP = "scheduling.k8s.io/group-name"
ACCELERATOR, NODE_LABEL = "ray.io/accelerator-type", "cloud.google.com/gke-accelerator"


@pytest.fixture(scope="module", autouse=True)
def webhook(serve_module):
    return serve_module(POLICIES)


def written(namespace):
    gpu = objects.group("gpu")
    gpu["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] = 1
    placed = objects.group("placed", template=objects.template(nodeSelector={NODE_LABEL: "nvidia-l4"}))
    return objects.cluster(namespace, ["cpu", gpu, placed], enableInTreeAutoscaling=True)


def assert_injected(stored):
    """Checks all four injections, and returns the name of the pod group."""
    spec, groups = stored["spec"], objects.groups_of(stored)
    assert spec["autoscalerOptions"] == {"upscalingMode": "Conservative", "idleTimeoutSeconds": 120}

    templates = [each["template"] for each in (spec["headGroupSpec"], *groups.values())]
    assert [each["spec"]["schedulerName"] for each in templates] == ["volcano"] * 4
    (pod_group,) = {each["metadata"]["annotations"][POD_GROUP] for each in templates}
    assert stored["metadata"]["name"] in pod_group

    assert groups["gpu"]["labels"] == {ACCELERATOR: "A100"}
    assert groups["gpu"]["template"]["spec"]["nodeSelector"] == {NODE_LABEL: "nvidia-tesla-a100"}
    assert groups["placed"]["labels"] == {ACCELERATOR: "L4"}
    assert "labels" not in groups["cpu"]
    assert "nodeSelector" not in groups["cpu"]["template"]["spec"]
    return pod_group


def test_kubectl_apply_gets_all_four_on_the_cluster_and_its_pods(control_plane):
    manifest = written(control_plane.namespace(labels={"queue": "research"}))
    control_plane.kubectl("apply", "--filename=-", stdin=manifest)
    stored = control_plane.api.get(manifest)
    name = assert_injected(stored)
    assert "ray-clusters" in stored["metadata"]["annotations"][RECORD]

    pod = control_plane.api.create(objects.worker_pod(stored, "gpu"))
    assert pod["spec"]["schedulerName"] == "volcano"
    assert pod["spec"]["nodeSelector"] == {NODE_LABEL: "nvidia-tesla-a100"}
    assert pod["metadata"]["annotations"][POD_GROUP] == name

    path = (
        f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{stored['metadata']['namespace']}/podgroups/{name}"
    )
    pod_group = processes.wait_for(lambda: control_plane.api.find(path), "the PodGroup")
    assert (pod_group["spec"]["queue"], pod_group["spec"]["minMember"]) == ("research", 4)


def test_a_plain_pod_joins_its_pod_group_if_it_is_selected(control_plane, namespace):
    member = control_plane.api.create(objects.pod(namespace, **{"job-name": "nightly"}))
    assert member["spec"]["schedulerName"] == "volcano"
    assert member["metadata"]["annotations"][POD_GROUP] == "nightly"
    other = control_plane.api.create(objects.pod(namespace))
    assert other["spec"]["schedulerName"] == "default-scheduler"
    assert "annotations" not in other["metadata"]


def test_an_unlabelled_namespace_gets_nothing(control_plane):
    namespace = control_plane.namespace(opted_in=False)
    stored = control_plane.api.create(written(namespace))
    assert "annotations" not in stored["metadata"]
    assert "autoscalerOptions" not in stored["spec"]
    assert objects.groups_of(stored)["cpu"]["template"] == objects.template()
    pod = control_plane.api.create(objects.pod(namespace, **{"job-name": "nightly"}))
    assert pod["spec"]["schedulerName"] == "default-scheduler"


def test_a_dry_run_shows_the_result_and_stores_nothing(control_plane, namespace):
    manifest = written(namespace)
    shown = control_plane.kubectl(
        "apply", "--dry-run=server", "--output=json", "--filename=-", stdin=manifest
    )
    assert_injected(json.loads(shown.stdout))
    assert (
        control_plane.kubectl("get", "rayclusters,podgroups.scheduling.volcano.sh", "-n", namespace).stdout
        == ""
    )


def test_clusters_with_a_generated_name_get_a_pod_group_each(control_plane, namespace):
    manifest = written(namespace) | {"metadata": {"generateName": "train-", "namespace": namespace}}
    first, second = (control_plane.api.create(manifest) for _ in range(2))
    assert first["metadata"]["name"].startswith("train-")
    assert assert_injected(first) != assert_injected(second)


def test_the_old_api_version_is_covered(control_plane, namespace):
    # That version requires rayStartParams.
    manifest = objects.through_go_types(written(namespace))
    old = control_plane.api.create(manifest | {"apiVersion": "ray.io/v1alpha1"})
    assert old["spec"]["autoscalerOptions"]["idleTimeoutSeconds"] == 120
    assert {each["template"]["spec"]["schedulerName"] for each in objects.groups_of(old).values()} == {
        "volcano"
    }


@pytest.mark.parametrize("kind", ["RayJob", "RayService"])
def test_a_parent_stays_as_written_and_the_cluster_that_it_makes_gets_the_policy(
    control_plane, namespace, kind
):
    parent = control_plane.api.create(objects.as_kind(kind, written(namespace)))
    elsewhere = control_plane.api.create(
        objects.as_kind(kind, written(control_plane.namespace(opted_in=False)))
    )
    assert parent["spec"] == elsewhere["spec"]

    child = written(namespace)
    owner = {"apiVersion": "ray.io/v1", "kind": kind, "name": "train", "uid": parent["metadata"]["uid"]}
    child["metadata"]["ownerReferences"] = [{**owner, "controller": True}]
    assert_injected(control_plane.api.create(child))


def test_apply_gives_what_is_stored(control_plane, offline):
    namespace = control_plane.namespace(labels={"queue": "research"})
    (applied,) = offline(POLICIES, namespace, [written(namespace)])
    stored = control_plane.api.create(written(namespace))
    # Where no webhook acts, the API server adds only its own defaults.
    applied["metadata"]["namespace"] = control_plane.namespace(opted_in=False)
    defaulted = control_plane.api.create(applied)
    assert defaulted["spec"] == stored["spec"]
    assert defaulted["metadata"]["annotations"] == stored["metadata"]["annotations"]


def test_the_demo_shows_all_four(control_plane):
    demo = subprocess.run([sys.executable, "-m", "demo"], cwd=programs.ROOT, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    added = " ".join(line for line in demo.stdout.splitlines() if line.startswith("+"))
    for injection in "upscalingMode: Conservative", "schedulerName: volcano", POD_GROUP, "nvidia-tesla-a100":
        assert injection in added
