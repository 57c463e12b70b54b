"""What the server needs from the cluster around it, and what stands in when there is none."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from prometheus_client import Metric

from webhook.admission.reviews import Review
from webhook.documents.paths import Json
from webhook.engine import Environment, Fields, Outcome
from webhook.pki.keypairs import KeyPair
from webhook.policy.model import PolicySet
from webhook.server.policy_source import FilesOnly, PolicySource
from webhook.workloads.namespaces import Namespace, Snapshot
from webhook.workloads.ownership import Right

Discovered = Callable[[frozenset[str] | None, Mapping[str, Fields]], None]
"""Takes the installed APIs and the fields of Ray's CRDs, as in `Environment`."""


class ClusterAccess(Protocol):
    @property
    def policies(self) -> PolicySource: ...

    async def run(self, discovered: Discovered, issued: Callable[[KeyPair], None]) -> None:
        """Watch the cluster until cancelled, and call back when its APIs or the certificate change."""

    def register(self, policies: PolicySet) -> None:
        """Have the API server call us wherever these policies, which are all in force, could act."""

    def report_on(self, policies: PolicySet, environment: Environment) -> None:
        """Have the stored objects judged by these policies from now on."""

    def record_events(self, review: Review, outcome: Outcome) -> None:
        """Have the Events that an answer calls for written later. This neither waits nor fails."""

    def waiting_for(self) -> list[str]:
        """What readiness still waits for."""

    def certificate_problem(self) -> str:
        """Why the shared certificate cannot be renewed or injected. Empty if all is well."""

    def namespace(self, name: str) -> Namespace | None:
        """A namespace if it is known right now, as the same instance for as long as it is unchanged."""

    async def fetch_namespace(self, name: str) -> Namespace:
        """Look a namespace up. Raises LookupError if the API server cannot be asked."""

    async def fetch_object(self, namespace: str, kind: str, name: str) -> Json | None:
        """One of Ray's objects as it is right now, or None if it cannot be read."""

    def known_rights(self, user: bytes, namespace: str, rights: tuple[Right, ...]) -> bool | None:
        """What `has_rights` would say, if that is known right now."""

    async def has_rights(self, user: bytes, namespace: str, rights: tuple[Right, ...]) -> bool:
        """Whether a review's `userInfo` has any of these. Raises LookupError if there is no telling."""

    async def report(self, reason: str, message: str) -> None:
        """Record a Warning Event on this replica's pod."""

    def collect(self) -> Iterable[Metric]: ...


class NoCluster:
    """Namespaces come from a file, and every scheduler counts as installed."""

    def __init__(self, namespaces: Snapshot) -> None:
        self.policies = FilesOnly()
        self._named = functools.lru_cache(maxsize=4096)(namespaces.named)

    async def run(self, discovered: Discovered, issued: Callable[[KeyPair], None]) -> None:
        discovered(None, {})

    def register(self, policies: PolicySet) -> None:
        """Do nothing: without a cluster there is no registration."""

    def report_on(self, policies: PolicySet, environment: Environment) -> None:
        """Do nothing: without a cluster nothing is stored."""

    def record_events(self, review: Review, outcome: Outcome) -> None:
        """Do nothing: there are no Events without a cluster."""

    def waiting_for(self) -> list[str]:
        return []

    def certificate_problem(self) -> str:
        return ""

    def namespace(self, name: str) -> Namespace:
        return self._named(name)

    async def fetch_namespace(self, name: str) -> Namespace:
        return self.namespace(name)

    async def fetch_object(self, namespace: str, kind: str, name: str) -> None:
        return None

    def known_rights(self, user: bytes, namespace: str, rights: tuple[Right, ...]) -> bool:
        return False

    async def has_rights(self, user: bytes, namespace: str, rights: tuple[Right, ...]) -> bool:
        return False

    async def report(self, reason: str, message: str) -> None:
        """Do nothing: there are no Events without a cluster, and the caller has logged the problem."""

    def collect(self) -> Iterable[Metric]:
        return ()
