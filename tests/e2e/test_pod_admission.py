"""Pod policies beside the API server's own admission plugins, which run before and after us."""

import json
import subprocess
import sys

import pytest

from testbed import api
from testbed.processes import wait_for
from tests.server import harness

CLASSES = [
    {"kind": "PriorityClass", "metadata": {"name": "usual"}, "value": 5, "globalDefault": True},
    {"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 900},
    {
        "kind": "RuntimeClass",
        "metadata": {"name": "vm"},
        "handler": "vm",
        "overhead": {"podFixed": {"cpu": "250m"}},
        "scheduling": {"nodeSelector": {"vm": "yes"}, "tolerations": [{"key": "vm", "operator": "Exists"}]},
    },
    {"kind": "RuntimeClass", "metadata": {"name": "sandbox"}, "handler": "sandbox"},
]
VERSIONS = {"PriorityClass": "scheduling.k8s.io/v1", "RuntimeClass": "node.k8s.io/v1"}
LIMITS = {"type": "Container", "default": {"cpu": "2", "memory": "1Gi"}, "defaultRequest": {"cpu": "100m"}}

SPECS = {
    "priority": {"defaults": {"spec": {"priorityClassName": "urgent"}}},
    "missing": {"defaults": {"spec": {"priorityClassName": "gone", "hostIPC": True, "hostname": "ours"}}},
    "runtime": {"enforce": {"spec": {"runtimeClassName": "sandbox"}}},
    "request": {
        "defaults": {"spec": {"containers": [{"name": "*", "resources": {"requests": {"cpu": "1"}}}]}}
    },
}


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    for name, spec in SPECS.items():
        match = {"kind": "Pod", "selector": {"matchLabels": {"case": name}}}
        (directory / f"{name}.yaml").write_text(harness.policy(name, match=match, **spec))
    return directory


@pytest.fixture(scope="module")
def team(control_plane, serve_module, policies):
    """A namespace with a LimitRange and the baseline level, which the webhook knows of from its start."""
    classes = [each | {"apiVersion": VERSIONS[each["kind"]]} for each in CLASSES]
    name = control_plane.namespace(labels={"pod-security.kubernetes.io/enforce": "baseline"})
    metadata = {"name": "limits", "namespace": name}
    limits = {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": [LIMITS]}}
    for manifest in (*classes, limits):
        control_plane.api.create(manifest)
    serve_module(policies)
    yield name
    for manifest in classes:
        control_plane.api.delete(manifest)


def manifest(team, case, **spec):
    metadata = {"name": "p", "namespace": team, "labels": {"case": case}}
    spec = {"containers": [{"name": "main", "image": "a"}]} | spec
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def created(control_plane, pod):
    answer = control_plane.api.request("POST", api.collection_of(pod) + "?dryRun=All", pod)
    assert answer.status == 201, answer.body
    return answer.body["spec"], answer.warnings


def test_a_default_beats_the_global_default_class_unless_the_author_names_that(control_plane, team):
    for own, expected in (({}, ("urgent", 900)), ({"priorityClassName": "usual"}, ("usual", 5))):
        spec, _ = created(control_plane, manifest(team, "priority", **own))
        assert (spec["priorityClassName"], spec["priority"]) == expected


def test_a_default_beats_a_limit_ranges_but_not_the_authors_equal_value(control_plane, team):
    containers = [
        {"name": "bare", "image": "a"},
        {"name": "own", "image": "a", "resources": {"requests": {"cpu": "100m"}}},
    ]
    spec, _ = created(control_plane, manifest(team, "request", containers=containers))
    assert [each["resources"] for each in spec["containers"]] == [
        {"limits": LIMITS["default"], "requests": {"cpu": cpu, "memory": "1Gi"}} for cpu in ("1", "100m")
    ]


def test_an_enforced_runtime_class_takes_the_earlier_ones_additions_along(control_plane, team):
    spec, _ = created(
        control_plane, manifest(team, "runtime", runtimeClassName="vm", nodeSelector={"a": "b"})
    )
    assert (spec["runtimeClassName"], spec.get("overhead"), spec["nodeSelector"]) == (
        "sandbox",
        None,
        {"a": "b"},
    )
    assert "vm" not in [each["key"] for each in spec["tolerations"]]


def test_what_would_be_refused_is_left_out_online_and_offline(control_plane, team, policies, tmp_path):
    pod = manifest(team, "missing")
    spec, warnings = created(control_plane, pod)
    assert (spec["priorityClassName"], spec.get("hostIPC"), spec["hostname"]) == ("usual", None, "ours")
    assert len(warnings) == 2

    kinds = "namespaces,limitranges,priorityclasses,runtimeclasses"
    (tmp_path / "cluster.yaml").write_text(control_plane.kubectl("get", kinds, "-A", "-o", "yaml").stdout)
    flags = f"--policies={policies}", f"--namespaces={tmp_path / 'cluster.yaml'}"
    offline = subprocess.run(
        [sys.executable, "-m", "webhook", "apply", *flags, "-"],
        input=json.dumps(pod),
        capture_output=True,
        text=True,
    )
    assert all(warning in offline.stderr for warning in warnings)


def test_a_class_counts_once_it_has_been_made(control_plane, team):
    made = {
        "apiVersion": VERSIONS["PriorityClass"],
        "kind": "PriorityClass",
        "metadata": {"name": "gone"},
        "value": 1,
    }
    control_plane.api.create(made)
    pod = manifest(team, "missing")
    try:
        wait_for(
            lambda: created(control_plane, pod)[0]["priorityClassName"] == "gone", "the class to be seen"
        )
    finally:
        control_plane.api.delete(made)
