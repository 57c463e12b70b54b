"""Finds the running pods that differ from their cluster in a field that policy has set or removed.

KubeRay builds a pod once, so a refresh or an edit leaves the running pods as they were. A field that a
refresh has withdrawn is no longer in the record, so on a pod it looks like one that another webhook added.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from webhook import records
from webhook.audit import recorded
from webhook.audit.recorded import RecordedValue
from webhook.documents import equality, paths, unchanged
from webhook.documents.paths import Json, Path
from webhook.workloads import clusters, pod_builder, tokens
from webhook.workloads.pods import GROUP_LABEL

_GROUP_LABEL = paths.label(GROUP_LABEL)
_RAY: Path = ("spec", "containers", 0)
_AUTOSCALER: Path = ("spec", "containers", paths.named(pod_builder.AUTOSCALER))
_FAULT_TOLERANT = paths.annotation("ray.io/ft-enabled")
_START_COMMAND: Path = (*_RAY, "env", paths.named("KUBERAY_GEN_RAY_START_CMD"), "value")

# KubeRay rewrites the Ray container's command, and controllers take their gates off.
_REWRITTEN = ((*_RAY, "command"), (*_RAY, "args"), ("spec", "schedulingGates"))
# KubeRay adds to these, or replaces them with the group's own `resources` and `labels`.
_REWRITTEN_PARAMETERS = ("resources", "labels")
# KubeRay gives these a value of its own where the group has none.
_FILLED_PARAMETERS = (
    *(*_REWRITTEN_PARAMETERS, "num-cpus", "num-gpus", "memory", "address", "head", "block", "no-monitor"),
    *("dashboard-host", "dashboard-agent-listen-port", "metrics-export-port"),
)


def _variable(name: str, field: str) -> Path:
    return (*_RAY, "env", paths.named(name), field)


_TLS_MOUNT: Path = (*_RAY, "volumeMounts", paths.named(pod_builder.TLS["name"]), "name")
_KUBERNETES_TOKEN = "RAY_ENABLE_K8S_TOKEN_AUTH"

# For each option of a cluster that turns a feature on: where a pod shows the feature, and by what value.
_FEATURES: dict[Path, tuple[Path, str]] = {
    ("authOptions", "mode"): (_variable(tokens.MODE, "value"), "token"),
    ("authOptions", "enableK8sTokenAuth"): (_variable(_KUBERNETES_TOKEN, "value"), "true"),
    ("tlsOptions", "enabled"): (_TLS_MOUNT, pod_builder.TLS["name"]),
    ("gcsFaultToleranceOptions",): (_FAULT_TOLERANT, "true"),
    ("enableInTreeAutoscaling",): ((*_AUTOSCALER, "name"), pod_builder.AUTOSCALER),
}


@dataclass(frozen=True, slots=True)
class Lag:
    """One field in which some running pods are older than their cluster."""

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
    record = records.read(cluster)
    was_refreshed = bool(record and record.refresh)
    groups = {
        name: _Group(cluster, group, name, by_group[name], was_refreshed=was_refreshed)
        for name, group in clusters.groups(cluster["spec"])
        if name in by_group
    }
    for value in values:
        name, path = recorded.split_group(value.path)
        concerned = groups.values() if name is None else [groups[name]] if name in groups else []
        if names := sorted(pod for group in concerned for pod in group.lagging(value, path, name is None)):
            yield Lag(paths.show(value.path), value.policy, value.enforced, tuple(names))


class _Group:
    """The pods of the head or of one worker group, beside the pod that KubeRay would build for it now."""

    def __init__(
        self, cluster: Json, group: Json, name: str, pods: list[Json], *, was_refreshed: bool
    ) -> None:
        self._cluster, self._spec, self._is_head = cluster, cluster["spec"], name == clusters.HEAD_NAME
        # Only a refresh withdraws a list's item. Without one, a further item is another webhook's.
        self._whole_lists = was_refreshed
        metadata = paths.get(group, ("template", "metadata")) or {}
        labels = (metadata.get("labels") or {}) | (group.get("labels") or {})
        self._expected = {
            "metadata": metadata | {"labels": labels},
            "spec": pod_builder.group_pod(cluster, group, is_head=self._is_head),
        }
        # A Pod policy has the last word on the fields that it sets.
        self._pods = [(pod, {each.path for each in recorded.values(pod)}) for pod in pods]

    def lagging(self, value: RecordedValue, path: Path, of_cluster: bool) -> Iterator[str]:
        """Yield the names of the pods that a value has not reached. `path` is its path within the group."""
        wanted = self._for_cluster_field(path) if of_cluster else self._for_group_field(path, value.role)
        turned_off = self._turned_off(path[1:]) if of_cluster else {}
        for pod, set_on_pod in self._pods:
            found = {where: paths.get(pod, where) for where in wanted if where not in set_on_pod}
            if path[0] == "rayStartParams":
                lags = _lags_in_parameter(pod, value)
            elif value.edit == "remove":
                lags = any(_holds_removed(have, value, where) for where, have in found.items())
            else:
                lags = not all(
                    _contains(have, wanted[where], where, whole_lists=self._whole_lists)
                    for where, have in found.items()
                )
            if lags or any(paths.get(pod, where) == sign for where, sign in turned_off.items()):
                yield pod["metadata"].get("name") or ""

    def _turned_off(self, field: Path) -> dict[Path, str]:
        """Return what a pod must not hold, by path, where a field of the cluster's spec is off."""
        return {
            where: sign
            for option, (where, sign) in _FEATURES.items()
            if option[: len(field)] == field
            and paths.get(self._spec, option) in (None, False, "disabled")
            # A template, or the cluster's annotation for fault tolerance, can turn the feature on by hand.
            and sign not in (paths.get(self._expected, where), paths.get(self._cluster, where))
        }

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
        autoscales = self._is_head and self._spec.get("enableInTreeAutoscaling")
        match path[1:]:
            case ("authOptions", "mode") if paths.get(self._spec, path[1:]) == "token":
                return _any_value_of(tokens.MODE)
            case ("authOptions", "enableK8sTokenAuth") if paths.get(self._spec, path[1:]):
                return _any_value_of(_KUBERNETES_TOKEN)
            case ("tlsOptions", "enabled") if paths.get(self._spec, path[1:]):
                return self._as_built(_TLS_MOUNT)
            case ("gcsFaultToleranceOptions", *_) if self._is_head:
                return {_FAULT_TOLERANT: "true"}
            case ("enableInTreeAutoscaling",) if self._is_head:
                return self._as_built((*_AUTOSCALER, "name"))
            case ("autoscalerOptions", "version") if autoscales:
                return _any_value_of("RAY_enable_autoscaler_v2")
            case ("autoscalerOptions", *rest) if autoscales:
                # The autoscaler reads its other options from the cluster as it runs, so no pod has those.
                return self._as_built((*_AUTOSCALER, *rest))
        return {}


def _any_value_of(variable: str) -> dict[Path, Any]:
    return {_variable(variable, "name"): variable}


def _holds_removed(have: Any, value: RecordedValue, where: Path) -> bool:
    """Whether a pod has the very value that policy removed. The API server may fill in one of its own."""
    # For a list's item, the record has all the items that went.
    removed = value.overrode if isinstance(value.path[-1], tuple) else [value.overrode]
    parent = where[-2] if len(where) > 1 else None
    return have is not None and any(
        not unchanged.means_nothing(str(where[-1]), each, parent)
        and _contains(have, each, where, whole_lists=False)
        for each in removed or ()
    )


def _lags_in_parameter(pod: Json, value: RecordedValue) -> bool:
    """Whether a pod's `ray start` lacks a parameter that policy set, or has one that it removed."""
    command, name = paths.get(pod, _START_COMMAND), value.path[-1]
    if command is None or name in _REWRITTEN_PARAMETERS:
        return False
    if value.edit == "remove":
        # Where all of the parameters went at once, the record has them as a map.
        removed = value.overrode if isinstance(value.overrode, dict) else [name]
        return any(each not in _FILLED_PARAMETERS and _has_flag(command, f"--{each}") for each in removed)
    flag = f"--{name}"
    if f" {flag}={value.value} " in f"{command} ":
        return False
    # A switch is given bare when it is true, and left out when it is false.
    if str(value.value).lower() == "true":
        return flag not in command.split()
    return str(value.value).lower() != "false" or _has_flag(command, flag)


def _has_flag(command: str, flag: str) -> bool:
    return any(word.partition("=")[0] == flag for word in command.split())


def _contains(actual: Any, expected: Any, path: Path, *, whole_lists: bool) -> bool:
    """Whether a pod's value has all of the expected one. With `whole_lists`, a list has no further items."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(
            _contains(actual.get(key), inner, (*path, key), whole_lists=whole_lists)
            for key, inner in expected.items()
            if inner is not None
        )
    if isinstance(expected, list) and isinstance(actual, list):
        # The API server adds an expression to a label selector for each of `matchLabelKeys`.
        if whole_lists and len(actual) > len(expected) and path[-2] != "labelSelector":
            return False
        return all(
            any(_contains(item, inner, (*path, 0), whole_lists=whole_lists) for item in actual)
            for inner in expected
        )
    # Comparing the two as members of a map lets an empty value equal a missing one, where Go drops it.
    key = str(path[-1])
    one, other = ({} if each is None else {key: each} for each in (actual, expected))
    return equality.same(one, other, path[:-1])
