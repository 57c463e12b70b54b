"""Which requests the API server calls us for, and what becomes of each while we are up and down."""

import copy
from dataclasses import dataclass

import pytest

from testbed import api, calls, processes, webhooks
from tests.e2e import objects, users

POLICIES = """
apiVersion: v1
kind: List
items:
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: volcano}
    spec:
      match: {selector: {matchLabels: {gang: volcano}}}
      defaults: {scheduler: {name: volcano}}
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: yunikorn}
    spec:
      match: {selector: {matchLabels: {gang: yunikorn}}}
      defaults: {scheduler: {name: yunikorn}}
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: koordinator}
    spec:
      match: {selector: {matchLabels: {gang: koordinator}}}
      defaults: {scheduler: {name: koordinator}}
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: labelled}
    spec:
      match: {kind: Pod, namespaceSelector: {matchLabels: {pods: defaults}}}
      defaults: {metadata: {labels: {tier: standard}}}
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: capped}
    spec:
      match: {kind: Pod, namespaceSelector: {matchLabels: {pods: enforce}}}
      enforce:
        metadata: {labels: {cost: fixed}}
        imageMirrors: {docker.io/: mirror.example.com/}
        spec: {containers: [{name: "*", resources: {limits: {cpu: {atMost: 2}}}}]}
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: trusted-images}
    spec:
      match: {kind: Pod, namespaceSelector: {matchLabels: {pods: require}}}
      require: {images: {from: ["mirror.example.com/*"]}}
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: recent-ray}
    spec:
      match: {namespaceSelector: {matchLabels: {clusters: require}}}
      require: {rayVersion: ">=2.50"}
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata: {name: latest-ray}
    spec:
      match: {namespaceSelector: {matchLabels: {clusters: warn}}}
      warn: {rayVersion: ">=2.60"}
"""

TRUSTED = "mirror.example.com/library/busybox:1"
FAILS_OPEN, FAILS_CLOSED, DENIED = "fails open", "fails closed", "denied"


@dataclass
class Case:
    """One request, as a dry run. With no hooks it is never called, and goes ahead."""

    sender: api.Api
    method: str
    path: str
    body: dict
    hooks: tuple = ()
    result: str = FAILS_OPEN

    def send(self):
        return self.sender.request(self.method, f"{self.path}?dryRun=All", self.body)


def creates(sender, manifest, *expected):
    return Case(sender, "POST", api.collection_of(manifest), manifest, *expected)


def updates(sender, stored, change, *expected, subresource=""):
    sent = copy.deepcopy(stored)
    change(sent)
    return Case(sender, "PUT", api.path_of(stored) + subresource, sent, *expected)


def pod_of(cluster, node_type):
    head = cluster["spec"]["headGroupSpec"] | {"groupName": "headgroup"}
    groups = {"workerGroupSpecs": [*cluster["spec"]["workerGroupSpecs"], head]}
    pod = objects.worker_pod(cluster | {"spec": groups}, "cpu" if node_type == "worker" else "headgroup")
    pod["metadata"]["labels"]["ray.io/node-type"] = node_type
    if node_type == "redis-cleanup":
        pod["metadata"]["ownerReferences"][0].update(apiVersion="batch/v1", kind="Job")
    return pod


def placeholder(namespace):
    pod = objects.pod(namespace, **{"raypolicy.io/placeholder": "true"})
    pod["metadata"]["annotations"] = {"internal.yunikorn.apache.org/placeholder": "true"}
    return pod


def running_pod(namespace):
    pod = objects.pod(namespace, app="a")
    pod["metadata"]["finalizers"] = ["example.com/hold"]
    pod["spec"]["containers"][0].update(image=TRUSTED, resources={"limits": {"cpu": "1"}})
    return pod


def set_image(image):
    return lambda pod: pod["spec"]["containers"][0].update(image=image)


def resize(cpu):
    return lambda pod: pod["spec"]["containers"][0]["resources"]["limits"].update(cpu=cpu)


def debug(image):
    return lambda pod: pod["spec"].update(ephemeralContainers=[{"name": "debug", "image": image}])


def relabel(**labels):
    return lambda pod: pod["metadata"]["labels"].update(labels)


def cases_for(plane):
    member, operator, scheduler = (users.user(plane, role) for role in ("member", "operator", "scheduler"))
    plain = plane.namespace()
    defaults, enforce, require = (
        plane.namespace(labels={"pods": x}) for x in ("defaults", "enforce", "require")
    )
    checked, warned = (plane.namespace(labels={"clusters": each}) for each in ("require", "warn"))

    def cluster(namespace, gang):
        manifest = objects.cluster(namespace, name=gang)
        manifest["metadata"]["labels"] = {"gang": gang}
        return member.create(manifest)

    cases = {}
    for kind in "RayCluster", "RayJob", "RayService", "RayCronJob":
        for name, namespace, hooks in (
            ("", plain, ["clusters"]),
            (" under require", checked, ["clusters", "required-workloads"]),
            (" under warn", warned, ["clusters", "warned-workloads"]),
        ):
            cases[f"a {kind}{name}"] = creates(
                member, objects.as_kind(kind, objects.cluster(namespace)), hooks, FAILS_CLOSED
            )
    cases["scaling under require"] = updates(
        member, cluster(checked, "none"), lambda c: c["spec"]["workerGroupSpecs"][0].update(replicas=2)
    )

    cases["a pod that nothing concerns"] = creates(member, objects.pod(plain))
    cases["a pod with defaults"] = creates(member, objects.pod(defaults), ["pod-defaults"])
    cases["an update of a pod with defaults"] = updates(
        member, member.create(running_pod(defaults)), set_image("a")
    )
    for where, namespace in {"": plain, " beside defaults": defaults, " beside enforce": enforce}.items():
        for gang in "none", "volcano":
            stored = cluster(namespace, gang)
            for node_type in "head", "worker":
                cases[f"a {node_type}, gang {gang}{where}"] = creates(operator, pod_of(stored, node_type))
    cases["a cleanup pod outside a gang"] = creates(operator, pod_of(cluster(plain, "no"), "redis-cleanup"))
    for gang in "yunikorn", "koordinator":
        stored = cluster(plain, gang)
        cases[f"a {gang} head"] = creates(operator, pod_of(stored, "head"), ["gang-heads"], FAILS_CLOSED)
        unreadable = pod_of(stored | {"metadata": stored["metadata"] | {"name": "gone"}}, "head")
        cases[f"a {gang} head whose cluster cannot be read"] = creates(
            operator, unreadable, ["gang-heads"], DENIED
        )
        cases[f"a {gang} worker"] = creates(operator, pod_of(stored, "worker"), ["pods"])
        cases[f"a {gang} cleanup pod"] = creates(operator, pod_of(stored, "redis-cleanup"), ["pods"])

    for name, namespace, hook in ("enforce", enforce, "enforced-pods"), ("require", require, "required-pods"):
        allowed, denied = ([hook], FAILS_CLOSED), ([hook], DENIED)
        untrusted = denied if name == "require" else allowed
        worker, pod = pod_of(cluster(namespace, "other"), "worker"), member.create(running_pod(namespace))
        under = {
            "a pod": creates(member, running_pod(namespace), *allowed),
            "KubeRay's pod": creates(operator, worker),
            "a pod that claims to be KubeRay's": creates(member, worker, *untrusted),
            "a placeholder": creates(scheduler, placeholder(namespace)),
            "a pod that claims to be a placeholder": creates(member, placeholder(namespace), *untrusted),
            "a good image": updates(member, pod, set_image(f"{TRUSTED}.1"), *allowed),
            "a bad image": updates(member, pod, set_image("busybox"), *denied),
            "a good debug container": updates(
                member, pod, debug(TRUSTED), *allowed, subresource="/ephemeralcontainers"
            ),
            "a bad debug container": updates(
                member, pod, debug("busybox"), *denied, subresource="/ephemeralcontainers"
            ),
            "another label": updates(member, pod, relabel(app="b")),
            "a finalizer": updates(member, pod, lambda pod: pod["metadata"].pop("finalizers")),
            "a deletion": Case(member, "DELETE", api.path_of(pod), None),
        }
        if name == "enforce":
            under["an enforced label"] = updates(member, pod, relabel(cost="free"), *denied)
            under["a resize within the cap"] = updates(
                member, pod, resize("2"), *allowed, subresource="/resize"
            )
            under["a resize past the cap"] = updates(member, pod, resize("3"), *denied, subresource="/resize")
        else:
            under["a resize"] = updates(member, pod, resize("3"), subresource="/resize")
        cases |= {f"{what}, under {name}": case for what, case in under.items()}
    return cases


@pytest.fixture(scope="module")
def webhook(serve_module, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    (directory / "policies.yaml").write_text(POLICIES)
    return serve_module(directory)


@pytest.fixture(scope="module")
def cases(control_plane, webhook):
    return cases_for(control_plane)


@pytest.fixture(scope="module")
def down(webhook, cases):
    webhook.kill()


def test_each_request_calls_only_the_hooks_that_it_needs(control_plane, cases):
    found, expected = {}, {}
    for hooks in {tuple(case.hooks) for case in cases.values()}:
        alike = {name: case for name, case in cases.items() if tuple(case.hooks) == hooks}
        with calls.counted(control_plane) as made:
            responses = {name: case.send() for name, case in alike.items()}
        assert made == dict.fromkeys(hooks, len(alike)), list(alike)
        for name, response in responses.items():
            message = response.body["message"] if response.status >= 300 else "admitted"
            found[name] = DENIED if "denied the request" in message else message
            expected[name] = DENIED if alike[name].result == DENIED else "admitted"
    assert found == expected


def test_while_we_are_down_only_what_a_promise_needs_is_refused(cases, down):
    responses = {name: case.send() for name, case in cases.items()}
    refused = {name: each.body["message"] for name, each in responses.items() if each.status >= 300}
    assert all("failed calling webhook" in message for message in refused.values()), refused
    assert set(refused) == {name for name, case in cases.items() if case.result != FAILS_OPEN}


def test_a_namespace_that_is_made_or_relabelled_while_we_are_down_has_no_gap(control_plane, down):
    def is_refused(namespace):
        return creates(control_plane.api, objects.pod(namespace)).send().status >= 300

    assert is_refused(control_plane.namespace(labels={"pods": "enforce"}))
    relabelled = control_plane.namespace()
    assert not is_refused(relabelled)
    control_plane.namespace(relabelled, labels={"pods": "require"})
    processes.wait_for(lambda: is_refused(relabelled), "the API server to see the label")


def test_deleting_the_mutating_configuration_switches_everything_off_even_while_we_are_down(
    control_plane, cases, down
):
    collector = control_plane.start_controller_manager("garbagecollector")
    try:
        control_plane.kubectl("delete", "mutatingwebhookconfiguration", "00-raypolicy")
        left = webhooks.configurations()
        processes.wait_for(lambda: not any(map(control_plane.api.find, left)), "garbage collection", 120)
    finally:
        collector.kill()
    webhooks.settle(control_plane)
    assert [name for name, case in cases.items() if case.send().status >= 300] == []
