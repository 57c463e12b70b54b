"""`refresh` against the real API server and webhook, with a team member's rights."""

import json

import pytest

from webhook.audit.changes import Change
from webhook.tools import refreshes

POOL = "defaults: {groups: [{select: {names: [cpu]}, template: {spec: {nodeSelector: {pool: %s}}}}]}"
RECREATE = {"upgradeStrategy": {"type": "Recreate"}}


@pytest.fixture
def pools(control_plane, namespace):
    """pools() gives each cluster's pool, by name."""

    def read():
        items = control_plane.api.get(f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters")["items"]
        assert not any("raypolicy.io/refresh" in each["metadata"].get("annotations", {}) for each in items)
        pods = {
            each["metadata"]["name"]: each["spec"]["workerGroupSpecs"][0]["template"]["spec"]
            for each in items
        }
        return {name: pod.get("nodeSelector", {}).get("pool") for name, pod in pods.items()}

    return read


def test_refresh_follows_its_plan_and_spares_what_would_restart(
    run, member, create, serve, policy, cluster, pools, tmp_path
):
    def plan(flags=""):
        result = run(f"refresh {member} --dry-run -o json {flags}")
        return {
            each["name"]: (each["action"], each["pods"]) for each in json.loads(result.stdout)["clusters"]
        }

    create(cluster, "plain", {"labels": {"wave": "1"}})
    create(cluster, "later")
    create(cluster, "recreated", **RECREATE)
    create(cluster, "open", {"labels": {"secure": "yes"}})
    create(cluster, "old", {"labels": {"secure": "yes"}}, rayVersion="2.40.0")
    policy("pool", POOL % "a")
    policy(
        "token",
        "match: {selector: {matchLabels: {secure: 'yes'}}}, enforce: {spec: {authOptions: {mode: token}}}",
    )
    assert "called for none" in run(f"refresh {member} --yes").stderr
    serve(tmp_path / "p")
    create(cluster, "new")

    assert plan() == {
        "plain": ("refresh", "new-only"),
        "later": ("refresh", "new-only"),
        "recreated": ("left-out", "restart"),
        "open": ("left-out", "must-restart"),
        "old": ("denied", "unaffected"),
        "new": ("current", "unaffected"),
    }
    wide = run(f"refresh {member} --dry-run -o wide plain").stdout
    assert 'nodeSelector.pool: (unset) -> "a", from pool' in wide
    assert run(f"refresh {member}").exit_code == 2
    assert {name for name, pool in pools().items() if pool} == {"new"}

    assert run(f"refresh {member} --yes -l wave=1").exit_code == 0
    assert {name for name, pool in pools().items() if pool} == {"new", "plain"}
    everything = run(f"refresh {member} --yes --batch-size 1")
    assert (everything.exit_code, "Denied: policy token" in everything.stdout) == (1, True)
    assert {name for name, pool in pools().items() if pool} == {"new", "plain", "later"}

    restarted = run(f"refresh {member} --yes --allow-restart raycluster/recreated open")
    assert (restarted.exit_code, pools()["recreated"], pools()["open"]) == (0, "a", "a")
    assert "-l 'ray.io/cluster in (open)'" in restarted.stderr


def test_refresh_takes_a_suspended_cluster_and_asks_for_no_restart(
    run, member, create, serve, policy, cluster, pools, tmp_path
):
    create(cluster, "recreated", suspend=True, **RECREATE)
    create(cluster, "open", suspend=True)
    policy("pool", POOL % "a")
    policy("token", "enforce: {spec: {authOptions: {mode: token}}}")
    serve(tmp_path / "p")
    result = run(f"refresh {member} --yes")
    assert (result.exit_code, pools()) == (0, {"recreated": "a", "open": "a"})
    assert result.stderr.endswith("Refreshed 2 clusters.\n")


def test_refresh_names_the_clusters_whose_pods_keep_a_withdrawn_field(
    run, member, create, serve, policy, cluster, pools, tmp_path, namespace
):
    policy("pool", POOL % "a")
    patched = json.loads(run(f"apply -p p -n {namespace} -o json -", cluster).stdout)
    policy("pool", "match: {selector: {matchLabels: {pooled: 'yes'}}}, " + POOL % "b")
    create(patched, "train")
    create(cluster, "pooled", {"labels": {"pooled": "yes"}})
    serve(tmp_path / "p")
    result = run(f"refresh {member} --yes")
    assert pools() == {"train": None, "pooled": "b"}
    assert result.stderr.splitlines()[-4:] == [
        "Refreshed 2 clusters.",
        "In 1 cluster, any running pods keep their earlier values; raypolicy audit lists those as lagging.",
        "In these, any running pods keep a withdrawn field that raypolicy audit cannot see. To replace them:",
        f"  kubectl delete pods -n {namespace} -l 'ray.io/cluster in (train)'",
    ]


@pytest.mark.parametrize(
    ("field", "enforced", "is_kept"),
    [
        ("spec.headGroupSpec.rayStartParams.num-cpus", False, True),
        ("spec.workerGroupSpecs[cpu].labels[ray.io/region]", False, True),
        ("spec.autoscalerOptions.env[A]", False, True),
        ("spec.autoscalerOptions.idleTimeoutSeconds", False, False),
        ("spec.workerGroupSpecs[cpu].idleTimeoutSeconds", False, False),
        ("metadata.labels.team", False, False),
        ("spec.headGroupSpec.template.spec.hostPID", True, False),
    ],
)
def test_only_a_field_that_pods_are_built_from_is_a_reason_to_replace_them(field, enforced, is_kept):
    change = Change(field, "old", None, "p" if enforced else None, enforced)
    assert refreshes.Plan("ml", "train", "stale", (change,), "new-only").leaves_withdrawn_fields is is_kept


def test_refresh_stops_where_the_plan_no_longer_holds_and_goes_on_when_run_again(
    run, member, create, serve, policy, cluster, pools, tmp_path, control_plane, monkeypatch
):
    stored = {name: create(cluster, name) for name in "abcde"}
    policy("pool", POOL % "a")
    webhook = serve(tmp_path / "p")
    carry_out, meanwhile = refreshes.carry_out, {}

    async def after_another_writer(connection, plan):
        meanwhile.pop(plan.name, lambda: None)()
        return await carry_out(connection, plan)

    monkeypatch.setattr(refreshes, "carry_out", after_another_writer)
    scale = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}]
    meanwhile["a"] = lambda: control_plane.api.patch(stored["a"], scale)
    meanwhile["b"] = lambda: control_plane.api.patch(stored["b"], {"spec": RECREATE})
    result = run(f"refresh {member} --yes --batch-size 1")
    assert (result.exit_code, "/b: a refresh would no longer do what the plan showed" in result.stderr) == (
        1,
        True,
    )
    assert pools() == {"a": "a", "b": None, "c": None, "d": None, "e": None}
    assert control_plane.api.get(stored["a"])["spec"]["workerGroupSpecs"][0]["replicas"] == 3

    meanwhile["c"] = lambda: control_plane.api.delete(stored["c"])
    meanwhile["e"] = webhook.kill
    result = run(f"refresh {member} --yes --batch-size 1")
    assert (result.exit_code, "failed calling webhook" in result.stderr) == (1, True)
    assert "Refreshed 1 cluster." in result.stderr
    assert "In 1 cluster, any running pods keep their earlier values" in result.stderr
    assert pools() == {"a": "a", "b": None, "d": "a", "e": None}
