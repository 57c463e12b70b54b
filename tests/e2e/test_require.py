"""Requirements on the real API server, beside what `raypolicy apply` says of the same manifests."""

import base64
import http.server
import json
import ssl
import threading

import pytest
import yaml
from click.testing import CliRunner

from testbed import api, webhooks
from tests.builders import changed
from tests.e2e import objects
from webhook.cli.main import main

POLICIES = """
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: guardrails}
spec:
  description: Keeps the pool shared.
  contact: ml-platform@example.com
  defaults:
    metadata: {annotations: {example.com/created-by: "${user|unknown}"}}
    groups:
      - maxReplicas: 2
        rayStartParams: {object-store-memory: {cel: "string(int(group.resources.memory * 0.25))"}}
  require:
    rayVersion: ">=2.49"
    labels: [cost-center]
    images: {from: ["rayproject/*"], notTags: [latest]}
    totals: {pods: 6}
    rules: [{name: one-host, check: "ray.workers.all(g, g.hosts == 1)", message: "${name} has a slice."}]
  warn: {rayVersion: ">=2.56"}
---
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: cron-labels}
spec:
  match: {kind: RayJob, owners: [RayCronJob]}
  defaults: {metadata: {labels: {cost-center: shared}}}
---
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: pods}
spec:
  match: {kind: Pod}
  require: {images: {from: [busybox]}, totals: {cpu: 1}}
---
apiVersion: raypolicy.io/v1
kind: RayPolicyException
metadata: {name: current}
spec: {policies: [guardrails], match: {namespaces: ["exempt-*"]}, reason: A launch, expiresAt: "2999-01-01"}
---
apiVersion: raypolicy.io/v1
kind: RayPolicyException
metadata: {name: expired}
spec: {policies: [guardrails], match: {namespaces: ["expired-*"]}, reason: A launch, expiresAt: "2020-01-01"}
"""


@pytest.fixture(scope="module", autouse=True)
def webhook(serve_module, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    (directory / "policy.yaml").write_text(POLICIES)
    return serve_module(directory)


def good(namespace):
    return changed(objects.cluster(namespace), "metadata: {labels: {cost-center: '1'}}")


def in_first_group(change):
    return {"spec": {"workerGroupSpecs": {0: change}}}


def head_image(image):
    return {"spec": {"headGroupSpec": {"template": {"spec": {"containers": {0: {"image": image}}}}}}}


def post(control_plane, manifest):
    return control_plane.api.request("POST", f"{api.collection_of(manifest)}?dryRun=All", manifest)


CHANGES = {
    "nothing": ({}, ""),
    "warn": (head_image("rayproject/ray:2.50.0"), ""),
    "rayVersion": (head_image("rayproject/ray:2.40.0"), "Ray is 2.40.0, and must be >=2.49"),
    "labels": ({"metadata": {"labels": None}}, "the label cost-center is required"),
    "from": (head_image("other.example.org/ray:1"), "must come from rayproject/*"),
    "notTags": (head_image("rayproject/ray"), "must not have the tag latest"),
    "totals": (in_first_group({"maxReplicas": 9}), "and the limit is 6; lower maxReplicas"),
    "rules": (in_first_group({"maxReplicas": 1, "numOfHosts": 2}), "train has a slice (rule one-host)"),
}


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob", "RayService", "RayCronJob"])
def test_each_key_gives_the_same_answer_online_and_offline(control_plane, namespace, webhook, kind):
    for key, (change, reason) in CHANGES.items():
        manifest = objects.as_kind(kind, changed(good(namespace), change))
        online = post(control_plane, manifest)
        command = ["explain", f"--policies={webhook.policies}", "-o", "json", "-"]
        (offline,) = json.loads(CliRunner().invoke(main, command, json.dumps(manifest)).stdout)
        if not reason or (kind, key) == ("RayCronJob", "labels"):
            assert (online.status, offline["denial"]) == (201, None), online.body
            assert online.warnings == [each for each in offline["warnings"] if "a preview" not in each]
            assert bool(online.warnings) == (key == "warn")
        else:
            assert online.status == 403
            assert online.body["message"].endswith(f"denied the request: {offline['denial']}")
            assert reason in offline["denial"] and "Contact: ml-platform@example.com" in offline["denial"]


def test_values_are_computed_and_the_creator_stays(control_plane, namespace):
    manifest = good(namespace)
    grant = ["create", "clusterrolebinding", namespace, "--clusterrole=cluster-admin", "--user=ada"]
    control_plane.kubectl(*grant)
    control_plane.kubectl("apply", "--as=ada", "--filename=-", stdin=manifest)
    control_plane.kubectl("delete", "clusterrolebinding", namespace)
    memory = {"template": {"spec": {"containers": {0: {"resources": {"limits": {"memory": "8Gi"}}}}}}}
    control_plane.kubectl("apply", "--filename=-", stdin=changed(manifest, in_first_group(memory)))
    stored = control_plane.api.get(manifest)
    sizes = [each["rayStartParams"]["object-store-memory"] for each in objects.groups_of(stored).values()]
    assert sizes == [str(2**31), str(2**30)]
    assert stored["metadata"]["annotations"]["example.com/created-by"] == "ada"


def test_an_older_cluster_applies_scales_shrinks_and_is_deleted_but_does_not_grow(control_plane):
    namespace = control_plane.namespace(opted_in=False)
    manifest = objects.cluster(namespace, [objects.group("cpu", maxReplicas=20)])
    control_plane.kubectl("apply", "--filename=-", stdin=manifest)
    control_plane.namespace(namespace)
    webhooks.settle(control_plane)

    def apply(change):
        return control_plane.kubectl("apply", "--filename=-", stdin=changed(manifest, change), check=False)

    grown = apply(in_first_group({"maxReplicas": 21}))
    assert grown.returncode and "pods can reach 22" in grown.stderr and "cost-center" not in grown.stderr
    edited = apply("metadata: {labels: {a: b}}")
    assert not edited.returncode and "does not make it worse" in edited.stderr
    control_plane.api.patch(
        manifest, [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 20}]
    )
    assert not apply(in_first_group({"maxReplicas": 10})).returncode
    assert apply({}).returncode
    control_plane.api.delete(manifest)


def test_only_an_exception_that_has_not_expired_exempts(control_plane, namespace):
    statuses = [
        post(control_plane, objects.cluster(control_plane.namespace(f"{prefix}-{namespace}"))).status
        for prefix in ("exempt", "expired")
    ]
    assert statuses == [201, 403]


def test_a_pod_is_judged_when_its_image_is_set_or_it_is_resized_or_debugged(control_plane, namespace):
    limits = {"spec": {"containers": {0: {"resources": {"requests": {"cpu": "1"}}}}}}
    path = api.path_of(control_plane.api.create(changed(objects.pod(namespace), limits)))
    for subresource, change, reason in [
        ("", {"containers": [{"name": "main", "image": "alpine"}]}, "image alpine"),
        (
            "/ephemeralcontainers",
            {"ephemeralContainers": [{"name": "debug", "image": "alpine"}]},
            "image alpine",
        ),
        (
            "/resize",
            {"containers": [{"name": "main", "resources": {"requests": {"cpu": 2}}}]},
            "cpu can reach 2",
        ),
    ]:
        patch, flavour = {"spec": change}, "application/strategic-merge-patch+json"
        assert (
            reason in control_plane.api.request("PATCH", path + subresource, patch, flavour).body["message"]
        )


def test_the_metrics_count_what_each_policy_did(control_plane, namespace, webhook):
    control_plane.api.create(good(namespace))
    with pytest.raises(api.Refused):
        control_plane.api.create(objects.cluster(namespace, name="other"))
    for outcome in ("met", "denied"):
        assert f'outcomes_total{{outcome="{outcome}",policy="guardrails"}}' in webhook.metrics()


class _Patcher(http.server.BaseHTTPRequestHandler):
    """Another team's webhook, which applies the patch in an object's annotation."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = base64.b64encode(request["object"]["metadata"]["annotations"]["patch"].encode()).decode()
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def later_webhook(control_plane, namespace, webhook):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(webhook.cert_dir / "tls.crt", webhook.cert_dir / "tls.key")
    with http.server.HTTPServer(("127.0.0.1", 0), _Patcher) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        configuration = yaml.safe_load(f"""
            apiVersion: admissionregistration.k8s.io/v1
            kind: MutatingWebhookConfiguration
            metadata: {{name: zz-later}}
            webhooks:
              - name: later.example.com
                admissionReviewVersions: [v1]
                sideEffects: None
                namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}
                rules: [{{apiGroups: [ray.io], apiVersions: [v1], resources: ["*"], operations: [CREATE]}}]
                clientConfig:
                  url: https://127.0.0.1:{server.server_port}/
                  caBundle: {base64.b64encode((webhook.cert_dir / "ca.crt").read_bytes()).decode()}
        """)
        control_plane.api.create(configuration)
        webhooks.settle(control_plane)
        yield
        control_plane.api.delete(configuration)
        server.shutdown()


def test_a_later_webhook_can_mend_an_object_and_cannot_slip_one_past(control_plane, namespace, later_webhook):
    def patched(manifest, path, value):
        patch = json.dumps([{"op": "add", "path": path, "value": value}])
        return post(control_plane, changed(manifest, {"metadata": {"annotations": {"patch": patch}}}))

    assert patched(objects.cluster(namespace), "/metadata/labels", {"cost-center": "1"}).status == 201
    sidecar = {"name": "agent", "image": "other.example.org/agent:1"}
    slipped = patched(good(namespace), "/spec/headGroupSpec/template/spec/containers/-", sidecar)
    assert "image other.example.org/agent:1 in the head" in slipped.body["message"]
    assert (
        "pods can reach"
        in patched(good(namespace), "/spec/workerGroupSpecs/0/maxReplicas", 9).body["message"]
    )
