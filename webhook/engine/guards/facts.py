"""What a guard can read besides the object's fields."""

from webhook.documents.paths import Json
from webhook.engine.model import Target
from webhook.schedulers import kueue
from webhook.workloads import ray_resources
from webhook.workloads.namespaces import Namespace
from webhook.workloads.versions import Version


class Facts:
    """The facts about one version of an object: merged, as its author wrote it, or as stored."""

    def __init__(
        self,
        target: Target,
        ray_version: Version | None,
        parent: Json | None,
        merged: Json,
        groups: list[Json],
    ) -> None:
        self._target = target
        self._groups = groups
        self._has_cpus: bool | None = None
        self.ray_version = ray_version
        self.parent_object = parent
        """The RayJob, RayService or RayCronJob, where the cluster is still inside it."""
        self.merged = merged
        """The object as policy leaves it, with which `provided` can rule a fault out for all groups at once."""
        self.old_cluster = target.old

    @property
    def namespace(self) -> Namespace:
        return self._target.request.namespace

    @property
    def old_object(self) -> Json | None:
        """The request's stored object, which may be the parent."""
        return None if self._target.old is None else self._target.request.old

    @property
    def has_kueue(self) -> bool:
        return self._target.environment.has(*kueue.APIS)

    @property
    def has_cpus(self) -> bool:
        """Whether any of a cluster's groups has a CPU for tasks."""
        if self._has_cpus is None:
            self._has_cpus = any(map(ray_resources.has_cpus, self._groups))
        return self._has_cpus
