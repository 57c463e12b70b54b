"""The recipes on a real API server: installed as resources, in a namespace as strict as production."""

import pytest
import yaml
from click.testing import CliRunner

from testbed import processes, programs, webhooks
from tests.builders import admit
from webhook.cli.main import main
from webhook.engine import Engine, Environment
from webhook.policy import loader
from webhook.workloads import clusters, pod_builder

EXAMPLES = programs.ROOT / "examples"
RECIPES = sorted(folder.name for folder in EXAMPLES.glob("*/"))
CRDS = webhooks.MANIFESTS / "chart/files/crds.yaml"
LABELS = {"pod-security.kubernetes.io/enforce": "restricted", "capacity": "spot"}
QUOTA = dict.fromkeys(("limits.cpu", "requests.cpu", "limits.memory", "requests.memory"), "1T")


@pytest.fixture(scope="module")
def strict(control_plane):
    """A namespace with the restricted level, and a quota that needs every container's CPU and memory."""
    name = control_plane.namespace(labels=LABELS, opted_in=False)
    metadata = {"name": "all", "namespace": name}
    quota = control_plane.api.create(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": QUOTA}}
    )
    # No controller runs to fill the status in, and admission reads only that.
    quota["status"] = {"hard": QUOTA, "used": dict.fromkeys(QUOTA, "0")}
    control_plane.api.request("PUT", f"/api/v1/namespaces/{name}/resourcequotas/all/status", quota)
    secure = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    secure |= {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    unsized = {"containers": [{"name": "a", "image": "a", "securityContext": secure}]}
    processes.wait_for(lambda: "must specify" in refusal(control_plane, name, unsized), "the quota")
    return name


def refusal(plane, namespace, spec):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
    response = plane.api.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)
    return "" if response.status == 201 else response.body["message"]


def refusals(plane, namespace, recipes, manifest):
    using = Engine(loader.load([EXAMPLES / name for name in recipes]), Environment())
    document = yaml.safe_load((EXAMPLES / manifest).read_text())
    result = admit(using, document, labels=LABELS)
    assert result.denial is None
    # A guard would hide a recipe that breaks the level, by leaving its values out.
    assert [warning for warning in result.warnings if "left out" in warning] == []
    pods = (
        pod_builder.group_pod(result.object, group, is_head=name == clusters.HEAD_NAME)
        for name, group in clusters.groups(result.object["spec"])
    )
    return [reason for pod in pods if (reason := refusal(plane, namespace, pod))]


@pytest.mark.parametrize("manifest", ["cluster.yaml", "accelerators.yaml"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_its_pods_pass_the_restricted_level_and_a_quota(control_plane, strict, recipe, manifest):
    assert refusals(control_plane, strict, {"pod-security", recipe}, manifest) == []


def test_without_the_pod_security_recipe_no_pod_does(control_plane, strict):
    assert len(refusals(control_plane, strict, ["protected-heads"], "cluster.yaml")) == 3


def test_each_is_installed_by_one_apply_and_a_folder_by_one_command(control_plane):
    control_plane.kubectl("apply", "-f", CRDS)
    try:
        control_plane.kubectl("wait", "--for=condition=Established", "-f", CRDS)
        control_plane.kubectl("apply", *(f"--filename={EXAMPLES / name}/policy.yaml" for name in RECIPES))
        folders = [EXAMPLES / name for name in RECIPES]
        bundled = CliRunner().invoke(main, ["bundle", *map(str, folders)]).stdout
        applied = control_plane.kubectl("apply", "-f", "-", stdin=bundled).stdout.splitlines()
        assert len(applied) == len(loader.load(folders).policies) + 1
        assert [line for line in applied if "unchanged" not in line] == [
            "raypolicyexception.raypolicy.io/vision-launch created"
        ]
    finally:
        control_plane.kubectl("delete", "-f", CRDS)
