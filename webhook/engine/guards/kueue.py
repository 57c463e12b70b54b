"""Guards for what Kueue refuses, or would never admit."""

from collections.abc import Iterator

from webhook.documents import names, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine.guards.fields import (
    AUTOSCALING,
    KUEUE_INSTALLED,
    MODE,
    OLD,
    PARENT,
    QUEUE,
    SELECTOR,
    SHUTDOWN,
    WORKERS,
    cluster,
    spec,
)
from webhook.engine.guards.rules import Field, Guard, at, given
from webhook.schedulers import kueue
from webhook.workloads import parents, pod_builder

_MISSING = f"Kueue is not installed: the API {kueue.APIS[0]} is missing"
_NOT_ELASTIC = "Kueue refuses autoscaling on a cluster that is not elastic"
_NO_SHUTDOWN = "Kueue refuses a RayJob without shutdownAfterJobFinishes"
_TOO_MANY = f"Kueue refuses more than {kueue.MOST_WORKER_GROUPS} worker groups, or one fewer beside a job's submitter pod"
_BAD_NAME = "Kueue needs each group's name to be a DNS label of its own, and not head or submitter"
_MULTIKUEUE = "Kueue refuses autoscaling under MultiKueue"


# fmt: off
def clusters() -> Iterator[Guard]:
    yield Guard(_MISSING, (QUEUE, KUEUE_INSTALLED), lambda _, installed: not installed)
    yield Guard(_NOT_ELASTIC, (QUEUE, AUTOSCALING, given(cluster(*kueue.ELASTIC))), lambda _, on, elastic: on and elastic != "true")
    yield Guard(_MULTIKUEUE, (QUEUE, AUTOSCALING, spec("managedBy"), PARENT),
                lambda _, on, manager, parent: on and kueue.MULTIKUEUE in (manager, paths.get(parent, ("spec", "managedBy"))))
    yield Guard(_TOO_MANY, (QUEUE, WORKERS, PARENT), lambda _, workers, parent: _are_too_many(workers, parent))
    yield Guard(_BAD_NAME, (QUEUE, WORKERS, PARENT), lambda _, workers, parent: _have_bad_name(workers, parent))
    yield Guard(_NO_SHUTDOWN, (PARENT, QUEUE),
                lambda parent, queue: queue and parent.get("kind") == "RayJob" and not parent["spec"].get("shutdownAfterJobFinishes"))
    yield from _updates("RayCluster")


def parents_labels() -> Iterator[Guard]:
    """The same rows for a policy that labels a job or a service itself."""
    yield Guard(_NO_SHUTDOWN, (Field("RayJob", kueue.QUEUE), SHUTDOWN, given(SELECTOR)), lambda _, on, chosen: not on and not chosen)
    yield Guard(_TOO_MANY, (Field("RayJob", kueue.QUEUE), MODE, given(Field("RayJob", ()))), lambda _, __, job: _are_too_many(_workers(job), job))
    for kind in ("RayJob", "RayService"):
        own = at(kind)
        queue, whole, autoscaling = own(*kueue.QUEUE), given(own()), given(own(*parents.CLUSTER_SPEC[kind], "enableInTreeAutoscaling"))
        yield Guard(_MISSING, (queue, KUEUE_INSTALLED), lambda _, installed: not installed)
        yield Guard(_NOT_ELASTIC, (queue, autoscaling, own(*kueue.ELASTIC)), lambda _, on, elastic: on and elastic != "true")
        yield Guard(_MULTIKUEUE, (queue, autoscaling, own("spec", "managedBy")), lambda _, on, manager: on and manager == kueue.MULTIKUEUE)
        yield Guard(_TOO_MANY, (queue, whole), lambda _, parent: _are_too_many(_workers(parent), parent))
        yield Guard(_BAD_NAME, (queue, whole), lambda _, parent: _have_bad_name(_workers(parent), parent))
        yield from _updates(kind)


def _updates(kind: str) -> Iterator[Guard]:
    yield Guard("Kueue refuses a change of queue unless the workload is suspended", (OLD, Field(kind, kueue.QUEUE)),
                lambda old, queue: paths.get(old, kueue.QUEUE) != queue and not parents.suspended(old))
    yield Guard("Kueue refuses a new priority class unless the workload is suspended", (OLD, Field(kind, kueue.PRIORITY)),
                lambda old, name: name and not paths.get(old, kueue.PRIORITY) and not parents.suspended(old))
# fmt: on


def _workers(parent: Json) -> list[Json] | None:
    workers: list[Json] | None = paths.get(
        parent, (*parents.CLUSTER_SPEC[parent["kind"]], "workerGroupSpecs")
    )
    return workers


def _other_pod_sets(parent: Json | None) -> list[str]:
    """Kueue makes a pod set of each worker group, and these besides."""
    is_job = parent is not None and parent.get("kind") == "RayJob"
    has_submitter = is_job and pod_builder.submitter_pod((parent or EMPTY).get("spec") or {}) is not None
    return ["head", "submitter"] if has_submitter else ["head"]


def _are_too_many(workers: list[Json] | None, parent: Json | None) -> bool:
    return len(workers or ()) + len(_other_pod_sets(parent)) > kueue.MOST_WORKER_GROUPS + 1


def _have_bad_name(workers: list[Json] | None, parent: Json | None) -> bool:
    pod_sets = [*_other_pod_sets(parent), *((each.get("groupName") or "").lower() for each in workers or ())]
    return len(set(pod_sets)) < len(pod_sets) or not all(map(names.DNS_LABEL.fits, pod_sets))
