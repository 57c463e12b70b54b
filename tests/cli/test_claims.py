"""Offline there is no user, so a claim to be KubeRay's counts only when the caller says so."""

import json

POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {
        "name": "a",
        "ownerReferences": [{"kind": "RayCluster", "name": "train", "controller": True}],
    },
    "spec": {"containers": [{"name": "ray", "image": "busybox"}]},
}
LABELLED = "match: {kind: Pod}, enforce: {metadata: {labels: {cost: fixed}}}"


def test_apply_believes_an_owner_only_as_the_operator(run, policy):
    policy("p", LABELLED)
    assert json.loads(run("apply -p p -o json -", POD).stdout)["metadata"]["labels"] == {"cost": "fixed"}
    assert json.loads(run("apply -p p -o json --as-operator -", POD).stdout) == POD


def test_a_case_can_stand_for_the_operators_request(run, policy, write):
    policy("p", LABELLED)
    cases = [
        {"name": "forged", "input": POD, "expect": {"fields": {"metadata.labels.cost": "fixed"}}},
        {"name": "real", "input": POD, "asOperator": True, "expect": {"unchanged": True}},
    ]
    write("p/p.test.yaml", cases)
    assert run("test p").output == "2 passed, 0 failed\n"


def test_the_shared_pods_are_all_capped(run, shared):
    case = shared / "cases" / "enforce" / "pod-claims"
    for name in "pod", "claims-owner", "claims-placeholder":
        pod = json.loads(run(f"apply -p {case}/policy.yaml -o json {case}/{name}.yaml").stdout)
        assert pod["spec"]["containers"][0]["resources"]["limits"] == {"cpu": 2}
