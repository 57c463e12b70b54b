"""Nothing that an author wrote is lost, and nothing that runs changes: the hard cases, through kubectl."""

import copy

import pytest

from testbed import crds, processes, webhooks
from tests.e2e import objects

POLICY = """
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: platform}
spec:
  defaults:
    spec:
      autoscalerOptions: {version: v2}
    groups:
      - select: {role: worker}
        idleTimeoutSeconds: 45
        template:
          spec:
            nodeSelector: {pool: "${namespaceLabels:pool|shared}"}
            volumes: [{name: scratch, emptyDir: {}}]
    labelSelectors: [{rayLabel: disk, nodeLabel: example.com/disk}]
  enforce:
    spec:
      authOptions: {mode: token}
    groups:
      - maxReplicas: {atMost: "${namespaceLabels:cap|6}"}
"""
APPLIES = {"client-side": ["apply"], "server-side": ["apply", "--server-side", "--force-conflicts"]}


@pytest.fixture(scope="module", autouse=True)
def webhook(serve_module, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    (directory / "policy.yaml").write_text(POLICY)
    return serve_module(directory)


@pytest.fixture(params=APPLIES)
def apply(request, control_plane):
    """apply(manifest) gives the stored object, as v1 shows it."""

    def run(manifest):
        control_plane.kubectl(*APPLIES[request.param], "--filename=-", stdin=manifest)
        return control_plane.api.get(manifest | {"apiVersion": "ray.io/v1"})

    return run


@pytest.fixture
def relabel(control_plane, namespace):
    """relabel(**labels) returns once the policy gives other values because of them."""

    def run(**labels):
        probe = written(namespace, maxReplicas=1000) | {"metadata": {"name": "probe", "namespace": namespace}}
        before = control_plane.api.create(probe, dry_run=True)["spec"]
        control_plane.namespace(namespace, labels=labels)
        processes.wait_for(
            lambda: control_plane.api.create(probe, dry_run=True)["spec"] != before, "the labels"
        )

    return run


def written(namespace, **fields):
    group = objects.group("gpu", **{"maxReplicas": 5, "rayStartParams": {}} | fields)
    manifest = objects.cluster(namespace, [group], enableInTreeAutoscaling=True)
    manifest["spec"]["headGroupSpec"]["rayStartParams"] = {}
    return manifest


def gpu(manifest):
    return objects.groups_of(manifest)["gpu"]


def test_moving_a_label_to_the_node_selector_changes_nothing(apply, namespace):
    first = apply(written(namespace, labels={"disk": "ssd"}))
    moved = written(namespace, template=objects.template(nodeSelector={"example.com/disk": "ssd"}))
    assert apply(moved)["spec"] == first["spec"]
    assert apply(moved)["spec"] == first["spec"]


def test_writing_our_values_in_and_skipping_the_policy_changes_no_group(apply, namespace):
    first = apply(written(namespace))
    own = written(namespace, template=gpu(first)["template"], idleTimeoutSeconds=45)
    own["spec"]["autoscalerOptions"] = {"version": "v2"}
    own["metadata"]["annotations"] = {"raypolicy.io/skip": "*"}
    assert apply(own)["spec"] == first["spec"]
    assert apply(own)["spec"] == first["spec"]


def test_a_claim_that_replaced_our_volume_while_we_were_off_stays(apply, control_plane, namespace, webhook):
    apply(written(namespace))
    claim = {"name": "scratch", "persistentVolumeClaim": {"claimName": "checkpoints"}}
    manifest = written(namespace, template=objects.template(volumes=[claim]))
    webhooks.unregister(control_plane)
    try:
        while_off = apply(manifest)
    finally:
        webhook.register()
    manifest["metadata"]["labels"] = {"stage": "two"}
    assert apply(manifest)["spec"] == while_off["spec"]
    assert gpu(while_off)["template"]["spec"]["volumes"] == [claim]


def test_a_restored_cluster_keeps_its_values_when_applied_again(apply, control_plane, namespace, relabel):
    backup = apply(written(namespace))
    control_plane.api.delete(backup)
    relabel(pool="other")
    metadata = {key: backup["metadata"][key] for key in ("name", "namespace", "annotations")}
    assert control_plane.api.create(backup | {"metadata": metadata})["spec"] == backup["spec"]
    assert apply(written(namespace))["spec"] == backup["spec"]


def test_a_refresh_does_not_revive_a_value_that_the_author_dropped(apply, control_plane, namespace, relabel):
    apply(written(namespace, maxReplicas=90))
    live = apply(written(namespace, maxReplicas=6))
    relabel(cap="100")
    refreshed = control_plane.api.patch(live, {"metadata": {"annotations": {"raypolicy.io/refresh": "now"}}})
    assert gpu(refreshed)["maxReplicas"] == 6
    assert gpu(apply(written(namespace, maxReplicas=90)))["maxReplicas"] == 90


@pytest.mark.skipif(not crds.are_real(), reason="needs KubeRay's CRDs, whose v1alpha1 lacks fields")
class TestThroughV1alpha1:
    @staticmethod
    def older(manifest):
        return copy.deepcopy(manifest) | {"apiVersion": "ray.io/v1alpha1"}

    def test_applying_again_changes_nothing(self, apply, namespace):
        template = objects.template(nodeSelector={"example.com/disk": "ssd"})
        manifest = self.older(written(namespace, template=template))
        first = apply(manifest)
        assert (gpu(first)["labels"], gpu(first)["idleTimeoutSeconds"]) == ({"disk": "ssd"}, 45)
        assert apply(manifest)["spec"] == first["spec"]

    def test_an_edit_changes_only_its_field(self, apply, namespace):
        expected = apply(self.older(written(namespace)))
        assert expected["spec"]["authOptions"] == {"mode": "token"}
        gpu(expected)["maxReplicas"] = 3
        assert apply(self.older(written(namespace, maxReplicas=3)))["spec"] == expected["spec"]

    @pytest.mark.parametrize("kind", ["RayCluster", "RayJob", "RayService"])
    def test_scaling_keeps_the_authors_newer_fields_and_ours(self, control_plane, namespace, kind):
        manifest = objects.as_kind(kind, written(namespace, numOfHosts=2, labels={"own": "label"}))
        expected = control_plane.api.create(manifest)
        inside = f"/{objects.CLUSTER_FIELD[kind]}" if kind in objects.CLUSTER_FIELD else ""
        scale = {"op": "replace", "path": f"/spec{inside}/workerGroupSpecs/0/replicas", "value": 2}
        control_plane.api.patch(self.older(manifest), [scale])
        gpu(expected)["replicas"] = 2
        assert control_plane.api.get(manifest)["spec"] == expected["spec"]

    def test_a_label_keeps_everything(self, control_plane, namespace):
        created = control_plane.api.create(written(namespace))
        control_plane.api.patch(self.older(created), {"metadata": {"labels": {"stage": "two"}}})
        assert control_plane.api.get(created)["spec"] == created["spec"]
