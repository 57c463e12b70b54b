"""Policies for fields that KubeRay gained after this release, offline with --crd and on a real API server."""

import copy
import json

import pytest

from testbed import crds, processes
from tests import builders


def fields(**properties):
    return {"type": "object", "properties": properties}


IDLE = fields(
    seconds={"type": "integer", "minimum": 1}, action={"type": "string", "enum": ["Delete", "Stop"]}
)
HOOKS = {
    "type": "array",
    "items": fields(name={"type": "string"}, url={"type": "string"}) | {"required": ["name"]},
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
}


def newer(definition):
    """Return a RayCluster CRD with three more fields: two in the spec, and one that only workers have."""
    definition = copy.deepcopy(definition)
    (version,) = (each for each in definition["spec"]["versions"] if each["name"] == "v1")
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    spec |= {"idleTermination": IDLE, "hooks": HOOKS}
    spec["workerGroupSpecs"]["items"]["properties"]["warmPool"] = {"type": "integer"}
    return definition


@pytest.fixture
def crd(write):
    write("crd.json", newer(crds.stand_in("ray.io", ["v1"], "RayCluster")))


NEW_FIELDS = (
    "defaults: {spec: {idleTermination: {action: Stop}, hooks: [{name: ours, url: a}]}, "
    "groups: [{warmPool: 2}]}, enforce: {spec: {idleTermination: {seconds: {atMost: 600}}}}"
)
AUTHORS = {"idleTermination": {"seconds": 900}, "hooks": [{"name": "theirs"}]}


def check(result):
    assert result["spec"]["idleTermination"] == {"action": "Stop", "seconds": 600}
    assert result["spec"]["hooks"] == [{"name": "theirs"}, {"name": "ours", "url": "a"}]
    assert builders.worker(result)["warmPool"] == 2
    assert "warmPool" not in builders.head(result)


def test_a_newer_field_loads_only_with_its_crd(run, policy, crd):
    policy("new", NEW_FIELDS)
    assert "unknown field" in run("validate p").stderr
    assert run("validate --strict --crd crd.json p").exit_code == 0
    check(json.loads(run("apply -p p --crd crd.json -o json -", builders.cluster(spec=AUTHORS)).stdout))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("idleTerminaton: {}", "did you mean idleTermination?"),
        ("idleTermination: {second: 1}", "did you mean seconds?"),
        ("idleTermination: {seconds: 0}", "must be at least 1"),
        ("idleTermination: {action: stop}", "did you mean Stop?"),
        ("hooks: [{url: a}]", "name is required"),
        ("workerGroupSpecs: []", "under groups"),
    ],
)
def test_a_mistake_is_still_an_error(run, policy, crd, spec, expected):
    policy("new", f"defaults: {{spec: {{{spec}}}}}")
    assert expected in run("validate --crd crd.json p").stderr


def test_a_computed_value_for_a_newer_field_keeps_its_type_on_an_update(run, policy, crd, write):
    policy("new", "defaults: {groups: [{warmPool: {cel: group.maxReplicas / 2}}]}")
    small, large = (builders.cluster(builders.group(change={"maxReplicas": most})) for most in (4, 8))
    write("old.json", run("apply -p p --crd crd.json -o json -", small).stdout)
    result = json.loads(run("apply -p p --crd crd.json --old old.json -o json -", large).stdout)
    assert builders.worker(result)["warmPool"] == 4


def test_a_file_without_the_crd_is_refused(run, policy, write):
    policy("new", NEW_FIELDS)
    write("crd.json", builders.cluster())
    result = run("validate --crd crd.json p")
    assert (result.exit_code, "holds none of KubeRay's CRDs" in result.stderr) == (1, True)


def test_a_running_webhook_follows_an_upgrade_of_kuberay(control_plane, namespace, serve, run, policy):
    (current,) = (each for each in crds.of("kuberay") if each["spec"]["names"]["kind"] == "RayCluster")
    directory = policy("new", NEW_FIELDS).parent
    manifest = builders.cluster(spec=AUTHORS, metadata={"namespace": namespace})
    webhook = serve(directory)
    assert "\nraypolicy_policy_reload_failing 1" in webhook.metrics()
    try:
        control_plane.apply_crds([newer(current)])
        processes.wait_for(lambda: "\nraypolicy_policy_reload_failing 0" in webhook.metrics(), "a reload", 60)
        path = f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters?dryRun=All"
        processes.wait_for(
            lambda: "warmPool" in str(control_plane.api.request("POST", path, manifest).body), "the policy"
        )
        check(control_plane.api.create(manifest, dry_run=True))
        live = run(f"apply -p p --live --kubeconfig {control_plane.kubeconfig} -o json -", manifest)
        check(json.loads(live.stdout))
    finally:
        control_plane.apply_crds([current])
