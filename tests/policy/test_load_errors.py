"""A value that no pod or Ray node could take is refused at load, with the fix."""

import json

import pytest

from tests.builders import admit, cluster, data, engine, policy, ray, worker
from webhook.policy import linter, loader


def problems(body, section="defaults"):
    try:
        loaded = loader.parse({"p.json": json.dumps(policy({section: data(body)})).encode()})
    except loader.InvalidPolicies as error:
        return [problem.message for problem in error.problems]
    return [problem.message for problem in linter.lint(loaded)]


def pod(text):
    return {"groups": [{"template": {"spec": data(f"{{{text}}}")}}]}


def container(text):
    return {"groups": [{"rayContainer": data(f"{{{text}}}")}]}


def volume(text):
    return pod(f"volumes: [{{name: v, {text}}}]")


def variable(text):
    return container(f"env: [{{name: A, valueFrom: {{{text}}}}}]")


def param(name, value):
    return {"groups": [{"rayStartParams": {name: value}}]}


# What the message says, a wrong value, and the value as it was meant.
FIXES = [
    ("write 0644, or 420", volume("configMap: {name: c, defaultMode: 644}"), volume("configMap: {name: c, defaultMode: 0644}")),
    ("secretName is required", volume("secret: {optional: true}"), volume("secret: {secretName: s}")),
    ("absolute path", volume("nfs: {server: s, path: data}"), volume("nfs: {server: s, path: /data}")),
    ("no longer has this driver", volume("flocker: {datasetName: a}"), volume("csi: {driver: a.io}")),
    ("at least 600", volume("projected: {sources: [{serviceAccountToken: {path: t, expirationSeconds: 60}}]}"), volume("projected: {sources: [{serviceAccountToken: {path: t}}]}")),
    ("did you mean spec.nodeName?", variable("fieldRef: {fieldPath: spec.nodename}"), variable("fieldRef: {fieldPath: spec.nodeName}")),
    ("not a field that a pod can be told here", volume("downwardAPI: {items: [{path: a, fieldRef: {fieldPath: status.podIP}}]}"), variable("fieldRef: {fieldPath: status.podIP}")),
    ("1 or 1m", variable("resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}"), variable("resourceFieldRef: {resource: limits.memory, divisor: 1Mi}")),
    ("did you mean nvidia.com/gpu?", container("resources: {limits: {gpu: 1}}"), container("resources: {limits: {nvidia.com/gpu: 1}}")),
    ("did you mean memory?", container("resources: {limits: {Memory: 1Gi}}"), container("resources: {limits: {hugepages-2Mi: 1Gi}}")),
    ("whole number", container("resources: {limits: {nvidia.com/gpu: 500m}}"), container("resources: {limits: {cpu: 500m}}")),
    ("give any other to a container", pod("resources: {limits: {nvidia.com/gpu: 1}}"), pod("resources: {limits: {cpu: 1}}")),
    ("successThreshold must be 1", container("livenessProbe: {tcpSocket: {port: 1}, successThreshold: 2}"), container("readinessProbe: {tcpSocket: {port: 1}, successThreshold: 2}")),
    ("remove the quotes", container("livenessProbe: {tcpSocket: {port: '80'}}"), container("livenessProbe: {tcpSocket: {port: http}}")),
    ("set priorityClassName", pod("preemptionPolicy: Never"), pod("priorityClassName: low")),
    ("set runtimeClassName", pod("overhead: {cpu: 1}"), pod("runtimeClassName: kata")),
    ("localhostProfile", pod("securityContext: {seccompProfile: {type: Localhost}}"), pod("securityContext: {seccompProfile: {type: '${labels:seccomp}'}}")),
    ("only once", pod("securityContext: {sysctls: [{name: a, value: a}, {name: a, value: b}]}"), pod("securityContext: {sysctls: [{name: a, value: ''}]}")),
    ("32-bit", {"groups": [{"template": {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "high"}}}}]}, pod("schedulerName: My_Own")),
    ("an IP address", pod("dnsConfig: {nameservers: [dns.example.com]}"), pod("dnsConfig: {nameservers: [192.0.2.1]}")),
    ("whole number", param("num-cpus", "0.5"), param("num-cpus", "$CPUS")),
    ("without a suffix", param("object-store-memory", "2Gi"), param("object-store-memory", "2000000000")),
    ("further pair of quotes", param("resources", '{"spot": 1}'), param("resources", '"{\\"spot\\": 1}"')),
    ("use the start parameter num-gpus", param("resources", """'{"GPU": 1}'"""), param("resources", """'{"TPU": 1}'""")),
    ("did you mean num-cpus?", param("num_cpus", "1"), param("num-gpus", "1")),
    ("did you mean num-cpus?", param("--num-cpus", "1"), param("num-cpus", "1")),
    ('"true" or "false"', param("disable-usage-stats", "1"), param("disable-usage-stats", "true")),
    ("one word", param("node-name", "a b"), param("node-name", "'a b'")),
    ("one word", param("node-name", "a;b"), param("node-name", "a#b")),
]  # fmt: skip


@pytest.mark.parametrize(("message", "wrong", "meant"), FIXES, ids=[case[0] for case in FIXES])
def test_the_error_gives_the_fix_and_the_fixed_value_loads(message, wrong, meant):
    (problem,) = problems(wrong)
    assert message in problem
    assert problems(meant) == []


def test_a_submitter_cannot_be_left_without_a_restart_policy():
    body = "{match: {kind: RayJob}, enforce: {spec: {submitterPodTemplate: {spec: {restartPolicy: {absent: true}}}}}}"
    with pytest.raises(loader.InvalidPolicies, match="enforce Never or OnFailure"):
        engine(body)


def test_a_bound_is_held_to_the_same_rules():
    bound = container("resources: {limits: {nvidia.com/gpu: {atMost: 0.5}}}")
    assert problems(bound, "enforce") == ["must be a whole number"]


# A value with a substitution, a label that breaks it, and one that does not.
SUBSTITUTED = [
    (container("envFrom: [{secretRef: {name: '${labels:x}-creds'}}]"), "ML_Research", "ml"),
    (container("resources: {limits: {a.io/b: '${labels:x}'}}"), "0.5", "2"),
    (container("securityContext: {seccompProfile: {type: '${labels:x}'}}"), "Localhost", "RuntimeDefault"),
    (pod("tolerations: [{key: a, value: b, operator: '${labels:x}'}]"), "Exists", "Equal"),
    (param("num-cpus", "${labels:x}"), "0.5", "1"),
]


@pytest.mark.parametrize(("body", "wrong", "right"), SUBSTITUTED)
def test_substituted_text_is_held_to_the_same_rules_in_the_request(body, wrong, right):
    using = engine({"defaults": body})
    refused = admit(using, cluster(metadata={"labels": {"x": wrong}}))
    assert "with ${labels:x} filled in" in refused.warnings[0]
    assert ray(worker(refused.object)) == ray(worker(cluster()))
    taken = admit(using, cluster(metadata={"labels": {"x": right}}))
    assert (taken.warnings, bool(taken.outcome.patch)) == ([], True)


@pytest.mark.parametrize(
    ("body", "gate"),
    [
        ("spec: {gcsFaultToleranceOptions: {backend: rocksdb}}", "GCSFaultToleranceEmbeddedStorage"),
        ("spec: {networkPolicy: {mode: DenyAll, head: {ingressRules: [{}]}}}", "RayClusterNetworkPolicy"),
        (volume("image: {reference: a}"), "ImageVolume"),
        (container("restartPolicy: Never"), "ContainerRestartRules"),
    ],
)
def test_a_value_that_needs_a_feature_gate_is_warned_of_once(body, gate):
    (warning,) = problems(body)
    assert gate in warning


def test_a_parameter_that_only_a_later_ray_could_have_loads_with_a_warning():
    assert engine({"defaults": param("of-a-later-ray", "1")})
    assert problems(param("of-a-later-ray", "1"))[0].startswith("up to Ray")


def test_values_beside_the_gated_ones_are_not():
    assert problems("spec: {gcsFaultToleranceOptions: {backend: redis}}") == []
    assert problems(pod("initContainers: [{name: a, image: a, restartPolicy: Always}]")) == []
