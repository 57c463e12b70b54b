"""Two installed replicas stay up through everything that happens to them, under continuous requests."""

import base64
import concurrent.futures
import contextlib
import random
import socket
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from testbed import processes, webhooks
from testbed.processes import wait_for
from tests.cluster import install
from tests.e2e import objects
from tests.server import harness
from webhook.pki import keypairs, rotation

HOST = f"raypolicy.{webhooks.NAMESPACE}.svc"


def policies(version):
    """Two files that only ever change together, so a cluster with unequal labels got half a policy set."""
    return {
        "a.yaml": harness.stamping("a", a=f"v{version}", tier="${namespaceLabels:tier|none}"),
        "b.yaml": harness.stamping("b", b=f"v{version}"),
    }


@pytest.fixture(scope="module")
def installed(control_plane, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    harness.mount(directory, policies(0))
    with install.Install(control_plane, directory) as running:
        yield running
        for replica in running.started:
            assert "forbidden" not in replica.log()[: running.logged_before_restart.get(replica)]
            assert "Traceback" not in replica.log()


def labels(plane, namespace):
    return plane.api.create(objects.cluster(namespace), dry_run=True)["metadata"].get("labels", {})


@contextlib.contextmanager
def traffic(installed, broken=()):
    """Fails if any request does, or gets half a policy. Yields the versions seen.

    In the `broken` versions the second file does not load, so it alone stays at its last good one.

    The API server keeps its connections, so beside it runs a client that shakes hands anew each time,
    trusting what the caBundle holds at that moment.
    """
    plane, stop, versions = installed.plane, threading.Event(), []
    namespace = plane.namespace()
    wait_for(lambda: labels(plane, namespace), "the namespace to opt in")

    def through_the_api_server():
        while not stop.wait(0.03):
            got = labels(plane, namespace)
            expected = int(got["a"][1:])
            while expected in broken:
                expected -= 1
            assert got["b"] == f"v{expected}"
            versions.append(got["b"])

    def handshakes():
        while not stop.wait(0.05):
            context = ssl.create_default_context(cadata=keypairs.bundle(bundle(plane)).decode())
            with context.wrap_socket(socket.socket(), server_hostname=HOST) as connection:
                connection.settimeout(10)
                connection.connect(installed.service.server_address)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(each) for each in (through_the_api_server, through_the_api_server, handshakes)]
        try:
            yield versions
        finally:
            stop.set()
    for client in clients:
        client.result()
    assert versions


def bundle(plane):
    (text,) = {
        hook["clientConfig"].get("caBundle") for hook in plane.api.get(install.CONFIGURATION)["webhooks"]
    }
    return keypairs.certificates(base64.b64decode(text)) if text else []


def keyring(plane):
    secret = plane.api.find(install.SECRET)
    files = secret and {name: base64.b64decode(text) for name, text in secret["data"].items()}
    return files and rotation.Keyring.of(files, datetime.now(UTC))


def serves_the_secret(installed):
    shared = keyring(installed.plane)
    served = {harness.served_certificate(replica.port) for replica in installed.replicas}
    return shared and served == {shared.leaf.certificate} and shared.issuer() == shared.authority.certificate


def backdate_leaf(plane, days):
    leaf = keypairs.leaf(keyring(plane).authority, [HOST], datetime.now(UTC) - timedelta(days=days))
    data = {"tls.crt": base64.b64encode(leaf.chain).decode(), "tls.key": base64.b64encode(leaf.key).decode()}
    plane.api.patch(install.SECRET, {"data": data})
    return leaf


def test_replicas_that_start_together_agree_on_one_certificate_and_one_leader(installed):
    assert serves_the_secret(installed)
    assert bundle(installed.plane) == [keyring(installed.plane).authority.certificate]
    wait_for(
        lambda: sum(harness.metric(each, "raypolicy_leader") for each in installed.replicas) == 1, "a leader"
    )


def test_a_new_namespace_and_a_changed_label_are_seen(installed):
    plane = installed.plane
    name = plane.namespace(labels={"tier": "gpu"})
    assert wait_for(lambda: labels(plane, name), "the namespace to opt in")["tier"] == "gpu"
    plane.namespace(name, labels={"tier": "cpu"})
    wait_for(lambda: labels(plane, name)["tier"] == "cpu", "the new label")


def test_an_ageing_leaf_is_renewed(installed):
    plane, before = installed.plane, keyring(installed.plane)
    with traffic(installed):
        aged = backdate_leaf(plane, 61)
        wait_for(lambda: keyring(plane).leaf != aged and serves_the_secret(installed), "a new leaf")
    assert keyring(plane).authority == before.authority
    assert keyring(plane).leaf.certificate.not_valid_after_utc > datetime.now(UTC) + timedelta(days=89)


def test_a_new_ca_is_trusted_before_it_is_used_and_the_old_one_kept_until_after(installed):
    plane, before = installed.plane, keyring(installed.plane)
    with traffic(installed):
        plane.api.patch(install.SECRET, {"metadata": {"annotations": {"raypolicy.io/rotate": "ca"}}})
        wait_for(lambda: len(bundle(plane)) == 2, "both CAs to be trusted")
        assert keyring(plane).leaf == before.leaf
        wait_for(lambda: serves_the_secret(installed), "a leaf from the new CA")
        assert bundle(plane) == [keyring(plane).authority.certificate, before.authority.certificate]
        backdate_leaf(plane, 2)
        wait_for(lambda: bundle(plane) == [keyring(plane).authority.certificate], "the old CA to be dropped")
        wait_for(lambda: serves_the_secret(installed), "both replicas to follow")


def test_a_deleted_secret_is_replaced_without_a_gap(installed):
    before = keyring(installed.plane)
    with traffic(installed):
        installed.plane.api.delete(install.SECRET)
        wait_for(lambda: serves_the_secret(installed), "a new Secret")
    assert keyring(installed.plane).retiring == before.trusted


def test_a_secret_of_a_later_format_or_another_maker_is_never_rewritten(installed):
    plane = installed.plane
    later = {"raypolicy.io/format": "2", "raypolicy.io/rotate": "ca"}
    written = plane.api.patch(install.SECRET, {"metadata": {"annotations": later}})
    with traffic(installed):
        time.sleep(1.5)
        assert plane.api.get(install.SECRET) == written
        written = plane.api.patch(install.SECRET, {"metadata": {"annotations": None}})
        for replica in installed.replicas:
            wait_for(
                lambda replica=replica: harness.metric(replica, "raypolicy_certificate_failing"), "the alarm"
            )
        assert plane.api.get(install.SECRET) == written
    plane.api.patch(install.SECRET, {"metadata": {"annotations": {"raypolicy.io/format": "1"}}})
    assert "not made by raypolicy" in installed.events(webhooks.NAMESPACE, "CertificateFailed")[0]["message"]


@pytest.mark.parametrize("switched_off", [False, True], ids=["replaced", "deleted and made again"])
def test_a_configuration_without_its_cabundle_gets_it_back(installed, switched_off):
    plane, before = installed.plane, bundle(installed.plane)
    configuration = plane.api.get(install.CONFIGURATION)
    for hook in configuration["webhooks"]:
        del hook["clientConfig"]["caBundle"]
    if switched_off:
        plane.api.delete(configuration)
        time.sleep(1.2)
        assert all(replica.ready() for replica in installed.replicas)
        plane.api.create(configuration | {"metadata": {"name": configuration["metadata"]["name"]}})
    else:
        plane.api.replace(configuration)
    wait_for(lambda: bundle(plane) == before, "the caBundle")
    webhooks.settle(plane)


def test_a_hundred_reloads_with_broken_ones_among_them(installed):
    broken = set(random.Random(5).sample(range(1, 100), 20))
    counters = "raypolicy_policy_reloads_total", "raypolicy_policy_reload_failures_total"

    def counts():
        return [tuple(harness.metric(replica, name) for name in counters) for replica in installed.replicas]

    with traffic(installed, broken) as versions:
        for version in range(1, 101):
            damage = {"b.yaml": "" if version % 2 else "spec: ["} if version in broken else {}
            harness.mount(installed.policies, policies(version) | damage)
            wait_for(lambda version=version: set(map(sum, counts())) == {version}, f"reload {version}")
        wait_for(lambda: "v100" in versions, "the last version")
    assert counts() == [(80, 20)] * 2
    assert not set(versions) & {f"v{version}" for version in broken}
    # Other tests' replicas leave such Events in the same namespace.
    recorded = installed.events(webhooks.NAMESPACE, "PolicyReloadFailed")
    events = [event for event in recorded if event["message"].startswith(f"{installed.policies}/")]
    assert {event["involvedObject"]["name"] for event in events} == {"raypolicy-0", "raypolicy-1"}
    assert all("b.yaml" in event["message"] for event in events)


def test_a_rolling_restart_fails_no_request(installed):
    with traffic(installed), concurrent.futures.ThreadPoolExecutor() as pool:
        for old in list(installed.replicas):
            installed.add_replicas(1)
            stopping = pool.submit(old.stop)
            time.sleep(0.5)  # Endpoints lag behind a pod's deletion.
            assert not old.ready()
            installed.replicas.remove(old)
            assert stopping.result() == 0
    wait_for(
        lambda: any(harness.metric(each, "raypolicy_leader") for each in installed.replicas), "a new leader"
    )


def test_after_an_api_server_restart_everything_resumes(installed):
    plane = installed.plane
    name = plane.namespace(labels={"tier": "before"})
    wait_for(lambda: labels(plane, name), "the namespace to opt in")
    installed.restart_api_server()
    assert all(replica.ready() for replica in installed.replicas)

    plane.namespace(name, labels={"tier": "after"})
    wait_for(lambda: {labels(plane, name)["tier"] for _ in range(4)} == {"after"}, "the watch")
    before = keyring(plane).leaf
    plane.api.patch(install.SECRET, {"metadata": {"annotations": {"raypolicy.io/rotate": "leaf"}}})
    wait_for(lambda: keyring(plane).leaf != before and serves_the_secret(installed), "a new leaf")
    wait_for(lambda: any(harness.metric(each, "raypolicy_leader") for each in installed.replicas), "a leader")
    for replica in installed.replicas:
        assert all(
            "ray.io/v1/rayclusters" in each["apis"] for each in harness.entries(replica, "discovered APIs")
        )


def test_without_its_api_server_it_is_alive_but_not_ready_and_guesses_nothing(control_plane, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    nowhere = f"https://127.0.0.1:{processes.free_port()}"
    kubeconfig.write_text(control_plane.kubeconfig.read_text().replace(control_plane.url, nowhere))
    server = harness.Standalone(tmp_path, "--kubeconfig", kubeconfig)
    server.start()
    try:
        server.wait_until(lambda: server.probe("/healthz")[0] == 200)
        status, reasons = server.probe("/readyz")
        assert status == 503
        for awaited in ("the list of namespaces", "the policies that the cluster holds", "API discovery"):
            assert f"waiting for {awaited}\n" in reasons
        assert server.post(harness.review())[0] == 503
    finally:
        server.kill()


def test_a_namespace_that_cannot_be_fetched_is_our_error_and_gets_a_500(control_plane, namespace, tmp_path):
    plane = control_plane
    plane.kubectl("create", "serviceaccount", "own", "-n", namespace)
    watched = "--resource=namespaces,limitranges,priorityclasses,runtimeclasses"
    plane.kubectl("create", "clusterrole", namespace, "--verb=list,watch", watched)
    binding = [namespace, f"--clusterrole={namespace}", f"--serviceaccount={namespace}:own"]
    plane.kubectl("create", "clusterrolebinding", *binding)
    kubeconfig = plane.kubeconfig_for({"token": plane.token_of(namespace, "own")}, namespace)
    with harness.Standalone(tmp_path, "--kubeconfig", kubeconfig) as server:
        assert server.labels(namespace) == {"tier": "none"}
        assert server.post(harness.review(objects.cluster("unseen")))[0] == 500
        assert harness.metric(server, "raypolicy_admission_requests_total", result="error") == 1
        assert (
            "cannot read namespace unseen" in harness.entries(server, "could not answer a review")[0]["error"]
        )
