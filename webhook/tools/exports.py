"""Turns a live object into a manifest that holds policy's values as the author's own."""

from dataclasses import dataclass
from typing import Any

from webhook import gangs, records
from webhook.audit import fields, recorded
from webhook.documents import paths
from webhook.documents.names import LAST_APPLIED
from webhook.documents.paths import Json, Path
from webhook.schedulers import registry
from webhook.workloads import parents
from webhook.workloads.namespaces import Namespace

_LEFT_OUT = "the values that its cluster gets from policy are left out"


@dataclass(frozen=True)
class Export:
    manifests: tuple[Json, ...]
    warnings: tuple[str, ...]


def of(stored: Json, cluster: Json | None, namespace: Namespace, *, allow_restart: bool) -> Export:
    """Export a RayCluster, or a parent with the values that its running `cluster` has."""
    manifest = _as_manifest(stored)
    if stored["kind"] == "RayCluster":
        return _with_gang(stored, manifest, namespace)
    if cluster is None:
        if parents.cluster_of(stored) is None or records.text_of(stored, records.TEMPLATE_KEY):
            return Export((manifest,), ())
        return Export(
            (manifest,), (f"it has no cluster now, so {_LEFT_OUT}; raypolicy apply --live previews them",)
        )
    spec = parents.CLUSTER_SPEC[stored["kind"]]
    values = [each for each in recorded.values(cluster) if each.path[0] == "spec"]
    missing = [each for each in values if paths.get(manifest, (*spec, *each.path[1:])) != each.value]
    if missing and stored["kind"] == "RayService" and not allow_restart:
        reason = "writing them in makes KubeRay replace the cluster; --allow-restart does that"
        return Export((manifest,), (f"{_LEFT_OUT}, since {reason}",))
    # The scheduler's values are left out: they name the gang after this cluster, and the next one differs.
    for each in missing:
        path = (*spec, *each.path[1:])
        in_known_group = each.path[1] != "workerGroupSpecs" or paths.get(manifest, path[: len(spec) + 2])
        if each.role != "scheduler" and in_known_group:
            manifest = _put(manifest, path, each.value)
    labelled = (each for each in recorded.values(cluster) if each.path[0] == "metadata")
    for each in labelled:
        if each.role != "scheduler" and paths.get(manifest, each.path) is None:
            manifest = _put(manifest, each.path, each.value)
    if any(each.role == "scheduler" for each in missing):
        return Export(
            (manifest,), ("the scheduler and its gang are left out; use KubeRay's own --batch-scheduler",)
        )
    return Export((manifest,), ())


def _as_manifest(stored: Json) -> Json:
    metadata = fields.without_record(stored)["metadata"]
    annotations = {
        key: text for key, text in (metadata.get("annotations") or {}).items() if key != LAST_APPLIED
    }
    kept = {key: metadata.get(key) for key in ("name", "namespace", "labels")} | {"annotations": annotations}
    manifest = {key: stored[key] for key in ("apiVersion", "kind")}
    manifest |= {"metadata": {key: value for key, value in kept.items() if value}, "spec": stored["spec"]}
    if stored["kind"] != "RayCluster":
        return manifest
    # `replicas` stays, since applying a group without it would scale that group down.
    for index, group in enumerate(stored["spec"].get("workerGroupSpecs") or ()):
        if "scaleStrategy" in group:
            manifest = paths.remove(manifest, ("spec", "workerGroupSpecs", index, "scaleStrategy"))
    return manifest


def _with_gang(cluster: Json, manifest: Json, namespace: Namespace) -> Export:
    """Add the PodGroup that a cluster's pods wait for, since nobody will make it any more."""
    if group := gangs.pod_group(cluster, namespace):
        own = group | {"metadata": {key: group["metadata"][key] for key in ("name", "namespace")}}
        return Export((own, manifest), ("its PodGroup is included, and is yours to resize from now on",))
    scheduler = registry.SCHEDULERS.get(gangs.placement(cluster).scheduler or "")
    if scheduler and scheduler.description:
        return Export(
            (manifest,), (f"without raypolicy, new pods are not scheduled as a gang by {scheduler.name}",)
        )
    return Export((manifest,), ())


def _put(document: Any, path: Path, value: Any) -> Any:
    """Like `paths.put`, but it adds the list items that are missing along the path. None removes."""
    if value is None:
        return document if paths.get(document, path) is None else paths.remove(document, path)
    for length, step in enumerate(path):
        items = paths.get(document, path[:length]) or []
        if not isinstance(step, str) and paths.find(items, step) is None:
            new = {} if isinstance(step, int) else {key: part for key, part in step if part != ""}
            document = paths.put(document, path[:length], [*items, new])
    return paths.put(document, path, value)
