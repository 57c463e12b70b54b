"""Finds the running pods that lack a value which their cluster has from policy.

KubeRay builds a pod once, so a refresh or an edit leaves the running pods as they were.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from webhook.audit import recorded
from webhook.audit.recorded import RecordedValue
from webhook.documents import equality, paths
from webhook.documents.paths import Json, Path
from webhook.workloads import clusters, pod_builder
from webhook.workloads.pods import GROUP_LABEL

_GROUP_LABEL = paths.label(GROUP_LABEL)
_RAY: Path = ("spec", "containers", 0)
_START_COMMAND: Path = (*_RAY, "env", paths.named("KUBERAY_GEN_RAY_START_CMD"), "value")

# KubeRay rewrites the Ray container's command, and controllers take their gates off.
_REWRITTEN = ((*_RAY, "command"), (*_RAY, "args"), ("spec", "schedulingGates"))
# KubeRay adds to these, or replaces them with the group's own `resources` and `labels`.
_REWRITTEN_PARAMETERS = ("resources", "labels")


@dataclass(frozen=True, slots=True)
class Lag:
    """One value that some running pods lack."""

    field: str
    policy: str
    enforced: bool
    pods: tuple[str, ...]


def find(cluster: Json, values: Iterable[RecordedValue], pods: Iterable[Json]) -> Iterator[Lag]:
    """Compare pods with their cluster, in the given values of the cluster."""
    if cluster["metadata"].get("generation") == 1:
        return  # Its spec has never changed, so any difference is another webhook's doing.
    by_group: dict[str, list[Json]] = {}
    for pod in pods:
        by_group.setdefault(paths.get(pod, _GROUP_LABEL), []).append(pod)
    groups = {
        name: _Group(cluster, group, name, by_group[name])
        for name, group in clusters.groups(cluster["spec"])
        if name in by_group
    }
    for value in values:
        name, path = recorded.split_group(value.path)
        concerned = groups.values() if name is None else [groups[name]] if name in groups else []
        if names := sorted(pod for group in concerned for pod in group.lacking(value, path, name is None)):
            yield Lag(paths.show(value.path), value.policy, value.enforced, tuple(names))


class _Group:
    """The pods of the head or of one worker group, beside the pod that KubeRay would build for it now."""

    def __init__(self, cluster: Json, group: Json, name: str, pods: list[Json]) -> None:
        self._spec, self._is_head = cluster["spec"], name == clusters.HEAD_NAME
        metadata = paths.get(group, ("template", "metadata")) or {}
        labels = (metadata.get("labels") or {}) | (group.get("labels") or {})
        self._expected = {
            "metadata": metadata | {"labels": labels},
            "spec": pod_builder.group_pod(cluster, group, is_head=self._is_head),
        }
        # A Pod policy has the last word on the fields that it sets.
        self._pods = [(pod, {each.path for each in recorded.values(pod)}) for pod in pods]

    def lacking(self, value: RecordedValue, path: Path, of_cluster: bool) -> Iterator[str]:
        """Yield the names of the pods that a value has not reached. `path` is its path within the group."""
        wanted = self._for_cluster_field(path) if of_cluster else self._for_group_field(path, value.role)
        for pod, set_on_pod in self._pods:
            found = {where: paths.get(pod, where) for where in wanted if where not in set_on_pod}
            if value.edit == "remove":
                # Only the removed value itself counts, since the API server may fill in one of its own.
                # For a list's item, the record has all the items that went.
                was = value.overrode if isinstance(path[-1], tuple) else [value.overrode]
                lags = any(
                    have and _contains(have, each, where)
                    for where, have in found.items()
                    for each in was or ()
                )
            elif path[0] == "rayStartParams":
                lags = not _started_with(pod, path, value.value)
            else:
                lags = not all(_contains(have, wanted[where], where) for where, have in found.items())
            if lags:
                yield pod["metadata"].get("name") or ""

    def _as_built(self, path: Path) -> dict[Path, Any]:
        return {path: paths.get(self._expected, path)}

    def _for_group_field(self, path: Path, role: str) -> Mapping[Path, Any]:
        """Return what a pod must hold for a field of its group, by path in the pod."""
        if path[0] == "labels":
            return self._as_built(("metadata", *path))
        if path[0] != "template" or any(path[1 : len(each) + 1] == each for each in _REWRITTEN):
            return {}
        # A pod is told the size of its gang when it is admitted, which replaces the template's annotation.
        return {} if role == "scheduler" and "annotations" in path else self._as_built(path[1:])

    def _for_cluster_field(self, path: Path) -> Mapping[Path, Any]:
        """Return what a pod must hold for a field that KubeRay turns into variables, mounts or containers."""
        autoscaler: Path = ("spec", "containers", paths.named(pod_builder.AUTOSCALER))
        autoscales = self._is_head and self._spec.get("enableInTreeAutoscaling")
        match path[1:]:
            case ("authOptions", "mode") if paths.get(self._spec, path[1:]) == "token":
                return _variable("RAY_AUTH_MODE")
            case ("authOptions", "enableK8sTokenAuth") if paths.get(self._spec, path[1:]):
                return _variable("RAY_ENABLE_K8S_TOKEN_AUTH")
            case ("tlsOptions", "enabled") if paths.get(self._spec, path[1:]):
                return {(*_RAY, "volumeMounts"): [pod_builder.TLS]}
            case ("gcsFaultToleranceOptions", *_) if self._is_head:
                return {paths.annotation("ray.io/ft-enabled"): "true"}
            case ("enableInTreeAutoscaling",) if self._is_head:
                return self._as_built((*autoscaler, "name"))
            case ("autoscalerOptions", "version") if autoscales:
                return _variable("RAY_enable_autoscaler_v2")
            case ("autoscalerOptions", *rest) if autoscales:
                # The autoscaler reads its other options from the cluster as it runs, so no pod has those.
                return self._as_built((*autoscaler, *rest))
        return {}


def _variable(name: str) -> dict[Path, Any]:
    return {(*_RAY, "env", paths.named(name), "name"): name}


def _started_with(pod: Json, path: Path, value: Any) -> bool:
    """Whether a pod's `ray start` has a parameter."""
    command = paths.get(pod, _START_COMMAND)
    if command is None or path[-1] in _REWRITTEN_PARAMETERS:
        return True
    words, flag = command.split(), f"--{path[-1]}"
    if f" {flag}={value} " in f"{command} ":
        return True
    # A switch is given bare when it is true, and left out when it is false.
    if str(value).lower() == "true":
        return flag in words
    return str(value).lower() == "false" and not any(word.partition("=")[0] == flag for word in words)


def _contains(actual: Any, expected: Any, path: Path) -> bool:
    """Whether a pod's value has all of the expected one. KubeRay and the API server add to maps and lists."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(
            _contains(actual.get(key), inner, (*path, key))
            for key, inner in expected.items()
            if inner is not None
        )
    if isinstance(expected, list) and isinstance(actual, list):
        return all(any(_contains(item, inner, (*path, 0)) for item in actual) for inner in expected)
    # Comparing the two as members of a map lets an empty value equal a missing one, where Go drops it.
    key = path[-1]
    one, other = ({} if each is None else {key: each} for each in (actual, expected))
    return equality.same(one, other, path[:-1])
