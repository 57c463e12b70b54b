"""Keeps the `status` of each policy resource up to date. It runs on the leader."""

import asyncio
import logging
import time
from datetime import UTC, datetime

from webhook.cluster import client, waits
from webhook.cluster.policies import ClusterPolicies, Served
from webhook.cluster.policy_resources import Condition, Stored
from webhook.cluster.registrar import Registrar
from webhook.cluster.replica_reports import ReplicaReport
from webhook.cluster.retry_log import RetryLog
from webhook.documents.paths import Json
from webhook.policy import resources
from webhook.policy.definitions import Key
from webhook.policy.model import Policy

log = logging.getLogger(__name__)

POLL_SECONDS = 0.03
"""How often the replicas' reports are read just after a change."""
PATIENCE_SECONDS = 5.0
"""How long to wait before writing Pending or NotRegistered. Most policies are ready long before."""
RETRY_SECONDS = 1.0
_BATCH = 10

_READY = "Every replica serves this generation"


class StatusWriter:
    def __init__(self, connection: client.Client, policies: ClusterPolicies, registrar: Registrar) -> None:
        self._client = connection
        self._policies = policies
        self._registrar = registrar
        self._waiting_since: dict[tuple[Key, int], float] = {}
        self._written_at: dict[Key, int] = {}
        """The version that each write replaced, for as long as the watch still shows it."""

    async def run(self) -> None:
        retries = RetryLog(log, "cannot write the status of policies")
        while True:
            self._policies.updated.clear()
            try:
                pause = await self._step()
                retries.succeeded()
            except client.ApiError as error:
                retries.failed(error)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            await waits.until_set(self._policies.updated, pause)

    async def _step(self) -> float | None:
        """Write one batch of statuses, and return how soon to look again if nothing changes."""
        unsettled = [each for each in self._loaded() if not self._is_settled(*each)]
        now = time.monotonic()
        keys = [(stored.resource.key, stored.generation) for stored, _ in unsettled]
        self._waiting_since = {key: self._waiting_since.get(key, now) for key in keys}
        if not unsettled:
            return None
        reports = await self._policies.reports.alive()
        due = []
        for stored, served in unsettled:
            condition = self._condition(stored, served, reports)
            waited = now - self._waiting_since[stored.resource.key, stored.generation]
            in_doubt = condition.status == "False" and stored.resource.key not in self._policies.refusals
            if condition != stored.ready and (waited >= PATIENCE_SECONDS or not in_doubt):
                due.append((stored, served, condition))
        # The newest go first, so that one `kubectl apply` does not wait for someone else's thousand.
        due.sort(key=lambda each: -each[1].version)
        results = await asyncio.gather(*(self._write(*each) for each in due[:_BATCH]), return_exceptions=True)
        for result in results:
            if result is not None:
                raise result
        if len(due) > _BATCH:
            return 0
        return min(POLL_SECONDS + (now - max(self._waiting_since.values())) / 10, RETRY_SECONDS)

    def _loaded(self) -> list[tuple[Stored, Served]]:
        """Return the resources whose latest generation this replica serves, and whose status we can trust."""
        everything = list(self._policies.resources)
        self._written_at = {
            each.resource.key: each.version
            for each in everything
            if self._written_at.get(each.resource.key) == each.version
        }
        return [
            (stored, served)
            for stored in everything
            if (served := self._policies.serving(stored)) and stored.resource.key not in self._written_at
        ]

    def _is_settled(self, stored: Stored, served: Served) -> bool:
        """Whether the stored status is right and final.

        The replicas' reports are not needed, since one that starts later lists all resources first.
        """
        condition = self._condition(stored, served, [])
        is_final = condition.status == "True" or stored.resource.key in self._policies.refusals
        return is_final and condition == stored.ready

    def _condition(self, stored: Stored, served: Served, reports: list[ReplicaReport]) -> Condition:
        key, generation = stored.resource.key, stored.generation
        if refusal := self._policies.refusals.get(key):
            return Condition(generation, "False", refusal.reason, refusal.message)
        behind = [each.replica for each in reports if each.resource_versions.get(key[0], 0) < served.version]
        if behind:
            return Condition(generation, "False", "Pending", f"Waiting for {', '.join(sorted(behind))}")
        compiled = served.loaded.in_force and served.loaded.in_force.compiled
        if isinstance(compiled, Policy) and not self._registrar.covers(compiled):
            why = self._registrar.problem or "the API server does not call raypolicy for it yet"
            return Condition(generation, "False", "NotRegistered", why)
        return Condition(generation, "True", "Served", _READY)

    async def _write(self, stored: Stored, served: Served, condition: Condition) -> None:
        unchanged = stored.ready is not None and stored.ready.status == condition.status
        ready = {
            "type": "Ready",
            "status": condition.status,
            "reason": condition.reason,
            "message": condition.message,
            "observedGeneration": condition.generation,
            "lastTransitionTime": stored.ready_since
            if unchanged
            else f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        }
        status: Json = {"observedGeneration": condition.generation, "conditions": [ready]}
        if not served.loaded.problems:
            status[resources.LAST_GOOD] = served.loaded.spec_text()
        try:
            body = {"metadata": {"resourceVersion": str(stored.version)}, "status": status}
            await self._client.patch(stored.status_path, body)
        except client.ApiError as error:
            if error.status not in (404, 409):  # It was deleted or changed, as the watch will show.
                raise
        self._written_at[stored.resource.key] = stored.version
