import json

import pytest

from tests.builders import autoscaled, changed, cluster, group, pod_spec, worker
from webhook.documents import paths, quantities
from webhook.workloads import clusters, sizes


def asking(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}} | more


def counts(document):
    return {pod_set.name: pod_set.count for pod_set in sizes.gang(document)}


@pytest.mark.parametrize(
    ("numbers", "fixed", "autoscaling"),
    [
        ("{replicas: 3, minReplicas: 1, maxReplicas: 5}", 3, 1),
        ("{replicas: 9, minReplicas: 1, maxReplicas: 5, numOfHosts: 2}", 10, 2),
        ("{replicas: 0, minReplicas: 2}", 2, 2),
        ("{replicas: 3}", 3, None),
        ("{replicas: 3, minReplicas: 3, suspend: true}", None, None),
    ],
)
def test_a_fixed_cluster_counts_its_clamped_replicas_and_an_autoscaling_one_its_minimum(
    numbers, fixed, autoscaling
):
    assert counts(cluster(group(change=numbers))).get("workers") == fixed
    assert counts(autoscaled(group(change=numbers))).get("workers") == autoscaling


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [asking("0.1"), asking("200m"), {"resources": {"limits": {"cpu": 1}}}]}, "1300m"),
        ({"containers": [asking(1)], "initContainers": [asking(3)]}, "3"),
        ({"containers": [asking(1)], "initContainers": [asking(2, restartPolicy="Always")]}, "3"),
        ({"containers": [asking(1)], "initContainers": [asking(1, restartPolicy="Always"), asking(3)]}, "4"),
        ({"containers": [asking(1)], "initContainers": [asking(3), asking(1, restartPolicy="Always")]}, "3"),
        ({"containers": [asking(1)], **asking(5), "overhead": {"cpu": "250m"}}, "5250m"),
        ({"containers": [asking(1)], "resources": {"limits": {"cpu": 5}}}, "1"),
        ({"containers": [{}], "resources": {"limits": {"cpu": 5}}}, "5"),
    ],
)
def test_a_pod_is_as_large_as_the_scheduler_finds_it(spec, cpu):
    assert sizes.shown(sizes.pod_size(spec)) == {"cpu": cpu}


@pytest.mark.parametrize(
    ("options", "head"),
    [
        ({}, {"cpu": "1500m", "memory": "2560Mi"}),
        ({"resources": {"limits": {"cpu": 2}}}, {"cpu": "3", "memory": "2Gi"}),
        ({"resources": {}}, {"cpu": "1", "memory": "2Gi"}),
    ],
)
def test_the_autoscaler_counts_in_the_head(options, head):
    assert sizes.total(sizes.gang(autoscaled(spec={"autoscalerOptions": options}))) == head


def test_kuberays_init_container_counts_in_a_small_worker():
    tiny = group(change="replicas: 1", ray={"resources": {"limits": {"cpu": "10m", "memory": "1Mi"}}})
    assert sizes.shown(sizes.gang(cluster(tiny))[1].size) == {"cpu": "200m", "memory": "256Mi"}


def test_sizes_equal_those_of_the_pods_that_kuberay_made(shared):
    made, *pods = (
        json.loads((shared / f"reviews/{name}.json").read_text())["request"]["object"]
        for name in ("cluster-create", "pod-head", "pod-worker-multihost")
    )
    gang = sizes.gang(made)
    assert [pod_set.size for pod_set in gang] == [sizes.pod_size(pod["spec"]) for pod in pods]
    assert sizes.total(gang) == {"cpu": "2500m", "memory": "37376Mi", "nvidia.com/gpu": "2"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("4096Mi", "4Gi"),
        ("1.5Gi", "1536Mi"),
        ("1e3", "1000"),
        ("1E", "976562500000000Ki"),
        (".5", "500m"),
        ("1500u", "1500u"),
    ],
)
def test_quantities_are_exact(text, shown):
    assert (
        quantities.parse(text)
        == quantities.parse(shown)
        == quantities.parse(quantities.show(quantities.parse(text)))
    )


@pytest.mark.parametrize("text", ["", "1 Gi", "1gi", "1e999999999", "1Ki3", True, None, "٣"])
def test_other_text_is_no_quantity(text):
    assert quantities.parse(text) is None


@pytest.mark.parametrize(
    ("change", "restarts"),
    [
        ({"maxReplicas": 3, "template": {"spec": {"tolerations": [{"key": "a"}]}}}, False),
        ({"template": {"spec": {"containers": {0: {"resources": {"limits": {"memory": "2048Mi"}}}}}}}, False),
        ({"template": {"spec": {"nodeSelector": {"a": "b"}}}}, True),
        ({"template": {"spec": {"containers": {0: {"securityContext": {"runAsUser": 0}}}}}}, True),
        ({"template": {"spec": {"automountServiceAccountToken": False}}}, True),
    ],
)
def test_a_restart_follows_kuberays_hash(change, restarts):
    before = cluster(spec="upgradeStrategy: {type: Recreate}")
    after = changed(before, {"spec": {"workerGroupSpecs": {0: change}}})
    assert pod_spec(worker(before)) != pod_spec(worker(after))
    assert clusters.restarts(before["spec"], after["spec"]) is restarts
    assert not clusters.restarts(before["spec"], after["spec"] | {"upgradeStrategy": None})


@pytest.mark.parametrize("added", [{"gpu": ""}, {"protocol": "TCP"}, {"divisor": "0"}])
@pytest.mark.parametrize(
    "place",
    [
        ("template", "spec", "nodeSelector"),
        ("template", "metadata", "labels"),
        ("template", "metadata", "annotations"),
        ("rayStartParams",),
        ("labels",),
    ],
)
def test_any_new_key_of_a_free_form_map_is_a_change(place, added):
    before, after = ({"workerGroupSpecs": [paths.put({}, place, {"a": "b"} | each)]} for each in ({}, added))
    assert clusters.pods_differ(before, after)


def test_even_empty_resources_for_the_autoscaler_are_a_change():
    options = {"idleTimeoutSeconds": 5}
    before, after = {"autoscalerOptions": options}, {"autoscalerOptions": options | {"resources": {}}}
    assert clusters.pods_differ(before, after)
