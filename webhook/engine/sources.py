"""What a substitution such as `${labels:team}` reads."""

from collections.abc import Callable
from typing import Any

from webhook.documents import names, paths
from webhook.documents.frozen import Frozen
from webhook.documents.paths import EMPTY, Json, Path
from webhook.engine import authors_view, creator, variables
from webhook.engine.model import Part, Target
from webhook.engine.subject import Subject
from webhook.policy import cel
from webhook.policy.substitution import Template, Unresolved
from webhook.schedulers import yunikorn
from webhook.workloads import extents, parents, versions
from webhook.workloads.kinds.raycluster import HEAD
from webhook.workloads.namespaces import Namespace

NAMING = frozenset(("name", "applicationId"))
"""The sources that need the object's name."""


class Context:
    """What substitutions read of the whole object."""

    def __init__(
        self, namespace: Namespace, authored: Json, name: str, subject: Callable[[], Subject] | None = None
    ) -> None:
        """`subject` is called only for Ray's version, the creator or a computed value."""
        self.namespace = namespace
        self.object = authored
        self.name = name
        self._make_subject = subject
        self._subject: Subject | None = None
        self._stored: Context | None = None

    def subject(self) -> Subject:
        """Raises Unresolved where only a record's own name and namespace are known."""
        if self._subject is None:
            if self._make_subject is None:
                raise Unresolved("a source is missing")
            self._subject = self._make_subject()
        return self._subject

    def stored(self) -> Context:
        """Return the same for the stored object of an update."""
        if self._stored is None:
            target, new = self.subject().target, self.subject().parts
            root = authors_view.as_stored(new[0], target.cache).visible
            self._stored = context_of(
                target, root, lambda: Subject(target, authors_view.all_stored(target, new))
            )
        return self._stored


def context_of(target: Target, authored: Json, subject: Callable[[], Subject] | None = None) -> Context:
    """A `generateName` is completed here. The patch fixes that name only if a value ends up using it."""
    metadata = target.object.get("metadata") or EMPTY
    name = metadata.get("name") or ""
    if not name and not target.kind.is_pod and (prefix := metadata.get("generateName")):
        name = names.generated(prefix, target.request.uid)
    return Context(target.request.namespace, authored, name, subject)


def context_in(target: Target, object_parts: list[Part], authored: Json) -> Context:
    """Return a context in which computed values can read all of these parts."""
    return context_of(target, authored, lambda: Subject(target, object_parts))


class Sources(Frozen):
    def __init__(self, context: Context, part: Part, draft: Json, path: Path = ()) -> None:
        self.context = context
        self.part = part
        self.draft = draft
        """The part with the mounts and limits that it will end up with."""
        self.path = path
        """The field that a computed value is for."""

    def lookup(self, source: str, key: str) -> str | None:
        context = self.context
        found: str | None
        match source:
            case "name":
                found = context.name or None
            case "group":
                found = self.part.group
            case "namespace":
                found = context.namespace.name
            case "namespaceLabels":
                found = context.namespace.labels.get(key)
            case "namespaceAnnotations":
                found = context.namespace.annotations.get(key)
            case "labels" | "annotations":
                found = paths.get(context.object, ("metadata", source, key))
            case "taskGroup":
                found = yunikorn.task_name(self.part.group or "")
            case "applicationId":
                found = (
                    names.distinct(f"{context.namespace.name}/{context.name}", 63) if context.name else None
                )
            case "rayVersion":
                found = (version := context.subject().ray_version()) and versions.show(version)
            case "user":
                found = creator.of(context.subject().target.request)
            case "headImage":
                found = paths.get(context.object, parents.HEAD_IMAGE)
            case _:
                found = self._volume_at(key)
        return found

    def resolved(self, value: Any, path: Path) -> Any:
        """Fill in the value for the field at this path. Raises Unresolved."""
        if not isinstance(value, Template):
            return value
        return value.resolve(Sources(self.context, self.part, self.draft, path) if value.reads_part else self)

    def as_stored(self) -> Sources:
        """Return the sources as the stored object has them, for a part that exists already."""
        return Sources(self.context.stored(), self.part, self.part.stored or {})

    def meter(self) -> cel.Meter:
        return self.context.subject().target.meter

    def variable(self, name: str) -> Any:
        """Return one of CEL's variables. Raises CelError."""
        if name == "container":
            return variables.of_container(self.draft, self.path)
        if name != "group":
            return self.context.subject().variable(name)
        context, part = self.context, self.part
        if part.group is None:
            return context.subject().variable("ray").get("head")
        known = context.subject().target.meter.known
        # Sizing a pod takes as long as it has containers, and each of those may have a value.
        # The entry keeps the draft alive, so its id is not used again.
        if (key := ("group", part.key, id(self.draft))) not in known:
            sized = extents.of_group(context.object, self.draft, context.namespace, is_head=part.type is HEAD)
            known[key] = self.draft, variables.of_group(part.group, self.draft, sized)
        return known[key][1]

    def _volume_at(self, path: str) -> str | None:
        pod = self.part.type.pod
        mounts: list[dict[str, str]] = (
            paths.get(self.draft, (*pod, "containers", 0, "volumeMounts")) if pod else []
        )
        for mount in mounts or ():
            if (mount.get("mountPath") or "").rstrip("/") == path.rstrip("/"):
                return mount.get("name")
        return None
