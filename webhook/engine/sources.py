"""What a substitution such as `${labels:team}` reads."""

import msgspec

from webhook.documents import names, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine.model import Part, Target
from webhook.schedulers import yunikorn
from webhook.workloads import parents
from webhook.workloads.namespaces import Namespace

NAMING = frozenset(("name", "applicationId"))
"""The sources that need the object's name."""


class Context(msgspec.Struct, frozen=True):
    """What substitutions read of the whole object."""

    namespace: Namespace
    object: Json
    """As its author wrote it."""
    name: str


def context_of(target: Target, authored: Json) -> Context:
    """A `generateName` is completed here. The patch fixes that name only if a value ends up using it."""
    metadata = target.object.get("metadata") or EMPTY
    name = metadata.get("name") or ""
    if not name and not target.kind.is_pod and (prefix := metadata.get("generateName")):
        name = names.generated(prefix, target.request.uid)
    return Context(target.request.namespace, authored, name)


class Sources(msgspec.Struct, frozen=True):
    context: Context
    part: Part
    draft: Json
    """The part with the mounts and limits that it will end up with."""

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
            case "headImage":
                found = paths.get(context.object, parents.HEAD_IMAGE)
            case _:
                found = self._volume_at(key)
        return found

    def _volume_at(self, path: str) -> str | None:
        pod = self.part.type.pod
        mounts: list[dict[str, str]] = (
            paths.get(self.draft, (*pod, "containers", 0, "volumeMounts")) if pod else []
        )
        for mount in mounts or ():
            if (mount.get("mountPath") or "").rstrip("/") == path.rstrip("/"):
                return mount.get("name")
        return None
