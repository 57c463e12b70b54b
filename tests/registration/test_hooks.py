"""Generated hooks against the API server, with the policies' own matchers as the oracle."""

import json
import random
from types import SimpleNamespace

import pytest

from testbed import api, processes, webhooks
from tests import builders
from tests.e2e import objects, users
from webhook.registration import gang_pods, hooks, packing
from webhook.workloads import ownership, pods
from webhook.workloads.namespaces import Namespace

ENFORCE = {"metadata": {"labels": {"cost": "fixed"}}}
NAMESPACES = {
    "fit-a": {"tier": "gpu", "team": "a"},
    "fit-b": {"tier": "gpu", "team": "b"},
    "fit-c": {"tier": "cpu"},
    "unfit-d": {},
}


@pytest.fixture
def register(control_plane):
    """register(policies) writes their hooks as the leader would, with nothing to answer the calls."""
    webhooks.register(control_plane, processes.free_port(), control_plane.ca_file)
    shipped = control_plane.api.get(webhooks.registration())["webhooks"]

    def write(policies):
        generated = hooks.mutating(shipped, hooks.needs(policies))
        control_plane.api.patch(
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/00-raypolicy",
            {"webhooks": generated},
        )
        webhooks.settle(control_plane)
        assert hooks.as_shipped(generated) == shipped
        return generated

    yield write
    webhooks.unregister(control_plane)


def is_called(sender, pod):
    response = sender.request("POST", f"{api.collection_of(pod)}?dryRun=All", pod)
    assert response.status < 300 or "failed calling webhook" in response.body["message"], response.body
    return response.status >= 300


def selector(generator, keys, values):
    expressions = []
    for key in generator.sample(keys, generator.randint(1, 2)):
        operator = generator.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        listed = {"values": generator.sample(values, 2)} if "In" in operator else {}
        expressions.append({"key": key, "operator": operator, **listed})
    return {"matchExpressions": expressions}


def criteria(generator, keys):
    choices = {
        "namespaces": generator.choice(
            [["fit-a"], ["fit-b", "unfit-d"], ["fit-*"], ["*-?", "No_Name"], ["fit-[ab]"]]
        ),
        "namespaceSelector": selector(generator, ["tier", "team"], ["gpu", "cpu", "a", "b"]),
        "selector": selector(generator, ["app", "in", "example.com/x"], ["web", "", "1"]),
        "owners": generator.sample(["None", "Job", "RayCluster"], generator.randint(1, 2)),
    }
    return {key: choices[key] for key in generator.sample(sorted(choices), keys)}


def generated_policy(generator, name):
    spec = {"match": {"kind": "Pod", **criteria(generator, generator.randint(1, 2))}, "enforce": ENFORCE}
    excluded = criteria(generator, 1)
    if generator.random() < 0.6 and excluded.keys().isdisjoint(spec["match"]):
        spec["exclude"] = [excluded]
    if generator.random() < 0.3 and "RayCluster" not in spec["match"].get("owners", ()):
        return builders.team_policy(spec, name, generator.choice(sorted(NAMESPACES)))
    return builders.policy(spec, name)


def generated_pod(generator):
    labels = {
        key: generator.choice(["web", "", "1"])
        for key in ("app", "in", "example.com/x")
        if generator.random() < 0.6
    }
    pod = objects.pod(generator.choice(sorted(NAMESPACES)), **labels)
    if kind := generator.choice([None, "Job", "RayCluster"]):
        pod["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": "2"},
            {"apiVersion": "example.com/v1", "kind": kind, "name": "owner", "uid": "1", "controller": True},
        ]
    return pod


def matches(policy, pod, *, by_operator):
    metadata = pod["metadata"]
    name = metadata["namespace"]
    namespace = Namespace.of({"metadata": {"name": name, "labels": NAMESPACES[name]}})
    owner = pods.owner_kind((pod if by_operator else ownership.without_owner(pod))["metadata"])
    subject = SimpleNamespace(labels=lambda: metadata["labels"], owner=lambda: owner)

    def holds(match):
        return not (match.namespace_failure(namespace) or match.object_failure(subject))

    return policy.id.namespace in ("", name) and holds(policy.match) and not any(map(holds, policy.exclude))


def is_exact(document):
    """Whether the API server can evaluate all of a policy's criteria."""
    text, excluded = json.dumps(document), document["spec"].get("exclude", [{}])[0]
    if document["kind"] != "RayPolicy":
        return "namespaceSelector" not in text and "namespaces" not in text
    return "[ab]" not in text and len(excluded.get("namespaceSelector", {}).get("matchExpressions", ())) < 2


def test_a_pod_under_enforce_always_calls_us_and_others_only_where_the_api_server_cannot_tell(
    control_plane, register
):
    for name, labels in NAMESPACES.items():
        control_plane.namespace(name, labels=labels)
    senders = {role == "operator": users.user(control_plane, role) for role in ("member", "operator")}
    generator, verdicts = random.Random(1), []
    for _ in range(12):
        documents = [generated_policy(generator, f"p{n}") for n in range(generator.randint(1, 3))]
        policies = builders.policy_set(*documents).policies
        register(policies)
        for _ in range(25):
            pod, by_operator = generated_pod(generator), generator.random() < 0.5
            enforced = any(matches(policy, pod, by_operator=by_operator) for policy in policies)
            called = is_called(senders[by_operator], pod)
            assert called if enforced else not (called and all(map(is_exact, documents))), (documents, pod)
            verdicts.append(called)
    assert 50 < sum(verdicts) < 250


def team_name(number):
    return f"{number}-".ljust(63, "x")


def team_policy(number, **match):
    return builders.team_policy(
        {"match": {"kind": "Pod", **match}, "enforce": ENFORCE}, "p", team_name(number)
    )


def test_1000_teams_with_policies_that_all_differ_fit_and_leave_other_namespaces_alone(
    control_plane, register
):
    documents = [team_policy(n, selector={"matchLabels": {"app": f"app-{n}"}}) for n in range(1000)]
    generated = register(builders.policy_set(*documents).policies)
    assert len(generated) < 8
    for number in 0, 500, 999:
        namespace = control_plane.namespace(team_name(number))
        assert is_called(control_plane.api, objects.pod(namespace, app=f"app-{number}"))
    assert not is_called(control_plane.api, objects.pod(control_plane.namespace(), app="app-0"))


def test_more_namespace_selectors_than_hooks_leave_no_gap(control_plane, register):
    count = 2 * packing.MAX_HOOKS
    matching = (
        {"kind": "Pod", "namespaceSelector": {"matchLabels": {f"key-{n}": "on"}}} for n in range(count)
    )
    generated = register(
        builders.policy_set(*({"match": match, "enforce": ENFORCE} for match in matching)).policies
    )
    assert len(generated) < count
    for n in range(count):
        assert is_called(control_plane.api, objects.pod(control_plane.namespace(labels={f"key-{n}": "on"})))


def enforced_hooks(*documents):
    return hooks.needs(builders.policy_set(*documents).policies).enforced_pods


def test_policies_that_differ_only_in_their_namespaces_share_one_hook():
    def for_team(n):
        return {
            "match": {"kind": "Pod", "namespaceSelector": {"matchLabels": {"team": f"t{n}"}}},
            "enforce": ENFORCE,
        }

    for documents in map(for_team, range(100)), map(team_policy, range(100)):
        (hook,) = enforced_hooks(*documents)
        assert [len(requirement.values) for requirement in hook.namespaces] == [100]


def test_a_team_with_huge_selectors_widens_only_its_own_hook():
    modest = team_policy(1, selector={"matchLabels": {"app": "modest"}})
    huge = team_policy(0, selector={"matchLabels": {f"key-{n}": f"value-{n}-{'x' * 20}" for n in range(280)}})
    (hook,) = enforced_hooks(huge, modest)
    assert "modest" in hook.test
    assert "value-0" not in hook.test


def test_the_order_of_policies_changes_no_hook():
    generator = random.Random(2)
    policies = builders.policy_set(*(generated_policy(generator, f"p{n}") for n in range(60))).policies
    assert hooks.needs(policies) == hooks.needs(policies[::-1])


def test_workers_are_still_told_their_gang_once_its_policy_is_gone():
    def pods_hook(stored, *policies):
        generated = hooks.mutating(stored, hooks.needs(builders.policy_set(*policies).policies))
        return generated, generated[0]["objectSelector"]

    shipped = webhooks.registration()["webhooks"]
    assert pods_hook(shipped, {"defaults": {"scheduler": {"name": "volcano"}}})[1] == gang_pods.CLEANUPS
    stored, selector = pods_hook(shipped, {"defaults": {"scheduler": {"name": "koordinator"}}})
    assert selector == gang_pods.RAY_PODS
    assert pods_hook(stored)[0][0] == stored[0]


def test_only_require_and_warn_get_a_validating_hook():
    shipped = webhooks.registration()["webhooks"]

    def failure_policies(*policies):
        generated = hooks.validating(shipped, hooks.needs(builders.policy_set(*policies).policies))
        assert {hook["clientConfig"]["service"]["path"] for hook in generated} <= {"/validate"}
        return {hook["name"].partition(".")[0]: hook["failurePolicy"] for hook in generated}

    needed = {"labels": ["team"]}
    assert failure_policies({"enforce": ENFORCE}, {"match": {"kind": "Pod"}, "enforce": ENFORCE}) == {}
    assert failure_policies({"require": needed}, {"warn": needed}) == {"required-workloads": "Fail"}
    assert failure_policies({"require": needed, "mode": "Audit"}) == {"warned-workloads": "Ignore"}
    assert failure_policies({"match": {"kind": "Pod"}, "warn": needed}) == {"warned-pods": "Ignore"}


@pytest.mark.parametrize(
    ("clusters", "pods", "defaults", "enforce"),
    [
        ("Fail", "Ignore", "Ignore", "Fail"),
        ("Ignore", "Fail", "Fail", "Fail"),
        ("Ignore", "Ignore", "Ignore", "Ignore"),
    ],
)
def test_generated_hooks_follow_the_charts_values(clusters, pods, defaults, enforce):
    pods_hook, clusters_hook = webhooks.registration()["webhooks"]
    shipped = [
        pods_hook | {"failurePolicy": pods, "timeoutSeconds": 7},
        clusters_hook | {"failurePolicy": clusters},
    ]
    match = {"kind": "Pod", "namespaces": ["a"]}
    policies = builders.policy_set(
        {"match": match, "enforce": ENFORCE}, {"match": match | {"namespaces": ["b"]}, "defaults": ENFORCE}
    )
    generated = {
        each["name"].partition(".")[0]: each
        for each in hooks.mutating(shipped, hooks.needs(policies.policies))
    }
    for name, expected in ("pod-defaults", defaults), ("enforced-pods", enforce), ("gang-heads", enforce):
        assert (generated[name]["failurePolicy"], generated[name]["timeoutSeconds"]) == (expected, 7)
        opted_in = generated[name]["namespaceSelector"]
        assert opted_in["matchLabels"] == pods_hook["namespaceSelector"]["matchLabels"]
        assert opted_in["matchExpressions"][0] == pods_hook["namespaceSelector"]["matchExpressions"][0]
