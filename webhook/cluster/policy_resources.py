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


class PolicyResources:
    def __init__(
        self, connection: client.Client, apis: discovery.Discovery, changed: Callable[[], None]
    ) -> None:
        self._client = connection
        self._discovery = apis
        self._changed = changed
        self._mirrors: dict[str, informers.Mirror[Stored]] = {}
        self._discovered = False
        self._apis_changed = asyncio.Event()
        apis.listeners.append(self._apis_changed.set)

    @property
    def synced(self) -> bool:
        return self._discovered and all(mirror.synced.is_set() for mirror in self._mirrors.values())

    def __iter__(self) -> Iterator[Stored]:
        return (each for mirror in self._mirrors.values() for each in mirror.items.values())

    def versions(self) -> dict[str, int]:
        """Return, for each kind, the resourceVersion up to which we have seen every change."""
        return {kind: int(mirror.version or 0) for kind, mirror in self._mirrors.items()}

    async def run(self) -> None:
        tasks: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                await self._apis_changed.wait()
                self._apis_changed.clear()
                for kind, api in resources.APIS.items():
                    if api in self._discovery.apis and kind not in tasks:
                        self._mirrors[kind] = mirror = informers.Mirror(
                            self._client, client.path(api), _stored, lambda *_: self._changed()
                        )
                        tasks[kind] = group.create_task(self._watch(mirror))
                    elif api not in self._discovery.apis and kind in tasks:
                        tasks.pop(kind).cancel()
                        del self._mirrors[kind]
                self._discovered = True
                self._changed()

    async def _watch(self, mirror: informers.Mirror[Stored]) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(mirror.run())
            await mirror.synced.wait()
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
