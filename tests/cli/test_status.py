import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from testbed import processes, webhooks
from webhook.pki import keypairs
from webhook.tools import install_checks, nodes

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
            code, checks, (summary,) = status()
        assert status()[0] == 1
        assert status()[1]["admission"] == "failed"
        assert (checks["certificate"], checks["admission"]) == ("ok", "ok")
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
        control_plane.kubectl("delete", "secret,lease", "--all", "-n", webhooks.NAMESPACE)
        control_plane.remove_crds("volcano")
