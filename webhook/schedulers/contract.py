"""What the engine needs to know about a scheduler."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from webhook.documents import names, paths
from webhook.documents.paths import Json, Path
from webhook.workloads.sizes import PodSet

POD_PRIORITY: Path = ("spec", "priorityClassName")
OPERATOR_GANG = paths.label("ray.io/gang-scheduling-enabled")
OPERATOR_SCHEDULER = paths.label("ray.io/scheduler-name")
"""How an author names a scheduler to releases of KubeRay that choose one for each cluster."""

# A cluster's name has at most 53 characters, so this fits a label. KubeRay never picks this name.
GANG_PREFIX = "raypolicy-"
GANG_NAME = GANG_PREFIX + "${name}"


@dataclass(frozen=True)
class Keys:
    """Where one setting is written: on the cluster, and on each pod or pod template."""

    cluster: tuple[Path, ...] = ()
    pod: tuple[Path, ...] = ()
    aliases: tuple[Path, ...] = ()
    """Other places on a pod where an author may have written it."""

    def __bool__(self) -> bool:
        return bool(self.cluster or self.pod)


@dataclass(frozen=True)
class Operator:
    """The labels on a cluster that KubeRay's own integration of this scheduler reads."""

    queue: tuple[Path, ...] = ()
    priority: tuple[Path, ...] = ()
    application: tuple[Path, ...] = ()
    gang: tuple[Path, ...] = ()


@dataclass(frozen=True, eq=False)
class Scheduler:
    """A scheduler's keys, and what it needs beyond them. Values may hold substitutions."""

    name: str
    scheduler_name: str | None
    """What pods name in `schedulerName`, unless a policy says otherwise."""

    api: str | None = None
    """An API, as group/version/plural, whose presence shows that the scheduler is installed."""

    queue: Keys = Keys()
    queue_format: names.Format = names.LABELLED_NAME
    priority: Keys = Keys(pod=(POD_PRIORITY,))
    application: Keys = Keys()
    """Where the ID goes that all pods of one cluster share, gang or not."""

    gang: Mapping[Path, str] = field(default_factory=dict)
    """The keys that make a Ray pod a member of its cluster's gang. The first names the gang."""

    gang_aliases: tuple[Path, ...] = ()
    """Other keys that show that an author has described a gang of their own."""

    pod_group: tuple[Path, str] | None = None
    """The key by which a plain pod joins a group, and what to put before the group's name."""

    always_gangs: bool = False
    """Whether it groups pods itself, by their top owner, whose labels then outrank the pods'."""

    operator: Operator | None = None

    refusal: Callable[[list[Json]], str | None] | None = None
    """Says why the scheduler would never schedule a cluster with these worker groups."""

    reservation: Callable[[Json, list[PodSet]], Json] | None = None
    """Makes the spec of the PodGroup, of `api`, that we keep for a cluster."""

    mutable: tuple[str, ...] | None = None
    """The fields of that spec which can change, if the API fixes the others when the group is created."""

    description: Callable[[Json, list[PodSet]], dict[Path, str]] | None = None
    """Given a pod, makes the keys that follow its cluster's scale and so cannot be in a template."""

    @functools.cached_property
    def keys(self) -> frozenset[object]:
        """The labels and annotations by which an author can name a queue, an application or a gang."""
        places = (
            path
            for each in (self.queue, self.application)
            for path in (*each.cluster, *each.pod, *each.aliases)
        )
        return frozenset(path[-1] for path in (*places, *self.gang, *self.gang_aliases))
