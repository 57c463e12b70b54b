"""Reads a live cluster's namespaces, pods and Ray objects, a page at a time. Nothing here writes."""

import itertools
from collections.abc import AsyncIterator, Callable

from webhook.cluster import client
from webhook.documents.paths import Json
from webhook.workloads import namespaces, pods
from webhook.workloads.kinds import APIS, RAY_APIS
from webhook.workloads.namespaces import Namespace

NO_RAY = "the RayCluster API is not installed"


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
    for kind in ("Pod", *RAY_APIS):
        api = APIS[kind]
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
