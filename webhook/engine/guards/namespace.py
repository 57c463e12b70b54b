"""Guards for the API server's own admission: Pod Security, LimitRanges, PriorityClasses and RuntimeClasses.

These are no rows of the table, because a pod can break them in several ways at once. What counts is each
refusal that the merged pod has, and that neither the author's pod nor the stored one has.
"""

from collections.abc import Iterator, Sequence
from copy import replace

import msgspec

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine import model
from webhook.engine.merge.plan import FieldSet, Merged
from webhook.engine.model import Ban, Finding, Kept, Part, Rule, Target
from webhook.policy.model import Absent
from webhook.workloads import clusters, pod_builder, pod_refusals, pod_security
from webhook.workloads.kinds.raycluster import HEAD
from webhook.workloads.namespaces import Namespace
from webhook.workloads.pod_refusals import Refusal

_COLLECTOR: Path = ("spec", "historyServerOptions", "collectorOptions")

# For each container that KubeRay adds: where its fields come from, and the field that brings it about.
_ADDED: dict[object, tuple[Path, Path]] = {
    paths.named(pod_builder.AUTOSCALER): (clusters.AUTOSCALER, clusters.AUTOSCALING),
    paths.named(pod_builder.COLLECTOR): (_COLLECTOR, _COLLECTOR),
    paths.named(pod_builder.WAIT_FOR_CERTIFICATE): (("spec", "tlsOptions"), ("spec", "tlsOptions")),
}

# The keys on a path that make a value matter to each plugin.
_CONTAINERS = {"name", "enableInTreeAutoscaling", "collectorOptions", "tlsOptions"}
_CLASSES = frozenset({"priorityClassName", "priority", "preemptionPolicy", "runtimeClassName", "overhead"})
_SIZES = frozenset({"resources", "restartPolicy", *_CONTAINERS})
_SECURITY = frozenset(
    {
        *("securityContext", "hostNetwork", "hostPID", "hostIPC", "hostUsers", "os", "volumes", "ports"),
        *("livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "autoscalerOptions", *_CONTAINERS),
        pod_security.PROFILE_ANNOTATIONS,
    }
)


class _Cause(msgspec.Struct, frozen=True):
    """The rules that wrote one field of a part."""

    part: int
    path: Path
    rules: list[Rule]


def check(target: Target, parts: list[Part], merged: list[Merged]) -> tuple[list[Ban], list[Finding]]:
    """Return the defaults to leave out, or else the denials."""
    namespace = target.request.namespace
    watched = _watched(namespace)
    if not watched:
        return [], []
    bans: dict[tuple[int, Path], Ban] = {}
    denials: dict[tuple[int, Path], Finding] = {}
    for at in _pods_to_judge(target, parts, merged, watched):
        for refusal in _new_refusals(parts, merged, at, namespace):
            causes = list(_causes(refusal, parts, merged, at))
            if cause := _weakest_defaults(causes):
                key, value = parts[cause.part].key, merged[cause.part].value
                bans.setdefault(
                    (cause.part, cause.path), model.ban(key, value, cause.rules, refusal.reason, cause.path)
                )
            elif causes:
                cause = causes[0]
                denial = model.finding("denied", cause.rules[0], refusal.reason, parts[cause.part].key)
                denials.setdefault((cause.part, cause.rules[0].path), denial)
    return [*bans.values(), *_siblings(list(bans.values()), parts, merged)], list(denials.values())


def needed(target: Target, parts: list[Part], merged: list[Merged]) -> list[Kept]:
    """Find withdrawn values without which the namespace would refuse a pod that it admits as stored."""
    namespace, root = target.request.namespace, parts[0]
    kept: dict[int, Kept] = {}
    for at, part in enumerate(parts) if _watched(namespace) else ():
        if part.type.pod is None or root.stored is None or part.stored is None:
            continue
        refusals = _refusals(merged[0].value, part, merged[at].value, namespace)
        known = _refusals(root.stored, part, part.stored, namespace) if refusals else []
        for refusal in (each for each in refusals if each not in known):
            # A container inherits some of its security context from the pod.
            inherited = [("spec", *each[3:]) for each in refusal.fields if each[3:4] == ("securityContext",)]
            for field in (*refusal.fields, *inherited):
                index, path = _places(field, part, merged[at].value, at)[0]
                memory, value = parts[index].memory, merged[index].value
                withdrawn = (each for each in (memory.withdrawn if memory else ()) if _bears_on(each, path))
                if gone := [each for each in withdrawn if paths.get(value, each.path) is None]:
                    kept.setdefault(index, Kept(index, gone, refusal.reason))
    return list(kept.values())


def _watched(namespace: Namespace) -> frozenset[str]:
    known = namespace.classes
    watched = _CLASSES if known.priorities is not None or known.runtimes is not None else frozenset()
    if namespace.limit_ranges:
        watched |= _SIZES
    return watched | _SECURITY if pod_security.enforced(namespace.labels) else watched


def _pods_to_judge(
    target: Target, parts: list[Part], merged: list[Merged], watched: frozenset[str]
) -> Iterator[int]:
    """Yield the parts that have a pod which policy may have made unacceptable."""
    last, keys = None, frozenset[object]()
    everywhere = False
    for at, (part, result) in enumerate(zip(parts, merged, strict=True)):
        matters = everywhere
        for plan in result.plans if result.writes else ():
            if plan.fields is not last:
                last, keys = plan.fields, target.cache.get(_keys, plan.fields)
            matters = matters or not watched.isdisjoint(keys)
            if not matters and part.type.pod and "nodeSelector" in keys:
                matters = paths.get(result.value, (*part.type.pod, "runtimeClassName")) is not None
        if part.type.pod is None:
            everywhere = matters
        elif matters:
            yield at


def _keys(fields: FieldSet) -> frozenset[object]:
    keys = {step for path in fields.paths for step in path if isinstance(step, str)}
    if any(pod_security.PROFILE_ANNOTATIONS in key for key in keys):
        keys.add(pod_security.PROFILE_ANNOTATIONS)
    return frozenset(keys)


def _new_refusals(parts: list[Part], merged: list[Merged], at: int, namespace: Namespace) -> list[Refusal]:
    root, part = parts[0], parts[at]
    found = _refusals(merged[0].value, part, merged[at].value, namespace)
    if found:
        known = set(_refusals(root.authored, part, part.authored, namespace))
        if root.stored is not None and part.stored is not None:
            known.update(_refusals(root.stored, part, part.stored, namespace))
        found = [each for each in found if each not in known]
    return found


def _refusals(root: Json, part: Part, value: Json, namespace: Namespace) -> list[Refusal]:
    where = part.type.pod or ()
    spec: Json | None
    if part.group is not None:
        spec = pod_builder.group_pod(root, value, is_head=part.type is HEAD)
    elif part.type.kind == "RayJob":
        spec = pod_builder.submitter_pod(value.get("spec") or {})
    else:
        # These two were filled in for the class that the pod came with, and will be again.
        spec = (paths.get(value, where) or {}) | {"priority": None, "preemptionPolicy": None}
    pod = {"metadata": paths.get(value, (*where[:-1], "metadata")) or EMPTY, "spec": spec}
    return list(pod_refusals.refusals(pod, namespace)) if spec else []


def _causes(refusal: Refusal, parts: list[Part], merged: list[Merged], at: int) -> Iterator[_Cause]:
    """Yield what we wrote in a refusal's fields, or else what added their container or removed something."""
    places = [_places(field, parts[at], merged[at].value, at) for field in refusal.fields]
    for candidates in zip(*places, strict=True):
        found = False
        for part, path in dict.fromkeys(each for each in candidates if each):
            if rules := [write.rule for write in merged[part].writes if _bears_on(write.rule, path)]:
                found = True
                yield _Cause(part, path, rules)
        if found:
            return
    if removals := [write.rule for write in merged[at].writes if isinstance(write.rule.value, Absent)]:
        yield _Cause(at, removals[0].path, removals)


def _places(
    field: Path, part: Part, value: Json, at: int
) -> tuple[tuple[int, Path], tuple[int, Path] | None]:
    """Return where a field of the built pod is written, and what added its container if its author did not."""
    start = (part.type.pod or ())[:-1]
    if field[1:2] not in (("containers",), ("initContainers",)):
        return (at, (*start, *field)), None
    listed, step, rest = (*start, *field[:2]), field[2], field[3:]
    index = paths.find(paths.get(value, listed) or [], step)  # type: ignore[arg-type]
    if index is None and step in _ADDED:
        options, switch = _ADDED[step]
        return (0, (*options, *rest)), (0, switch)
    container = (*listed, 0 if index == 0 and field[1] == "containers" else step)
    is_ours = paths.get(part.authored, container) is None
    return (at, (*container, *rest)), (at, container) if is_ours else None


def _bears_on(rule: Rule, path: Path) -> bool:
    return rule.role != "seed" and rule.path[: len(path)] == path[: len(rule.path)]


def _weakest_defaults(causes: Sequence[_Cause]) -> _Cause | None:
    options = [
        _Cause(each.part, each.path, defaults)
        for each in causes
        if (defaults := [rule for rule in each.rules if not model.is_binding(rule)])
    ]
    return min(options, key=lambda each: max(map(model.strength, each.rules)), default=None)


def _siblings(bans: list[Ban], parts: list[Part], merged: list[Merged]) -> Iterator[Ban]:
    """Ban a scheduler's priority class from its labels too, once it is left out of the pods."""
    ranks = {
        r.rank
        for ban in bans
        for r in ban.rules
        if r.role == "scheduler" and not isinstance(r, model.Remembered)
    }
    for part, result in zip(parts, merged, strict=True) if ranks else ():
        if rules := [w.rule for w in result.writes if w.rule.rank in ranks and "labels" in w.rule.path]:
            yield replace(model.ban(part.key, result.value, rules, ""), findings=())
