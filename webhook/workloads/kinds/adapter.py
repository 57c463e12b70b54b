"""What the engine needs to know about a kind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from webhook.documents.paths import Json, Path
from webhook.workloads.versions import Version

RAY_API_VERSIONS = ("ray.io/v1", "ray.io/v1alpha1")


@dataclass(frozen=True, slots=True, eq=False)
class Builtin:
    """A field that replaces all of KubeRay's own default once any of it is given."""

    path: Path
    values: Mapping[Path, Any]
    """KubeRay's default, by paths below the field. A value may hold a substitution."""
    containers: tuple[str, ...] = ()
    """The names of the containers in that default."""


@dataclass(frozen=True, slots=True, eq=False)
class PartType:
    """A piece of an object that is merged by itself: the object, a cluster's head or a worker group."""

    name: str
    kind: str
    """The kind whose CRD describes it."""
    location: Path = ()
    """Where that CRD describes it."""
    pod: Path | None = None
    """Where its pod spec is, if it has one."""
    filled_in: Mapping[Path, Any] = field(default_factory=dict)
    """What the API server fills in before admission, which is not the author's choice."""
    filled_in_containers: tuple[str, ...] = ()
    """The fields that the API server fills into each container."""
    builtins: tuple[Builtin, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Kind:
    name: str
    part: PartType
    record_key: str
    """The annotation that records what was set. A parent's differs, since its cluster inherits it."""
    ray_version: Callable[[Json, Json | None], Version | None]
    """Given the object and, for a cluster, its head, says which Ray it runs."""
    api_versions: tuple[str, ...] = RAY_API_VERSIONS
    has_groups: bool = False
    """Whether it has a head and worker groups."""
    is_pod: bool = False
    """A pod is mutated only when it is created, has no name until then, and may belong to a gang."""
    cluster_spec: Path | None = None
    """For a parent, where the spec of the cluster that it makes is."""
    makes: str | None = None
    """For a parent, the kind that KubeRay makes of it."""
    read_by_kueue: bool = False
    """Whether Kueue counts quota from a parent's cluster spec, before the cluster exists."""
    read_by_batch_scheduler: bool = False
    """Whether KubeRay's own batch scheduler reads a parent's cluster spec."""
