"""Guards for what Kueue refuses."""

from collections.abc import Iterator, Sequence

from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.engine.guards.fields import AUTOSCALING, KUEUE_INSTALLED, OLD, PARENT, QUEUE, WORKERS, cluster
from webhook.engine.guards.rules import Guard, given
from webhook.schedulers import kueue
from webhook.workloads import parents


def queues() -> Iterator[Guard]:
    # fmt: off
    yield Guard(f"Kueue is not installed: the API {kueue.APIS[0]} is missing",
                (QUEUE, KUEUE_INSTALLED), lambda _, installed: not installed)
    yield Guard("Kueue refuses autoscaling on a cluster that is not elastic",
                (QUEUE, AUTOSCALING, given(cluster(*kueue.ELASTIC))), lambda _, on, elastic: on and elastic != "true")
    yield Guard(f"Kueue refuses more than {kueue.MOST_WORKER_GROUPS} worker groups, or one named head",
                (QUEUE, WORKERS), lambda _, workers: _unqueueable(workers or ()))
    yield Guard("Kueue refuses a RayJob without shutdownAfterJobFinishes",
                (PARENT, QUEUE), lambda parent, queue: queue and parent.get("kind") == "RayJob"
                and not parent["spec"].get("shutdownAfterJobFinishes"))
    yield Guard("Kueue refuses a change of queue unless the workload is suspended",
                (OLD, QUEUE), lambda old, queue: paths.get(old, kueue.QUEUE) != queue and not parents.suspended(old))
    yield Guard("Kueue refuses a new priority class unless the workload is suspended",
                (OLD, cluster(*kueue.PRIORITY)),
                lambda old, name: name and not paths.get(old, kueue.PRIORITY) and not parents.suspended(old))
    # fmt: on


def _unqueueable(workers: Sequence[Json]) -> bool:
    return len(workers) > kueue.MOST_WORKER_GROUPS or any(each.get("groupName") == "head" for each in workers)
