"""Watches the three kinds of policy resource, for as long as their CRDs are installed."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from webhook.cluster import client, discovery, informers
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.policy import resources
from webhook.policy.resources import Resource


@dataclass(frozen=True, slots=True)
class Condition:
    """A Ready condition."""

    generation: int
    status: str
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Stored:
    """A resource as the API server last showed it."""

    resource: Resource
    generation: int
    version: int
    ready: Condition | None
    ready_since: str
    counts: Json | None

    @property
    def status_path(self) -> str:
        kind, policy_id = self.resource.key
        return client.path(resources.APIS[kind], policy_id.namespace or None, policy_id.name) + "/status"


class PolicyResources:
    def __init__(
        self, connection: client.Client, apis: discovery.Discovery, changed: Callable[[], None]
    ) -> None:
        self._client = connection
        self._discovery = apis
        self._changed = changed
        self._informers: dict[str, informers.Informer[Stored]] = {}
        self._discovered = False
        self._apis_changed = asyncio.Event()
        apis.listeners.append(self._apis_changed.set)

    @property
    def synced(self) -> bool:
        return self._discovered and all(informer.synced.is_set() for informer in self._informers.values())

    def __iter__(self) -> Iterator[Stored]:
        return (each for informer in self._informers.values() for each in informer.items.values())

    def versions(self) -> dict[str, int]:
        """Return, for each kind, the resourceVersion up to which we have seen every change."""
        return {kind: int(informer.version or 0) for kind, informer in self._informers.items()}

    async def run(self) -> None:
        tasks: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                await self._apis_changed.wait()
                self._apis_changed.clear()
                for kind, api in resources.APIS.items():
                    if api in self._discovery.apis and kind not in tasks:
                        self._informers[kind] = informer = informers.Informer(
                            self._client, client.path(api), _stored, lambda *_: self._changed()
                        )
                        tasks[kind] = group.create_task(self._watch(informer))
                    elif api not in self._discovery.apis and kind in tasks:
                        tasks.pop(kind).cancel()
                        del self._informers[kind]
                self._discovered = True
                self._changed()

    async def _watch(self, informer: informers.Informer[Stored]) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(informer.run())
            await informer.synced.wait()
            self._changed()


def _stored(manifest: Json) -> Stored:
    metadata = manifest["metadata"]
    found = paths.get(manifest, ("status", "conditions", (("type", "Ready"),))) or {}
    # A thousand policies have the same few words here.
    status, reason, message = (sys.intern(found.get(key, "")) for key in ("status", "reason", "message"))
    return Stored(
        Resource.of(manifest),
        metadata["generation"],
        int(metadata["resourceVersion"]),
        Condition(found.get("observedGeneration", 0), status, reason, message) if found else None,
        found.get("lastTransitionTime", ""),
        paths.get(manifest, ("status", resources.COUNTS)),
    )
