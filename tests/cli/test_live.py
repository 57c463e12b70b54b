"""`explain KIND/NAME`, `export` and `--live`, against the real API server and webhook."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from testbed import webhooks
from webhook.audit import fields
from webhook.workloads import clusters, parents

LIMITS = """
enforce: {groups: [{maxReplicas: {atMost: 8}}]},
defaults: {groups: [{template: {spec: {nodeSelector: {pool: a}, containers: [{name: side, image: side}]}},
                     rayContainer: {env: [{name: TEAM, value: '${namespace}'}]}}]}
""".replace("\n", " ")


@pytest.fixture
def webhook(serve, policy, tmp_path):
    policy("limits", LIMITS)
    policy("jobs", "match: {kind: RayJob}, defaults: {spec: {activeDeadlineSeconds: 600}}")
    return serve(tmp_path / "p")


@pytest.fixture
def with_cluster(control_plane, create):
    """with_cluster(parent) makes a stored parent's cluster and names it in its status, as KubeRay does."""

    def make(parent):
        owner = {key: parent[key] for key in ("apiVersion", "kind")} | {"controller": True}
        owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
        name = f"{owner['name']}-x1"
        made = parents.cluster_of(parent) | {"metadata": {"ownerReferences": [owner]}}
        status = {"rayClusterName": name}
        status = status if parent["kind"] == "RayJob" else {"activeServiceStatus": status}
        path = f"/apis/ray.io/v1/namespaces/{parent['metadata']['namespace']}/{parent['kind'].lower()}s"
        control_plane.api.patch(f"{path}/{owner['name']}/status", {"status": status})
        return create(made, name)

    return make


def test_a_team_member_learns_where_a_live_value_came_from(
    run, member, webhook, create, with_cluster, control_plane, namespace, job
):
    job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["nodeSelector"] = {"pool": "mine"}
    stored = create(job, "nightly")
    with_cluster(stored)
    subject = {"kind": "RayJob", "namespace": namespace, "name": "nightly", "uid": stored["metadata"]["uid"]}
    for component in ("raypolicy", "kuberay"):
        event = {"apiVersion": "v1", "kind": "Event", "involvedObject": subject, "reason": "Denied"}
        event |= {"metadata": {"name": component, "namespace": namespace}, "reportingComponent": component}
        control_plane.api.create(event | {"message": f"said by {component}"})

    own, of_cluster = json.loads(run(f"explain {member} -o json rayjob/nightly").stdout)
    assert [(each["field"], each["value"], each["policy"]) for each in own["decisions"]] == [
        ("spec.activeDeadlineSeconds", 600, "jobs")
    ]
    assert [each["message"] for each in own["events"] if each["reason"] == "Denied"] == ["said by raypolicy"]
    values = {each["field"]: each["value"] for each in of_cluster["decisions"]}
    assert values["spec.workerGroupSpecs[cpu].template.spec.nodeSelector.pool"] == "a"
    assert values["spec.headGroupSpec.template.spec.containers[0].env[TEAM]"]["value"] == namespace
    assert "spec.headGroupSpec.template.spec.nodeSelector.pool" not in values
    text = run(f"explain {member} rayclusters.ray.io nightly-x1").stdout
    assert (
        "overridden spec.workerGroupSpecs[cpu].maxReplicas\n             10 -> 8 enforced by limits" in text
    )

    printed = control_plane.kubectl("get", "raycluster/nightly-x1", "-n", namespace, "-oyaml").stdout
    assert text.startswith(run("explain -", printed).stdout)
    assert run("explain -", job).exit_code == 2

    assert 'rayclusters.ray.io "absent" not found' in run(f"explain {member} raycluster/absent").stderr
    assert "forbidden" in run(f"explain {member} -n default raycluster/absent").stderr
    assert run(f"explain {member} deployment/web").exit_code == 2


@pytest.mark.parametrize("flags", [[], ["--server-side", "--force-conflicts"]])
def test_an_export_keeps_the_pods_after_opting_out(
    run, member, webhook, control_plane, namespace, cluster, flags
):
    def apply(manifest):
        control_plane.kubectl("apply", "-n", namespace, *flags, "-f", "-", stdin=manifest)
        return control_plane.api.get(f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters/train")

    cluster["spec"]["upgradeStrategy"] = {"type": "Recreate"}
    scaling = {"replicas": 5, "scaleStrategy": {"workersToDelete": ["gone"]}}
    patch = [
        {"op": "add", "path": f"/spec/workerGroupSpecs/0/{key}", "value": v} for key, v in scaling.items()
    ]
    running = control_plane.api.patch(apply(cluster), patch)["spec"]
    exported = run(f"export {member} raycluster/train").stdout
    assert yaml.safe_load(exported)["metadata"] == {"name": "train", "namespace": namespace}
    assert "workersToDelete" not in exported
    assert not clusters.pods_differ(running, apply(exported)["spec"])
    webhooks.unregister(control_plane)
    after = apply(exported)["spec"]
    assert not clusters.pods_differ(running, after)
    assert after["workerGroupSpecs"][0]["replicas"] == 5
    assert clusters.pods_differ(running, apply(cluster)["spec"])


def test_a_parents_export_has_its_clusters_values_unless_that_would_roll_a_service(
    run, member, webhook, create, with_cluster, job
):
    def export(arguments):
        result = run(f"export {member} {arguments}")
        return yaml.safe_load(result.stdout), result.stderr

    made = with_cluster(create(job, "nightly"))
    exported, _ = export("rayjob/nightly")
    assert exported["spec"]["activeDeadlineSeconds"] == 600
    assert not clusters.pods_differ(exported["spec"]["rayClusterSpec"], made["spec"])
    assert "for rayjob/nightly; export that" in export("raycluster/nightly-x1")[1]

    spec = {"rayClusterConfig": job["spec"]["rayClusterSpec"]}
    service = create(job | {"kind": "RayService", "spec": spec}, "api")
    made = with_cluster(service)
    exported, warning = export("rayservice/api")
    assert (exported["spec"], "--allow-restart" in warning) == (service["spec"], True)
    exported, _ = export("rayservice/api --allow-restart")
    assert not clusters.pods_differ(exported["spec"]["rayClusterConfig"], made["spec"])


def test_live_previews_equal_what_the_api_server_does(
    run, member, webhook, create, policy, control_plane, namespace, cluster, tmp_path
):
    home = control_plane.namespace(opted_in=False)
    live = f"--live --kubeconfig {control_plane.kubeconfig} --system-namespace {home} -n {namespace}"
    assert "give --system-namespace" in run(f"apply {live} -", cluster).stderr
    control_plane.kubectl(
        "create", "configmap", "raypolicy-policies", "-n", home, f"--from-file={tmp_path / 'p'}"
    )

    preview = json.loads(run(f"apply {live} -o json -", cluster).stdout)
    stored = create(cluster, "train")
    assert not clusters.pods_differ(preview["spec"], stored["spec"])
    assert fields.lookup(preview, "spec.workerGroupSpecs[cpu].maxReplicas")[1] == 8
    assert json.loads(run(f"explain {live} -o json -", cluster).stdout)[0]["operation"] == "UPDATE"
    assert run(f"audit {live}").stdout == "1 cluster: 1 current\n"

    # Files on the command line stand in for the cluster's policies, and the variable does not.
    policy("limits", LIMITS.replace("atMost: 8", "atMost: 2"))
    assert run(f"audit {live} -p p").exit_code == 1
    assert run(f"audit {live}", env={"RAYPOLICY_POLICIES": "p"}).exit_code == 0
    refused = run(f"explain --live {member} -", cluster)
    assert (refused.exit_code, "kubectl apply --dry-run=server" in refused.stderr) == (1, True)


def test_a_live_preview_names_the_fault_of_empty_metadata(run, policy, control_plane, namespace, cluster):
    policy("limits", LIMITS)
    live = f"--live --kubeconfig {control_plane.kubeconfig} -n {namespace}"
    assert "metadata.name is required" in run(f"apply {live} -p p -", cluster | {"metadata": None}).stderr


def test_kubectl_runs_the_plugin(program, tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    module, _, function = project["project"]["scripts"]["kubectl-raypolicy"].partition(":")
    script = tmp_path / "kubectl-raypolicy"
    script.write_text(f"#!{sys.executable}\nfrom {module} import {function}\n{function}()\n")
    script.chmod(0o755)
    done = subprocess.run(
        [program("kubectl"), "raypolicy", "refresh", "--help"],
        env={"PATH": str(tmp_path), "KUBECONFIG": os.devnull},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.startswith("Usage: kubectl raypolicy refresh")
