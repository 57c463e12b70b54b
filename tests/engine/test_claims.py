"""Who is asking: when an owner reference counts, and what an update may do to a pod under `enforce`."""

import pytest

from tests import builders
from tests.builders import admit, changed, engine
from webhook.workloads import ownership
from webhook.workloads.namespaces import Namespace

CAP = """
match: {kind: Pod}
enforce:
  metadata: {labels: {cost: fixed}}
  imageMirrors: {docker.io/: mirror.example.com/}
  spec: {containers: [{name: "*", resources: {limits: {cpu: {atMost: 2}}}}]}
"""
MIRRORED = "mirror.example.com/library/busybox"


def owned_by(kind):
    return {
        "ownerReferences": [
            {"apiVersion": "ray.io/v1", "kind": kind, "name": "x", "uid": "1", "controller": True}
        ]
    }


PLACEHOLDER = {
    "labels": {"raypolicy.io/placeholder": "true"},
    "annotations": {"internal.yunikorn.apache.org/placeholder": "true"},
}


def pod(metadata=None, cpu="8"):
    container = {"name": "main", "image": "busybox", "resources": {"limits": {"cpu": cpu}}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a", **(metadata or {})},
        "spec": {"containers": [container]},
    }


def cpu_of(result):
    return str(result.object["spec"]["containers"][0]["resources"]["limits"]["cpu"])


def with_cpu(stored, cpu):
    return changed(stored, {"spec": {"containers": {0: {"resources": {"limits": {"cpu": cpu}}}}}})


def cap(cpu, **match):
    bound = {"containers": [{"name": "*", "resources": {"limits": {"cpu": {"atMost": cpu}}}}]}
    return {"match": {"kind": "Pod", **match}, "enforce": {"spec": bound}}


@pytest.mark.parametrize("claim", [owned_by("RayCluster"), PLACEHOLDER], ids=["owner", "placeholder"])
def test_a_claim_spares_a_pod_from_enforce_only_if_its_user_has_the_right(claim):
    capped = admit(engine(CAP), pod(claim))
    assert cpu_of(capped) == "2"
    assert "--as-operator" in capped.warnings[-1]
    assert builders.merged(capped.object, {"metadata": claim}) == capped.object
    assert admit(engine(CAP), capped.object).outcome.patch == []
    assert admit(engine(CAP), pod(claim), by_operator=True).outcome.patch == []


def test_defaults_alone_take_a_claim_as_it_is():
    using = engine("{match: {kind: Pod}, defaults: {metadata: {labels: {a: b}}}}")
    assert admit(using, pod(owned_by("RayCluster"))).outcome.patch == []
    assert using.rights_needed(pod(owned_by("RayCluster")), Namespace("ml")) == ()
    assert engine(CAP).rights_needed(pod(owned_by("RayCluster")), Namespace("ml")) == (ownership.OPERATOR,)
    assert engine(CAP).rights_needed(pod(owned_by("Job")), Namespace("ml")) == ()


def test_a_claim_does_not_earn_the_higher_cap_of_ray_pods():
    using = engine(cap(2), cap(6, owners=["RayCluster"]) | {"priority": 10})
    assert cpu_of(admit(using, pod(owned_by("RayCluster")))) == "2"
    assert cpu_of(admit(using, pod(owned_by("RayCluster")), by_operator=True)) == "6"


def test_an_exception_for_kuberays_pods_needs_the_right_too():
    exception = {
        "apiVersion": "raypolicy.io/v1",
        "kind": "RayPolicyException",
        "metadata": {"name": "e"},
        "spec": {"policies": ["p"], "match": {"namespaces": ["ml"], "owners": ["RayCluster"]}, "reason": "r"},
    }
    using = engine(cap(2, owners=["RayCluster", "None"]), exception)
    assert cpu_of(admit(using, pod(owned_by("RayCluster")))) == "2"
    assert cpu_of(admit(using, pod(owned_by("RayCluster")), by_operator=True)) == "8"


def test_a_placeholders_annotation_does_not_spare_a_pod_an_enforced_scheduler():
    using = engine("{match: {kind: Pod}, enforce: {scheduler: {name: volcano}}}")
    claimed = pod({"annotations": PLACEHOLDER["annotations"]})
    assert admit(using, claimed).object["spec"]["schedulerName"] == "volcano"
    assert admit(using, claimed, by_operator=True).outcome.patch == []


def test_a_claim_spares_a_pod_from_require_only_if_its_user_has_the_right():
    using = engine("{match: {kind: Pod}, require: {labels: [team]}}")

    def denial(**request):
        return using.validate(
            builders.Request(pod(owned_by("RayCluster")), Namespace("ml"), **request)
        ).denial

    assert "team" in denial()
    assert denial(by_operator=True) is None


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("{metadata: {labels: {app: other}}}", None),
        (
            "{metadata: {labels: {cost: free}}}",
            'metadata.labels.cost: this update is not patched, so it must be "fixed"',
        ),
        ("{metadata: {labels: {cost: null}}}", "metadata.labels.cost"),
        ("{spec: {containers: {0: {image: mirror.example.com/other}}}}", None),
        ("{spec: {containers: {0: {image: busybox}}}}", f'must be "{MIRRORED}", not "busybox"'),
        ("{spec: {containers: {0: {resources: {limits: {cpu: 1500m}}}}}}", None),
        (
            "{spec: {containers: {0: {resources: {limits: {cpu: '3'}}}}}}",
            'limits.cpu: this update is not patched, so it must be 2, not "3"',
        ),
        (f"{{spec: {{ephemeralContainers: [{{name: debug, image: {MIRRORED}}}]}}}}", None),
        (
            "{spec: {ephemeralContainers: [{name: debug, image: busybox}]}}",
            "spec.ephemeralContainers[debug].image",
        ),
        (
            "{metadata: {annotations: {raypolicy.io/applied: null}, labels: {cost: free}}}",
            "cost",
        ),
    ],
)
def test_an_update_of_a_pod_is_denied_where_it_breaks_an_enforce_and_never_patched(change, complaint):
    stored = builders.stored(engine(CAP), pod())
    result = admit(engine(CAP), changed(stored, change), stored)
    assert result.outcome.patch == []
    assert result.denial is None if complaint is None else complaint in result.denial


def test_a_pod_that_is_older_than_the_policy_is_denied_only_for_what_it_changes():
    older = builders.defaulted(pod())
    assert (
        admit(engine(CAP), changed(older, {"metadata": {"labels": {"cost": "fixed"}}}), older).denial is None
    )
    denial = admit(engine(CAP), with_cpu(older, "9"), older).denial
    assert "cpu" in denial
    assert "image" not in denial
    assert admit(engine(builders.data(CAP) | {"mode": "Audit"}), with_cpu(older, "9"), older).denial is None


def test_a_pod_cannot_leave_a_selector_change_and_come_back():
    using = engine(cap(2, selector={"matchLabels": {"tier": "shared"}}))
    outside = builders.defaulted(pod())
    assert "cpu" in admit(using, changed(outside, "{metadata: {labels: {tier: shared}}}"), outside).denial


@pytest.mark.parametrize("owners", [["RayCluster"], ["None"]])
def test_a_members_update_of_a_ray_pod_must_do_for_both_readings(owners):
    using, stored = engine(cap(2, owners=owners)), builders.defaulted(pod(owned_by("RayCluster"), cpu="1"))
    assert admit(using, with_cpu(stored, "3"), stored).denial
    by_operator = admit(using, with_cpu(stored, "3"), stored, by_operator=True)
    assert bool(by_operator.denial) is (owners == ["RayCluster"])


def cluster(workers, metadata=None):
    return changed(
        builders.cluster(),
        {"metadata": metadata or {}, "spec": {"workerGroupSpecs": {0: {"maxReplicas": workers}}}},
    )


def workers_of(result):
    return result.object["spec"]["workerGroupSpecs"][0]["maxReplicas"]


JOBS_MAY_GROW = (
    "enforce: {groups: [{maxReplicas: {atMost: 10}}]}",
    "{priority: 10, match: {owners: [RayJob]}, enforce: {groups: [{maxReplicas: {atMost: 100}}]}}",
)


def test_a_cluster_that_claims_to_be_a_jobs_gets_the_cap_of_any_other():
    using = engine(*JOBS_MAY_GROW)
    assert workers_of(admit(using, cluster(500, owned_by("RayJob")))) == 10
    assert workers_of(admit(using, cluster(500, owned_by("RayJob")), by_operator=True)) == 100
    stored = builders.stored(using, cluster(5))
    assert "must be 10, not 50" in admit(using, cluster(50, owned_by("RayJob")), stored).denial


def test_a_members_edit_of_a_jobs_cluster_changes_nothing_that_the_operators_would_not():
    using = engine(
        "{exclude: [{owners: [RayJob]}], enforce: {groups: [{template: {spec: {nodeSelector: {a: b}}}}]}}"
    )
    stored = builders.stored(using, cluster(5, owned_by("RayJob")), by_operator=True)
    refreshed = changed(stored, "{metadata: {annotations: {raypolicy.io/refresh: now}}}")
    result = admit(using, refreshed, stored)
    assert (result.denial, result.object["spec"]) == (None, stored["spec"])
