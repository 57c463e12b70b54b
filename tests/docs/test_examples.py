"""The shipped policies and the examples: on their own cases, and on manifests that others have published."""

import json
import re
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from webhook.audit import auditor, fields
from webhook.cli.main import main
from webhook.documents import quantities, reader
from webhook.engine import Engine, Environment
from webhook.policy import json_schema, loader
from webhook.tools import inputs, offline
from webhook.workloads import clusters, parents
from webhook.workloads.namespaces import Namespace, Snapshot

ROOT = Path(__file__).parents[2]
SCHEMA = ROOT / "docs/policy.schema.json"
FOLDERS = {path.name: path for path in [ROOT / "policies", *sorted(ROOT.glob("examples/*/"))]}
TEAM = Namespace(
    "examples",
    {"queue": "vision", "capacity": "spot", "cost-center": "4711"},
    {"example.com/redis": "r:6379"},
)
RESTRICTED = replace(TEAM, labels={**TEAM.labels, "pod-security.kubernetes.io/enforce": "restricted"})
FLYTE = {"project": "search", "domain": "production", "interruptible": "true"}


@pytest.mark.parametrize("name", FOLDERS)
def test_each_is_valid_and_passes_its_cases(name):
    for command in (["validate", "--strict"], ["test"]):
        result = CliRunner().invoke(main, [*command, str(FOLDERS[name])], catch_exceptions=False)
        assert result.exit_code == 0, result.output


def test_the_recipes_list_every_example():
    text = (ROOT / "docs/recipes.md").read_text()
    assert [name for name in FOLDERS if f"examples/{name}/" not in text] == ["policies"]


def test_the_stored_schema_is_current():
    fix = "run: raypolicy schema | python -m json.tool --compact > docs/policy.schema.json"
    is_current = json.loads(SCHEMA.read_text()) == json.loads(CliRunner().invoke(main, ["schema"]).stdout)
    assert is_current, fix


@pytest.mark.parametrize("name", FOLDERS)
def test_each_points_to_the_schema_and_meets_it(name):
    schema = json_schema.json_schema()
    for file in loader.files(FOLDERS[name]):
        pointer = file.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        assert (file.parent / pointer).resolve() == SCHEMA.resolve()
        for document in reader.read(file.read_bytes(), file.name):
            jsonschema.validators.validator_for(schema)(schema).validate(document.value)


@pytest.fixture(scope="module")
def public(shared):
    """Every public Ray object, in the team's namespace, with jobs labelled as Flyte's are."""
    folders = [shared / "upstream" / name for name in ("public-manifests", "kuberay-samples")]
    documents = [each for each in inputs.manifests(folders) if each.value["apiVersion"].startswith("ray.io/")]
    for document in documents:
        metadata = document.value["metadata"]
        metadata["namespace"] = TEAM.name
        if document.value["kind"] == "RayJob":
            metadata["labels"] = FLYTE | metadata.get("labels", {})
    return documents


def cluster_spec(manifest):
    cluster = manifest if manifest["kind"] == "RayCluster" else parents.cluster_of(manifest)
    return cluster and cluster["spec"]


def groups(manifest):
    return [group for _, group in clusters.groups(spec)] if (spec := cluster_spec(manifest)) else []


def pod(group):
    return group["template"]["spec"]


def selector(group):
    return pod(group).get("nodeSelector") or {}


def asks_for(group, resource):
    limits = (pod(group)["containers"][0].get("resources") or {}).get("limits") or {}
    return str(limits.get(resource, 0)) != "0"


def holds_for(name, preview):
    """What an example promises of any object, stated apart from its policy: one truth for each promise."""
    before, after = preview.document.value, preview.result
    spec, pairs = cluster_spec(after) or {}, list(zip(groups(before), groups(after), strict=True))
    autoscales, is_job = spec.get("enableInTreeAutoscaling"), after["kind"] == "RayJob"
    labels = after["metadata"].get("labels") or {}
    if name == "job-cleanup" and is_job:
        yield after["spec"]["activeDeadlineSeconds"] <= 604800
        if after["spec"].get("clusterSelector"):
            yield "shutdownAfterJobFinishes" not in after["spec"]
    if name == "flyte" and is_job and autoscales:
        yield "idleTimeoutSeconds" in spec["autoscalerOptions"]
    # A cron job's template has no metadata. Its jobs get their labels when KubeRay creates them.
    is_cron = after["kind"] == "RayCronJob"
    if name == "kueue-queues" and spec:
        keeps_its_cluster = is_job and not after["spec"].get("shutdownAfterJobFinishes")
        yield ("kueue.x-k8s.io/queue-name" in labels) != (keeps_its_cluster or is_cron)
    for index, (old, new) in enumerate(pairs):
        worker, metadata = index > 0, new["template"].get("metadata") or {}
        containers = pod(new)["containers"]
        match name:
            case "policies":
                yield autoscales == cluster_spec(before).get("enableInTreeAutoscaling")
                yield pod(new).get("schedulerName") == pod(old).get("schedulerName")
                if worker and autoscales:
                    yield pod(new)["restartPolicy"] == pod(old).get("restartPolicy", "Never")
            case "team-limits" if worker:
                yield new["maxReplicas"] == min(old.get("maxReplicas", 20), 20)
            case "registry-mirror" if pod(old)["containers"][0]["image"].startswith("rayproject/"):
                yield (
                    containers[0]["image"]
                    == "mirror.example.com/docker/" + pod(old)["containers"][0]["image"]
                )
            case "protected-heads":
                yield ("karpenter.sh/do-not-disrupt" in (metadata.get("annotations") or {})) != worker
            case "flyte-spot" if is_job and (not selector(old) or asks_for(old, "google.com/tpu")):
                spared = not worker or asks_for(old, "google.com/tpu")
                yield ("cloud.google.com/gke-spot" in selector(new)) != spared
            case "gpu-placement" if asks_for(old, "google.com/tpu"):
                yield selector(new) == selector(old)
            case "gpu-placement" if asks_for(old, "nvidia.com/gpu") and not selector(old):
                yield selector(new) == {"node-pool": "gpu"}
            case "spot-workers" if asks_for(old, "google.com/tpu") or old.get("numOfHosts", 1) > 1:
                yield selector(new) == selector(old)
            case "spot-workers":
                market = (old.get("labels") or {}).get(
                    "ray.io/market-type", "spot" if worker else "on-demand"
                )
                yield selector(new)["karpenter.sh/capacity-type"] == market
            case "gke-labels" if selector(old).get("cloud.google.com/gke-accelerator") == "nvidia-l4":
                label = (new.get("labels") or {}).get("ray.io/accelerator-type")
                yield label == "L4" or any("before Ray 2.45" in warning for warning in preview.warnings)
            case "eks-labels" if (old.get("labels") or {}).get("ray.io/accelerator-type") == "A100":
                yield selector(new)["karpenter.k8s.aws/instance-gpu-name"] == "a100"
            case "volcano-queues" if not any(pod(group).get("schedulerName") for group, _ in pairs):
                yield pod(new)["schedulerName"] == "volcano"
            case "log-sidecar":
                (shared,) = containers[-1]["volumeMounts"]
                mounted = {mount["mountPath"]: mount["name"] for mount in containers[0]["volumeMounts"]}
                yield containers[0]["name"] == pod(old)["containers"][0]["name"]
                yield shared["name"] == mounted["/tmp/ray"]
            case "approved-images":
                yield all(
                    "rayproject/" in each["image"] and "latest" not in each["image"] for each in containers
                )
            case "minimum-ray-version" if not worker:
                yield not re.search(r"rayproject/[\w-]+:2\.([0-3]?\d|4[0-8])\.", containers[0]["image"])
            case "gpu-cap" if asks_for(new, "nvidia.com/gpu"):
                yield worker and new["maxReplicas"] * new.get("numOfHosts", 1) <= 16
            case "object-store" if asks_for(old, "memory"):
                store = int(new["rayStartParams"]["object-store-memory"])
                yield 0 < store < quantities.parse(containers[0]["resources"]["limits"]["memory"])
            case "thread-counts" if asks_for(old, "cpu"):
                threads = {each["name"]: each.get("value") for each in containers[0]["env"]}[
                    "RAYON_NUM_THREADS"
                ]
                yield int(threads) == max(
                    1, int(quantities.parse(containers[0]["resources"]["limits"]["cpu"]))
                )
            case "token-auth":
                yield spec["authOptions"]["mode"] == "token"
            case "redis-fault-tolerance" if after["kind"] == "RayService":
                yield "gcsFaultToleranceOptions" in spec or "ray.io/ft-enabled" in json.dumps(before)
            case "proxy-and-ca":
                yield "HTTPS_PROXY" in {each["name"] for each in containers[0]["env"]}
            case "tpu-slices" if asks_for(old, "google.com/tpu"):
                yield "google.com/tpu" in {each.get("key") for each in pod(new)["tolerations"]}
            case "pod-security" if "securityContext" not in json.dumps(old):
                yield all(not each["securityContext"]["allowPrivilegeEscalation"] for each in containers)
            case "created-by":
                yield metadata["annotations"]["example.com/created-by"] == "unknown"
            case "cost-labels":
                yield metadata["labels"]["cost-center"] == "4711"
                yield labels.get("cost-center") == (None if is_cron else "4711")


def images_of(manifest):
    lists = (
        pod(group).get(key) or () for group in groups(manifest) for key in ("containers", "initContainers")
    )
    return [container["image"] for containers in lists for container in containers]


def deserves_denial(name, manifest):
    """Whether the text of a manifest shows what a recipe refuses."""
    text, all_groups = json.dumps(manifest), groups(manifest)
    match name:
        case "approved-images":
            named = re.findall(r'"image": "([^"]+)"', text)
            return not all(re.fullmatch(r"(docker.io/)?rayproject/[\w-]+:\d.*", each) for each in named)
        case "minimum-ray-version":
            return not re.search(r"rayproject/[\w-]+:2\.(49|[5-9]\d)", images_of(manifest)[0])
        case "gpu-cap":
            on_gpus = [group for group in all_groups if asks_for(group, "nvidia.com/gpu")]
            return any(group is all_groups[0] or group.get("maxReplicas", 99) > 2 for group in on_gpus)
        case "token-auth":
            return (
                not re.search(r'"rayVersion": "2\.(5[2-9]|[6-9]\d)', text)
                or "RAY_AUTH_MODE" in text
                or not re.search(r"rayproject/[\w-]+:2\.(5[2-9]|[6-9]\d)", images_of(manifest)[0])
            )
        case "team-limits":
            return (
                sum(group.get("maxReplicas", 20) * group.get("numOfHosts", 1) for group in all_groups[1:]) > 2
            )
    return False


def namespace_for(name):
    return RESTRICTED if name == "pod-security" else TEAM


def previews(name, public):
    engine = Engine(loader.load([FOLDERS[name]]), Environment())
    previewer = offline.Previewer(engine.preview, Snapshot({TEAM.name: namespace_for(name)}))
    return [previewer.preview(document) for document in public]


@pytest.mark.parametrize("name", FOLDERS)
def test_each_keeps_its_promise_on_the_public_manifests(name, public):
    checked = 0
    for preview in previews(name, public):
        before, where = preview.document.value, f"{preview.document.file}: {preview.warnings}"
        if preview.denial:
            assert deserves_denial(name, before), preview.denial
            continue
        truths = list(holds_for(name, preview))
        assert all(truths), where
        checked += len(truths)
        if name not in ("team-limits", "registry-mirror"):
            assert [each for each in fields.changes(before, preview.result) if each.before] == [], where
    assert checked


@pytest.mark.parametrize("name", FOLDERS)
def test_audit_finds_a_public_cluster_lagging_before_policy_and_current_after(name, public):
    engine = Engine(loader.load([FOLDERS[name]]), Environment())
    for preview in previews(
        name, [document for document in public if document.value["kind"] == "RayCluster"]
    ):
        if not preview.denial:
            before, after = (
                auditor.examine(engine, each, namespace_for(name), 0)
                for each in (preview.document.value, preview.result)
            )
            assert (after.state, after.changes) == ("current", ()), preview.document.file
            # A running cluster cannot be moved into one of Kueue's queues.
            if name != "kueue-queues":
                assert (before.state != "current") == bool(preview.patch), preview.document.file


def test_the_api_server_accepts_what_each_makes_of_the_public_manifests(public, control_plane):
    control_plane.namespace(TEAM.name, opted_in=False)
    chosen = [document for document in public if "public-manifests" in document.file]
    patched = [each.result for name in FOLDERS for each in previews(name, chosen) if each.patch]
    assert len(patched) > 50
    for manifest in patched:
        path = f"/apis/{manifest['apiVersion']}/namespaces/{TEAM.name}/{manifest['kind'].lower()}s"
        response = control_plane.api.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", manifest)
        assert response.status == 201, response.body["message"]
