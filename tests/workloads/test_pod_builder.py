"""The pods that KubeRay builds, with what it adds to a template."""

import copy

import pytest

from tests.builders import IMAGE, autoscaled, cluster, group, head, job, worker
from webhook.workloads import parents, pod_builder


def built(document, *, is_head):
    before = copy.deepcopy(document)
    pod = pod_builder.group_pod(document, head(document) if is_head else worker(document), is_head=is_head)
    assert document == before
    return pod


def names(items):
    return [each["name"] for each in items]


def test_a_worker_waits_for_the_head_with_the_ray_containers_image_and_rights():
    pod = built(cluster(group(ray="securityContext: {runAsUser: 7}")), is_head=False)
    (waiting,) = pod["initContainers"]
    assert (waiting["name"], waiting["image"]) == ("wait-gcs-ready", IMAGE)
    assert waiting["securityContext"] == {"runAsUser": 7}
    assert pod["containers"][0]["ports"] == [{"name": "metrics", "containerPort": 8080}]


@pytest.mark.parametrize(
    ("document", "volumes"),
    [
        (cluster(), ["shared-mem"]),
        (autoscaled(), ["shared-mem", "ray-logs"]),
        (cluster(head=group(None, "rayStartParams: {plasma-directory: /p}")), []),
        (cluster(head=group(None, ray="volumeMounts: [{name: own, mountPath: /dev/shm}]")), []),
        (cluster(spec="tlsOptions: {enabled: true}"), ["ray-tls", "shared-mem"]),
        (cluster(spec="gcsFaultToleranceOptions: {backend: rocksdb}"), ["gcs-storage", "shared-mem"]),
        (cluster(spec="authOptions: {mode: token, enableK8sTokenAuth: true}"), ["ray-token", "shared-mem"]),
    ],
)
def test_the_volumes_that_kuberay_adds_to_the_head(document, volumes):
    assert names(built(document, is_head=True)["volumes"]) == volumes


def test_the_autoscaler_takes_the_heads_image_and_its_own_options():
    options = "autoscalerOptions: {version: v2, resources: {}, securityContext: {runAsUser: 7}}"
    pod = built(autoscaled(spec=options), is_head=True)
    sidecar = pod["containers"][1]
    assert (sidecar["name"], sidecar["image"], sidecar["resources"]) == ("autoscaler", IMAGE, {})
    assert (sidecar["securityContext"], pod["restartPolicy"]) == ({"runAsUser": 7}, "Never")


@pytest.mark.parametrize(
    ("mode", "in_head", "own_pod"), [("SidecarMode", True, False), ("K8sJobMode", False, True)]
)
def test_where_the_submitter_runs(mode, in_head, own_pod):
    parent = job({"submissionMode": mode})
    containers = built(parents.cluster_of(parent), is_head=True)["containers"]
    assert ("ray-job-submitter" in names(containers)) is in_head
    assert (pod_builder.submitter_pod(parent["spec"]) is not None) is own_pod
