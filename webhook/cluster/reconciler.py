"""Keeps one right PodGroup for each RayCluster that needs one. Only the leader runs this."""

import asyncio
import functools
import logging
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from webhook.cluster import client, discovery, events, podgroups
from webhook.cluster.informers import Mirror, give_way, key_of
from webhook.cluster.namespaces import Namespaces
from webhook.cluster.podgroups import Key, Trouble, Wanted
from webhook.cluster.workqueue import WorkQueue
from webhook.documents.paths import Json
from webhook.engine import gangs

log = logging.getLogger(__name__)

WORKERS = 2
SYNC_SECONDS = 30
REPEAT_EVENT_SECONDS = 1800  # Events are kept for an hour.

_SELECTOR = ",".join(f"{key}={value}" for key, value in gangs.MANAGED_BY.items())


class Reconciler:
    """Outlives terms as leader, and starts a new `_Term` whenever the installed APIs change."""

    def __init__(
        self, connection: client.Client, replica: str, namespaces: Namespaces, found: discovery.Discovery
    ) -> None:
        self.client = connection
        self.replica = replica
        self.namespaces = namespaces
        self.writes = Counter(create=0, update=0, delete=0)
        self.errors = 0
        self._found = found
        self._term: _Term | None = None
        self._apis_changed = asyncio.Event()
        found.listeners.append(self._apis_changed.set)
        namespaces.listeners.append(self._opted_in)

    async def run(self) -> None:
        await self.namespaces.mirror.synced.wait()
        while True:
            apis = self._found.apis
            async with asyncio.TaskGroup() as group:
                # Without a PodGroup API there is nothing to keep, and no need to read every cluster.
                needed = discovery.CLUSTERS in apis and not apis.isdisjoint(gangs.POD_GROUP_APIS)
                task = group.create_task(self._serve_term(apis)) if needed else None
                while self._found.apis == apis:
                    await self._apis_changed.wait()
                    self._apis_changed.clear()
                if task:
                    task.cancel()

    async def _serve_term(self, apis: frozenset[str]) -> None:
        self._term = _Term(self, apis)
        try:
            await self._term.run()
        finally:
            self._term = None

    def _opted_in(self, namespace: str) -> None:
        if self._term:
            self._term.revisit(namespace)

    def collect(self) -> Iterator[Metric]:
        wanted, failing = self._term.counts() if self._term else (0, 0)
        yield GaugeMetricFamily("raypolicy_podgroups", "PodGroups that this replica keeps.", wanted)
        yield GaugeMetricFamily("raypolicy_podgroups_failing", "PodGroups waiting for a retry.", failing)
        yield CounterMetricFamily("raypolicy_podgroup_errors", "Failed attempts at a PodGroup.", self.errors)
        writes = CounterMetricFamily("raypolicy_podgroup_writes", "Writes to PodGroups.", labels=("verb",))
        for verb, count in self.writes.items():
            writes.add_metric((verb,), count)
        yield writes


class _Term:
    """The watches and workers for one set of installed APIs."""

    def __init__(self, reconciler: Reconciler, apis: frozenset[str]) -> None:
        self._reconciler = reconciler
        connection = reconciler.client
        self._writer = podgroups.Writer(connection, reconciler.writes)
        self._backlog: WorkQueue[Key] = WorkQueue()
        self._reported: dict[Key, tuple[tuple[str, str], float]] = {}
        self._claims: dict[Key, set[str]] = {}
        self._clusters = Mirror(
            connection,
            client.path(discovery.CLUSTERS),
            self._want,
            self._cluster_changed,
            page=25,
            rest=give_way,
        )
        self._groups = {
            api: Mirror(
                connection,
                client.path(api),
                podgroups.fingerprint,
                functools.partial(self._group_changed, api),
                selector=_SELECTOR,
            )
            for api in apis.intersection(gangs.POD_GROUP_APIS)
        }
        self._queues = (
            Mirror(connection, client.path(discovery.QUEUES), _queue_state, self._queue_changed)
            if discovery.QUEUES in apis
            else None
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for mirror in (self._clusters, self._queues, *self._groups.values()):
                if mirror:
                    group.create_task(mirror.run())
            # Before this, a group would look unwanted and be deleted.
            await self._clusters.synced.wait()
            # A group that only looks missing costs one refused create, so one API cannot hold up the other.
            listed = [group.create_task(mirror.synced.wait()) for mirror in self._groups.values()]
            await asyncio.wait(listed, timeout=SYNC_SECONDS)
            for _ in range(WORKERS):
                group.create_task(self._backlog.work(self._settle))

    def counts(self) -> tuple[int, int]:
        opted_in = self._reconciler.namespaces.opted_in
        return sum(opted_in(key.namespace) for key in self._claims), len(self._backlog.failures)

    def revisit(self, namespace: str) -> None:
        for key in self._claims:
            if key.namespace == namespace:
                self._backlog.add(key)
        for api, groups in self._groups.items():
            for name in groups.items:
                if name.startswith(f"{namespace}/"):
                    self._group_changed(api, name, None)

    def _want(self, cluster: Json) -> Wanted | None:
        try:
            return Wanted.of(cluster)
        except Exception:
            # One odd cluster must not stop the others, nor cost its own gang the group that it has.
            log.exception("cannot size a cluster", extra={"cluster": key_of(cluster)})
            self._reconciler.errors += 1
            return self._clusters.items.get(key_of(cluster))

    def _cluster_changed(self, name: str, before: Wanted | None) -> None:
        if before:
            self._claims[before.key].remove(name)
            if not self._claims[before.key]:
                del self._claims[before.key]
            self._backlog.add(before.key)
        if after := self._clusters.items.get(name):
            self._claims.setdefault(after.key, set()).add(name)
            self._backlog.add(after.key)

    def _group_changed(self, api: str, name: str, _: bytes | None) -> None:
        self._backlog.add(Key(api, *name.split("/")))

    def _queue_changed(self, queue: str, _: str | None) -> None:
        for wanted in self._clusters.items.values():
            if wanted.queue == queue:
                self._backlog.add(wanted.key)

    async def _settle(self, key: Key) -> bool:
        wanted = self._clusters.items[min(self._claims[key])] if key in self._claims else None
        try:
            if self._reconciler.namespaces.opted_in(key.namespace):
                await self._converge(key, wanted)
        except client.ApiError as error:
            # A conflict means only that someone wrote first. With no answer, no Event would arrive either.
            if error.status not in (0, 409):
                await self._complain(key, wanted, Trouble("PodGroupFailed", f"PodGroup {key.name}: {error}"))
        except Trouble as trouble:
            await self._complain(key, wanted, trouble)
        except Exception:
            log.exception("cannot reconcile a PodGroup", extra={"podgroup": f"{key.namespace}/{key.name}"})
        else:
            self._reported.pop(key, None)
            return True
        self._reconciler.errors += 1
        return False

    async def _converge(self, key: Key, wanted: Wanted | None) -> None:
        groups = self._groups.get(key.api)
        found = groups.items.get(f"{key.namespace}/{key.name}") if groups else None
        if wanted is None:
            self._writer.forget(key)
            if found:
                await self._writer.remove(key)
                await give_way()
            return
        if groups is None:
            raise Trouble("SchedulerMissing", f"the pods wait for a PodGroup, but {key.api} is not installed")
        if not self._writer.satisfies(found, wanted):
            await (self._writer.repair(wanted) if found else self._writer.create(wanted))
            await give_way()
        if wanted.queue and self._queues and self._queues.synced.is_set():
            state = self._queues.items.get(wanted.queue)
            if state is None:
                raise Trouble("QueueMissing", f"the pods wait for Volcano queue {wanted.queue} to be created")
            if state in ("Closed", "Closing"):
                raise Trouble("QueueClosed", f"new pods wait for Volcano queue {wanted.queue} to be opened")

    async def _complain(self, key: Key, wanted: Wanted | None, trouble: Trouble) -> None:
        """Say each thing once, and again before its Event expires."""
        now, news = time.monotonic(), (str(trouble), wanted.uid if wanted else "")
        said, until = self._reported.get(key, (None, 0))
        if said == news and now < until:
            return
        details = {"podgroup": f"{key.namespace}/{key.name}", "reason": trouble.reason, "error": str(trouble)}
        log.warning("a PodGroup is in trouble", extra=details)
        if wanted:
            subject = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "namespace": key.namespace}
            subject |= {"name": wanted.cluster, "uid": wanted.uid}
            connection, replica = self._reconciler.client, self._reconciler.replica
            if not await events.warn(connection, replica, subject, trouble.reason, str(trouble)):
                return
        self._reported[key] = news, now + REPEAT_EVENT_SECONDS


def _queue_state(queue: Json) -> str:
    return str((queue.get("status") or {}).get("state", ""))
