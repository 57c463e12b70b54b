"""What the server needs from the cluster around it, and what stands in when there is none."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from prometheus_client import Metric

from webhook.documents.paths import Json
from webhook.engine.facts import Fields
from webhook.pki.keypairs import Pair
from webhook.workloads.namespaces import Namespace

Discovered = Callable[[frozenset[str] | None, Mapping[str, Fields]], None]
"""Takes the installed APIs and the fields of Ray's CRDs, as in `facts.Environment`."""


class ClusterAccess(Protocol):
    async def run(self, discovered: Discovered, issued: Callable[[Pair], None]) -> None:
        """Keep in touch with the cluster until cancelled, calling back whenever something changes."""

    def waiting_for(self) -> list[str]:
        """What readiness still waits for."""

    def certificate_problem(self) -> str:
        """Why the shared certificate cannot be kept up, if it cannot."""

    def namespace(self, name: str) -> Namespace | None:
        """A namespace if it is known right now, as the same instance for as long as it is unchanged."""

    async def fetch_namespace(self, name: str) -> Namespace:
        """Look a namespace up. Raises LookupError if there is no telling."""

    async def fetch_cluster(self, namespace: str, name: str) -> Json | None:
        """A RayCluster as it is right now, or None if it cannot be had."""

    async def report(self, reason: str, message: str) -> None:
        """Tell the admin about trouble with this replica."""

    def collect(self) -> Iterable[Metric]: ...


class NoCluster:
    """Namespaces come from a file, and every scheduler counts as installed."""

    def __init__(self, namespaces: Mapping[str, Namespace]) -> None:
        self._namespaces = namespaces

    async def run(self, discovered: Discovered, issued: Callable[[Pair], None]) -> None:
        discovered(None, {})

    def waiting_for(self) -> list[str]:
        return []

    def certificate_problem(self) -> str:
        return ""

    def namespace(self, name: str) -> Namespace:
        return self._namespaces.get(name) or _unlisted(name)

    async def fetch_namespace(self, name: str) -> Namespace:
        return self.namespace(name)

    async def fetch_cluster(self, namespace: str, name: str) -> None:
        return None

    async def report(self, reason: str, message: str) -> None:
        """The log, which has it already, is the only place to tell."""

    def collect(self) -> Iterable[Metric]:
        return ()


@functools.lru_cache(maxsize=4096)
def _unlisted(name: str) -> Namespace:
    return Namespace.of({"metadata": {"name": name}})
