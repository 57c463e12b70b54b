"""Writes what the scans have counted into each policy resource's `status.objects`. It runs on the leader."""

import asyncio
import logging
from collections.abc import Iterable

from webhook.audit import tallies
from webhook.audit.tallies import Tally
from webhook.cluster import client, waits
from webhook.cluster.policies import ClusterPolicies
from webhook.cluster.policy_resources import Stored
from webhook.cluster.retry_log import RetryLog
from webhook.documents.paths import Json
from webhook.policy import resources
from webhook.policy.model import Policy

log = logging.getLogger(__name__)

PAUSE_SECONDS = 5.0
"""The least time between two writes to one status. Every replica and GitOps tool is told of each."""
_POLL_SECONDS = 0.5


class CountWriter:
    """A count is written only once every namespace that it covers has been scanned under today's policies.

    Otherwise a new policy in Audit mode would at first claim that it affects nothing.
    """

    def __init__(self, connection: client.Client, policies: ClusterPolicies, total: Tally) -> None:
        self.round = 0
        """Goes up with each change to the policies. A scan counts for the round in which it began."""
        self._client = connection
        self._policies = policies
        self._total = total
        self._awaited_by_all: dict[str, int] = {}
        self._awaited_by_team: dict[str, int] = {}
        self._changed = asyncio.Event()

    @property
    def is_complete(self) -> bool:
        return not self._awaited_by_all

    def await_scans(self, namespaces: Iterable[str], *, of_teams: bool) -> None:
        """With `of_teams`, only these namespaces' own policies have changed, and no others need wait."""
        self.round += 1
        awaited = self._awaited_by_team if of_teams else self._awaited_by_all
        awaited.update(dict.fromkeys(namespaces, self.round))
        self._changed.set()

    def scanned(self, namespace: str, round_started: int) -> None:
        for awaited in (self._awaited_by_all, self._awaited_by_team):
            if awaited.get(namespace, 0) <= round_started:
                awaited.pop(namespace, None)
        self._changed.set()

    async def run(self) -> None:
        retries = RetryLog(log, "cannot write the counts of policies")
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                pause = PAUSE_SECONDS if await self._write_all() else _POLL_SECONDS
                retries.succeeded()
            except client.ApiError as error:
                pause = PAUSE_SECONDS
                retries.failed(error)
                self._changed.set()
            await asyncio.sleep(pause)

    async def _write_all(self) -> bool:
        """Write the counts that differ, and say whether any did."""
        differing = [each for each in self._policies.resources if self._new_counts(each)]
        failure = None
        for stored in differing:
            await waits.give_way(waits.BACKGROUND)
            if counts := self._new_counts(stored):
                try:
                    await self._client.patch(stored.status_path, {"status": {resources.COUNTS: counts}})
                except client.ApiError as error:
                    if error.status != 404:  # A resource that was just deleted needs no counts.
                        failure = error
        if failure:
            raise failure
        return bool(differing)

    def _new_counts(self, stored: Stored) -> Json | None:
        """Return a resource's counts, unless it has them already or they are not known yet."""
        key = stored.resource.key
        namespace, name = key[1].namespace, str(key[1])
        if namespace:
            is_awaited = namespace in self._awaited_by_all or namespace in self._awaited_by_team
        else:
            is_awaited = not self.is_complete
        served = self._policies.serving(stored)
        if is_awaited or served is None or served.loaded.in_force is None or key in self._policies.refusals:
            return None
        if isinstance(served.loaded.in_force.compiled, Policy):
            counts = {each: self._total.by_policy[name, each] for each in tallies.COUNTED}
        else:
            counts = {"excepted": self._total.by_exception[name]}
        counts["observedGeneration"] = stored.generation
        return None if counts == stored.counts else counts
