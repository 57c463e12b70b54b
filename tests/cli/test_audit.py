import copy
import json

import pytest

POOL = "defaults: {groups: [{select: {names: [cpu]}, template: {spec: {nodeSelector: {pool: %s}}}}]}"
FIELD = "spec.workerGroupSpecs[cpu].template.spec.nodeSelector.pool"


@pytest.fixture(autouse=True)
def pool(policy):
    policy("pool", POOL % "old")


@pytest.fixture
def audit(run):
    def one(manifest, flags=""):
        result = run(f"audit -p p -o json {flags} -", manifest)
        (finding,) = json.loads(result.stdout)["clusters"]
        changes = [tuple(change.values())[:5] for change in finding["changes"]]
        return result.exit_code, finding["state"], finding["pods"], changes

    return one


def test_a_cluster_with_todays_policy_is_current(run, audit, cluster):
    assert audit(run("apply -p p -", cluster).stdout) == (0, "current", "unaffected", [])


def test_a_cluster_that_no_policy_would_change_is_current(audit, policy, cluster):
    policy("pool", "match: {namespaces: [ml]}, " + POOL % "old")
    assert audit(cluster) == (0, "current", "unaffected", [])


def test_an_empty_list_passes_but_empty_input_does_not(run):
    assert run("audit -p p -", {"apiVersion": "v1", "kind": "List", "items": []}).stdout == "0 clusters\n"
    assert run("audit -p p -", "").exit_code == 1


def test_a_cluster_older_than_the_policy_is_unpatched(audit, cluster):
    assert audit(cluster) == (1, "unpatched", "new-only", [(FIELD, None, "old", "pool", False)])


@pytest.mark.parametrize(("strategy", "pods"), [("None", "new-only"), ("Recreate", "restart")])
def test_a_changed_policy_makes_a_cluster_stale(run, audit, policy, cluster, strategy, pods):
    cluster["spec"]["upgradeStrategy"] = {"type": strategy}
    stored = run("apply -p p -", cluster).stdout
    policy("pool", POOL % "new")
    assert audit(stored) == (1, "stale", pods, [(FIELD, "old", "new", "pool", False)])


@pytest.mark.parametrize(
    ("strategy", "body", "while_running"),
    [
        ("Recreate", POOL % "new", "restart"),
        ("None", "defaults: {spec: {authOptions: {mode: token}}}", "must-restart"),
        ("None", POOL % "new", "new-only"),
    ],
)
def test_a_suspended_cluster_has_no_pods_to_restart(audit, policy, cluster, strategy, body, while_running):
    policy("pool", body)
    cluster["spec"]["upgradeStrategy"] = {"type": strategy}
    assert audit(cluster)[1:3] == ("unpatched", while_running)
    cluster["spec"]["suspend"] = True
    assert audit(cluster)[1:3] == ("unpatched", "unaffected")


def test_a_value_that_no_policy_sets_any_more_would_be_withdrawn(run, audit, policy, cluster):
    stored = run("apply -p p -", cluster).stdout
    policy("pool", "match: {namespaces: [ml]}, " + POOL % "old")
    assert audit(stored) == (1, "stale", "new-only", [(FIELD, "old", None, None, False)])


def test_a_broken_cap_is_a_violation_that_restarts_nothing(audit, policy, cluster):
    policy("pool", "enforce: {groups: [{maxReplicas: {atMost: 20}}]}")
    cluster["spec"]["upgradeStrategy"] = {"type": "Recreate"}
    change = ("spec.workerGroupSpecs[cpu].maxReplicas", 50, 20, "pool", True)
    assert audit(cluster) == (1, "violating", "unaffected", [change])


@pytest.mark.parametrize(
    "body",
    [
        "imageMirrors: {docker.io/: mirror.example.com/}",
        "groups: [{rayContainer: {env: [{name: A, value: b}]}}]",
        "groups: [{template: {spec: {containers: [{name: side, image: side}]}}}]",
        "groups: [{template: {spec: {tolerations: [{operator: Exists}]}}}]",
        "scheduler: {name: volcano, queue: q}",
        "metadata: {labels: {example.com/team: '${namespaceLabels:team}'}}",
    ],
)
def test_every_sort_of_enforce_can_be_violated(audit, policy, cluster, body):
    policy("pool", f"enforce: {{{body}}}")
    _, state, _, changes = audit(cluster)
    assert state == "violating"
    assert {change[3] for change in changes} <= {"pool"}


@pytest.mark.parametrize(
    ("level", "status"), [("never", 0), ("violating", 0), ("unpatched", 1), ("stale", 1)]
)
def test_the_exit_status_follows_fail_on(audit, cluster, level, status):
    assert audit(cluster, f"--fail-on {level}")[0] == status


def test_audit_mode_counts_only_when_assumed_to_apply(run, audit, policy, cluster):
    policy("pool", "mode: Audit, " + POOL % "old")
    assert "being in Audit mode: pool" in run("audit -p p -", cluster).stderr
    assert (audit(cluster)[1], audit(cluster, "--assume-apply")[1]) == ("current", "unpatched")


def test_a_live_cluster_and_kubectls_output_give_the_same_findings(
    run, serve, control_plane, policy, cluster, tmp_path
):
    def create(name, namespace):
        control_plane.api.create(
            copy.deepcopy(cluster) | {"metadata": {"name": name, "namespace": namespace}}
        )

    def states(result):
        clusters = json.loads(result.stdout)["clusters"]
        return {each["name"]: each["state"] for each in clusters if each["namespace"] in (inside, outside)}

    inside, outside = control_plane.namespace(), control_plane.namespace(opted_in=False)
    for index in range(101):  # More than one page.
        create(f"early-{index}", inside)
    create("outside", outside)
    serve(tmp_path / "p")
    create("patched", inside)
    live = f"audit -p p -o json --kubeconfig {control_plane.kubeconfig} --context local"
    early = {f"early-{index}": "unpatched" for index in range(101)}
    assert states(run(f"{live} -A")) == early | {"outside": "opted-out", "patched": "current"}
    assert run(f"{live} -n {outside}").exit_code == 0

    predicted = json.loads(run(f"{live} -n {inside}").stdout)["clusters"][0]
    annotation = {"metadata": {"annotations": {"raypolicy.io/refresh": "now"}}}
    refreshed = control_plane.api.patch(
        f"/apis/ray.io/v1/namespaces/{inside}/rayclusters/early-0", annotation
    )
    assert [(change["field"], change["after"]) for change in predicted["changes"]] == [(FIELD, "old")]
    assert refreshed["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"] == {"pool": "old"}

    dump = control_plane.kubectl("get", "namespaces", "-oyaml").stdout
    for namespace in (inside, outside):
        dump += "---\n" + control_plane.kubectl("get", "rayclusters", "-n", namespace, "-oyaml").stdout
    expected = early | {"outside": "opted-out", "patched": "current", "early-0": "current"}
    assert states(run("audit -p p -o json -", dump)) == states(run(f"{live} -A")) == expected
    control_plane.api.delete(f"/apis/ray.io/v1/namespaces/{inside}/rayclusters")


CAP = "require: {totals: {nvidia.com/gpu: 2}}"
EXCEPTION = """
apiVersion: raypolicy.io/v1
kind: RayPolicyException
metadata: {name: %s}
spec: {policies: [pool], match: {namespaces: [%s]}, reason: Launch, expiresAt: "%s"}
"""


@pytest.mark.parametrize(
    ("spec", "state", "category", "status"),
    [
        (CAP, "violating", "violating", 1),
        ("mode: Audit, " + CAP, "current", "audit", 0),
        (CAP.replace("require", "warn"), "current", "warning", 0),
    ],
)
@pytest.mark.parametrize("owned", [False, True])
def test_a_broken_requirement_is_named_with_its_policy(
    run, policy, cluster, spec, state, category, status, owned
):
    policy("pool", spec)
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "batch", "uid": "1", "controller": True}
    cluster["metadata"]["ownerReferences"] = [owner] * owned
    result = run("audit -p p -o json -", cluster)
    (finding,) = json.loads(result.stdout)["clusters"]
    (verdict,) = finding["verdicts"]
    assert (result.exit_code, finding["state"], verdict["category"], verdict["policy"]) == (
        status,
        state,
        category,
        "pool",
    )
    assert "nvidia.com/gpu can reach 4" in verdict["message"]
    assert "train" in run("audit -p p -", cluster).stdout


def test_exceptions_are_listed_in_use_unused_expiring_and_expired(run, policy, write, cluster):
    def audited(flags=""):
        report = json.loads(run(f"audit -p p -o json {flags} -", cluster).stdout)
        uses = {each["name"]: (each["state"], each["objects"]) for each in report["exceptions"]}
        return report["clusters"][0]["state"], uses

    policy("pool", CAP)
    write("p/other.yaml", EXCEPTION % ("other", "speech", "2031-01-01"))
    write("p/launch.yaml", EXCEPTION % ("launch", "default", "2030-03-01"))
    for now, state, use in (
        ("2030-01-01", "current", ("in-use", 1)),
        ("2030-02-25", "current", ("expiring", 1)),
        ("2030-03-02", "violating", ("expired", 0)),
    ):
        assert audited(f"--now {now}") == (state, {"launch": use, "other": ("unused", 0)})
    assert audited("-n default")[1].keys() == {"launch"}


def test_pods_in_files_are_audited_with_their_cluster_or_by_themselves(run, policy, cluster):
    def pod(name, owner_uid=None, phase="Running"):
        owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "train", "controller": True}
        metadata = {"name": name, "labels": {"ray.io/group": "cpu"}}
        metadata["ownerReferences"] = [owner | {"uid": owner_uid}] if owner_uid else []
        spec = {"containers": [{"name": "ray", "image": "ray:latest"}]}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": spec,
            "status": {"phase": phase},
        }

    stored = json.loads(run("apply -p p -o json -", cluster).stdout)
    stored["metadata"]["uid"] = "1"
    policy("tags", "match: {kind: Pod}, require: {images: {notTags: [latest]}}")
    items = [stored, pod("node", "1"), pod("plain"), pod("pretender", "2"), pod("done", phase="Succeeded")]
    result = run("audit -p p -", {"apiVersion": "v1", "kind": "List", "items": items})
    assert [line.split()[1:] for line in result.stdout.splitlines()[1:4]] == [
        ["train", "lagging", "0", "1", "behind", "pool"],
        ["pod/plain", "violating", "0", "-", "tags"],
        ["pod/pretender", "violating", "0", "-", "tags"],
    ]
    assert result.stdout.endswith("1 cluster: 1 lagging\n2 plain pods: 2 violating\n")
