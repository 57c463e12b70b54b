"""Maintains the PodGroup of each RayCluster that needs one. Only the leader runs this."""

import asyncio
import functools
import logging
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from webhook import gangs
from webhook.cluster import client, discovery, events, podgroups, waits
from webhook.cluster.informers import Informer, key_of
from webhook.cluster.namespaces import Namespaces
from webhook.cluster.podgroups import DesiredPodGroup, Key, PodGroupError
from webhook.cluster.workqueue import WorkQueue
from webhook.documents.paths import Json
from webhook.workloads.namespaces import Namespace

log = logging.getLogger(__name__)

WORKERS = 2
SYNC_SECONDS = 30
REPEAT_EVENT_SECONDS = 1800  # Events are kept for an hour.

_SELECTOR = ",".join(f"{key}={value}" for key, value in gangs.MANAGED_BY.items())


class Reconciler:
    """Holds the metrics across elections, and restarts `_Controller` whenever the installed APIs change."""

    def __init__(
        self, connection: client.Client, replica: str, namespaces: Namespaces, apis: discovery.Discovery
    ) -> None:
        self.client = connection
        self.replica = replica
        self.namespaces = namespaces
        self.writes = Counter(create=0, update=0, delete=0)
        self.errors = 0
        self._discovery = apis
        self._controller: _Controller | None = None
        namespaces.opt_in_listeners.append(self._opted_in)
        namespaces.facts.listeners.append(self._sizes_changed)

    async def run(self) -> None:
        await self.namespaces.informer.synced.wait()
        await self.namespaces.facts.synced()
        await self._discovery.restart_on_change(self._run_controller)

    async def _run_controller(self, apis: frozenset[str]) -> None:
        if discovery.CLUSTERS not in apis or apis.isdisjoint(gangs.POD_GROUP_APIS):
            return  # There is nothing to keep, and no need to read every cluster.
        self._controller = _Controller(self, apis)
        try:
            await self._controller.run()
        finally:
            self._controller = None

    def _opted_in(self, namespace: str) -> None:
        if self._controller:
            self._controller.requeue_namespace(namespace)

    def _sizes_changed(self, namespace: str | None) -> None:
        if self._controller:
            self._controller.resize(namespace)

    def collect(self) -> Iterator[Metric]:
        desired, failing = self._controller.counts() if self._controller else (0, 0)
        yield GaugeMetricFamily("raypolicy_podgroups", "PodGroups that this replica keeps.", desired)
        yield GaugeMetricFamily("raypolicy_podgroups_failing", "PodGroups waiting for a retry.", failing)
        yield CounterMetricFamily("raypolicy_podgroup_errors", "Failed attempts at a PodGroup.", self.errors)
        writes = CounterMetricFamily("raypolicy_podgroup_writes", "Writes to PodGroups.", labels=("verb",))
        for verb, count in self.writes.items():
            writes.add_metric((verb,), count)
        yield writes


class _Controller:
    """The watches and workers for one set of installed APIs."""

    def __init__(self, reconciler: Reconciler, apis: frozenset[str]) -> None:
        self._reconciler = reconciler
        connection = reconciler.client
        self._writer = podgroups.PodGroupWriter(connection, reconciler.writes)
        self._work_queue: WorkQueue[Key] = WorkQueue()
        self._reported: dict[Key, tuple[tuple[str, str], float]] = {}
        self._clusters_by_group: dict[Key, set[str]] = {}
        self._to_resize: set[str] = set()
        self._clusters = Informer(
            connection,
            client.path(discovery.CLUSTERS),
            self._desired,
            self._cluster_changed,
            page=25,
            pause=waits.give_way,
        )
        self._groups = {
            api: Informer(
                connection,
                client.path(api),
                functools.partial(podgroups.fingerprint, api),
                functools.partial(self._group_changed, api),
                selector=_SELECTOR,
            )
            for api in apis.intersection(gangs.POD_GROUP_APIS)
        }
        self._queues = (
            Informer(connection, client.path(discovery.QUEUES), _queue_state, self._queue_changed)
            if discovery.QUEUES in apis
            else None
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in (self._clusters, self._queues, *self._groups.values()):
                if informer:
                    group.create_task(informer.run())
            # Until all clusters are listed, a PodGroup could look orphaned and be deleted.
            await self._clusters.synced.wait()
            # This wait is bounded, so that one broken API does not block the others. At worst we try to
            # create a PodGroup that exists.
            listed = [group.create_task(informer.synced.wait()) for informer in self._groups.values()]
            await asyncio.wait(listed, timeout=SYNC_SECONDS)
            for _ in range(WORKERS):
                group.create_task(self._work_queue.work(self._reconcile))

    def counts(self) -> tuple[int, int]:
        opted_in = self._reconciler.namespaces.opted_in
        return sum(opted_in(key.namespace) for key in self._clusters_by_group), len(self._work_queue.failures)

    def requeue_namespace(self, namespace: str) -> None:
        for key in self._clusters_by_group:
            if key.namespace == namespace:
                self._work_queue.add(key)
        for api, groups in self._groups.items():
            for name in groups.items:
                if name.startswith(f"{namespace}/"):
                    self._group_changed(api, name, None)

    def resize(self, namespace: str | None) -> None:
        """Have the clusters of one namespace, or of all, read again. Their specs are not cached."""
        for name, desired in self._clusters.items.items():
            if namespace in (None, desired.key.namespace):
                self._to_resize.add(name)
                self._work_queue.add(desired.key)

    async def _read_again(self, name: str) -> None:
        cluster = await self._reconciler.client.find(client.path(discovery.CLUSTERS, *name.split("/")))
        # If the watch has dealt with the cluster meanwhile, what it saw may be newer.
        if cluster and name in self._to_resize and name in self._clusters.items:
            self._clusters.transform_again(cluster)
        self._to_resize.discard(name)

    def _desired(self, cluster: Json) -> DesiredPodGroup | None:
        self._to_resize.discard(key_of(cluster))
        namespace = self._reconciler.namespaces.facts.added_to(Namespace(cluster["metadata"]["namespace"]))
        try:
            return DesiredPodGroup.of(cluster, namespace)
        except Exception:
            # One malformed cluster must not stop the others. It keeps the PodGroup that it has.
            log.exception("cannot size a cluster", extra={"cluster": key_of(cluster)})
            self._reconciler.errors += 1
            return self._clusters.items.get(key_of(cluster))

    def _cluster_changed(self, name: str, before: DesiredPodGroup | None) -> None:
        self._to_resize.discard(name)
        if before:
            self._clusters_by_group[before.key].remove(name)
            if not self._clusters_by_group[before.key]:
                del self._clusters_by_group[before.key]
            self._work_queue.add(before.key)
        if after := self._clusters.items.get(name):
            self._clusters_by_group.setdefault(after.key, set()).add(name)
            self._work_queue.add(after.key)

    def _group_changed(self, api: str, name: str, _: bytes | None) -> None:
        self._work_queue.add(Key(api, *name.split("/")))

    def _queue_changed(self, queue: str, _: str | None) -> None:
        for desired in self._clusters.items.values():
            if desired.queue == queue:
                self._work_queue.add(desired.key)

    async def _reconcile(self, key: Key) -> bool:
        desired = None
        try:
            for name in self._to_resize & self._clusters_by_group.get(key, set()):
                await self._read_again(name)
            if key in self._clusters_by_group:
                desired = self._clusters.items[min(self._clusters_by_group[key])]
            if self._reconciler.namespaces.opted_in(key.namespace):
                await self._converge(key, desired)
        except client.ApiError as error:
            # A conflict means only that someone wrote first. With no answer, no Event would arrive either.
            if error.status not in (0, 409):
                await self._report(
                    key, desired, PodGroupError("PodGroupFailed", f"PodGroup {key.name}: {error}")
                )
        except PodGroupError as problem:
            await self._report(key, desired, problem)
        except Exception:
            # Admission runs in this process, so no error here may end it.
            log.exception("cannot reconcile a PodGroup", extra={"podgroup": f"{key.namespace}/{key.name}"})
        else:
            self._reported.pop(key, None)
            return True
        self._reconciler.errors += 1
        return False

    async def _converge(self, key: Key, desired: DesiredPodGroup | None) -> None:
        groups = self._groups.get(key.api)
        found = groups.items.get(f"{key.namespace}/{key.name}") if groups else None
        if desired is None:
            self._writer.forget(key)
            if found:
                await self._writer.remove(key)
                await waits.give_way()
            return
        if groups is None:
            raise PodGroupError(
                "SchedulerMissing", f"the pods wait for a PodGroup, but {key.api} is not installed"
            )
        if not self._writer.satisfies(found, desired):
            await (self._writer.repair(desired) if found else self._writer.create(desired))
            await waits.give_way()
        if desired.queue and self._queues and self._queues.synced.is_set():
            state = self._queues.items.get(desired.queue)
            if state is None:
                raise PodGroupError(
                    "QueueMissing", f"the pods wait for Volcano queue {desired.queue} to be created"
                )
            if state in ("Closed", "Closing"):
                raise PodGroupError(
                    "QueueClosed", f"new pods wait for Volcano queue {desired.queue} to be opened"
                )

    async def _report(self, key: Key, desired: DesiredPodGroup | None, problem: PodGroupError) -> None:
        """Log a problem and record its Event once, and again shortly before that Event expires."""
        now, current = time.monotonic(), (str(problem), desired.uid if desired else "")
        previous, until = self._reported.get(key, (None, 0))
        if previous == current and now < until:
            return
        details = {"podgroup": f"{key.namespace}/{key.name}", "reason": problem.reason, "error": str(problem)}
        log.warning("a PodGroup is in trouble", extra=details)
        if desired:
            subject = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "namespace": key.namespace}
            subject |= {"name": desired.cluster, "uid": desired.uid}
            connection, replica = self._reconciler.client, self._reconciler.replica
            if not await events.warn(connection, replica, subject, problem.reason, str(problem)):
                return
        self._reported[key] = current, now + REPEAT_EVENT_SECONDS


def _queue_state(queue: Json) -> str:
    return str((queue.get("status") or {}).get("state", ""))
