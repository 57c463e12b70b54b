"""An object as `match` and CEL see it."""

from collections.abc import Callable, Mapping
from typing import Any

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine import parts, variables
from webhook.engine.model import Part, Target
from webhook.policy import cel
from webhook.workloads import parents, pods, versions


class Subject:
    """Each view is worked out only when a policy asks for it."""

    def __init__(
        self, target: Target, object_parts: list[Part], ray: Callable[[], cel.Lazy] | None = None
    ) -> None:
        """`ray` gives that variable, where it describes another cluster than the one in the object."""
        self.target = target
        self.parts = object_parts
        self._ray = ray
        self._metadata = object_parts[0].visible.get("metadata") or EMPTY
        self._known: dict[str, Any] = {}

    def labels(self) -> Mapping[str, str]:
        return self._metadata.get("labels") or EMPTY

    def owner(self) -> str:
        return pods.owner_kind(self._metadata)

    def ray_version(self) -> versions.Version | None:
        document, head = self.parts[0].visible, parts.head_of(self.parts)
        own = head.visible if head else paths.get(document, ("spec", "headGroupSpec"))
        return self.target.kind.ray_version(document, own)

    def holds(self, condition: cel.Expression) -> bool:
        return condition.holds(self.variable, self.target.meter)

    def variable(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = self._make(name)
        return self._known[name]

    def _make(self, name: str) -> Json | cel.Lazy:
        request = self.target.request
        if name == "request":
            return variables.of_request(request)
        if name == "namespaceObject":
            return request.namespace.manifest()
        if name == "ray" and self._ray:
            return self._ray()
        document = parts.joined(self.parts, [part.visible for part in self.parts])
        if name == "object":
            return variables.of_object(document, request)
        own = document if self.target.kind.has_groups else None
        cluster = parents.cluster_of(document) if self.target.kind.cluster_spec else own
        return variables.of_ray(cluster, lambda each: variables.measured(each, request.namespace))
