"""Kueue's labels, and what an object that has them must also have."""

from copy import replace

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Path
from webhook.engine.merge.plan import Merged
from webhook.engine.merge.stack import Extras, Stack
from webhook.engine.model import Part, Rule, Target
from webhook.policy.model import Setting, strongest_rank
from webhook.schedulers import kueue
from webhook.workloads import clusters, parents

_LABELS = {"queue": kueue.QUEUE, "priorityClass": kueue.PRIORITY}
_GATE: Path = (*clusters.POD, "schedulingGates", paths.named(kueue.ELASTIC_GATE))


def queue_settings(target: Target, stack: Stack) -> Extras | None:
    """Return the settings that decide whether the object is queued."""
    return target.cache.get(_queue, stack, _takes_defaults(target)) if stack.kueue else None


def queued_settings(
    target: Target, stack: Stack, root: Part, merged: Merged, autoscaling: bool
) -> Extras | None:
    """Return all of Kueue's settings, if the object's own part has ended up with a queue."""
    if paths.get(merged.value, kueue.QUEUE) is None:
        return None
    ours = _label(merged)
    becomes_elastic = bool(ours) and autoscaling and target.old is None
    if not becomes_elastic and paths.get(merged.value, kueue.ELASTIC) != "true":
        ours = None
    elif paths.get(root.authored, kueue.ELASTIC) not in (None, "true"):
        ours, becomes_elastic = None, False
    if not (ours or stack.kueue):
        return None
    gated_by = ours.policy if ours else None
    return target.cache.get(_queued, stack, _takes_defaults(target), gated_by, becomes_elastic)


def suspends(target: Target, root: Merged) -> bool:
    """Whether a new object must be suspended, so that no pod starts before Kueue admits it."""
    if not _takes_defaults(target) or (label := _label(root)) is None:
        return False
    suspend = paths.get(target.request.object, parents.suspend_path(target.request.object))
    return suspend is None or (label.enforced and not suspend)


def is_managed(target: Target, root: Merged) -> bool:
    """Whether Kueue admits this object itself, and so writes into its templates."""
    return paths.get(root.value, kueue.QUEUE) is not None and _is_top_level(target)


def _is_top_level(target: Target) -> bool:
    owner = clusters.owner(target.object.get("metadata") or EMPTY).get("kind")
    return target.parent is not None or owner not in parents.CLUSTER_SPEC


def _takes_defaults(target: Target) -> bool:
    """Only a new top-level object joins a queue by default. A parent's cluster inherits the label."""
    return target.old is None and _is_top_level(target)


def _label(root: Merged) -> Rule | None:
    return next((write.rule for write in root.writes if write.rule.path == kueue.QUEUE), None)


def _labels(stack: Stack, defaults: bool) -> list[Setting]:
    return [
        replace(s, path=_LABELS[str(s.path[-1])], role="kueue") for s in stack.kueue if defaults or s.enforced
    ]


def _queue(stack: Stack, defaults: bool) -> Extras:
    return Extras(tuple(each for each in _labels(stack, defaults) if each.path == kueue.QUEUE))


def _queued(stack: Stack, defaults: bool, gated_by: str | None, elastic: bool) -> Extras:
    own = _labels(stack, defaults)
    if gated_by is None:
        return Extras(tuple(own))
    source = next((each.source for each in own if each.policy == gated_by), "")
    # These outrank every default: a guard that has to choose must leave the queue out, and they follow.
    follower = Setting(kueue.ELASTIC, "true", gated_by, strongest_rank(gated_by), source, role="kueue")
    gate = replace(follower, path=_GATE, value={"name": kueue.ELASTIC_GATE})
    return Extras((*own, follower) if elastic else tuple(own), (gate,))
