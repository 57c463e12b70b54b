"""Reads a live cluster's Ray clusters, a page at a time. Nothing here writes."""

import itertools
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass

from webhook import gangs, records
from webhook.cluster import client, discovery
from webhook.documents.paths import Json
from webhook.tools import nodes, targets
from webhook.workloads import namespaces, pods
from webhook.workloads.namespaces import Namespace

NO_RAY = "the RayCluster API is not installed"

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


async def snapshot(connection: client.Client, scope: str | None) -> namespaces.Snapshot:
    """Read one namespace or all, with the LimitRanges and classes that the user may list."""
    path = namespaces.APIS["Namespace"]
    if scope is None:
        found = {"Namespace": [each async for each in connection.list(client.path(path), limit=500)]}
    else:
        found = {"Namespace": [await connection.get(client.path(path, name=scope))]}
    return await _with_facts(connection, scope, found)


async def sizing(connection: client.Client, scope: str | None) -> namespaces.Snapshot:
    """Read only what the size of a pod depends on, which needs no right to read namespaces."""
    return await _with_facts(connection, scope, {})


async def _with_facts(
    connection: client.Client, scope: str | None, listed: dict[str, list[Json]]
) -> namespaces.Snapshot:
    found = dict(listed)
    for kind, within in (("LimitRange", scope), ("PriorityClass", None), ("RuntimeClass", None)):
        try:
            listing = connection.list(client.path(namespaces.APIS[kind], within), limit=500)
            found[kind] = [each async for each in listing]
        except client.ApiError as error:
            if error.status != 403:
                raise
    return namespaces.Snapshot.of(itertools.chain(*found.values()), complete=found)


async def workloads(
    connection: client.Client, scope: str | None, warn: Callable[[str], None], *, plain_pods: bool
) -> AsyncIterator[tuple[Json, Namespace]]:
    """Yield the pods and then Ray's objects, in one namespace or in all, each with its namespace."""
    known = dict((await snapshot(connection, scope)).listed)
    for kind in ("Pod", "RayCluster", "RayJob", "RayService", "RayCronJob"):
        api = targets.APIS[kind]
        selector = pods.CLUSTER_LABEL if kind == "Pod" and not plain_pods else ""
        try:
            async for item in connection.list(client.path(api, scope), selector=selector):
                name = item["metadata"]["namespace"]
                if name not in known:
                    known |= (await snapshot(connection, name)).listed
                yield item, known[name]
        except client.ApiError as error:
            # Older KubeRay has no RayCronJob.
            if kind == "RayCluster" or error.status not in (403, 404):
                raise
            if error.status == 403:
                warn(f"{kind}s are left out: {error}")


async def summaries(
    connection: client.Client, scope: str | None, apis: Collection[str]
) -> AsyncIterator[Summary]:
    counts: defaultdict[_Key, Counter[nodes.State | None]] = defaultdict(Counter)
    async for pod in connection.list(client.path("v1/pods", scope), selector=pods.CLUSTER_LABEL, limit=500):
        metadata = pod["metadata"]
        counts[metadata["namespace"], metadata["labels"][pods.CLUSTER_LABEL]][nodes.state(pod)] += 1
    known = await sizing(connection, scope)
    phases = await _phases(connection, scope, apis)
    async for cluster in connection.list(client.path(discovery.CLUSTERS, scope)):
        namespace, name = cluster["metadata"]["namespace"], cluster["metadata"]["name"]
        record, placement, group = (
            records.read(cluster),
            gangs.placement(cluster, known.named(namespace)),
            gangs.pod_group(cluster),
        )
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
