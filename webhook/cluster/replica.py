"""Implements the server's `ClusterAccess` with this package's watches and controllers."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from webhook.cluster import (
    admission_events,
    authorizer,
    certificates,
    client,
    discovery,
    election,
    events,
    namespaces,
    policies,
    policy_status,
    reconciler,
    registrar,
    reporter,
)
from webhook.documents.paths import Json
from webhook.engine import Fields
from webhook.pki.keypairs import KeyPair
from webhook.workloads import api_versions

log = logging.getLogger(__name__)


class Replica:
    def __init__(
        self,
        connection: client.Client,
        pod: str,
        pod_uid: str | None,
        configuration: str,
        shared: certificates.ResourceNames | None,
        *,
        reports: bool,
    ) -> None:
        self._client = connection
        self._pod = pod
        self._pod_uid = pod_uid
        self._namespaces = namespaces.Namespaces(connection)
        self._discovery = discovery.Discovery(connection)
        self._election = election.Election(connection, pod)
        self._reconciler = reconciler.Reconciler(connection, pod, self._namespaces, self._discovery)
        self._rotator = certificates.CertificateRotator(connection, shared) if shared else None
        self._registrar = registrar.Registrar(connection, configuration)
        self.policies = policies.ClusterPolicies(connection, pod, self._discovery)
        self._registrar.listeners.append(self.policies.updated.set)
        self.register = self._registrar.follow
        self._reporter = reporter.Reporter(connection, self._namespaces, self._discovery, self.policies)
        self._reports = reports
        self.report_on = self._reporter.follow
        self._events = admission_events.AdmissionEvents(connection, pod)
        self.record_events = self._events.add
        rights = authorizer.Authorizer(connection)
        self.known_rights, self.has_rights = rights.known, rights.ask
        self.namespace = self._namespaces.get
        self.fetch_namespace = self._namespaces.fetch

    async def run(
        self,
        discovered: Callable[[frozenset[str] | None, Mapping[str, Fields]], None],
        issued: Callable[[KeyPair], None],
    ) -> None:
        self._discovery.listeners.append(lambda: discovered(self._discovery.apis, self._discovery.fields))
        async with asyncio.TaskGroup() as group:
            group.create_task(self._namespaces.run())
            group.create_task(self._discovery.run())
            group.create_task(self.policies.run(self.report))
            group.create_task(self._events.run())
            group.create_task(self._election.run(self._lead))
            if self._rotator:
                group.create_task(self._rotator.run(issued, self.report))

    async def _lead(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._registrar.run(self.report))
            group.create_task(self._reconciler.run())
            group.create_task(policy_status.StatusWriter(self._client, self.policies, self._registrar).run())
            if self._reports:
                group.create_task(self._reporter.run())

    def waiting_for(self) -> list[str]:
        return [*self._namespaces.waiting_for(), *self.policies.waiting_for()]

    def certificate_problem(self) -> str:
        return self._rotator.problem if self._rotator else ""

    async def fetch_object(self, namespace: str, kind: str, name: str) -> Json | None:
        api = f"{api_versions.CURRENT}/{api_versions.PLURALS[kind]}"
        try:
            async with asyncio.timeout(namespaces.FETCH_TIMEOUT):
                return await self._client.find(client.path(api, namespace, name))
        except (client.ApiError, TimeoutError) as error:
            details = {"object": f"{kind} {namespace}/{name}", "error": str(error) or "timed out"}
            log.warning("cannot read a stored object", extra=details)
            return None

    async def report(self, reason: str, message: str) -> None:
        pod = {"apiVersion": "v1", "kind": "Pod", "namespace": self._client.namespace, "name": self._pod}
        await events.warn(self._client, self._pod, pod | {"uid": self._pod_uid}, reason, message)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("raypolicy_leader", "1 on the replica that leads.", self._election.leading)
        yield GaugeMetricFamily(
            "raypolicy_api_server_up", "1 if the last API discovery worked.", self._discovery.reachable
        )
        installed = GaugeMetricFamily("raypolicy_api_installed", "1 if this API is served.", labels=("api",))
        for api in dict.fromkeys(discovery.APIS):
            installed.add_metric((api,), api in self._discovery.apis)
        yield installed
        yield from self._registrar.collect()
        yield from self.policies.collect()
        yield from self._reconciler.collect()
        yield from self._reporter.collect()
        yield from self._events.collect()
