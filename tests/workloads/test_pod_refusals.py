"""Our model of the API server's own admission, with the API server as the oracle."""

import os
import random

import pytest

from testbed import api, processes
from tests.builders import merged
from webhook.workloads import pod_admission, pod_refusals, pod_security, sizes
from webhook.workloads.namespaces import Namespace, Snapshot

CASES = int(os.environ.get("RAYPOLICY_CASES", "120"))

LOCKED = {
    "allowPrivilegeEscalation": False,
    "runAsNonRoot": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
SHARED_CONTEXTS = [
    *({"runAsNonRoot": value} for value in (True, False, None)),
    *({"runAsUser": user} for user in (0, 1000)),
    *({"seccompProfile": profile} for profile in (None, {"type": "Unconfined"}, {"type": "RuntimeDefault"})),
    {"seccompProfile": {"type": "Localhost", "localhostProfile": "a"}},
    *({"appArmorProfile": {"type": kind}} for kind in ("Unconfined", "RuntimeDefault")),
    *({"seLinuxOptions": {"type": kind}} for kind in ("container_t", "container_engine_t", "spc_t")),
    *({"seLinuxOptions": {field: "s0"}} for field in ("user", "role", "level")),
]
SYSCTLS = [
    *("kernel.shm_rmid_forced", "net.ipv4.ip_local_reserved_ports", "net.ipv4.tcp_fin_timeout"),
    *("net.ipv4.tcp_rmem", "net.core.somaxconn", "net.ipv4.tcp_notsent_lowat"),
]
VOLUMES = [
    *({}, {"emptyDir": {}}, {"hostPath": {"path": "/a"}}, {"nfs": {"server": "a", "path": "/"}}),
    *({"configMap": {"name": "a"}}, {"csi": {"driver": "a"}}, {"persistentVolumeClaim": {"claimName": "a"}}),
]
CONTAINER_CHANGES = [
    *({"securityContext": context} for context in SHARED_CONTEXTS),
    {"securityContext": {"privileged": True, "allowPrivilegeEscalation": None}},
    *({"securityContext": {"allowPrivilegeEscalation": value}} for value in (True, None)),
    *(
        {"securityContext": {"capabilities": {"add": [name]}}}
        for name in ("NET_BIND_SERVICE", "KILL", "IPC_LOCK")
    ),
    *({"securityContext": {"capabilities": {"drop": names}}} for names in (None, ["NET_RAW"], ["all"])),
    {"securityContext": None},
    *({"ports": [{"containerPort": 80, "hostPort": port}]} for port in (0, 8080)),
]
MAIN_CHANGES = [
    *({"livenessProbe": {"httpGet": {"port": 80, "host": host}}} for host in ("", "example.com")),
    {"lifecycle": {"preStop": {"httpGet": {"port": 80, "host": "example.com"}}}},
    {"startupProbe": {"tcpSocket": {"port": 80, "host": "example.com"}}},
]
SPEC_CHANGES = [
    *({"securityContext": context} for context in SHARED_CONTEXTS),
    *({"securityContext": {"sysctls": [{"name": name, "value": "1"}]}} for name in SYSCTLS),
    *({field: True} for field in ("hostNetwork", "hostPID", "hostIPC")),
    *({"volumes": [{"name": "v", **source}]} for source in VOLUMES),
    {"hostUsers": False},
    {"hostUsers": False, "containers": {0: {"securityContext": {"procMount": "Unmasked"}}}},
    *({"containers": {0: change}} for change in (*CONTAINER_CHANGES, *MAIN_CHANGES)),
    *({"initContainers": {0: change}} for change in CONTAINER_CHANGES),
]
CHANGES = [
    *({"spec": change} for change in SPEC_CHANGES),
    *(
        {"metadata": {"annotations": {key: value}}}
        for key in (
            "container.apparmor.security.beta.kubernetes.io/main",
            "seccomp.security.alpha.kubernetes.io/pod",
        )
        for value in ("unconfined", "runtime/default", "localhost/a")
    ),
]


def plain_pod(namespace, **fields):
    spec = {
        kind: [{"name": name, "image": "a", **fields}]
        for kind, name in (("containers", "main"), ("initContainers", "first"))
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "namespace": namespace},
        "spec": spec,
    }


def dry_run(control_plane, pod):
    return control_plane.api.request("POST", api.collection_of(pod) + "?dryRun=All", pod)


@pytest.mark.parametrize(
    ("level", "version"),
    [
        *((level, "v1.34") for level in ("baseline", "restricted")),
        *(("baseline", version) for version in ("v1.18", "v1.28")),
        *(("restricted", version) for version in ("v1.7", "v1.22")),
    ],
)
def test_pod_security_refuses_what_the_api_server_does(control_plane, level, version):
    labels = {pod_security.LEVEL_LABEL: level, pod_security.VERSION_LABEL: version}
    name = control_plane.namespace(labels=labels, opted_in=False)
    rng = random.Random(f"{level} {version}")
    verdicts = set()
    for changes in (*([each] for each in CHANGES), *(rng.sample(CHANGES, 3) for _ in range(CASES // 4))):
        pod = plain_pod(name, securityContext=LOCKED)
        for change in changes:
            pod = merged(pod, change)
        answer = dry_run(control_plane, pod)
        if answer.status != 422:
            ours = list(pod_refusals.refusals(pod, Namespace(name, labels)))
            assert bool(ours) == (answer.status == 403), (changes, ours, answer.body.get("message"))
            verdicts.add(answer.status)
    assert verdicts == {201, 403}


def test_latest_is_the_strictest_version_and_an_unknown_level_is_restricted():
    assert pod_security.enforced({}) is None
    labels = {pod_security.LEVEL_LABEL: "Baseline", pod_security.VERSION_LABEL: "latest"}
    assert pod_security.enforced(labels) == pod_security.Standard("restricted", 34)


def test_a_user_namespace_may_hold_root_from_kubernetes_1_35():
    pod = merged(
        plain_pod("a", securityContext=LOCKED),
        {"spec": {"hostUsers": False, "securityContext": {"runAsUser": 0}}},
    )
    assert pod_security.violations(pod, pod_security.Standard("restricted", 34))
    assert not pod_security.violations(pod, pod_security.Standard("restricted", 35))


LIMITS = [
    [{"type": "Container", "default": {"cpu": "2", "memory": "1Gi"}, "defaultRequest": {"cpu": "100m"}}],
    [{"type": "Container", "min": {"cpu": "500m", "memory": "512Mi"}, "max": {"cpu": "2"}}],
    [{"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}, "default": {"cpu": "1"}}],
    [
        {"type": "Pod", "min": {"cpu": "1"}, "max": {"cpu": "3", "memory": "4Gi"}},
        {"type": "Container", "default": {"memory": "1Gi"}},
    ],
]


def some_resources(rng):
    resources = {"limits": {}, "requests": {}}
    for name, steps in (("cpu", ["100m", "500m", "1", "2", "3"]), ("memory", ["256Mi", "1Gi", "4Gi"])):
        request, limit = sorted(rng.choices(range(len(steps)), k=2))
        for side, step in (("requests", request), ("limits", limit)):
            if rng.random() < 0.5:
                resources[side][name] = steps[step]
    return resources


@pytest.fixture(scope="module")
def classes(control_plane):
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "a"}
    manifests = [
        runtime | {"metadata": {"name": "light"}},
        runtime
        | {
            "metadata": {"name": "heavy"},
            "overhead": {"podFixed": {"cpu": "250m"}},
            "scheduling": {
                "nodeSelector": {"vm": "yes"},
                "tolerations": [{"key": "vm", "operator": "Exists"}],
            },
        },
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": "seven"},
            "value": 7,
        },
    ]
    for manifest in manifests:
        control_plane.api.create(manifest)
    yield manifests
    for manifest in manifests:
        control_plane.api.delete(manifest)


@pytest.mark.parametrize("limits", LIMITS)
def test_limit_ranges_and_classes_refuse_and_size_pods_as_the_api_server_does(control_plane, classes, limits):
    name = control_plane.namespace(opted_in=False)
    limit_range = {
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"name": "limits", "namespace": name},
        "spec": {"limits": limits},
    }
    control_plane.api.create(limit_range)
    namespace = Snapshot.of([limit_range, *classes]).named(name)

    def is_known():
        pod = merged(plain_pod(name), {"spec": {"runtimeClassName": "heavy", "priorityClassName": "seven"}})
        answer = str(dry_run(control_plane, pod).body)
        return "LimitRanger" in answer or "usage per" in answer

    processes.wait_for(is_known, "the API server to see the LimitRange")
    rng = random.Random(str(limits))
    extras = [
        *({"runtimeClassName": each} for each in ("light", "heavy", "heavy", "missing")),
        *({"priorityClassName": each} for each in ("seven", "system-node-critical", "missing")),
        *({"priorityClassName": "seven", "priority": each} for each in (7, 8)),
        *({"runtimeClassName": "heavy", "nodeSelector": {"vm": each}} for each in ("yes", "no")),
        *({"runtimeClassName": each, "overhead": {"cpu": "0.25"}} for each in ("light", "heavy")),
        {"initContainers": {0: {"restartPolicy": "Always"}}},
        *[{}] * 14,
    ]
    verdicts = set()
    for _ in range(CASES):
        resources = {
            kind: {0: {"resources": some_resources(rng)}} for kind in ("containers", "initContainers")
        }
        pod = merged(merged(plain_pod(name), {"spec": resources}), {"spec": rng.choice(extras)})
        answer = dry_run(control_plane, pod)
        ours = list(pod_refusals.refusals(pod, namespace))
        assert bool(ours) == (answer.status != 201), (pod["spec"], ours, answer.body.get("message"))
        verdicts.add(bool(ours))
        if not ours:
            made = answer.body["spec"]
            assert sizes.admitted_size(pod["spec"], namespace) == sizes.pod_size(made)
            assert pod_admission.admitted(pod["spec"], namespace).get("nodeSelector") == made.get(
                "nodeSelector"
            )
    assert verdicts == {True, False}


def test_a_kind_of_class_that_the_manifests_lack_is_not_judged():
    pod = {"spec": {"priorityClassName": "a", "runtimeClassName": "b"}}
    assert not list(pod_refusals.refusals(pod, Snapshot.of([]).named("ml")))
    known = Snapshot.of([], complete=["PriorityClass", "RuntimeClass"]).named("ml")
    assert [each.reason for each in pod_refusals.refusals(pod, known)] == [
        "there is no PriorityClass a",
        "there is no RuntimeClass b",
    ]
