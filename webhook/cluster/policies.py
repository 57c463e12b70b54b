"""The policies that a replica in a cluster serves: its files, their last good versions, and the resources."""

import asyncio
import contextlib
import importlib.metadata
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from webhook.cluster import client, discovery, election, events, last_good_store, replica_reports, waits
from webhook.cluster.policy_resources import PolicyResources, Stored
from webhook.cluster.replica_reports import ReplicaReport, ReplicaReports
from webhook.cluster.retry_log import RetryLog
from webhook.documents import paths
from webhook.policy import definitions, edits, last_good, resources
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.definitions import Definition, Key
from webhook.policy.last_good import InForce
from webhook.policy.loader import Files
from webhook.policy.model import PolicySet
from webhook.policy.resources import Loaded, Refusal

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
PAUSE_SECONDS = 0.05
"""The least time between two updates, which bounds what a stream of edits costs everyone else."""
_MOST_REPORTED = 10


@dataclass(frozen=True, slots=True)
class Served:
    """A resource that this replica has loaded."""

    loaded: Loaded
    generation: int
    version: int
    """The first resourceVersion at which this replica saw that generation."""


class ClusterPolicies:
    def __init__(self, connection: client.Client, replica: str, apis: discovery.Discovery) -> None:
        self.current: PolicySet | None = None
        """None until it is complete: a replica must not serve without a limit that it has yet to list."""
        self.listeners: list[Callable[[], None]] = []
        """Called when `current` is replaced."""
        self.updated = asyncio.Event()
        """Set when anything that a resource's status depends on may have changed."""
        self._served: dict[Key, Served] = {}
        self.refusals: dict[Key, Refusal] = {}
        self.reports = ReplicaReports(connection, replica)
        self._changed = asyncio.Event()
        self.resources = PolicyResources(connection, apis, self._changed.set)
        self._client = connection
        self._replica = replica
        self._release = importlib.metadata.version("raypolicy")
        self._new_files: asyncio.Queue[Files] = asyncio.Queue()
        self._from_files: InForce | None = None
        self._file_problems: list[str] = []
        self._files_changed = False
        self._to_store: list[Definition] | None = None
        self._report: ReplicaReport | None = None
        self._report_changed = asyncio.Event()
        self._announced = False
        self._awaited_replica = ""
        self._compiled = 0
        self.crds: Crds | None = None
        self._served_crds = NO_CRDS
        apis.listeners.append(lambda: self._use_crds(apis.crds))

    def _use_crds(self, crds: Crds) -> None:
        self.crds = crds
        self._changed.set()

    def use_files(self, files: Files) -> None:
        self._new_files.put_nowait(files)

    def existing(self) -> edits.Existing:
        files = self._from_files.good if self._from_files else []
        keys = [each.resource.key for each in self.resources]
        return edits.Existing(
            files, keys, self.current.policies if self.current else (), self.crds or NO_CRDS
        )

    def serving(self, stored: Stored) -> Served | None:
        """Return a resource as it was loaded, unless it has changed since."""
        served = self._served.get(stored.resource.key)
        if served is None or served.generation != stored.generation:
            return None
        return served if served.loaded.stands_for(stored.resource) else None

    def waiting_for(self) -> list[str]:
        if self._awaited_replica:
            return [f"policy files that load, as long as {self._awaited_replica} serves them"]
        return [] if self._announced else ["the policies that the cluster holds"]

    async def run(self, record_event: events.Recorder) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self.resources.run())
                group.create_task(self._follow_files(record_event))
                group.create_task(self._follow_changes())
                group.create_task(self._keep_publishing())
        finally:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await self.reports.withdraw()

    async def _follow_files(self, record_event: events.Recorder) -> None:
        files = await self._new_files.get()
        while (in_force := await self._at_start(files)) is None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RETRY_SECONDS):
                    files = await self._new_files.get()
        while True:
            self._from_files, self._to_store, self._files_changed = in_force, in_force.good, True
            self._file_problems = [*map(str, files.problems[:_MOST_REPORTED]), *in_force.consequences()]
            self._changed.set()
            if in_force.stand_ins:
                log.error("denying what broken policies would match", extra={"problems": self._file_problems})
                await record_event("PolicyFailsClosed", "\n".join(self._file_problems))
            elif in_force.held:
                log.warning("serving last good versions", extra={"policies": in_force.held[:100]})
            files = await self._new_files.get()
            in_force = await asyncio.to_thread(last_good.in_force, files, in_force.good)

    async def _at_start(self, files: Files) -> InForce | None:
        """Return what a starting replica serves of these files, or None if it has to wait."""
        if not files.problems:
            self._awaited_replica = ""
            return last_good.in_force(files, [])
        try:
            stored = await last_good_store.read(self._client, self._client.namespace, files.crds)
            in_force = await asyncio.to_thread(last_good.in_force, files, stored)
            self._awaited_replica = await self._other_release() if in_force.incomplete else ""
        except client.ApiError as error:
            log.warning("cannot read the last good policies", extra={"error": str(error)})
            return None
        return None if self._awaited_replica else in_force

    async def _other_release(self) -> str:
        """Return the leader's name if it runs another release, which may load files that this one cannot.

        Staying unready then halts the rollout, and the policy stays in force.
        """
        lease = await self._client.find(client.path(election.API, self._client.namespace, election.NAME))
        spec = paths.get(lease or {}, ("spec",)) or {}
        leader = str(spec.get("holderIdentity", "")).rpartition("_")[0]
        if leader in ("", self._replica):
            return ""
        age = datetime.now(UTC) - datetime.fromisoformat(spec["renewTime"])
        peers = [each.replica for each in await self.reports.alive() if each.version == self._release]
        return leader if leader not in peers and age.total_seconds() < election.LEASE_SECONDS else ""

    async def _follow_changes(self) -> None:
        while True:
            # A watch's version moves on without any change, and the leader may be waiting for that.
            await waits.until_set(self._changed, replica_reports.RENEW_SECONDS)
            self._changed.clear()
            if self._from_files is not None and self.resources.synced:
                await self._update(self._from_files)
                await asyncio.sleep(PAUSE_SECONDS)

    async def _update(self, from_files: InForce) -> None:
        files_changed, self._files_changed = self._files_changed, False
        versions = self.resources.versions()
        stored = {each.resource.key: each for each in self.resources}
        crds = self.crds or NO_CRDS
        crds_changed, self._served_crds = crds != self._served_crds, crds
        stale = [each for each in stored.values() if crds_changed or not self.serving(each)]
        if self.current is None or files_changed or stale or len(stored) != len(self._served):
            fresh = await asyncio.to_thread(_load, stale, crds)
            self._compiled += len(fresh)
            self._served = {key: fresh.get(key) or self._served[key] for key in stored}
            loaded = (each.loaded for each in self._served.values())
            self.current, refusals = resources.combine(from_files.definitions, loaded)
            for (kind, name), refusal in refusals.items() - self.refusals.items():
                log.warning(
                    "a policy is not ready", extra={"policy": f"{kind} {name}", "why": refusal.message}
                )
            self.refusals = refusals
            for listener in self.listeners:
                listener()
            self._report_changed.set()
        not_ready = [f"{name}: {refusal.message}" for (_, name), refusal in self.refusals.items()]
        self._report = ReplicaReport(
            replica=self._replica,
            version=self._release,
            revision=self.current.revision,
            files_revision=definitions.revision(from_files.definitions),
            problems=_shortened(self._file_problems),
            not_ready=_shortened(not_ready),
            resource_versions=versions,
        )
        self.updated.set()

    async def _keep_publishing(self) -> None:
        retries = RetryLog(log, "cannot publish which policies are served")
        await self._report_changed.wait()
        while True:
            self._report_changed.clear()
            started, failures = time.monotonic(), []
            for step in (self._publish, self._store):
                try:
                    await step()
                except client.ApiError as error:
                    failures.append(error)
            # Serving matters more than the report, so a failure here does not keep a replica unready.
            self._announced = True
            if not failures:
                retries.succeeded()
            elif failures[0].status != 409:  # A conflict means only that another replica wrote first.
                retries.failed(failures[0])
            pause = RETRY_SECONDS if failures else replica_reports.RENEW_SECONDS
            await waits.until_set(self._report_changed, started + pause - time.monotonic())

    async def _publish(self) -> None:
        if self._report:
            await self.reports.publish(self._report)
            self.updated.set()

    async def _store(self) -> None:
        if (good := self._to_store) is not None:
            await last_good_store.write(self._client, good)
            if self._to_store is good:
                self._to_store = None

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "raypolicy_policy_resources_refused",
            "Policy resources not in force as written.",
            len(self.refusals),
        )
        yield CounterMetricFamily(
            "raypolicy_policy_resource_loads", "Policy resources compiled.", self._compiled
        )


def _load(stale: list[Stored], crds: Crds) -> dict[Key, Served]:
    return {
        each.resource.key: Served(resources.load(each.resource, crds), each.generation, each.version)
        for each in stale
    }


def _shortened(lines: list[str]) -> list[str]:
    """Keep a report small, since all replicas' reports share the annotations of one object."""
    more = [f"and {len(lines) - 2 * _MOST_REPORTED} more"] if len(lines) > 2 * _MOST_REPORTED else []
    return [line[:400] for line in lines[: 2 * _MOST_REPORTED]] + more
