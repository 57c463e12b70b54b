"""Which updates of a pod could change what a policy enforces or requires.

Controllers label and annotate running pods, and remove their finalizers. Whatever a policy does not cover has
to go ahead without us, so also while we are down.
"""

from collections.abc import Iterator

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.policy.model import Policy
from webhook.policy.requirements import Requirements
from webhook.policy.substitution import Template
from webhook.registration import cel
from webhook.schedulers import registry

_LABELS: Path = ("metadata", "labels")
_ANNOTATIONS: Path = ("metadata", "annotations")
_IMAGES: Path = ("spec", "containers", "image")
_RESOURCES: Path = ("spec", "containers", "resources")
_DEBUG_CONTAINERS: Path = ("spec", "ephemeralContainers")

# Kubernetes lets an update change no other field of a pod's spec. Some may change only while it is gated.
_MUTABLE = (
    *("activeDeadlineSeconds", "terminationGracePeriodSeconds", "tolerations", "schedulingGates"),
    *("nodeSelector", "affinity", "resources"),
)
_MUTABLE_IN_CONTAINERS = ("image", "resources", "resizePolicy")

_EVERYTHING: tuple[Path, ...] = (_LABELS, _ANNOTATIONS, ("spec",))

ANY_CHANGE = cel.any_of(
    ["object.spec != oldObject.spec"]
    + [f"{cel.field(path)} != {cel.field(path, 'oldObject')}" for path in (_LABELS, _ANNOTATIONS)]
)


def changes_enforced(policy: Policy) -> str:
    """Write the CEL for "this is a CREATE, or an update of something that the policy's `enforce` covers"."""
    return _creates_or_changes(policy, set(_enforced(policy)))


def changes_required(policy: Policy, requirements: Requirements) -> str:
    """Write the same for a policy's `require` or its `warn`."""
    return _creates_or_changes(policy, set(_required(requirements)))


def _enforced(policy: Policy) -> Iterator[Path]:
    for setting in policy.enforce.settings:
        section, name, *rest = setting.path
        if isinstance(setting.value, Template) and setting.value.follows_author:
            yield from (_LABELS, _ANNOTATIONS)
        if section == "metadata":
            yield setting.path
        elif name in _MUTABLE:
            yield section, name
        elif name in ("containers", "initContainers"):
            if len(rest) > 1 and rest[1] in _MUTABLE_IN_CONTAINERS:
                yield "spec", "containers", rest[1]
            if len(rest) > 1 and rest[0] == paths.named("*") and rest[1] != "resources":
                yield _DEBUG_CONTAINERS
    if policy.enforce.scheduler:
        for scheduler in registry.SCHEDULERS.values():
            keys = {
                "queue": (*scheduler.queue.pod, *scheduler.queue.aliases),
                "priorityClassName": scheduler.priority.pod,
                "podGroup": scheduler.pod_group[:1] if scheduler.pod_group else (),
            }
            named = policy.enforce.scheduler.get("name")
            if named is None or named.value == scheduler.name:
                places = (path for option in policy.enforce.scheduler for path in keys.get(option, ()))
                yield from (path for path in places if path[0] == "metadata")


def _required(requirements: Requirements) -> Iterator[Path]:
    yield from map(paths.label, requirements.labels)
    if requirements.images:
        yield from (_IMAGES, _DEBUG_CONTAINERS)
    if requirements.ray_version:
        yield _IMAGES
    if requirements.totals:
        yield from (_RESOURCES, ("spec", "resources"))
    if requirements.rules:
        yield from _EVERYTHING


def _creates_or_changes(policy: Policy, covered: set[Path]) -> str:
    # A pod that is relabelled into a policy's reach is judged too, or it could leave, change and come back.
    for match in (policy.match, *policy.exclude):
        covered |= {paths.label(requirement.key) for requirement in match.selector}
        if match.conditions:
            covered |= set(_EVERYTHING)
    if ("spec",) in covered:
        return cel.any_of([cel.IS_CREATE, ANY_CHANGE])
    return cel.any_of([cel.IS_CREATE, *sorted(map(_differs, covered))])


def _differs(path: Path) -> str:
    if path[:2] != ("spec", "containers"):
        return f"{cel.field(path)} != {cel.field(path, 'oldObject')}"
    return (
        "[[object, oldObject].map(p, (p.spec.?containers.orValue([]) + p.spec.?initContainers.orValue([]))"
        f".map(c, c.?{path[2]}))].exists(both, both[0] != both[1])"
    )
