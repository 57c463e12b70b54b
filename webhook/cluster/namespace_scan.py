"""Audits one namespace for the leader, in bounded memory and without holding up admission."""

import asyncio
import dataclasses
import logging
import time
from collections.abc import Callable, Collection, Iterable

import msgspec

from webhook.audit import auditor, openreports
from webhook.audit.findings import STATES, Finding
from webhook.audit.tallies import Tally
from webhook.cluster import client, waits
from webhook.documents import names
from webhook.documents.paths import Json
from webhook.engine import Engine
from webhook.workloads import pods
from webhook.workloads.kinds import APIS, KINDS
from webhook.workloads.namespaces import Namespace

log = logging.getLogger(__name__)


_OBJECTS_PER_PAGE = 10
_PODS_PER_PAGE = 50
_FAULT = "raypolicy could not judge it; the leader's log says why"


class NamespaceScan:
    """Holds one page of objects and one of pods at a time. `engine` must serve nothing else meanwhile."""

    def __init__(self, connection: client.Client, engine: Engine, namespace: Namespace) -> None:
        self.tally = Tally()
        self.builder = openreports.ReportBuilder(namespace.name)
        self.errors = 0
        self.cpu_seconds = 0.0
        self._client = connection
        self._engine = engine
        self._namespace = namespace
        self._now = time.time()
        self._clusters: set[str] = set()
        """The uids of the clusters seen so far. Their pods are audited with them, and not by themselves."""

    async def run(self, kinds: Collection[str]) -> None:
        """Raises ApiError. Pods come last, as they do in `KINDS`."""
        for kind in (each for each in KINDS if each in kinds):
            path = client.path(APIS[kind], self._namespace.name)
            size = _PODS_PER_PAGE if kind == "Pod" else _OBJECTS_PER_PAGE
            async for page in self._client.pages(path, limit=size):
                if kind == "RayCluster":
                    await self._clusters_with_pods(page.items or [])
                else:
                    for item in page.items or ():
                        await self.in_background(self._add_alone, kind, item)

    async def in_background[T, *Arguments](
        self, work: Callable[[*Arguments], T], *arguments: *Arguments
    ) -> T:
        """Run one step in a thread, since a large object takes far longer than a request may wait."""

        def timed() -> tuple[T, float]:
            started = time.thread_time()
            return work(*arguments), time.thread_time() - started

        await waits.give_way(waits.BACKGROUND)
        result, seconds = await asyncio.to_thread(timed)
        self.cpu_seconds += seconds
        await asyncio.sleep(seconds)  # Reports never take more than half of the core.
        return result

    async def _clusters_with_pods(self, items: list[msgspec.Raw]) -> None:
        identities = [msgspec.json.decode(item, type=_Identified).metadata for item in items]
        clusters = {each.uid: item for each, item in zip(identities, items, strict=True)}
        self._clusters.update(clusters)
        found: dict[str, Finding | None] = {}
        if labelled := [each.name for each in identities if names.LABEL_VALUE.fits(each.name)]:
            path = client.path(APIS["Pod"], self._namespace.name)
            selector = f"{pods.CLUSTER_LABEL} in ({','.join(labelled)})"
            async for page in self._client.pages(path, selector=selector, limit=_PODS_PER_PAGE):
                by_cluster = await self.in_background(_nodes_by_cluster, page) if page.items else {}
                for uid in (each for each in by_cluster if each in clusters):
                    some = await self.in_background(
                        self._examine, "RayCluster", clusters[uid], by_cluster[uid]
                    )
                    found[uid] = _combined(found[uid], some) if uid in found else some
        for uid, item in clusters.items():
            if uid not in found:
                await self.in_background(self._add_alone, "RayCluster", item)
        if found:
            await self.in_background(self._add_all, found)

    def _add_all(self, found: dict[str, Finding | None]) -> None:
        for uid, finding in found.items():
            if finding:
                self._add(finding, uid)

    def _add_alone(self, kind: str, item: msgspec.Raw) -> None:
        if finding := self._examine(kind, item, []):
            self._add(finding, msgspec.json.decode(item, type=_Identified).metadata.uid)

    def _examine(self, kind: str, item: msgspec.Raw, nodes: list[Json]) -> Finding | None:
        stored = _decoded(kind, item)
        try:
            if not auditor.is_active(stored) or (kind == "Pod" and self._is_node(stored)):
                return None
            return auditor.examine(self._engine, stored, self._namespace, self._now, nodes)
        except Exception:
            # One malformed object must not cost the others their report.
            name = stored["metadata"]["name"]
            log.exception("cannot audit an object", extra={"object": f"{kind} {self._namespace.name}/{name}"})
            self.errors += 1
            self.builder.add_error(kind, name, stored["metadata"]["uid"], _FAULT)
            return None

    def _is_node(self, pod: Json) -> bool:
        labels = pod["metadata"].get("labels") or {}
        return pods.CLUSTER_LABEL in labels and auditor.cluster_uid(pod) in self._clusters

    def _add(self, finding: Finding, uid: str) -> None:
        if finding.is_listed:
            self.tally.add(finding)
            self.builder.add(finding, uid)


class _Identity(msgspec.Struct):
    name: str
    uid: str


class _Identified(msgspec.Struct):
    metadata: _Identity


def _decoded(kind: str, item: msgspec.Raw) -> Json:
    """Decode a list's item, and add the `apiVersion` and `kind` that a list of pods leaves out."""
    stored: Json = msgspec.json.decode(item)
    stored["metadata"].pop("managedFields", None)
    return stored | {"apiVersion": KINDS[kind].api_versions[0], "kind": kind}


def _nodes_by_cluster(page: client.Page) -> dict[str, list[Json]]:
    nodes: dict[str, list[Json]] = {}
    for pod in (_decoded("Pod", item) for item in page.items or ()):
        if auditor.is_active(pod) and (uid := auditor.cluster_uid(pod)):
            nodes.setdefault(uid, []).append(pod)
    return nodes


def _combined(one: Finding | None, other: Finding | None) -> Finding | None:
    """Combine what two pages of a cluster's pods gave, without the pods' names, which no report has."""
    if one is None or other is None:
        return None
    return dataclasses.replace(
        one,
        state=min(one.state, other.state, key=STATES.index),
        lags=_distinct(dataclasses.replace(lag, pods=()) for lag in (*one.lags, *other.lags)),
        verdicts=_distinct((*one.verdicts, *other.verdicts)),
        exceptions=_distinct((*one.exceptions, *other.exceptions)),
    )


def _distinct[T](values: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))
