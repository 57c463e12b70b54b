"""Running pods against their cluster."""

import copy
import json
from pathlib import Path

import pytest

from webhook.audit import auditor
from webhook.documents import patches, reader
from webhook.engine import Engine, Environment, Request
from webhook.policy import loader
from webhook.workloads import pod_builder
from webhook.workloads.namespaces import Namespace

ML = Namespace.of({"metadata": {"name": "ml"}})
EXAMPLE = Path(__file__).parents[2] / "examples/cluster.yaml"
HEAD = "apiVersion: raypolicy.io/v1\nkind: RayPolicy\nmetadata: {name: p}\n"


def engine(spec):
    return Engine(loader.parse({"p.yaml": f"{HEAD}spec: {{{spec}}}\n".encode()}), Environment())


def admitted(by, manifest):
    return patches.apply(manifest, by.decide(Request(manifest, ML)).patch)


@pytest.fixture
def cluster():
    manifest = reader.read(EXAMPLE.read_bytes(), "cluster")[0].value
    manifest["metadata"] |= {"namespace": "ml", "uid": "1", "generation": 2}
    return manifest


def pods_of(cluster):
    """The head and one CPU worker, with what KubeRay and the API server add to a template."""
    spec, made = cluster["spec"], []
    for name, group in ("headgroup", spec["headGroupSpec"]), ("cpu", spec["workerGroupSpecs"][0]):
        pod = copy.deepcopy(pod_builder.group_pod(cluster, group, is_head=name == "headgroup"))
        flags = (
            f"--{key}" if value == "true" else f"--{key}={value}"
            for key, value in group["rayStartParams"].items()
            if value != "false"
        )
        variables = {"KUBERAY_GEN_RAY_START_CMD": f"ray start {'  '.join(flags)} --block"}
        variables |= {"RAY_AUTH_MODE": "token"} if "authOptions" in spec else {}
        pod["containers"][0].setdefault("env", []).extend(
            {"name": k, "value": v} for k, v in variables.items()
        )
        pod.setdefault("tolerations", []).append(
            {"key": "node.kubernetes.io/not-ready", "operator": "Exists"}
        )
        metadata = copy.deepcopy(group["template"].get("metadata") or {})
        metadata["labels"] = metadata.get("labels", {}) | group.get("labels", {}) | {"ray.io/group": name}
        owner = {
            "apiVersion": "ray.io/v1",
            "kind": "RayCluster",
            "name": "train",
            "uid": "1",
            "controller": True,
        }
        metadata |= {"name": name, "namespace": "ml", "ownerReferences": [owner]}
        made.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod})
    return made


def behind(by, stored, pods):
    finding = auditor.examine(by, stored, ML, 0, pods)
    assert finding.state == ("lagging" if finding.lags else "current")
    assert {lag.policy for lag in finding.lags} <= {"p"}
    return {pod for lag in finding.lags for pod in lag.pods}


BOTH = {"headgroup", "cpu"}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("enforce: {spec: {authOptions: {mode: token}}}", BOTH),
        ("enforce: {imageMirrors: {docker.io/: mirror.example.com/}}", BOTH),
        ("enforce: {groups: [{rayContainer: {resources: {limits: {memory: {atMost: 10Gi}}}}}]}", {"cpu"}),
        ("defaults: {groups: [{select: {names: [cpu]}, labels: {example.com/pool: a}}]}", {"cpu"}),
        ("defaults: {groups: [{select: {names: [gpu]}, labels: {example.com/pool: a}}]}", set()),
        ("defaults: {groups: [{template: {spec: {tolerations: [{key: a, operator: Exists}]}}}]}", BOTH),
        ("defaults: {groups: [{template: {spec: {containers: [{name: side, image: side}]}}}]}", BOTH),
        ("defaults: {groups: [{rayContainer: {securityContext: {allowPrivilegeEscalation: false}}}]}", BOTH),
        ("defaults: {groups: [{rayStartParams: {disable-usage-stats: 'true'}}]}", BOTH),
        ("defaults: {groups: [{rayStartParams: {disable-usage-stats: 'false'}}]}", set()),
        ("defaults: {groups: [{select: {role: head}, rayStartParams: {num-cpus: '0'}}]}", {"headgroup"}),
        ("defaults: {spec: {autoscalerOptions: {env: [{name: A, value: b}]}}}", {"headgroup"}),
        ("defaults: {spec: {autoscalerOptions: {idleTimeoutSeconds: 5}}}", set()),
        ("enforce: {groups: [{maxReplicas: {atMost: 2}}]}", set()),
        ("defaults: {metadata: {labels: {team: ml}}}", set()),
        ("defaults: {scheduler: {name: volcano}}", BOTH),
    ],
)
def test_older_pods_lag_in_what_reaches_a_pod_and_newer_ones_do_not(cluster, spec, expected):
    policy = engine(spec)
    stored = admitted(policy, cluster)
    assert stored != cluster
    assert behind(policy, stored, pods_of(cluster)) == expected
    assert behind(policy, stored, pods_of(stored)) == set()


def test_a_pod_lags_in_an_enforced_value_that_the_author_added_later(cluster):
    policy, older = engine("enforce: {spec: {authOptions: {mode: token}}}"), pods_of(cluster)
    cluster["spec"]["authOptions"] = {"mode": "token"}
    assert behind(policy, cluster, older) == BOTH


@pytest.mark.parametrize(
    "edit",
    [
        "template: {spec: {hostPID: {absent: true}}}",
        "template: {spec: {tolerations: [{key: spot, absent: true}]}}",
        "rayContainer: {env: [{name: DEBUG, absent: true}]}",
        "rayContainer: {securityContext: {capabilities: {drop: [NET_RAW]}}}",
    ],
)
def test_pods_lag_in_what_policy_removes_or_adds_to_a_list(cluster, edit):
    pod = cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]
    pod |= {"hostPID": True, "tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoSchedule"}]}
    pod["containers"][0] |= {
        "env": [{"name": "DEBUG", "value": "1"}],
        "securityContext": {"capabilities": {"drop": ["KILL"]}},
    }
    policy = engine(f"enforce: {{groups: [{{select: {{names: [cpu]}}, {edit}}}]}}")
    before = auditor.examine(policy, cluster, ML, 0)
    assert (before.state, {each.policy for each in before.changes}) == ("violating", {"p"})
    stored = admitted(policy, cluster)
    assert behind(policy, stored, pods_of(cluster)) == {"cpu"}
    assert behind(policy, stored, pods_of(stored)) == set()


def test_the_authors_other_edits_are_not_policys_concern(cluster):
    policy = engine("defaults: {groups: [{template: {spec: {nodeSelector: {pool: a}}}}]}")
    stored = admitted(policy, cluster)
    older = pods_of(stored)
    stored["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "rayproject/ray:2.53.0"
    assert behind(policy, stored, older) == set()


def test_a_quantity_in_another_spelling_is_no_lag(cluster):
    policy = engine("enforce: {groups: [{rayContainer: {resources: {limits: {memory: 4096Mi}}}}]}")
    stored = admitted(policy, cluster)
    assert behind(policy, stored, json.loads(json.dumps(pods_of(stored)).replace("4096Mi", "4Gi"))) == set()


def test_a_pod_policy_for_rays_pods_counts_as_lag_of_their_cluster(cluster):
    policy = engine("match: {kind: Pod, owners: [RayCluster]}, defaults: {metadata: {labels: {team: ml}}}")
    head, worker = pods_of(cluster)
    assert behind(policy, cluster, [admitted(policy, head), worker]) == {"cpu"}


@pytest.mark.parametrize(
    "path", [[], ["spec", "rayVersion", "x"], [0], ["spec", "workerGroupSpecs", "x"], ["kind", {"a": 1}]]
)
def test_an_edited_record_cannot_break_the_audit(cluster, path):
    record = {
        "version": 1,
        "for": "ml/train",
        "sets": [{"in": ["object", "head", "x"], "entries": [{"policy": "p", "path": path, "value": 1}]}],
    }
    cluster["metadata"]["annotations"] = {"raypolicy.io/applied": json.dumps(record)}
    policy = engine("enforce: {groups: [{maxReplicas: {atMost: 20}}]}")
    assert auditor.examine(policy, cluster, ML, 0, pods_of(cluster)).state == "violating"
