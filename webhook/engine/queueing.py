"""Kueue's labels, and what an object that has them must also have."""

from msgspec.structs import replace

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.engine.runs import Run
from webhook.engine.stacks import Extras, Stack
from webhook.policy.model import Setting, strongest_rank
from webhook.schedulers import kueue
from webhook.workloads import clusters, parents

_LABELS = {"queue": kueue.QUEUE, "priorityClass": kueue.PRIORITY}
_GATE: Path = (*clusters.POD, "schedulingGates", paths.named(kueue.ELASTIC_GATE))


def first(run: Run) -> Extras | None:
    """Return the settings that decide whether the object is queued."""
    return run.stack.remember(_extras, _takes_defaults(run), False, None, False) if run.stack.kueue else None


def then(run: Run, autoscaling: bool) -> Extras | None:
    """Return all of Kueue's settings, once the object's own scope is merged, if it has a queue."""
    root = run.scopes[0]
    if paths.get(root.final, kueue.QUEUE) is None:
        return None
    ours = _label(run)
    becomes_elastic = bool(ours) and autoscaling and run.job.old is None
    if not becomes_elastic and paths.get(root.final, kueue.ELASTIC) != "true":
        ours = None
    elif paths.get(root.authored, kueue.ELASTIC) not in (None, "true"):
        ours, becomes_elastic = None, False
    if not (ours or run.stack.kueue):
        return None
    return run.stack.remember(_extras, _takes_defaults(run), True, ours and ours.policy, becomes_elastic)


def suspends(run: Run) -> bool:
    """Whether a new object must be suspended, so that no pod starts before Kueue admits it."""
    if run.job.old is not None or not is_top_level(run) or (label := _label(run)) is None:
        return False
    suspend = paths.get(run.job.request.object, parents.suspend_path(run.job.request.object))
    return suspend is None or (label.enforced and not suspend)


def is_managed(run: Run) -> bool:
    """Whether Kueue admits this object itself, and so writes into its templates."""
    return paths.get(run.scopes[0].final, kueue.QUEUE) is not None and is_top_level(run)


def is_top_level(run: Run) -> bool:
    owner = clusters.owner(run.job.object.get("metadata") or {}).get("kind")
    return run.job.embedded or owner not in parents.CLUSTER_SPEC


def _takes_defaults(run: Run) -> bool:
    """Only a new top-level object joins a queue by default. A parent's cluster inherits the label."""
    return run.job.old is None and is_top_level(run)


def _label(run: Run) -> Setting | None:
    return next((write.setting for write in run.scopes[0].writes if write.setting.path == kueue.QUEUE), None)


def _extras(stack: Stack, defaults: bool, queued: bool, gated_by: str | None, elastic: bool) -> Extras:
    own = [
        replace(each, path=_LABELS[str(each.path[-1])], role="kueue")
        for each in stack.kueue
        if (defaults or each.enforced) and (queued or each.path[-1] == "queue")
    ]
    if gated_by is None:
        return Extras(tuple(own))
    source = next((each.source for each in own if each.policy == gated_by), "")
    # These outrank every default: a guard that has to choose must leave the queue out, and they follow.
    follower = Setting(kueue.ELASTIC, "true", gated_by, strongest_rank(gated_by), source, role="kueue")
    gate = replace(follower, path=_GATE, value={"name": kueue.ELASTIC_GATE})
    return Extras((*own, follower) if elastic else tuple(own), (gate,))
