"""The values of CEL's variables."""

from collections.abc import Callable
from typing import Any, Final

from webhook.documents import names, paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine.request import Request
from webhook.policy import cel
from webhook.workloads import clusters, extents, pod_builder, pods, sizes, versions
from webhook.workloads.extents import Extent
from webhook.workloads.namespaces import Namespace

_RAY_FIELDS: Final = ("head", "version", "autoscaling", "workers", "groups", "min", "max")


def of_object(document: Json, request: Request) -> Json:
    # An update's object has managedFields and a status, which would make it match unlike a new one.
    metadata = {
        key: value for key, value in (document.get("metadata") or EMPTY).items() if key != "managedFields"
    }
    metadata["namespace"] = request.namespace.name
    if not metadata.get("name"):
        metadata["name"] = names.generated(metadata.get("generateName") or "", request.uid)
    return {key: value for key, value in document.items() if key != "status"} | {"metadata": metadata}


def of_request(request: Request) -> Json:
    return {
        "operation": "CREATE" if request.old is None else "UPDATE",
        "namespace": request.namespace.name,
        "name": paths.get(request.object, ("metadata", "name")) or "",
        "dryRun": False,
        "userInfo": {"username": request.user, "groups": []},
        **request.attributes(),
    }


def measured(cluster: Json, namespace: Namespace) -> list[Extent]:
    """Size a cluster's groups for CEL. Raises CelError."""
    templates = extents.templates(cluster)
    if len(templates) + sum(map(len, map(pod_builder.all_containers, templates))) > cel.MOST_SIZED:
        raise cel.CelError(f"the cluster has more than {cel.MOST_SIZED} groups and containers")
    return extents.of_cluster(cluster, namespace)


def of_ray(cluster: Json | None, measure: Callable[[Json], list[Extent]]) -> cel.Lazy:
    """A job that runs on another cluster has no groups, and no `head`. Raises CelError."""
    spec = (cluster or EMPTY).get("spec") or {}
    sized = measure(cluster) if cluster else []
    return cel.Lazy(_RAY_FIELDS if sized else _RAY_FIELDS[1:], lambda name: _field_of_ray(spec, sized, name))


def _field_of_ray(spec: Json, sized: list[Extent], name: str) -> Any:
    if name == "version":
        version = versions.ray_version(spec, spec.get("headGroupSpec"))
        return versions.show(version) if version else ""
    if name == "autoscaling":
        return bool(spec.get("enableInTreeAutoscaling"))
    if name in ("min", "max"):
        return _numbers(extents.totals(sized, at_most=name == "max"))
    if name == "head":
        return of_group(clusters.HEAD_NAME, spec.get("headGroupSpec") or {}, sized[0])
    groups = [of_group(*each, extent) for each, extent in zip(clusters.groups(spec), sized, strict=False)]
    return groups[1:] if name == "workers" else groups


def _numbers(amounts: sizes.Amounts) -> dict[str, float]:
    return {resource: float(amount) for resource, amount in sorted(amounts.items())}


def of_group(name: str, group: Json, extent: Extent) -> Json:
    pod = paths.get(group, clusters.POD) or EMPTY
    return {
        "name": name,
        "minReplicas": extent.min_replicas,
        "maxReplicas": extent.max_replicas,
        "hosts": extent.hosts,
        "containers": pod.get("containers") or [],
        "rayStartParams": group.get("rayStartParams") or {},
        "nodeSelector": pod.get("nodeSelector") or {},
        "resources": {resource: float(amount) for resource, amount in extent.size.items() if amount},
    }


def of_container(part: Json, path: Path) -> Json:
    """Return the container that a field belongs to."""
    if path[:2] == clusters.AUTOSCALER:
        options = paths.get(part, clusters.AUTOSCALER) or EMPTY
        return {"name": pod_builder.AUTOSCALER, "resources": pod_builder.AUTOSCALER_RESOURCES, **options}
    end = next((at + 2 for at, step in enumerate(path) if step in pods.CONTAINER_LISTS), 0)
    return (paths.get(part, path[:end]) if end else None) or {}
