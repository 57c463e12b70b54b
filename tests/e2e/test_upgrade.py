"""A Helm upgrade from 0.1.0 and its rollback, under traffic. The old release runs from git history."""

import concurrent.futures
import contextlib
import io
import subprocess
import tarfile
import threading

import pytest

from testbed import api, controlplane, processes, programs, webhooks
from tests.cluster import install
from tests.e2e import objects

RELEASE_0_1_0 = "919f22f"
POLICIES = """
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: placed}
spec:
  defaults:
    scheduler: {name: koordinator}
    groups: [{select: {role: worker}, template: {spec: {nodeSelector: {pool: batch}}}}]
---
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: pods}
spec:
  match: {kind: Pod, namespaceSelector: {matchLabels: {tier: gpu}}}
  enforce: {metadata: {labels: {cost: fixed}}}
"""


@pytest.fixture
def old_release(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE_0_1_0], cwd=programs.ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "old", filter="data")
    return tmp_path / "old"


@pytest.fixture
def plane(program):
    for name in *programs.CONTROL_PLANE, "helm":
        program(name)
    with controlplane.ControlPlane() as own:
        own.install_crds("kuberay")
        yield own


@pytest.fixture
def service():
    with install.Service() as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


@contextlib.contextmanager
def traffic(plane, written, stored):
    """Fails if any request does, if a pod misses its policy, or if a re-apply would change the cluster."""
    stop, namespace = threading.Event(), stored["metadata"]["namespace"]

    def pods():
        assert plane.api.create(objects.pod(namespace), dry_run=True)["metadata"]["labels"] == {
            "cost": "fixed"
        }
        worker = objects.worker_pod(stored, "cpu")
        answer = plane.api.request("POST", f"{api.collection_of(worker)}?dryRun=All", worker)
        assert answer.status == 201, answer.body
        # A replica that cannot read the cluster in time says so, which shows that it was called.
        minimum = answer.body["metadata"]["annotations"]["gang.scheduling.koordinator.sh/min-available"]
        assert minimum == "3" or "could not be read" in str(answer.warnings)

    def clusters():
        assert plane.api.replace(stored | {"spec": written["spec"]}, dry_run=True)["spec"] == stored["spec"]
        created = plane.api.create(objects.cluster(namespace, name="new"), dry_run=True)
        assert objects.groups_of(created)["cpu"]["template"]["spec"]["nodeSelector"] == {"pool": "batch"}

    def repeat(send):
        rounds = 0
        while not stop.wait(0.05):
            send()
            rounds += 1
        return rounds

    with concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(repeat, send) for send in (pods, clusters)]
        try:
            yield
        finally:
            stop.set()
    assert all(client.result() > 10 for client in clients)


def test_an_upgrade_and_its_rollback_fail_no_request_and_change_no_cluster(
    plane, service, old_release, tmp_path
):
    port, in_ours = service.server_address[1], ["--namespace", webhooks.NAMESPACE]
    old_chart = webhooks.local_manifests(tmp_path / "before", port, old_release / "manifests") / "chart"
    new_chart = webhooks.local_manifests(tmp_path / "after", port) / "chart"
    (policies := tmp_path / "policies").mkdir()
    (policies / "policies.yaml").write_text(POLICIES)
    # A call that fails must show as a failed request, and a busy machine must not make one fail.
    chosen = "pods.failurePolicy=Fail", "pods.timeoutSeconds=30", "clusters.timeoutSeconds=30"
    values = "--set=" + ",".join(f"webhook.{each}" for each in chosen)
    plane.helm("install", "raypolicy", old_chart, *in_ours, "--create-namespace", values)
    token = plane.token_of(webhooks.NAMESPACE, "raypolicy")
    kubeconfig = plane.kubeconfig_for({"token": token}, webhooks.NAMESPACE)

    def hooks():
        return plane.api.get(install.CONFIGURATION)["webhooks"]

    with contextlib.ExitStack() as running:

        def roll_out(source):
            """As the Deployment does: each replica stops only once its successor is ready."""
            for _ in range(2):
                env = {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
                flags = "--cert-secret=raypolicy-tls", "--drain-seconds=3"
                replica = webhooks.Webhook(plane, policies, *flags, kubeconfig=kubeconfig, env=env)
                service.endpoints.append(running.enter_context(replica))
                assert ("raypolicy_registration_current" in replica.metrics()) is (source == programs.ROOT)
                if len(service.endpoints) > 2:
                    service.endpoints.pop(0).stop()

        roll_out(old_release)
        webhooks.settle(plane)
        before = hooks()
        written = objects.cluster(plane.namespace(labels={"tier": "gpu"}))
        stored = plane.api.create(written)

        with traffic(plane, written, stored):
            plane.helm("upgrade", "raypolicy", new_chart, *in_ours, "--reset-then-reuse-values")
            roll_out(programs.ROOT)
            processes.wait_for(lambda: len(hooks()) > len(before), "the generated hooks")
            webhooks.settle(plane)

            plane.helm("rollback", "raypolicy", *in_ours)
            roll_out(old_release)

        assert plane.api.get(stored) == stored
        assert hooks() == before
        assert plane.api.find(webhooks.configurations()[1]) is None
