"""Install, upgrade and uninstall by the manual's commands, with `serve` on the ServiceAccount's own token."""

import json

import pytest
import yaml

from testbed import controlplane, processes, programs, webhooks
from tests.builders import policy
from tests.e2e import objects

ROOT = programs.ROOT
ALL_KINDS = (
    "mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles,clusterrolebindings,"
    "serviceaccounts,roles,rolebindings,configmaps,services,deployments,poddisruptionbudgets"
)


@pytest.fixture(scope="module")
def plane(control_plane):
    """A control plane of their own, since these tests delete the install's namespace."""
    with controlplane.ControlPlane() as own:
        own.install_crds("kuberay")
        yield own


@pytest.fixture
def port():
    return processes.free_port()


@pytest.fixture
def manifests(tmp_path, port):
    return webhooks.local_manifests(tmp_path / "manifests", port)


@pytest.fixture
def strict_policies(tmp_path):
    """Policies that give both configurations generated hooks."""
    (directory := tmp_path / "policies").mkdir()
    spec = "{match: {kind: Pod}, enforce: {metadata: {labels: {a: b}}}, require: {labels: [team]}}"
    (directory / "pods.yaml").write_text(yaml.safe_dump(policy(spec)))
    return directory


def installed(plane):
    selector = "--selector=app.kubernetes.io/name=raypolicy"
    return plane.kubectl("get", ALL_KINDS, "--all-namespaces", selector, "--output=name").stdout.split()


def ca_bundles(plane):
    stored = map(plane.api.get, webhooks.configurations())
    return {
        hook["name"]: hook["clientConfig"].get("caBundle") for each in stored for hook in each["webhooks"]
    }


def trusted(plane, webhook):
    """The hooks and their CA bundles, once the leader has generated its own and all are injected."""
    webhook.wait_until_registered()
    webhook.wait_until(lambda: all(ca_bundles(plane).values()))
    return ca_bundles(plane)


def replica(plane, policies=ROOT / "policies", **options):
    kubeconfig = plane.kubeconfig_for(
        {"token": plane.token_of(webhooks.NAMESPACE, "raypolicy")}, webhooks.NAMESPACE
    )
    return webhooks.Webhook(plane, policies, "--cert-secret=raypolicy-tls", kubeconfig=kubeconfig, **options)


def test_helm_upgrades_keep_the_ca_bundle_and_uninstall_leaves_only_the_replicas_state(
    plane, manifests, port, strict_policies
):
    release = ["raypolicy", manifests / "chart", "--namespace", webhooks.NAMESPACE]
    plane.helm("install", *release, "--create-namespace")
    with replica(plane, strict_policies, port=port) as webhook:
        injected = trusted(plane, webhook)
        assert "required-pods.auto.raypolicy.io" in injected

        # No garbage collector runs here, so it is the leader that takes the generated hooks out.
        plane.kubectl("delete", "mutatingwebhookconfiguration", "00-raypolicy")
        validating = webhooks.configurations()[1]
        shipped = len(validating["webhooks"])
        webhook.wait_until(lambda: len(plane.api.get(validating)["webhooks"]) == shipped)

        plane.helm("upgrade", *release)
        plane.api.delete(validating)
        webhook.wait_until(lambda: "\nraypolicy_registration_failing 1" in webhook.metrics())

        plane.helm("upgrade", *release, "--set=webhook.pods.failurePolicy=Fail")
        webhook.wait_until(lambda: ca_bundles(plane) == injected)
        plane.helm("upgrade", *release)
        assert ca_bundles(plane) == injected

        plane.helm("upgrade", *release, "--set=webhook.enabled=false")
        assert plane.api.find(webhooks.registration()) is None
        plane.helm("upgrade", *release, "--set=webhook.enabled=true")
        processes.wait_for(lambda: ca_bundles(plane) == injected, "the caBundle to come back")

    plane.helm("uninstall", "raypolicy", "--namespace", webhooks.NAMESPACE)
    assert installed(plane) == []
    left = plane.kubectl("get", "secrets,leases,configmaps", "-n", webhooks.NAMESPACE, "--output=name").stdout
    assert left.split() == [
        "secret/raypolicy-tls",
        "lease.coordination.k8s.io/raypolicy",
        "lease.coordination.k8s.io/raypolicy-replicas",
        "configmap/raypolicy-last-good",
    ]


def test_helm_refuses_a_typo_and_keeps_the_policy_resources_on_uninstall(plane, manifests, port, tmp_path):
    release = ["raypolicy", manifests / "chart", "--namespace", webhooks.NAMESPACE]
    typo = tmp_path / "team-chart" / "templates" / "typo.yaml"
    typo.parent.mkdir(parents=True)
    typo.write_text(yaml.safe_dump(policy("defualts: {}")))
    (tmp_path / "team-chart" / "Chart.yaml").write_text("{apiVersion: v2, name: team, version: 1.0.0}")
    plane.api.request("DELETE", f"/apis/coordination.k8s.io/v1/namespaces/{webhooks.NAMESPACE}/leases")
    plane.helm("install", *release, "--create-namespace")
    with replica(plane, port=port) as webhook:
        trusted(plane, webhook)
        webhooks.settle(plane)
        as_file = plane.helm(
            "upgrade", *release, rf"--set-file=policies.files.typo\.yaml={typo}", check=False
        )
        assert as_file.returncode and "typo.yaml:6: spec.defualts: unknown field" in as_file.stderr
        as_resource = plane.helm("install", "team", tmp_path / "team-chart", check=False)
        assert as_resource.returncode and "spec.defualts: unknown field" in as_resource.stderr
        kept = plane.api.create(policy("defaults: {metadata: {labels: {a: b}}}"))
    plane.helm("uninstall", "raypolicy", "--namespace", webhooks.NAMESPACE)
    assert plane.api.get(kept)["spec"] == kept["spec"]
    plane.api.delete(kept)


def test_a_first_install_that_is_switched_off_and_has_no_policies_gets_ready(
    plane, manifests, tmp_path_factory
):
    assert plane.api.find(webhooks.registration()) is None
    values = "--set=webhook.enabled=false,policies.shipped=false"
    plane.helm(
        "install",
        "raypolicy",
        manifests / "chart",
        "--namespace",
        webhooks.NAMESPACE,
        "--create-namespace",
        values,
    )
    try:
        plane.kubectl(
            "delete", "secret", "raypolicy-tls", "--namespace", webhooks.NAMESPACE, "--ignore-not-found"
        )
        with replica(plane, tmp_path_factory.mktemp("empty")) as webhook:
            assert "\nraypolicy_policies 0" in webhook.metrics()
    finally:
        plane.helm("uninstall", "raypolicy", "--namespace", webhooks.NAMESPACE)


def test_the_plain_install_shows_no_drift_for_what_the_replicas_add(plane, manifests, port, strict_policies):
    plane.kubectl("apply", "--kustomize", manifests)
    with replica(plane, strict_policies, port=port) as webhook:
        injected = trusted(plane, webhook)
    for flags in [], ["--server-side"]:
        plane.kubectl("apply", *flags, "--kustomize", manifests)
        assert ca_bundles(plane) == injected
        difference = plane.kubectl("diff", *flags, "--kustomize", manifests, check=False)
        assert difference.returncode == 0, difference.stdout + difference.stderr


def test_the_install_mutates_through_its_service_and_uninstalling_leaves_clusters_as_they_are(plane):
    port = processes.free_port()
    webhooks.install(plane, port)
    with replica(plane, port=port) as webhook:
        webhooks.settle(plane)
        written = objects.cluster(plane.namespace(), enableInTreeAutoscaling=True)
        plane.kubectl("apply", "--filename=-", stdin=written)
        stored = plane.api.get(written)
        assert "forbidden" not in webhook.log()
    assert objects.groups_of(stored)["cpu"]["template"]["spec"]["restartPolicy"] == "Never"

    plane.kubectl("delete", "--kustomize", ROOT / "manifests", "--wait=false")
    webhooks.settle(plane)
    assert installed(plane) == []
    assert plane.api.get(written) == stored

    # The limit that the manual warns of, and the way round it.
    def reapplied(manifest):
        result = plane.kubectl("apply", "--dry-run=server", "--output=json", "--filename=-", stdin=manifest)
        return json.loads(result.stdout)["spec"]

    assert "restartPolicy" not in reapplied(written)["workerGroupSpecs"][0]["template"]["spec"]
    assert reapplied({**written, "spec": stored["spec"]}) == stored["spec"]
