"""Each guard has a case that trips it, and a neighbour that does not."""

import pytest

from tests import builders
from tests.builders import (
    admit,
    autoscaled,
    changed,
    child_of,
    data,
    engine,
    policy,
    stored,
)
from tests.engine.guards.cases import (
    CASES,
    QUEUED,
    SHUTDOWN,
    SWITCH,
    V2,
    Enforced,
    cluster,
    group,
    job,
    on_ray,
    pods,
    rules,
    spec,
    workers,
)
from webhook.engine.guards.table import GUARDS

ONLY_ENFORCED = (
    "enableInTreeAutoscaling: false",
    "priority:",
    "backoffLimit: {",
    "{backoffLimit: 1}}",
    "submissionMode",
    "shutdownAfterJobFinishes: false",
)


def run(kind, body, document, section=None):
    only_enforced = any(
        mark in body.replace("submitterConfig: {backoffLimit: 1}", "") + "}" for mark in ONLY_ENFORCED
    )
    section = section or ("enforce" if only_enforced or isinstance(body, Enforced) else "defaults")
    return admit(engine(policy({"match": {"kind": kind}, section: data(body)})), document)


def reasons(result):
    return {each.reason for each in result.outcome.findings if each.action in ("guarded", "denied")}


@pytest.mark.parametrize(
    ("kind", "reason", "body", "breaks", "neighbour"), CASES, ids=[case[1] for case in CASES]
)
def test_a_guard_trips_and_its_neighbour_does_not(kind, reason, body, breaks, neighbour):
    assert any(reason in each for each in reasons(run(kind, body, breaks)))
    fine = run(kind, neighbour, breaks) if isinstance(neighbour, str) else run(kind, body, neighbour)
    assert reasons(fine) == set()
    assert any(decision.action in ("set", "overridden") for decision in fine.outcome.decisions)


def updated(body, old, change="metadata: {annotations: {raypolicy.io/refresh: now}}"):
    old = stored(engine(), old)
    return admit(engine(f"enforce: {{{body}}}"), changed(old, change), old)


SUSPENDED = cluster(spec="suspend: true", metadata=QUEUED)
UPDATES = [
    ("cannot change", spec("managedBy: ray.io/kuberay-operator"), cluster(spec="managedBy: kueue.x-k8s.io/multikueue"), cluster()),
    ("change of queue", "kueue: {queue: other}", cluster(metadata=QUEUED), SUSPENDED),
    ("new priority class", "kueue: {priorityClass: high}", cluster(metadata=QUEUED), SUSPENDED),
]  # fmt: skip


@pytest.mark.parametrize(
    ("reason", "body", "breaks", "neighbour"), UPDATES, ids=[case[0] for case in UPDATES]
)
def test_a_guard_on_updates_trips_and_its_neighbour_does_not(reason, body, breaks, neighbour):
    assert reason in updated(body, breaks).denial
    assert updated(body, neighbour).denial is None


def test_kueue_is_left_out_until_it_is_installed():
    def queued(*apis):
        return admit(engine("defaults: {kueue: {queue: q}}", apis=frozenset(apis)), cluster())

    assert (queued().outcome.patch, len(reasons(queued()))) == ([], 1)
    assert queued("kueue.x-k8s.io/v1beta1/localqueues").object["spec"]["suspend"] is True


def test_no_guard_lacks_a_case():
    tripped = {reason for kind, _, body, breaks, _ in CASES for reason in reasons(run(kind, body, breaks))}
    tripped |= {reason for _, body, breaks, _ in UPDATES for reason in reasons(updated(body, breaks))}
    untripped = {guard.reason.partition(":")[0] for guard in GUARDS if guard.reason not in tripped}
    # That one has the test above.
    assert untripped == {
        "Kueue is not installed",
    }


def test_the_rest_of_a_policy_applies_and_the_warning_names_policy_field_and_reason():
    result = run(
        "RayCluster",
        workers("maxReplicas: 2, labels: {a: b}"),
        cluster(builders.group("a", "minReplicas: 3"), builders.group("b")),
    )
    found = [(each["maxReplicas"], each["labels"]) for each in result.object["spec"]["workerGroupSpecs"]]
    assert found == [(2**31 - 1, {"a": "b"}), (2, {"a": "b"})]
    assert result.warnings == [
        "policy p: left out spec.workerGroupSpecs[a].maxReplicas: KubeRay refuses minReplicas above maxReplicas"
    ]


@pytest.mark.parametrize(("priority", "kept"), [(1, "version"), (-1, "restartPolicy")])
def test_of_two_policies_whose_values_clash_the_weaker_gives_way(priority, kept):
    using = engine(
        policy({"defaults": data(spec(V2))}, "v2", priority=priority),
        {"defaults": data(pods("restartPolicy: Always"))},
    )
    text = str(stored(using, autoscaled())["spec"])
    assert {name for name in ("version", "restartPolicy") if f"'{name}'" in text} == {kept}


def test_a_default_gives_way_to_enforce():
    using = engine({"defaults": data(spec(V2)), "enforce": data(pods("restartPolicy: Always"))})
    assert "autoscalerOptions" not in stored(using, autoscaled())["spec"]


def test_what_the_author_had_wrong_already_is_not_ours_to_refuse():
    wrong = cluster(group(change="{minReplicas: 9, maxReplicas: 5}"))
    assert run("RayCluster", workers("maxReplicas: {atMost: 4}"), wrong, "enforce").denial is None


@pytest.mark.parametrize(("deletion", "autoscales"), [("DeleteWorkers", None), ("DeleteSelf", True)])
def test_what_a_job_rules_out_is_left_out_of_its_cluster_too(deletion, autoscales):
    using = engine({"defaults": data(SWITCH)})
    child = stored(using, child_of(stored(using, job(rules(deletion)))))
    assert child["spec"].get("enableInTreeAutoscaling") is autoscales


def test_a_value_that_the_authors_new_ray_version_cannot_take_is_dropped():
    using = engine({"defaults": data(workers("labels: {a: b}"))})
    result = admit(using, on_ray("2.44.1"), stored(using, on_ray("2.56.0")))
    assert "labels" not in result.object["spec"]["workerGroupSpecs"][0]
    assert "dropped" in result.warnings[0]


@pytest.mark.parametrize(
    ("first", "then"),
    [(cluster(), autoscaled()), (job(SHUTDOWN), job())],
    ids=["autoscaling turned on", "shutdown turned off"],
)
def test_an_edit_that_kueue_refuses_does_not_take_a_workload_out_of_its_queue(first, then):
    using = engine("defaults: {kueue: {queue: q}}")
    assert "cannot keep" in admit(using, then, stored(using, first)).denial


def test_only_the_default_at_fault_is_left_out():
    body = pods("securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 2000}")
    as_root = cluster(group(ray="securityContext: {runAsUser: 0}"))
    result = builders.pod_spec(builders.worker(run("RayCluster", body, as_root).object))
    assert result["securityContext"] == {"runAsUser": 1000, "fsGroup": 2000}


def test_a_denial_names_the_container_at_fault():
    own = {"containers": [builders.container(), builders.container("side", imagePullPolicy="Never")]}
    denial = run("RayCluster", "imageMirrors: {docker.io/: a.io/}", cluster(group(pod=own)), "enforce").denial
    assert "containers[side].image" in denial


def test_a_cluster_that_autoscales_keeps_on_when_its_author_adds_a_group_without_a_largest_size():
    using = engine({"defaults": data(SWITCH)})
    result = stored(using, cluster(group(), builders.group("more")), stored(using, cluster()))
    assert result["spec"]["enableInTreeAutoscaling"] is True


def test_a_cap_on_containers_counts_the_pods_own_limit_for_as_long_as_that_holds():
    using = engine(
        {"enforce": data(pods("containers: [{name: '*', resources: {limits: {cpu: {atMost: 2}}}}]"))}
    )

    def limited(cpu):
        return cluster(group(pod={"resources": {"limits": {"cpu": cpu}}}, ray={"resources": None}))

    small = stored(using, limited(1))
    assert "resources" not in builders.ray(builders.worker(small))
    grown = stored(using, limited(64), small)
    assert builders.ray(builders.worker(grown))["resources"] == {"limits": {"cpu": 2}}
