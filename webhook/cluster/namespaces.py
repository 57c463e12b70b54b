"""Namespaces with their admission facts: from a watch, or fetched where the watch may be behind."""

import asyncio
import time
from collections.abc import Callable

from webhook.cluster import client, informers
from webhook.cluster.admission_facts import AdmissionFacts
from webhook.documents import names
from webhook.documents.paths import Json
from webhook.workloads.namespaces import Namespace

API = "v1/namespaces"
FETCH_TIMEOUT = 2.0
FETCHED_SECONDS = 1.0
"""How long a fetched namespace is cached, so that a burst of pods shares one fetch."""

_MAX_FETCHED = 256


class Namespaces:
    def __init__(self, connection: client.Client) -> None:
        self.opt_in_listeners: list[Callable[[str], None]] = []
        """Called with the name of each namespace that opts in."""
        self.change_listeners: list[Callable[[str | None], None]] = []
        """Called with a namespace that policies would now see differently, or with None for all."""
        self._client = connection
        self._fetches: dict[str, asyncio.Task[Namespace]] = {}
        self._fetched: dict[str, tuple[float, Namespace]] = {}
        self.informer = informers.Informer(
            connection, client.path(API), _if_opted_in, self._changed, page=250
        )
        self.facts = AdmissionFacts(connection)
        self.facts.listeners.append(self._announce)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self.informer.run())
            group.create_task(self.facts.run())

    def waiting_for(self) -> list[str]:
        own = [] if self.informer.synced.is_set() else ["the list of namespaces"]
        return own + self.facts.waiting_for()

    def opted_in(self, name: str) -> bool:
        return name in self.informer.items

    def get(self, name: str) -> Namespace | None:
        """Return the cached namespace, or None if it has to be fetched.

        The API server asks only about namespaces that opted in. If the cache says that this one has
        not, then the cache is probably behind, and the other labels in it may be out of date too.
        """
        namespace = None if self.informer.interrupted else self.informer.items.get(name)
        if namespace is None and name in self._fetched:
            expiry, fetched = self._fetched[name]
            return fetched if time.monotonic() < expiry else None
        return namespace and self.facts.completed(namespace)

    async def fetch(self, name: str) -> Namespace:
        if not names.DNS_LABEL.fits(name):
            return Namespace(name)  # No such namespace can exist.
        if name not in self._fetches:
            self._fetches[name] = asyncio.create_task(self._fetch(name))
        return await asyncio.shield(self._fetches[name])

    async def _fetch(self, name: str) -> Namespace:
        try:
            async with asyncio.timeout(FETCH_TIMEOUT):
                manifest = await self._client.find(client.path(API, name=name))
            namespace = Namespace.of(manifest or {"metadata": {"name": name}})
        except (client.ApiError, TimeoutError) as error:
            if name not in self.informer.items:
                raise LookupError(f"cannot read namespace {name}: {str(error) or 'timed out'}") from None
            # Use the last known labels, since an error here would refuse the request.
            namespace = self._fetched[name][1] if name in self._fetched else self.informer.items[name]
        finally:
            del self._fetches[name]
        namespace = self.facts.added_to(namespace)
        self._fetched.pop(name, None)
        self._fetched[name] = time.monotonic() + FETCHED_SECONDS, namespace
        if len(self._fetched) > _MAX_FETCHED:
            del self._fetched[next(iter(self._fetched))]
        return namespace

    def _changed(self, name: str, before: Namespace | None) -> None:
        self._fetched.pop(name, None)
        self.facts.forget(name)
        if before is None:
            for listener in self.opt_in_listeners:
                listener(name)
        self._announce(name)

    def _announce(self, name: str | None) -> None:
        for listener in self.change_listeners:
            listener(name)


def _if_opted_in(manifest: Json) -> Namespace | None:
    namespace = Namespace.of(manifest)
    return namespace if namespace.opted_in else None
