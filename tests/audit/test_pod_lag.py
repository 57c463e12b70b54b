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


def admitted(by, manifest, **request):
    return patches.apply(manifest, by.decide(Request(manifest, ML, **request)).patch)


def refreshed(by, stored):
    return admitted(by, stored, old=stored, refresh=True)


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
            for key, value in group.get("rayStartParams", {}).items()
            if value != "false"
        )
        variables = {"KUBERAY_GEN_RAY_START_CMD": f"ray start {'  '.join(flags)} --block"}
        options = spec.get("authOptions", {})
        variables |= {"RAY_AUTH_MODE": "token"} if options.get("mode") == "token" else {}
        variables |= {"RAY_ENABLE_K8S_TOKEN_AUTH": "true"} if options.get("enableK8sTokenAuth") else {}
        pod["containers"][0].setdefault("env", []).extend(
            {"name": k, "value": v} for k, v in variables.items()
        )
        pod.setdefault("tolerations", []).append(
            {"key": "node.kubernetes.io/not-ready", "operator": "Exists"}
        )
        metadata = copy.deepcopy(group["template"].get("metadata") or {})
        metadata["labels"] = metadata.get("labels", {}) | group.get("labels", {}) | {"ray.io/group": name}
        if name == "headgroup":
            is_tolerant = "gcsFaultToleranceOptions" in spec
            metadata.setdefault("annotations", {})["ray.io/ft-enabled"] = str(is_tolerant).lower()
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
        "template: {spec: {automountServiceAccountToken: {absent: true}}}",
        "rayStartParams: {absent: true}",
        "rayStartParams: {object-store-memory: {absent: true}}",
        "rayStartParams: {disable-usage-stats: {absent: true}}",
        "rayContainer: {env: [{name: DEBUG, absent: true}]}",
        "rayContainer: {securityContext: {runAsUser: {absent: true}}}",
        "rayContainer: {securityContext: {capabilities: {drop: [NET_RAW]}}}",
    ],
)
def test_pods_lag_in_what_policy_removes_or_adds_to_a_list(cluster, edit):
    group = cluster["spec"]["workerGroupSpecs"][0]
    group["rayStartParams"] = {"object-store-memory": "1000000000", "disable-usage-stats": "true"}
    pod = group["template"]["spec"]
    pod["automountServiceAccountToken"] = False
    pod |= {"hostPID": True, "tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoSchedule"}]}
    pod["containers"][0] |= {
        "env": [{"name": "DEBUG", "value": "1"}],
        "securityContext": {"capabilities": {"drop": ["KILL"]}, "runAsUser": 0},
    }
    policy = engine(f"enforce: {{groups: [{{select: {{names: [cpu]}}, {edit}}}]}}")
    before = auditor.examine(policy, cluster, ML, 0)
    assert (before.state, {each.policy for each in before.changes}) == ("violating", {"p"})
    stored = admitted(policy, cluster)
    assert behind(policy, stored, pods_of(cluster)) == {"cpu"}
    assert behind(policy, stored, pods_of(stored)) == set()


@pytest.mark.parametrize("value", ["yes", ""])
def test_pods_lag_in_a_removed_node_selector_whatever_its_value(cluster, value):
    cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"] = {"a": "b", "gpu": value}
    policy = engine("enforce: {groups: [{template: {spec: {nodeSelector: {gpu: {absent: true}}}}}]}")
    stored = admitted(policy, cluster)
    assert behind(policy, stored, pods_of(cluster)) == {"cpu"}
    assert behind(policy, stored, pods_of(stored)) == set()


def test_a_removed_parameter_that_kuberay_works_out_again_is_no_lag(cluster):
    cluster["spec"]["workerGroupSpecs"][0]["rayStartParams"] = {"num-cpus": "4"}
    policy = engine("enforce: {groups: [{rayStartParams: {num-cpus: {absent: true}}}]}")
    assert behind(policy, admitted(policy, cluster), pods_of(cluster)) == set()


TOKEN = {"authOptions": {"mode": "token"}}
KUBERNETES_TOKEN = {"rayVersion": "2.55.0", "authOptions": {"mode": "token", "enableK8sTokenAuth": True}}
TLS = {"tlsOptions": {"enabled": True}}
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}


@pytest.mark.parametrize(
    ("written", "edit", "expected"),
    [
        (TOKEN, "authOptions: {absent: true}", BOTH),
        (TOKEN, "authOptions: {mode: disabled}", BOTH),
        (KUBERNETES_TOKEN, "authOptions: {enableK8sTokenAuth: false}", BOTH),
        (TLS, "tlsOptions: {absent: true}", BOTH),
        (TLS, "tlsOptions: {enabled: false}", BOTH),
        (REDIS, "gcsFaultToleranceOptions: {absent: true}", {"headgroup"}),
        ({}, "enableInTreeAutoscaling: {absent: true}", {"headgroup"}),
        ({}, "enableInTreeAutoscaling: false", {"headgroup"}),
    ],
)
def test_pods_lag_in_a_feature_that_policy_has_turned_off(cluster, written, edit, expected):
    cluster["spec"] |= written
    policy = engine(f"enforce: {{spec: {{{edit}}}}}")
    stored = refreshed(policy, cluster)
    assert behind(policy, stored, pods_of(cluster)) == expected
    assert behind(policy, stored, pods_of(stored)) == set()


CAPABILITIES = "rayContainer: {securityContext: {capabilities: {add: [%s]}}}"
ZONES = (
    "template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
    "{nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [%s]}]}]}}}}}"
)


@pytest.mark.parametrize(
    ("setting", "kept", "withdrawn"),
    [
        (CAPABILITIES, "KILL", "SYS_ADMIN"),
        (ZONES, "a", "b"),
        ("rayContainer: {envFrom: [%s]}", "{secretRef: {name: a}}", "{secretRef: {name: b}}"),
        ("template: {spec: {containers: [{name: side, image: side, args: [%s]}]}}", "run", "--debug"),
    ],
)
def test_pods_lag_in_an_item_that_a_refresh_has_withdrawn_from_a_list(cluster, setting, kept, withdrawn):
    earlier, policy = (
        engine(f"defaults: {{groups: [{{{setting % items}}}]}}") for items in (f"{kept}, {withdrawn}", kept)
    )
    older = admitted(earlier, cluster)
    stored = refreshed(policy, older)
    assert behind(policy, stored, pods_of(older)) == BOTH
    assert behind(policy, stored, pods_of(stored)) == set()


def test_without_a_refresh_a_further_item_is_another_webhooks(cluster):
    policy = engine(f"defaults: {{groups: [{{{CAPABILITIES % 'KILL'}}}]}}")
    stored = admitted(policy, cluster)
    head, worker = pods_of(stored)
    worker["spec"]["containers"][0]["securityContext"]["capabilities"]["add"].append("NET_ADMIN")
    assert behind(policy, stored, [head, worker]) == set()


def test_what_the_api_server_adds_to_a_label_selector_is_no_lag(cluster):
    constraint = (
        "{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [ray.io/group], "
        "labelSelector: {matchExpressions: [{key: team, operator: Exists}]}}"
    )
    policy = engine(
        f"defaults: {{groups: [{{template: {{spec: {{topologySpreadConstraints: [{constraint}]}}}}}}]}}"
    )
    stored = refreshed(policy, cluster)
    head, worker = pods_of(stored)
    selector = worker["spec"]["topologySpreadConstraints"][0]["labelSelector"]
    selector["matchExpressions"].append({"key": "ray.io/group", "operator": "In", "values": ["cpu"]})
    assert behind(policy, stored, [head, worker]) == set()


@pytest.mark.parametrize(
    "edit", ["env: [{name: A, value: pod}]", "securityContext: {capabilities: {add: [CHOWN]}}"]
)
def test_a_pod_policy_has_the_last_word_on_the_ray_container(cluster, edit):
    ray = "env: [{name: A, value: cluster}], securityContext: {capabilities: {add: [KILL]}}"
    match = "match: {kind: Pod, owners: [RayCluster]}"
    for_pods = f"{match}, enforce: {{spec: {{containers: [{{name: '*', {edit}}}]}}}}"
    files = {
        "p.yaml": f"{HEAD}spec: {{defaults: {{groups: [{{rayContainer: {{{ray}}}}}]}}}}\n",
        "q.yaml": f"{HEAD.replace('name: p', 'name: q')}spec: {{{for_pods}}}\n",
    }
    policy = Engine(loader.parse({name: text.encode() for name, text in files.items()}), Environment())
    stored = refreshed(policy, cluster)
    pods = [admitted(policy, pod, by_operator=True) for pod in pods_of(stored)]
    assert [pod["spec"] for pod in pods] != [pod["spec"] for pod in pods_of(stored)]
    assert behind(policy, stored, pods) == set()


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
