"""The parts of an object that are merged one by one: the object itself, its head and each worker group."""

from typing import Any, Literal

import msgspec

from webhook.documents import names, paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.policy.model import Rank, Setting
from webhook.schedulers import yunikorn
from webhook.workloads import clusters, parents, pods
from webhook.workloads.namespaces import Namespace

OBJECT = "object"
HEAD = "head"
WORKER = "worker"

# What the API server has filled in by the time we are called, which is not the author's choice.
_FILLED_IN: dict[str, dict[Path, Any]] = {
    WORKER: {(field,): value for field, value in clusters.GROUP_DEFAULTS.items()},
    "RayJob": {("spec", field): value for field, value in parents.JOB_DEFAULTS.items()},
    "Pod": {("spec", "schedulerName"): pods.DEFAULT_SCHEDULER},
}


def filled_in(place: str, path: Path) -> Any:
    return _FILLED_IN[place].get(path) if place in _FILLED_IN else None


class Write(msgspec.Struct, frozen=True, eq=False):
    """A setting that took effect, and its entry in the record."""

    setting: Setting
    entry: str
    was: Any = None


class Note(msgspec.Struct, frozen=True):
    """Something about a setting that its author should hear."""

    action: Literal["guarded", "denied", "overridden", "warned", "audit"]
    setting: Setting
    reason: str = ""
    scope: str = OBJECT
    value: Any = None
    previous: Any = None


class Context(msgspec.Struct):
    """What the scopes of one object share."""

    namespace: Namespace
    authored: Json
    name: str
    seed: str | None = None
    """Set where a `generateName` may be completed."""
    derived: dict[Any, Any] = {}
    """Values and writes that have been worked out for one group and hold for the others."""

    def complete_name(self) -> str | None:
        if not self.name and self.seed is not None:
            prefix = paths.get(self.authored, ("metadata", "generateName"))
            self.name = names.generated(prefix, self.seed) if prefix else ""
        return self.name or None


class Scope(msgspec.Struct, eq=False):
    key: str
    """Names the scope in the record."""
    place: str
    """HEAD, WORKER, or the object's kind."""
    name: str | None
    pointer: str
    context: Context

    incoming: Json
    authored: Json
    """The incoming value without what we injected earlier."""
    final: Json
    old: Json | None = None

    # The result of the latest merge. Its operations turn `authored` into `final`.
    writes: list[Write] = []
    operations: list[Json] = []
    notes: list[Note] = []
    plans: list[Any] = []

    banned: frozenset[tuple[Rank, Path]] = frozenset()
    """The settings that a guard has left out."""
    earlier: Any = None
    """What earlier requests injected here, as `history.Earlier`."""
    kueues: dict[str, Any] = {}
    """What Kueue has added to the stored template, by the names that `flavors` gives."""
    seen: Json | None = None
    """The author's view with the values of restored entries, if there are any."""
    kept: list[str] = []
    """The entries that stay in the record although this request did not write them."""
    draft: Json | None = None
    """The scope with the mounts and limits that it will end up with, for the settings that read those."""

    @property
    def visible(self) -> Json:
        """The scope as `match` and `select` see it."""
        return self.authored if self.seen is None else self.seen

    def lookup(self, source: str, key: str) -> str | None:
        """Return a substitution's text."""
        context = self.context
        found: str | None
        match source:
            case "name":
                found = context.complete_name()
            case "group":
                found = self.name
            case "namespace":
                found = context.namespace.name
            case "namespaceLabels":
                found = context.namespace.labels.get(key)
            case "namespaceAnnotations":
                found = context.namespace.annotations.get(key)
            case "labels" | "annotations":
                found = paths.get(context.authored, ("metadata", source, key))
            case "taskGroup":
                found = yunikorn.task_name(self.name or "")
            case "applicationId":
                name = context.complete_name()
                found = name and names.distinct(f"{context.namespace.name}/{name}", 63)
            case "headImage":
                found = paths.get(context.authored, parents.HEAD_IMAGE)
            case _:
                found = self._volume_at(key)
        return found

    def _volume_at(self, path: str) -> str | None:
        pod = pods.SPECS.get(self.place, clusters.POD)
        mounts: list[dict[str, str]] = paths.get(
            self.draft or self.final, (*pod, "containers", 0, "volumeMounts")
        )
        for mount in mounts or ():
            if (mount.get("mountPath") or "").rstrip("/") == path.rstrip("/"):
                return mount.get("name")
        return None


def split(kind: str, document: Json, context: Context) -> list[Scope]:
    """Return an object's scopes: itself, then for a cluster its head and its worker groups."""
    scopes = [Scope(OBJECT, kind, None, "", context, document, document, document)]
    if kind != "RayCluster":
        return scopes
    spec = document.get("spec") or EMPTY
    head = spec.get("headGroupSpec")
    if head is not None:
        scopes.append(Scope(HEAD, HEAD, clusters.HEAD_NAME, "/spec/headGroupSpec", context, head, head, head))
    taken = set()
    for index, group in enumerate(spec.get("workerGroupSpecs") or ()):
        name = group.get("groupName") or ""
        key = "worker:" + name
        if key in taken:
            key = f"worker{index}:{name}"
        taken.add(key)
        scopes.append(
            Scope(key, WORKER, name, f"/spec/workerGroupSpecs/{index}", context, group, group, group)
        )
    return scopes


def joined(scopes: list[Scope], view: Literal["authored", "visible", "final"]) -> Json:
    """Put one view of each scope together again as an object."""
    root, *groups = scopes
    document: Json = getattr(root, view)
    if all(getattr(group, view) is group.incoming for group in groups):
        return document
    spec = dict(document["spec"])
    if groups[0].place == HEAD:
        spec["headGroupSpec"] = getattr(groups.pop(0), view)
    if groups:
        spec["workerGroupSpecs"] = [getattr(group, view) for group in groups]
    return {**document, "spec": spec}
