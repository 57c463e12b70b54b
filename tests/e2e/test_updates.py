"""A running cluster never changes by surprise: each way of sending it again, after a policy edit."""

import copy
import json
import re

import pytest

from testbed import api, crds, processes
from tests.e2e import objects

POLICY = """
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: platform}
spec:
  mode: %(mode)s
  defaults:
    spec:
      autoscalerOptions: {idleTimeoutSeconds: %(idle)s}
    scheduler: {name: volcano, queue: %(pool)s}
    groups:
      - select: {role: worker}
        template:
          spec:
            nodeSelector: {pool: "%(pool)s-${group}"}
        rayContainer:
          resources: {limits: {ephemeral-storage: 2048Mi}}
  enforce:
    groups:
      - maxReplicas: {atMost: %(cap)s}
        rayContainer:
          env: [{name: REGION, value: %(region)s}]
"""
FIRST = {"mode": "Apply", "idle": 120, "pool": "old", "cap": 8, "region": "east"}
EDITS = {"defaults": {"idle": 600, "pool": "new"}, "enforce": {"cap": 4, "region": "west"}}


@pytest.fixture(scope="module")
def webhook(serve_module, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    (directory / "policy.yaml").write_text(POLICY % FIRST)
    return serve_module(directory)


@pytest.fixture
def set_policy(webhook):
    """set_policy(**changes) returns once the first policy with those changes is in force."""
    file = webhook.policies / "policy.yaml"

    def revision():
        return re.findall(r'revision="(\w+)"', webhook.metrics())

    def write(**changes):
        text, before = POLICY % (FIRST | changes), revision()
        if text != file.read_text():
            file.write_text(text)
            processes.wait_for(lambda: revision() != before, "the reload")

    return write


@pytest.fixture(autouse=True)
def first_policy(set_policy):
    set_policy()


def written(namespace, groups=("cpu", "gpu")):
    groups = [objects.group(name, maxReplicas=20) for name in groups]
    return objects.cluster(
        namespace, groups, enableInTreeAutoscaling=True, upgradeStrategy={"type": "Recreate"}
    )


def pools(stored):
    return [each["template"]["spec"]["nodeSelector"]["pool"] for each in stored["spec"]["workerGroupSpecs"]]


def kubectl(plane, command, manifest):
    return plane.kubectl(*command.split(), "--filename=-", stdin=manifest)


def helm(plane, command, manifest):
    namespace = manifest["metadata"]["namespace"]
    chart = plane.directory / f"chart-{namespace}"
    (chart / "templates").mkdir(parents=True, exist_ok=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: train, version: 1.0.0}")
    (chart / "templates" / "cluster.yaml").write_text(json.dumps(manifest))
    return plane.helm("upgrade", "--install", "train", chart, "--namespace", namespace, *command.split())


def ways(plane):
    """Each way's name, and how it creates the cluster and sends it again."""
    found = {
        "client-side apply": (kubectl, "apply", "apply"),
        "server-side apply": (kubectl, "apply --server-side", "apply --server-side --force-conflicts"),
        "replace": (kubectl, "create", "replace"),
        "helm": (helm, "", ""),
    }
    if not plane.helm("version", "--short").stdout.startswith("v3"):
        found["helm"] = (helm, "--server-side=false", "--server-side=false")
        found["helm, server-side"] = (helm, "", "--force-conflicts")
    return found


@pytest.mark.parametrize("edit", EDITS)
def test_sending_the_same_file_again_changes_nothing(control_plane, set_policy, edit):
    sent = {}
    for name, (tool, create, _) in ways(control_plane).items():
        manifest = written(control_plane.namespace())
        tool(control_plane, create, manifest)
        sent[name] = manifest, control_plane.api.get(manifest)

    set_policy(**EDITS[edit])
    for name, (tool, _, update) in ways(control_plane).items():
        manifest, before = sent[name]
        tool(control_plane, update, manifest)
        after = control_plane.api.get(manifest)
        assert pools(after) == ["old-cpu", "old-gpu"], name
        assert (after["spec"], after["metadata"]["generation"]) == (before["spec"], 1), name

        # A real edit makes every tool send the whole list of groups, Helm included.
        manifest["spec"]["workerGroupSpecs"][0]["minReplicas"] = 0
        before["spec"]["workerGroupSpecs"][0]["minReplicas"] = 0
        tool(control_plane, update, manifest)
        after = control_plane.api.get(manifest)
        assert (after["spec"], after["metadata"]["generation"]) == (before["spec"], 2), name

    assert (
        control_plane.api.create(written(control_plane.namespace()))["spec"]["workerGroupSpecs"][1]
        != (after["spec"]["workerGroupSpecs"][1])
    ), "the edit should show on a new cluster"


def test_server_side_apply_must_force_conflicts_and_then_sees_no_drift(control_plane, namespace, set_policy):
    manifest = written(namespace)
    kubectl(control_plane, "apply --server-side", manifest)
    set_policy(**EDITS["defaults"], **EDITS["enforce"])
    # The comparison that Flux and Argo CD's server-side diff make.
    assert kubectl(control_plane, "diff --server-side --force-conflicts", manifest).stdout == ""

    control_plane.api.patch(
        manifest, [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 2}]
    )
    with pytest.raises(RuntimeError, match=r"conflict.*workerGroupSpecs"):
        kubectl(control_plane, "apply --server-side", manifest)


@pytest.mark.parametrize("edit", EDITS)
def test_the_autoscaler_and_the_operator_change_only_what_they_send(
    control_plane, namespace, set_policy, edit
):
    expected = control_plane.api.create(written(namespace))
    set_policy(**EDITS[edit])

    patch = [{"op": "replace", "path": "/spec/workerGroupSpecs/1/replicas", "value": 6}]
    scaled = control_plane.api.patch(expected, patch)
    expected["spec"]["workerGroupSpecs"][1]["replicas"] = 6
    assert scaled["spec"] == expected["spec"]

    sent = objects.through_go_types(scaled)
    for each in sent["spec"]["workerGroupSpecs"]:
        each["template"]["spec"]["containers"][0]["resources"]["limits"]["ephemeral-storage"] = "2Gi"
    sent["metadata"]["finalizers"] = ["ray.io/gcs-ft-redis-cleanup-finalizer"]
    assert control_plane.api.replace(sent, dry_run=True)["spec"] == sent["spec"]
    # With a new label, the same update reaches the webhook.
    sent["metadata"]["labels"] = {"team": "vision"}
    assert control_plane.api.replace(sent, dry_run=True)["spec"] == sent["spec"]


@pytest.mark.parametrize("edit", EDITS)
def test_a_rayservices_overwrite_keeps_what_its_cluster_had(
    control_plane, namespace, shared, set_policy, edit
):
    request = json.loads((shared / "reviews" / "service-cluster-overwritten.json").read_text())["request"]

    def as_sent(version, **metadata):
        kept = {key: version["metadata"][key] for key in ("name", "labels", "annotations", "ownerReferences")}
        return {**version, "metadata": {**kept, "namespace": namespace, **metadata}}

    before = control_plane.api.create(as_sent(request["oldObject"]))
    set_policy(**EDITS[edit])
    version = before["metadata"]["resourceVersion"]
    after = control_plane.api.replace(as_sent(request["object"], resourceVersion=version))

    added = after["spec"]["workerGroupSpecs"].pop()
    assert after["spec"] == before["spec"]
    assert added["template"]["spec"]["nodeSelector"] == {"pool": f"{(FIRST | EDITS[edit])['pool']}-extra"}


def test_reordering_adding_and_removing_groups_keeps_each_groups_own_values(
    control_plane, namespace, set_policy
):
    def apply(*groups):
        kubectl(control_plane, "apply", written(namespace, groups))
        return pools(control_plane.api.get(written(namespace)))

    assert apply("a", "b") == ["old-a", "old-b"]
    set_policy(pool="new")
    assert apply("b", "a") == ["old-b", "old-a"]
    assert apply("c", "b", "a") == ["new-c", "old-b", "old-a"]
    assert apply("a", "c") == ["old-a", "new-c"]
    assert apply("a", "b", "c") == ["old-a", "new-b", "new-c"]


def test_refresh_brings_todays_policy_and_is_removed(control_plane, namespace, set_policy):
    stored = control_plane.api.create(written(namespace))
    set_policy(**EDITS["defaults"])
    control_plane.kubectl(
        "annotate", "raycluster/train", "raypolicy.io/refresh=now", "--namespace", namespace
    )
    refreshed = control_plane.api.get(stored)
    assert pools(refreshed) == ["new-cpu", "new-gpu"]
    assert refreshed["spec"]["autoscalerOptions"]["idleTimeoutSeconds"] == 600
    assert "raypolicy.io/refresh" not in refreshed["metadata"]["annotations"]


def test_an_edit_of_a_live_object_is_kept_but_cannot_pass_enforce(control_plane, namespace):
    live = control_plane.api.create(written(namespace))
    cpu = objects.groups_of(live)["cpu"]
    cpu["template"]["spec"]["nodeSelector"]["pool"] = "mine"
    cpu["maxReplicas"] = 100
    answer = control_plane.api.request("PUT", api.path_of(live), live)
    assert pools(answer.body) == ["mine", "old-gpu"]
    assert objects.groups_of(answer.body)["cpu"]["maxReplicas"] == 8
    assert any("platform" in warning and "maxReplicas" in warning for warning in answer.warnings)


def test_a_cluster_older_than_the_opt_in_gets_no_defaults(control_plane):
    namespace = control_plane.namespace(opted_in=False)
    before = control_plane.api.create(written(namespace))
    control_plane.namespace(namespace)
    probe = written(namespace) | {"metadata": {"name": "probe", "namespace": namespace}}
    processes.wait_for(
        lambda: "autoscalerOptions" in control_plane.api.create(probe, dry_run=True)["spec"], "opt-in"
    )
    after = control_plane.api.patch(before, {"metadata": {"labels": {"team": "vision"}}})
    assert after["spec"] == before["spec"]


def test_an_enforce_that_cannot_be_honoured_denies_with_the_reason(control_plane, namespace):
    manifest = objects.cluster(namespace, [objects.group("cpu", replicas=10, minReplicas=10, maxReplicas=20)])
    with pytest.raises(api.Refused, match=r"403.*platform.*minReplicas"):
        control_plane.api.create(manifest)


def test_audit_mode_tells_the_author_and_changes_nothing(control_plane, namespace, set_policy):
    set_policy(mode="Audit")
    result = kubectl(control_plane, "create", written(namespace))
    assert re.search(r"Warning: .*platform.*maxReplicas", result.stderr)
    stored = control_plane.api.get(written(namespace))
    assert (
        stored["spec"] == control_plane.api.create(written(control_plane.namespace(opted_in=False)))["spec"]
    )
    assert "annotations" not in stored["metadata"]


def test_a_field_that_the_installed_crd_lacks_gets_a_warning(control_plane, namespace, shared, webhook):
    current = next(crd for crd in crds.of("kuberay") if crd["spec"]["names"]["kind"] == "RayCluster")
    older = copy.deepcopy(current)
    spec = older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    del spec["properties"]["autoscalerOptions"]["properties"]["idleTimeoutSeconds"]

    def warnings():
        path = api.collection_of(written(namespace)) + "?dryRun=All"
        found = control_plane.api.request("POST", path, written(namespace)).warnings
        return [each for each in found if "platform" in each and "idleTimeoutSeconds" in each]

    def install(crd):
        control_plane.apply_crds([crd])
        # Quicker than waiting for its next look at the CRDs.
        webhook.kill()
        webhook.start()
        webhook.wait_until(webhook.ready)

    install(older)
    try:
        (warning,) = warnings()
    finally:
        install(current)
    assert "CRD" in warning
    assert warnings() == []
