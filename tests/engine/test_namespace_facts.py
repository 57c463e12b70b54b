"""Policy under Pod Security, LimitRanges, PriorityClasses and RuntimeClasses."""

import json

import jsonpatch
import pytest

from tests.builders import (
    autoscaled,
    changed,
    cluster,
    container,
    data,
    defaulted,
    engine,
    group,
    head,
    job,
    pod,
    pod_of,
    pod_spec,
    policy,
    ray,
    worker,
)
from webhook import gangs
from webhook.engine import Request
from webhook.workloads.namespaces import Snapshot

LOCKED = data(
    "{runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, "
    "seccompProfile: {type: RuntimeDefault}}"
)
CLASSES = [
    data("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}"),
    data(
        "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, "
        "overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {vm: 'yes'}}}"
    ),
]


def namespace(level=None, limits=None):
    labels = {"pod-security.kubernetes.io/enforce": level} if level else {}
    manifests = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml", "labels": labels}}]
    if limits:
        spec = {"limits": [{"type": "Container", **data(limits)}]}
        manifests.append(
            {
                "apiVersion": "v1",
                "kind": "LimitRange",
                "metadata": {"name": "l", "namespace": "ml"},
                "spec": spec,
            }
        )
    return Snapshot.of([*manifests, *CLASSES]).named("ml")


def admit(using, document, where, old=None):
    """Return the stored object and the outcome, checking that a second pass has nothing to add."""
    document = defaulted(document)
    outcome = using.decide(Request(document, where, old, "uid"))
    result = jsonpatch.apply_patch(document, outcome.patch)
    assert outcome.denial or using.decide(Request(result, where, old, "uid")).patch == []
    return result, outcome


def locked(*more, **own):
    return cluster(
        group(ray={"securityContext": LOCKED}),
        *more,
        head=group(None, ray={"securityContext": LOCKED}),
        **own,
    )


def for_workers(fields, section="defaults"):
    return {section: {"groups": [{"select": {"role": "worker"}, **data(fields)}]}}


def in_pod(fields):
    return {"template": {"spec": data(fields)}}


BASELINE, RESTRICTED = namespace("baseline"), namespace("restricted")
DEFAULT_LIMIT = namespace(limits="{default: {cpu: 1, memory: 1Gi}}")

# fmt: off
REFUSED = [
    (BASELINE, in_pod("volumes: [{name: h, hostPath: {path: /}}]"), "level baseline forbids hostPath"),
    (BASELINE, "rayContainer: {securityContext: {capabilities: {add: [BPF]}}}", "forbids this capability"),
    (BASELINE, in_pod("hostIPC: true"), "forbids host namespaces"),
    (RESTRICTED, in_pod("containers: [{name: log, image: log}]"), "level restricted needs"),
    (RESTRICTED, in_pod("volumes: [{name: n, nfs: {server: s, path: /}}]"), "this type of volume"),
    (namespace(), in_pod("priorityClassName: gone"), "there is no PriorityClass gone"),
    (namespace(), in_pod("runtimeClassName: gone"), "there is no RuntimeClass gone"),
    (DEFAULT_LIMIT, in_pod("containers: [{name: log, image: log, resources: {requests: {memory: 2Gi}}}]"),
     "above the limit of 1Gi in LimitRange l"),
    (namespace(limits="max: {ephemeral-storage: 1Gi}"),
     "rayContainer: {resources: {limits: {ephemeral-storage: 2Gi}}}",
     "limit of at most 1Gi for each container"),
]
# fmt: on


@pytest.mark.parametrize(("where", "fields", "reason"), REFUSED)
def test_what_the_namespace_would_refuse_is_left_out_or_denied(where, fields, reason):
    result, outcome = admit(engine(for_workers(fields)), locked(), where)
    assert [reason in warning for warning in outcome.warnings] == [True]
    assert admit(engine(for_workers(fields)), locked(), Snapshot().named("ml"))[0]["spec"] != result["spec"]
    assert reason in admit(engine(for_workers(fields, "enforce")), locked(), where)[1].denial


def test_only_the_offending_value_is_left_out():
    fields = in_pod("{hostPID: true, nodeSelector: {a: b}, volumes: [{name: v, emptyDir: {}}]}")
    result, _ = admit(engine(for_workers(fields)), cluster(), BASELINE)
    assert pod_spec(worker(result)).keys() == {"containers", "nodeSelector", "volumes"}


def test_one_policy_can_make_anothers_sidecar_and_the_autoscaler_acceptable():
    wanting = policy(
        {
            "defaults": {
                "spec": {"enableInTreeAutoscaling": True},
                "groups": [in_pod("containers: [{name: log, image: log}]")],
            }
        },
        "a",
    )
    locking = policy(
        {"defaults": {"groups": [in_pod({"containers": [{"name": "*", "securityContext": LOCKED}]})]}}, "b"
    )
    bounded = {"spec": {"workerGroupSpecs": {0: {"maxReplicas": 3}}}}
    alone, outcome = admit(engine(wanting), changed(locked(), bounded), RESTRICTED)
    assert alone["spec"] == defaulted(changed(locked(), bounded))["spec"]
    assert any("spec.enableInTreeAutoscaling" in warning for warning in outcome.warnings)
    both, outcome = admit(engine(wanting, locking), changed(cluster(), bounded), RESTRICTED)
    assert (both["spec"]["autoscalerOptions"]["securityContext"], outcome.warnings) == (LOCKED, [])
    assert [each["securityContext"] for each in pod_spec(head(both))["containers"]] == [LOCKED] * 2


def test_an_authors_own_violation_is_not_ours_and_excuses_no_other():
    using = engine(for_workers(in_pod("{hostIPC: true, securityContext: {fsGroup: 1}}")))
    result, outcome = admit(using, cluster(group(pod="hostPID: true")), BASELINE)
    assert pod_spec(worker(result)).keys() == {"containers", "hostPID", "securityContext"}
    assert len(outcome.warnings) == 1


def test_a_running_cluster_keeps_its_values_when_the_namespace_gets_stricter():
    using = engine(for_workers(in_pod("{hostIPC: true, priorityClassName: gone}")))
    live, _ = admit(using, cluster(), Snapshot().named("ml"))
    result, outcome = admit(using, cluster(metadata="labels: {a: b}"), BASELINE, live)
    assert (result["spec"], outcome.warnings) == (live["spec"], [])


def test_removing_what_the_level_needs_is_denied():
    using = engine(for_workers("rayContainer: {securityContext: {absent: true}}", "enforce"))
    assert "level restricted needs" in admit(using, locked(), RESTRICTED)[1].denial


def test_a_selector_that_contradicts_the_runtime_class_is_left_out():
    manifest = cluster(group(pod="runtimeClassName: kata"))
    result, outcome = admit(
        engine(for_workers(in_pod("nodeSelector: {vm: 'no', a: b}"))), manifest, namespace()
    )
    assert pod_spec(worker(result))["nodeSelector"] == {"a": "b"}
    assert "RuntimeClass kata selects nodes with vm: yes" in outcome.warnings[0]


def test_a_scheduler_does_without_a_priority_class_that_is_missing():
    result, outcome = admit(
        engine("defaults: {scheduler: {name: volcano, priorityClassName: gone}}"), cluster(), namespace()
    )
    assert "gone" not in json.dumps(result)
    assert pod_spec(head(result))["schedulerName"] == "volcano"
    assert "there is no PriorityClass gone" in outcome.warnings[0]


def test_pods_and_submitters_are_guarded_too():
    host = {"hostIPC": True}
    for kind, spec, manifest in (
        ("Pod", host, pod()),
        ("RayJob", {"submitterPodTemplate": {"spec": host}}, job()),
    ):
        result, outcome = admit(
            engine({"match": {"kind": kind}, "defaults": {"spec": spec}}), manifest, BASELINE
        )
        assert "hostIPC" not in json.dumps(result["spec"])
        assert "forbids host namespaces" in outcome.warnings[0]


def test_a_limit_that_is_left_out_counts_as_the_limit_ranges_default():
    unlimited = cluster(group(ray={"resources": None}))
    for cap, limits in ((4, None), ("500m", {"limits": {"cpu": "500m"}})):
        using = engine(
            for_workers({"rayContainer": {"resources": {"limits": {"cpu": {"atMost": cap}}}}}, "enforce")
        )
        assert ray(worker(admit(using, unlimited, DEFAULT_LIMIT)[0])).get("resources") == limits


def test_a_gang_counts_limit_range_defaults_and_overhead():
    bare = {"name": "log", "image": "log"}
    manifest = autoscaled(
        group(
            change="{minReplicas: 2, replicas: 2}",
            pod={"containers": [container(), bare], "runtimeClassName": "kata"},
        )
    )
    live, _ = admit(engine("defaults: {scheduler: {name: volcano}}"), manifest, DEFAULT_LIMIT)
    assert gangs.pod_group(live, DEFAULT_LIMIT)["spec"]["minResources"] == {"cpu": "6", "memory": "8704Mi"}

    live, _ = admit(engine("defaults: {scheduler: {name: yunikorn}}"), manifest, DEFAULT_LIMIT)
    (told,) = gangs.description(pod_of(live), live, DEFAULT_LIMIT).values()
    workers = json.loads(told)[1]
    assert (workers["minResource"], workers["nodeSelector"]) == (
        {"cpu": "2250m", "memory": "3Gi"},
        {"vm": "yes"},
    )
