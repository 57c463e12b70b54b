"""Keeps each namespace's Report, and the counts behind the metrics, up to date. Only the leader runs this.

Watches tell which namespaces have changed, and those are then scanned one at a time. No object is kept.
"""

import asyncio
import functools
import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from webhook.audit import auditor, openreports
from webhook.audit.findings import BEHIND
from webhook.audit.tallies import Tally
from webhook.cluster import client, discovery, policy_counts, waits
from webhook.cluster.informers import Informer
from webhook.cluster.namespace_scan import NamespaceScan
from webhook.cluster.namespaces import Namespaces
from webhook.cluster.policies import ClusterPolicies
from webhook.documents import unchanged
from webhook.documents.paths import Json
from webhook.engine import Engine, Environment
from webhook.policy.model import PolicySet
from webhook.workloads.kinds import RAY_APIS
from webhook.workloads.namespaces import Namespace

log = logging.getLogger(__name__)

SETTLE_SECONDS = 1.0
"""How long a scan waits after a change, since changes come in bursts."""
REST_FACTOR = 100
"""A namespace rests for this many times what its scan cost, so a busy one takes a hundredth of the core."""
RESYNC_SECONDS = 600.0
"""Pods are not watched, since a cluster has too many. So a namespace is scanned at least this often."""
LAGGING_SECONDS = 30.0
"""And this often while some of its pods lag, since someone is probably replacing them."""
RETRY_SECONDS = 15.0
_CACHE_BYTES = 2 * 1024 * 1024
_REMOVED = "(removed)"


class Reporter:
    """Holds the policies and the metrics across elections, and runs `_Controller` on the leader."""

    def __init__(
        self,
        connection: client.Client,
        namespaces: Namespaces,
        apis: discovery.Discovery,
        policies: ClusterPolicies,
    ) -> None:
        self.client = connection
        self.namespaces = namespaces
        self.policies = policies
        self.writes = Counter(create=0, update=0, delete=0)
        self.errors = 0
        self._discovery = apis
        self._given: tuple[PolicySet, Environment] | None = None
        self._is_given = asyncio.Event()
        self._controller: _Controller | None = None
        namespaces.change_listeners.append(self._namespace_changed)

    def follow(self, policies: PolicySet, environment: Environment) -> None:
        self._given = policies, environment
        self._is_given.set()
        if self._controller:
            self._controller.follow(policies, environment)

    def _namespace_changed(self, name: str | None) -> None:
        if self._controller:
            self._controller.namespace_changed(name)

    async def run(self) -> None:
        await self._is_given.wait()
        await self.namespaces.informer.synced.wait()
        await self.namespaces.facts.synced()
        await self._discovery.restart_on_change(self._run_controller)

    async def _run_controller(self, apis: frozenset[str]) -> None:
        assert self._given is not None
        self._controller = _Controller(self, apis, *self._given)
        try:
            await self._controller.run()
        finally:
            self._controller = None

    def collect(self) -> Iterator[Metric]:
        states = GaugeMetricFamily("raypolicy_objects", "Stored objects, by their state.", labels=("state",))
        results = GaugeMetricFamily(
            "raypolicy_policy_objects", "Stored objects with each result.", labels=("policy", "result")
        )
        controller = self._controller
        if controller and controller.has_scanned_all:
            for state in (*BEHIND, "current"):
                states.add_metric((state,), controller.total.by_state[state])
            for labels, count in _by_known_policy(controller.total, controller.policy_set).items():
                results.add_metric(labels, count)
        writes = CounterMetricFamily("raypolicy_report_writes", "Writes to Reports.", labels=("verb",))
        for verb, count in self.writes.items():
            writes.add_metric((verb,), count)
        yield from (states, results, writes)
        yield GaugeMetricFamily(
            "raypolicy_reports_pending",
            "Namespaces that have changed since their last scan, or are being scanned.",
            len(controller.pending) + controller.is_scanning if controller else 0,
        )
        yield CounterMetricFamily("raypolicy_report_errors", "Failed scans, objects and writes.", self.errors)


def _by_known_policy(tally: Tally, policies: PolicySet) -> Counter[tuple[str, str]]:
    """Count all unknown policy names under one label. They come from records, which any author can write."""
    known = {policy.name for policy in policies.policies}
    counts: Counter[tuple[str, str]] = Counter()
    for (policy, result), count in tally.by_policy.items():
        counts[policy if policy in known else _REMOVED, result] += count
    return counts


@dataclass(slots=True)
class _Scanned:
    """What is kept of a namespace between its scans."""

    tally: Tally = field(default_factory=Tally)
    rests_until: float = 0.0
    report: int | None = None
    """The fingerprint that its stored Report should have."""


class _Controller:
    """The watches and the scans for one set of installed APIs."""

    def __init__(
        self, reporter: Reporter, apis: frozenset[str], policies: PolicySet, environment: Environment
    ) -> None:
        self.policy_set = policies
        self.total = Tally()
        self.has_scanned_all = False
        self.is_scanning = False
        self.pending: set[str] = set()
        self._reporter = reporter
        self._environment = environment
        self._engine: Engine | None = None
        self._scanned: dict[str, _Scanned] = {}
        self._due: dict[str, float] = {}
        self._due_changed = asyncio.Event()
        self._kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """How many active objects of each kind a namespace has."""
        self._with_pod_policies = _with_pod_policies(policies)
        self._problem = ""
        self._counts = policy_counts.CountWriter(reporter.client, reporter.policies, self.total)
        self._objects = {
            kind: Informer(
                reporter.client,
                client.path(api),
                _fingerprint,
                functools.partial(self._object_changed, kind),
                page=25,
                pause=waits.give_way,
            )
            for kind, api in RAY_APIS.items()
            if api in apis
        }
        self._reports = Informer(
            reporter.client,
            client.path(openreports.API),
            openreports.fingerprint,
            self._report_changed,
            name=openreports.NAME,
            page=5,
            pause=waits.give_way,
        )
        self._has_reports = openreports.API in apis

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in (*self._objects.values(), *([self._reports] if self._has_reports else [])):
                group.create_task(informer.run())
            for informer in self._objects.values():
                await informer.synced.wait()
            self._counts.await_scans(self._mark(self._everywhere()), of_teams=False)
            group.create_task(self._counts.run())
            group.create_task(self._follow_expiries())
            while True:
                name = await self._next_due()
                self.is_scanning = True
                await self._scan(name)
                self.is_scanning = False

    def follow(self, policies: PolicySet, environment: Environment) -> None:
        changed = set(policies.policies) ^ set(self.policy_set.policies)
        teams = {policy.id.namespace for policy in changed}
        everywhere = (
            "" in teams
            or environment is not self._environment
            or set(policies.exceptions) != set(self.policy_set.exceptions)
        )
        self.policy_set, self._environment, self._engine = policies, environment, None
        self._with_pod_policies = _with_pod_policies(policies)
        marked = self._mark(self._everywhere() if everywhere else teams)
        self._counts.await_scans(marked, of_teams=not everywhere)

    def namespace_changed(self, name: str | None) -> None:
        self._mark(self._everywhere() if name is None else [name])

    def _everywhere(self) -> Iterable[str]:
        return {*self._reporter.namespaces.informer.items, *self._scanned}

    def _object_changed(self, kind: str, key: str, before: int | None) -> None:
        namespace = key.partition("/")[0]
        self._kinds[namespace][kind] += (key in self._objects[kind].items) - (before is not None)
        if not self._kinds[namespace].total():
            del self._kinds[namespace]
        self._mark([namespace])

    def _report_changed(self, key: str, _: int | None) -> None:
        namespace = key.partition("/")[0]
        scanned = self._scanned.get(namespace)
        if self._reports.items.get(key) != (scanned.report if scanned else None):
            self._mark([namespace])

    async def _follow_expiries(self) -> None:
        checked = time.time()
        while True:
            await asyncio.sleep(SETTLE_SECONDS)
            before, checked = checked, time.time()
            if any(each.in_force(before) != each.in_force(checked) for each in self.policy_set.exceptions):
                self._mark(self._everywhere())

    def _kinds_in(self, namespace: str) -> list[str]:
        """Return the kinds that a scan of this namespace has to list."""
        if not self._reporter.namespaces.opted_in(namespace):
            return []
        kinds = [kind for kind, count in self._kinds.get(namespace, {}).items() if count]
        return [*kinds, "Pod"] if not self._with_pod_policies.isdisjoint(("", namespace)) else kinds

    def _mark(self, namespaces: Iterable[str]) -> list[str]:
        """Have namespaces scanned soon. Returns those that have anything to scan or to clear away."""
        marked = [
            each
            for each in namespaces
            if each in self._scanned
            or self._kinds_in(each)
            or f"{each}/{openreports.NAME}" in self._reports.items
        ]
        for namespace in marked:
            self.pending.add(namespace)
            self._schedule(namespace, SETTLE_SECONDS)
        return marked

    def _schedule(self, namespace: str, seconds: float) -> None:
        scanned = self._scanned.get(namespace)
        due = max(time.monotonic() + seconds, scanned.rests_until if scanned else 0)
        self._due[namespace] = min(due, self._due.get(namespace, math.inf))
        self._due_changed.set()

    async def _next_due(self) -> str:
        while True:
            self.has_scanned_all = self.has_scanned_all or self._counts.is_complete
            # Namespaces that have changed go before those that are only due for a resync.
            now = time.monotonic()
            for candidates in (self.pending, self._due):
                first = min(candidates, key=self._due.__getitem__, default=None)
                if first is not None and self._due[first] <= now:
                    return first
            self._due_changed.clear()
            await waits.until_set(self._due_changed, self._due[first] - now if first else None)

    async def _scan(self, name: str) -> None:
        del self._due[name]
        self.pending.discard(name)
        scanned, kinds = self._scanned.setdefault(name, _Scanned()), self._kinds_in(name)
        try:
            await self._scan_and_write(name, scanned, kinds)
        except Exception as error:
            # Admission runs in this process, so no error here may end it.
            self._reporter.errors += 1
            if (problem := str(getattr(error, "status", type(error)))) != self._problem:
                log.warning("cannot report on a namespace", extra={"namespace": name, "error": repr(error)})
            self._problem = problem
            self._schedule(name, RETRY_SECONDS)
            return
        if not kinds:
            del self._scanned[name]
            return
        is_lagging = any(result == "lagging" for _, result in scanned.tally.by_policy)
        self._schedule(name, LAGGING_SECONDS if is_lagging else RESYNC_SECONDS)
        self._due[name] = max(self._due[name], scanned.rests_until)

    async def _scan_and_write(self, name: str, scanned: _Scanned, kinds: list[str]) -> None:
        round_started = self._counts.round
        scan = NamespaceScan(self._reporter.client, self._current_engine(), self._namespace(name))
        await scan.run(kinds)
        self._reporter.errors += scan.errors
        self.total.exclude(scanned.tally)
        self.total.include(scan.tally)
        scanned.tally = scan.tally
        scanned.rests_until = time.monotonic() + min(REST_FACTOR * scan.cpu_seconds, RESYNC_SECONDS / 2)
        self._counts.scanned(name, round_started)
        if self._has_reports:
            await self._write(name, scanned, scan)

    def _namespace(self, name: str) -> Namespace:
        namespaces = self._reporter.namespaces
        return namespaces.facts.added_to(namespaces.informer.items.get(name) or Namespace(name))

    def _current_engine(self) -> Engine:
        """Return the scans' own engine. They run in a thread, and must not touch admission's cache."""
        if self._engine is None:
            self._engine = Engine(self.policy_set, self._environment, cache_bytes=_CACHE_BYTES)
        return self._engine

    async def _write(self, name: str, scanned: _Scanned, scan: NamespaceScan) -> None:
        connection, path = self._reporter.client, client.path(openreports.API, name, openreports.NAME)
        report = await scan.in_background(scan.builder.report)
        scanned.report = await scan.in_background(openreports.fingerprint, report) if report else None
        if (
            self._reports.synced.is_set()
            and self._reports.items.get(f"{name}/{openreports.NAME}") == scanned.report
        ):
            return
        stored = await connection.find(path)
        if (stored and openreports.fingerprint(stored)) == scanned.report:
            return
        if report is None:
            await connection.delete(path)
        else:
            body = await scan.in_background(openreports.replacing, report, stored, time.time())
            if stored:
                await connection.replace(path, body)
            else:
                await connection.create(client.path(openreports.API, name), body)
        self._reporter.writes["delete" if report is None else "update" if stored else "create"] += 1


def _with_pod_policies(policies: PolicySet) -> set[str]:
    """Return the namespaces that have a Pod policy, with the empty name if the platform has one."""
    return {policy.id.namespace for policy in policies.policies if policy.kind == "Pod"}


def _fingerprint(stored: Json) -> int | None:
    """Return what changes when an object needs another look. Its status and its scale do not count."""
    if not auditor.is_active(stored):
        return None
    metadata, spec = stored["metadata"], stored.get("spec")
    groups = spec.get("workerGroupSpecs") if isinstance(spec, dict) else None
    for group in groups if isinstance(groups, list) else ():
        for scale in unchanged.SCALE_FIELDS if isinstance(group, dict) else ():
            group.pop(scale, None)
    authored = [metadata.get(key) for key in ("uid", "labels", "annotations", "ownerReferences")]
    return hash(msgspec.json.encode((authored, spec)))
