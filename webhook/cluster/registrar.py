"""Keeps the registration in step with the policies, so that the API server calls us only where one could act.

The chart owns both configurations and their own hooks. The leader adds hooks and one condition beside those,
in lists that Kubernetes merges by name, so Helm, Argo CD and Flux neither see nor undo them. Each write
replaces one whole object at the version that was read, so a narrowed hook and the hooks that make up for it
take effect together.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from webhook.cluster import client, events, informers, waits
from webhook.cluster.webhook_configurations import MUTATING, VALIDATING, find_validating
from webhook.documents.paths import Json
from webhook.policy.model import Policy, PolicySet
from webhook.registration import hooks

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.2
"""How long the API servers get to learn of a write."""

# After each write the API servers compile the configuration's CEL again, and the next request waits for that.
# So a team that edits its policies without pause must not get a write for every edit.
BURST_WRITES = 20
SECONDS_PER_WRITE = 3.0

RETRY_SECONDS = 1.0

RESYNC_SECONDS = 5.0
"""A rollback takes away our right to watch, and we still have to undo our hooks before we are stopped."""


class RegistrationError(Exception):
    """The configurations are missing, or are not such as the chart ships."""


class Registrar:
    def __init__(self, connection: client.Client, name: str) -> None:
        self.problem = ""
        """Why the registration does not follow the policies. It is empty if all is well."""
        self.listeners: list[Callable[[], None]] = []
        """Called when `covers` or `problem` may have changed."""
        self._client = connection
        self._name = name
        self._policies: PolicySet | None = None
        self._needs: tuple[PolicySet, hooks.Needs] | None = None
        self._covered: frozenset[Policy] = frozenset()
        self._switched_on = False
        self._current = False
        self._failing = False
        self._next_write = -math.inf
        self._outdated = asyncio.Event()

    def follow(self, policies: PolicySet) -> None:
        """Register these policies. The set must be complete, since hooks for all others are removed."""
        if policies is not self._policies:
            self._policies = policies
            self._wake()

    def covers(self, policy: Policy) -> bool:
        """Whether the API server calls us wherever this policy could act. Only the leader knows."""
        return policy in self._covered if hooks.needs_hook(policy) else self._switched_on

    async def run(self, record_event: events.Recorder) -> None:
        """Run on the leader, until cancelled."""
        mutating, validating = (
            informers.Informer(self._client, client.path(api), _version, self._wake, name=self._name)
            for api in (MUTATING, VALIDATING)
        )
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(mutating.run())
                group.create_task(validating.run())
                self._wake()
                while True:
                    await waits.until_set(self._outdated, RESYNC_SECONDS)
                    self._outdated.clear()
                    if self._policies is not None:
                        await self._step(self._policies, record_event)
                    await asyncio.sleep(max(0.0, self._next_write - time.monotonic()))
        finally:
            self._covered, self._switched_on, self._current, self._failing = frozenset(), False, False, False

    def _wake(self, *_: object) -> None:
        self._current = False
        self._outdated.set()

    async def _step(self, policies: PolicySet, record_event: events.Recorder) -> None:
        before, failing = (self._covered, self._switched_on), False
        try:
            problem = await self._register(policies)
        except RegistrationError as error:
            problem, failing = str(error), True
            self._covered = frozenset()
        except client.ApiError as error:
            self._wake()
            if error.status == 409:  # Someone else wrote first.
                return
            problem, failing = f"cannot write the registration: {error}", True
        is_new = problem != self.problem
        self.problem, self._failing = problem, failing
        self._current = not problem and not self._outdated.is_set()
        if is_new or (self._covered, self._switched_on) != before:
            for listener in self.listeners:
                listener()
        if failing and is_new:
            log.error("the registration does not follow the policies", extra={"error": problem})
            await record_event("RegistrationFailed", problem)
        if failing:
            await asyncio.sleep(RETRY_SECONDS)

    async def _register(self, policies: PolicySet) -> str:
        """Bring both configurations up to date. Return why no hooks are generated, if that is by choice."""
        mutating = await self._client.find(client.path(MUTATING, name=self._name))
        self._switched_on = mutating is not None
        if mutating is None or not _follows_policies(mutating):
            # We are switched off, or a rollback has brought back a registration without generated hooks.
            self._covered = frozenset()
            await self._restore(MUTATING, mutating)
            await self._restore(VALIDATING, await find_validating(self._client, self._name))
            if mutating is None:
                return f"raypolicy is switched off: there is no MutatingWebhookConfiguration {self._name}"
            return f"MutatingWebhookConfiguration {self._name} lacks the annotation {hooks.FOLLOW_POLICIES}"
        shipped = _shipped(mutating)
        if missing := sorted({hooks.CLUSTERS_HOOK, hooks.PODS_HOOK} - _by_name(shipped).keys()):
            raise RegistrationError(f"MutatingWebhookConfiguration {self._name} has no hook {missing[0]}")

        if self._needs is None or self._needs[0] is not policies:
            self._needs = policies, hooks.needs(policies.policies)
        needs = self._needs[1]
        written = await self._write(MUTATING, mutating, hooks.mutating(mutating["webhooks"], needs))
        checks = hooks.validating(shipped, needs)
        validating = await self._client.find(client.path(VALIDATING, name=self._name))
        if validating is not None:
            written |= await self._write(VALIDATING, validating, [*_shipped(validating), *checks], mutating)
        if checks and validating is None:
            raise RegistrationError(
                f"require and warn do nothing without the ValidatingWebhookConfiguration {self._name}; "
                "apply the install again"
            )
        if written:
            await asyncio.sleep(SETTLE_SECONDS)
        self._covered = frozenset(policies.policies)
        return ""

    async def _restore(self, api: str, stored: Json | None) -> None:
        if stored is not None:
            await self._write(api, stored, _shipped(stored))

    async def _write(self, api: str, stored: Json, wanted: list[Json], owner: Json | None = None) -> bool:
        """Give a configuration these hooks, and return whether that changed it.

        With an owner, deleting the mutating configuration switches everything off, even while we are down.
        """
        metadata = stored["metadata"]
        if owner is not None:
            reference = {key: owner[key] for key in ("apiVersion", "kind")}
            reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
            metadata = metadata | {"ownerReferences": [reference]}
        # An apply may reorder the hooks, and their order does not matter to us.
        if _by_name(wanted) == _by_name(stored.get("webhooks") or []) and metadata == stored["metadata"]:
            return False
        now = time.monotonic()
        self._next_write = max(self._next_write, now - BURST_WRITES * SECONDS_PER_WRITE) + SECONDS_PER_WRITE
        path = client.path(api, name=self._name)
        await self._client.replace(path, stored | {"metadata": metadata, "webhooks": wanted})
        log.info("updated the registration", extra={"kind": stored["kind"], "hooks": list(_by_name(wanted))})
        return True

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "raypolicy_registration_current",
            "1 on the leader while the registration matches the policies in force.",
            self._current,
        )
        yield GaugeMetricFamily(
            "raypolicy_registration_failing",
            "1 while the leader cannot write the registration.",
            self._failing,
        )


def _shipped(configuration: Json) -> list[Json]:
    return hooks.as_shipped(configuration.get("webhooks") or [])


def _follows_policies(configuration: Json) -> bool:
    return bool((configuration["metadata"].get("annotations") or {}).get(hooks.FOLLOW_POLICIES) == "true")


def _version(configuration: Json) -> str:
    """The watches only wake us, so they keep nothing but the version."""
    return str(configuration["metadata"]["resourceVersion"])


def _by_name(listed: list[Json]) -> dict[str, Json]:
    return {hook["name"]: hook for hook in listed}
