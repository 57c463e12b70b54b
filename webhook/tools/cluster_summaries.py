"""The rows of `raypolicy status`: each RayCluster with its nodes, its queue and its gang."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass

from webhook import gangs, records
from webhook.cluster import client, discovery
from webhook.documents.paths import Json
from webhook.tools import fleet, nodes
from webhook.workloads import pods

_Key = tuple[str, str]


@dataclass(frozen=True)
class Reservation:
    members: int
    resources: dict[str, str]
    state: str | None
    """The PodGroup's phase, "Created" before it has one, or "Missing". None if we keep no PodGroup for it."""


@dataclass(frozen=True)
class Summary:
    namespace: str
    name: str
    policies: list[str]
    scheduler: str | None
    queue: str | None
    kueue_queue: str | None
    reservation: Reservation | None
    nodes: dict[nodes.State, int]


async def read(connection: client.Client, scope: str | None, apis: Collection[str]) -> AsyncIterator[Summary]:
    counts: defaultdict[_Key, Counter[nodes.State | None]] = defaultdict(Counter)
    async for pod in connection.list(client.path("v1/pods", scope), selector=pods.CLUSTER_LABEL, limit=500):
        metadata = pod["metadata"]
        counts[metadata["namespace"], metadata["labels"][pods.CLUSTER_LABEL]][nodes.state(pod)] += 1
    known = await fleet.sizing(connection, scope)
    phases = await _phases(connection, scope, apis)
    async for cluster in connection.list(client.path(discovery.CLUSTERS, scope)):
        namespace, name = cluster["metadata"]["namespace"], cluster["metadata"]["name"]
        record, group = records.read(cluster), gangs.pod_group(cluster)
        placement = gangs.placement(cluster, known.named(namespace))
        state = phases.get(_group_key(group), "Missing") if group and phases is not None else None
        yield Summary(
            namespace=namespace,
            name=name,
            policies=record.policies() if record else [],
            scheduler=placement.scheduler,
            queue=placement.queue,
            kueue_queue=placement.kueue_queue,
            reservation=Reservation(placement.members, placement.resources, state)
            if placement.members
            else None,
            nodes={each: counts[namespace, name][each] for each in nodes.STATES},
        )


async def _phases(
    connection: client.Client, scope: str | None, apis: Collection[str]
) -> dict[tuple[str, str, str], str] | None:
    """Return the phase of each PodGroup, or None if the user may not list them."""
    try:
        return {
            _group_key(group): (group.get("status") or {}).get("phase") or "Created"
            for api in gangs.POD_GROUP_APIS
            if api in apis
            async for group in connection.list(client.path(api, scope), limit=500)
        }
    except client.ApiError as error:
        if error.status != 403:
            raise
        return None


def _group_key(group: Json) -> tuple[str, str, str]:
    return group["apiVersion"], group["metadata"]["namespace"], group["metadata"]["name"]
