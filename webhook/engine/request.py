"""What the engine is told: one request, and the cluster's state as data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from webhook.documents.frozen import Frozen
from webhook.documents.paths import Json, Path
from webhook.workloads.namespaces import Namespace

KUEUE_USER = "system:serviceaccount:kueue-system:kueue-controller-manager"

Fields = Mapping[str, "Fields"] | None
"""The fields that a CRD keeps, with lists looked through. None where it keeps anything."""


@dataclass(frozen=True, eq=False)
class Environment:
    apis: frozenset[str] | None = None
    """Those installed, as group/version/plural. None when there is no cluster at hand."""
    fields: Mapping[str, Fields] = field(default_factory=dict)
    operator_scheduler: str | None = None
    kueue_user: str = KUEUE_USER

    def has(self, *apis: str) -> bool:
        return self.apis is None or not self.apis.isdisjoint(apis)

    def keeps(self, kind: str, path: Path) -> bool:
        """Whether the installed CRD would store this field rather than drop it."""
        fields = self.fields.get(kind)
        for step in path:
            if fields is None:
                break
            if isinstance(step, str):
                if step not in fields:
                    return False
                fields = fields[step]
        return True

    def pruned(self, kind: str, path: Path, value: Any) -> Any:
        """Return a value without the fields that the installed CRD would drop from it."""
        if isinstance(value, list):
            return [self.pruned(kind, path, item) for item in value]
        if isinstance(value, dict):
            kept = (key for key in value if self.keeps(kind, (*path, key)))
            return {key: self.pruned(kind, (*path, key), value[key]) for key in kept}
        return value


class Request(Frozen):
    def __init__(
        self,
        object: Json,
        namespace: Namespace,
        old: Json | None = None,
        uid: str = "",
        user: str = "",
        cluster: Json | None = None,
        attributes: Callable[[], Json] = dict,
        through_older_version: bool = False,
        by_operator: bool = False,
        now: float = math.inf,
        refresh: bool = False,
        priority_class_filled_in: bool = False,
    ) -> None:
        self.object = object
        self.namespace = namespace
        self.old = old
        self.uid = uid
        self.user = user
        self.cluster = cluster
        """The RayCluster of a pod whose gang is described at its admission."""
        self.attributes = attributes
        """Gives the rest of the AdmissionRequest, for CEL."""
        self.through_older_version = through_older_version
        """Whether the request came through ray.io/v1alpha1, although the object is shown as v1."""
        self.by_operator = by_operator
        """Whether the user has KubeRay's rights, so that an owner reference can be believed."""
        self.now = now
        """Seconds since the epoch. If it is not given, every exception that can expire has."""
        self.refresh = refresh
        """Asks what today's policy makes of a stored object of any kind. Only an audit sets this."""
        self.priority_class_filled_in = priority_class_filled_in
        """Whether a new Pod's author left `priorityClassName` out, so that any value there was filled in."""
