"""What a refresh changes, and the policy behind each change, from the object before and after it."""

from dataclasses import dataclass
from typing import Any, Literal

from webhook import gangs
from webhook.audit import fields, recorded
from webhook.audit.recorded import RecordedValue
from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.workloads import clusters, handshake, parents, pods

PodEffect = Literal["restart", "must-restart", "new-only", "unaffected"]
"""KubeRay replaces every pod; or someone has to, since new pods could not join the running ones; or only the
pods that it makes later differ from the running ones; or no running pod is concerned."""


@dataclass(frozen=True, slots=True)
class Change:
    field: str
    before: Any
    after: Any
    policy: str | None
    """The policy that gives the new value. None where a value is only taken out."""
    enforced: bool
    previous_policy: str | None = None
    """The policy that gave the old value, unless that is the author's."""


def between(before: Json, after: Json) -> tuple[Change, ...]:
    differences = fields.changes(_authored_parts(before), _authored_parts(after))
    if not differences:
        return ()
    old, new = _Origins(before), _Origins(after)
    found = []
    for each in differences:
        cause, previous = new.of(each.path), old.of(each.path)
        policy, enforced = (cause.policy, cause.enforced) if cause else (None, False)
        found.append(
            Change(
                each.field, each.before, each.after, policy, enforced, previous.policy if previous else None
            )
        )
    return tuple(found)


def pod_effect(before: Json, after: Json, changes: tuple[Change, ...]) -> PodEffect:
    # A suspended cluster has no pods, and KubeRay builds them all anew when it resumes.
    if not changes or after["kind"] != "RayCluster" or parents.suspended(after):
        return "unaffected"
    specs = before.get("spec") or {}, after.get("spec") or {}
    if clusters.restarts(*specs):
        return "restart"
    if handshake.mismatch(*specs) or _changes_gang(before, after):
        return "must-restart"
    in_template = any(".template." in change.field for change in changes)
    return "new-only" if in_template or clusters.pods_differ(*specs) else "unaffected"


def _authored_parts(stored: Json) -> Json:
    """Leave out what the API server itself changes in a write, such as managedFields and the generation."""
    metadata = {key: stored["metadata"].get(key) for key in ("labels", "annotations")}
    return {"kind": stored["kind"], "metadata": metadata, "spec": stored.get("spec")}


def _changes_gang(before: Json, after: Json) -> bool:
    """Whether a new pod would wait for a gang that the running pods are no members of."""
    old, new = gangs.placement(before), gangs.placement(after)
    return new.members > 1 and (old.scheduler != new.scheduler or not old.members)


class _Origins:
    """Finds the recorded value behind a field. Either may be a part of the other."""

    def __init__(self, stored: Json) -> None:
        self._at: dict[Path, RecordedValue] = {}
        self._within: dict[Path, RecordedValue] = {}
        for value in sorted(recorded.values(stored), key=lambda each: each.enforced):
            path = _with_container_names(stored, value.path)
            self._at[path] = value
            self._within |= {path[:length]: value for length in range(1, len(path))}

    def of(self, path: Path) -> RecordedValue | None:
        around = (self._at.get(path[:length]) for length in range(len(path), 0, -1))
        # A removal may name a list's item by only the first field of its identity.
        partial = (*path[:-1], path[-1][:1]) if isinstance(path[-1], tuple) else path
        return next(filter(None, around), None) or self._at.get(partial) or self._within.get(path)


def _with_container_names(stored: Json, path: Path) -> Path:
    """A record names the Ray container by its position, and a change names it by its name."""
    if 0 not in path or path[(index := path.index(0)) - 1] not in pods.CONTAINER_LISTS:
        return path
    name = paths.get(stored, (*path[: index + 1], "name")) or ""
    return (*path[:index], paths.named(name), *path[index + 1 :])
