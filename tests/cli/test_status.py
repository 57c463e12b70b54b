import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from testbed import processes, webhooks
from webhook.cluster.replica_reports import ReplicaReport
from webhook.pki import keypairs
from webhook.tools import install_checks, live_checks, nodes

RUNNING, WAITING, EXITED = {"running": {}}, {"waiting": {}}, {"terminated": {"exitCode": 0}}
NOW = datetime(2030, 1, 1, tzinfo=UTC)
HOST = "raypolicy.raypolicy-system.svc"


def pod(state=None, last=None, phase="Running", **metadata):
    """A Ray pod whose sidecar runs and, as on a real node, is listed first."""
    statuses = [
        {"name": "a-sidecar", "state": RUNNING},
        {"name": "ray", "state": state, "lastState": last or {}},
    ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"labels": {"ray.io/cluster": "train"}, **metadata},
        "spec": {"containers": [{"name": name, "image": "image"} for name in ("ray", "a-sidecar")]},
        "status": {"phase": phase, "containerStatuses": statuses if state else None},
    }


@pytest.mark.parametrize(
    ("given", "state"),
    [
        (pod(RUNNING), "active"),
        (pod(RUNNING, last=EXITED), "active"),
        (pod(phase="Pending"), "pending"),
        (pod(WAITING), "pending"),
        (pod(EXITED), "exited"),
        (pod(WAITING, last=EXITED), "exited"),
        (pod(RUNNING, deletionTimestamp="2030-01-01T00:00:00Z"), "exited"),
        (pod(phase="Failed"), "exited"),
        (pod(RUNNING, labels={"ray.io/cluster": "train", "ray.io/node-type": "redis-cleanup"}), None),
    ],
)
def test_a_node_is_active_only_while_its_ray_container_runs(given, state):
    assert nodes.state(given) == state


def hook(authority):
    return {"name": "hook", "clientConfig": {"caBundle": base64.b64encode(authority.chain).decode()}}


@pytest.mark.parametrize(
    ("days", "host", "trusted", "verdict", "detail"),
    [
        (1, HOST, True, "ok", "Secret tls, valid until 2030-04-01"),
        (80, HOST, True, "warning", "valid until 2030-04-01"),
        (91, HOST, True, "failed", "expired on 2030-04-01"),
        (1, HOST, False, "failed", "not signed by the caBundle of hook"),
        (1, "another.svc", True, "failed", f"no TLS Secret holds a certificate for {HOST}"),
    ],
)
def test_the_certificate_must_be_trusted_current_and_for_the_service(days, host, trusted, verdict, detail):
    authority = keypairs.authority(NOW)
    data = {"tls.crt": base64.b64encode(keypairs.leaf(authority, [host], NOW).chain).decode()}
    secret = {"metadata": {"name": "tls", "creationTimestamp": ""}, "data": data}
    hooks = [hook(authority if trusted else keypairs.authority(NOW))]
    answer = install_checks.certificate([secret], hooks, HOST, NOW + timedelta(days))
    assert answer[0] == verdict
    assert detail in answer[1]


def test_status_follows_an_install_from_absent_to_running(
    run, control_plane, namespace, policy, cluster, tmp_path
):
    def status(kubeconfig=control_plane.kubeconfig):
        result = run(f"status --kubeconfig {kubeconfig} -n {namespace} -o json")
        report = json.loads(result.stdout)
        return (
            result.exit_code,
            {each["name"]: each["verdict"] for each in report["checks"]},
            report["clusters"],
        )

    api, port = control_plane.api, processes.free_port()
    policy("gang", "defaults: {scheduler: {name: volcano, queue: vision}}")
    code, checks, clusters = status()
    assert (code, checks["registration"], clusters) == (1, "failed", [])

    control_plane.install_crds("volcano")
    account = webhooks.install(control_plane, port)
    try:
        assert status()[1]["CA bundle"] == "failed"
        with webhooks.Webhook(
            control_plane, tmp_path / "p", "--cert-secret=raypolicy-tls", kubeconfig=account, port=port
        ):
            webhooks.settle(control_plane)
            api.create(cluster | {"metadata": {"name": "train", "namespace": namespace}})
            for index, given in enumerate([pod(RUNNING), pod(RUNNING), pod(WAITING), pod(EXITED)]):
                given["metadata"] |= {"name": f"node-{index}", "namespace": namespace}
                api.create(given)
                api.patch(
                    f"/api/v1/namespaces/{namespace}/pods/node-{index}/status", {"status": given["status"]}
                )
            processes.wait_for(lambda: status()[2][0]["reservation"]["state"] == "Created", "the PodGroup")
            processes.wait_for(lambda: status()[1]["registration"] == "ok", "the leader's hooks")
            code, checks, (summary,) = status()
            assert (code, set(checks.values()), len(checks)) == (0, {"ok"}, 10)

            revision = run("validate p").stdout.split()[-1]
            policy("typo", "defaults: {spec: {autoscalerOption: {}}}")
            processes.wait_for(lambda: status()[1]["policies"] == "failed", "the refused reload")
            refused = run(f"status --kubeconfig {control_plane.kubeconfig} -n {namespace}")
            assert refused.exit_code == 1
            assert f"1 serving revision {revision}" in refused.stdout
            assert "typo.yaml:4" in refused.stdout
        code, checks, _ = status()
        assert (code, checks["admission"], checks["certificate"]) == (1, "failed", "ok")
        assert summary["reservation"]["resources"]["cpu"] == "6500m"
        table = run(f"status --kubeconfig {control_plane.kubeconfig} -n {namespace}").stdout
        assert table.splitlines()[-1].split() == [
            namespace,
            *["train", "2", "1", "1", "volcano", "vision", "2", "Created", "gang"],
        ]

        api.delete(f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{namespace}/podgroups/raypolicy-train")
        assert status()[2][0]["reservation"]["state"] == "Missing"

        control_plane.kubectl(
            "create", "role", "view", "-n", namespace, "--verb=list", "--resource=pods,rayclusters"
        )
        control_plane.kubectl("create", "serviceaccount", "member", "-n", namespace)
        control_plane.kubectl(
            "create",
            "rolebinding",
            "view",
            "-n",
            namespace,
            "--role=view",
            f"--serviceaccount={namespace}:member",
        )
        member = control_plane.kubeconfig_for({"token": control_plane.token_of(namespace, "member")})
        code, checks, (summary,) = status(member)
        assert (checks["admission"], checks["replicas"]) == ("unknown", "unknown")
        assert (code, checks["registration"], summary["nodes"]["active"]) == (0, "unknown", 2)
    finally:
        webhooks.unregister(control_plane)
        api.delete(f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters")
        control_plane.kubectl("delete", "secret,lease,configmap", "--all", "-n", webhooks.NAMESPACE)
        control_plane.remove_crds("volcano")


def test_a_webhook_that_fails_open_or_is_passed_over_fails_the_dry_run(run, control_plane, namespace, serve):
    def admission():
        result = run(f"status --kubeconfig {control_plane.kubeconfig} -n {namespace} -o json")
        return next(
            (c["verdict"], c["detail"])
            for c in json.loads(result.stdout)["checks"]
            if c["name"] == "admission"
        )

    assert admission() == ("failed", f"a dry run in {namespace} went through without policy")
    spec = "{require: {labels: [team]}}"
    serve(f"{{apiVersion: raypolicy.io/v1, kind: RayPolicy, metadata: {{name: token}}, spec: {spec}}}")
    assert admission() == ("ok", f"a dry run in {namespace} was answered, and policy denied it")
    assert control_plane.api.get(f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters")["items"] == []


def test_replicas_must_report_agree_and_have_every_policy_in_force():
    good, other = (ReplicaReport(name, "0.2.0", revision, "f") for name, revision in ("ax", "by"))
    waiting = ReplicaReport("c", "0.2.0", "x", "f", not_ready=["ml/cap: unknown field"])
    assert live_checks.replicas([good, waiting], "home") == ("ok", "2 serving revision x")
    assert live_checks.replicas([good, other], "home") == ("failed", "they serve different revisions: x, y")
    assert live_checks.replicas([], "home")[0] == "failed"
    assert live_checks.policies([good, waiting]) == ("failed", "1 not ready")


def test_status_warns_where_an_editor_can_pass_for_kuberay(run, control_plane):
    def roles():
        report = json.loads(run(f"status --kubeconfig {control_plane.kubeconfig} -o json").stdout)
        return next(each["verdict"] for each in report["checks"] if each["name"] == "roles")

    edit = "/apis/rbac.authorization.k8s.io/v1/clusterroles/edit"
    before = control_plane.api.get(edit).get("rules")
    try:
        for resources, verdict in (
            (["rayclusters"], "ok"),
            (["*"], "warning"),
            (["rayclusters/status"], "warning"),
        ):
            rule = {"apiGroups": ["ray.io"], "resources": resources, "verbs": ["*"]}
            control_plane.api.patch(edit, {"rules": [rule]})
            assert roles() == verdict
    finally:
        control_plane.api.patch(edit, {"rules": before})
